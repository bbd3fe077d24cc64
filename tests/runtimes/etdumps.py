"""Writes ETDumps with events that no runner here can make, such as a GPU's."""

import struct


def event(name, start, end, instruction=0, delegated=False):
    fields = {4 if delegated else 0: name, 2: struct.pack("<i", instruction)}
    return {0: fields | {6: struct.pack("<Q", start), 7: struct.pack("<Q", end)}}


def dump(*blocks):
    out = bytearray(b"\0\0\0\0\0\0\0\0ED00")
    _link(out, 4, {1: [{0: "Execute", 3: list(events)} for events in blocks]})
    struct.pack_into("<I", out, 0, len(out) - 4)
    return bytes(out)


def _link(out, source, value):
    """Append a string, a vector (list) or a table (slot -> value), and point `source` at it."""
    at, links = len(out), []
    if isinstance(value, str):
        out += struct.pack("<I", len(value.encode())) + value.encode() + b"\0"
    elif isinstance(value, list):
        out += struct.pack("<I", len(value)) + bytes(4 * len(value))
        links = [(at + 4 + 4 * index, item) for index, item in enumerate(value)]
    else:
        vtable, size = at, 4 + 2 * (max(value) + 1)
        at += size
        out += struct.pack("<H", size).ljust(size, b"\0") + struct.pack("<i", size)
        for slot, item in value.items():
            struct.pack_into("<H", out, vtable + 4 + 2 * slot, len(out) - at)
            if not isinstance(item, bytes):
                links.append((len(out), item))
            out += item if isinstance(item, bytes) else bytes(4)
    struct.pack_into("<I", out, source, at - source)
    for place, item in links:
        _link(out, place, item)
