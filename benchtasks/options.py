"""What an option is, and the value types that the command line and experiment files share."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable
from itertools import permutations
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

# Turns the user's text into a value. Relative paths start from the folder that is passed.
# A ValueError's text completes the sentence "... must be ".
Parse = Callable[[str, Path], Any]

IN_GIT = "git:"
ON_DEVICE = "device:"
URL = r"[A-Za-z][A-Za-z0-9+.-]*://|[\w.-]+@[\w.-]+:"  # how one starts, also as git writes it


class Type(Struct, frozen=True):
    parse: Parse
    json: Literal["string", "integer", "number", "boolean"] = "string"
    choices: tuple[str, ...] = ()
    # For a map whose names matter: from a name as it was typed, its spelling and its value's type.
    entry: Callable[[str], tuple[str, Type]] | None = None

    def of_name(self, name: str) -> tuple[str, Type]:
        return self.entry(name) if self.entry else (name, self)


class Option(Struct, frozen=True):
    """One thing a user can say: `--flag VALUE`, or `key: VALUE` in an experiment file.

    `many` is what saying it again does, and so the shape of the parsed value:
      last     the last one wins                                   value
      axis     each value makes cases of its own                   tuple of values
      list     the values form one ordered list                    tuple of values
      map      NAME=VALUE, the last per name wins                  {name: value}
      map-axis NAME=VALUE, a repeated name makes cases of its own  {name: tuple of values}
    """

    key: str
    flags: tuple[str, ...]
    type: Type
    metavar: str
    help: str
    many: Literal["last", "axis", "list", "map", "map-axis"] = "last"

    @property
    def flag(self) -> str:
        """What a message calls it."""
        return self.flags[0] if self.flags else "A model"


def integer(low: int, high: int) -> Type:
    def parse(text: str, _base: Path) -> int:
        if not re.fullmatch(r"[+-]?[0-9]{1,18}", text.strip()) or not low <= int(text) <= high:
            raise ValueError(f"a whole number from {low} to {high:,}")
        return int(text)

    return Type(parse, "integer")


def number(low: float, high: float, *suffixes: str) -> Type:
    """A number, with or without its unit (`5s`, `3%`)."""

    def parse(text: str, _base: Path) -> float:
        text = text.strip().lower()
        try:
            value = float(text.removesuffix(next(filter(text.endswith, suffixes), "")))
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise ValueError(f"a number from {low:g} to {high:g}")
        return value

    return Type(parse, "number")


def choice(*names: str, aliases: dict[str, str] | None = None) -> Type:
    """One of `names` in any letter case; the value is spelled as it is here."""
    known = {name.lower(): name for name in names} | (aliases or {})

    def parse(text: str, _base: Path) -> str:
        if (name := text.strip().lower()) not in known:
            raise ValueError(f"one of {', '.join(names)}{suggest(name, names)}")
        return known[name]

    return Type(parse, choices=names)


def suggest(word: str, known: Iterable[str]) -> str:
    """` (did you mean X?)`, or nothing when no name is near."""
    import difflib

    def parts(name: str) -> list[str]:
        return re.findall(r"[^-_]+", name)

    def is_misspelt(name: str) -> bool:
        """Sharing one word, as --max-memory does with --max-time, makes no likeness."""
        own, other = (
            [p for p in parts(a) if p not in parts(b)] for a, b in permutations((word, name))
        )
        typed, meant = "".join(own), "".join(other)
        if not typed or not meant:
            return True
        return typed[0] == meant[0] and bool(difflib.get_close_matches(typed, [meant], cutoff=0.65))

    word, names = word.lower(), {name.lower(): name for name in known}
    begun = [name for name in names if len(word.strip("-")) > 2 and name.startswith(word)]
    within = [name for name in names if f"{word.strip('-')}s" in parts(name)]  # as in --num-threads
    near = begun or within or list(filter(is_misspelt, difflib.get_close_matches(word, names, n=5)))
    return f" (did you mean {names[near[0]]}?)" if near else ""


def _switch(text: str, _base: Path) -> bool:
    word = text.strip().lower()
    if word not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise ValueError("true or false")
    return word in ("true", "on", "yes", "1")


def _text(text: str, _base: Path) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("some text")
    return text


def _path(text: str, base: Path) -> str:
    return os.path.abspath(base / os.path.expanduser(_text(text, base)))


def _location(text: str, base: Path) -> str:
    return text if text.startswith(ON_DEVICE) else _path(text, base)


def _model(text: str, base: Path) -> str:
    """As in git, the path of `git:REF:PATH` starts at the top, unless it begins with a dot."""
    if not text.startswith(IN_GIT) or os.path.lexists(_path(text, base)):
        return _location(text, base)
    ref, _, path = text.removeprefix(IN_GIT).partition(":")
    if not ref or not path or path.startswith("//"):
        raise ValueError("git:REF:PATH, such as git:main:models/encoder.pte")
    is_nearby = path.startswith(("./", "../"))
    return f"{IN_GIT}{ref}:{_path(path, base) if is_nearby else path.rstrip('/')}"


def _site(text: str, base: Path) -> str:
    if re.match(r"(?i)https?://[^/?#]", text := text.strip()):
        return text
    if re.match(URL, text):
        raise ValueError("a folder, or an http or https URL")
    return _path(text, base)


def _named_path(text: str, base: Path) -> str:
    """A file that exists is one, even with a = in its name."""
    name, equals, path = text.partition("=")
    if not equals or text.startswith("/") or os.path.lexists(_path(text, base)):
        return _path(text, base)
    return f"{_text(name, base).strip()}={_path(path, base)}"


def split_named(value: str) -> tuple[str | None, str]:
    """The name, if any, and the path in a value of NAMED_PATH."""
    name, equals, path = value.partition("=/")
    return (name, f"/{path}") if equals and not value.startswith("/") else (None, value)


def _names(text: str, _base: Path) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(filter(None, re.split(r"[,+;\s]+", text.lower()))))
    if not names:
        raise ValueError("one or more names, separated by commas")
    return names


def _size(text: str, _base: Path) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise ValueError("a size such as 500MB or 8GiB")
    power = " kmgt".index(match[2] or " ")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def _duration(text: str, _base: Path) -> float:
    match = re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]+)?) *(ms|s|m|min|h)?", text.strip().lower())
    if not match or not float(match[1]):
        raise ValueError("a time such as 30s, 2m or 1h")
    return float(match[1]) * {"ms": 0.001, "m": 60, "min": 60, "h": 3600}.get(match[2], 1)


SWITCH = Type(_switch, "boolean")
TEXT = Type(_text)
PATH = Type(_path)  # an absolute path, as text
NAMED_PATH = Type(_named_path)  # the same, or NAME= before it
LOCATION = Type(_location)  # a path, or `device:/path` for what is already on the device
MODEL = Type(_model)  # that, or `git:REF:PATH`
SITE = Type(_site)  # a folder, or an HTTP URL that may hold credentials
NAMES = Type(_names)  # an ordered set, in lower case
SIZE = Type(_size)
DURATION = Type(_duration, "number")  # in seconds, and above zero
SECONDS = number(0, 1e6, "s")
