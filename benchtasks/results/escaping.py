"""Users' text, made safe for a terminal or for one line of a page."""

# Unicode's other spaces. They are harmless, and a command must keep them to be pasted.
SPACES = "\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def printable(text: str, keep: str = SPACES) -> str:
    """Spell out what can't be seen (newlines, escapes, direction marks), unless it is in `keep`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)
