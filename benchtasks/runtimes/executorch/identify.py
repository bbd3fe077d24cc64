"""Which runner a bundle holds, and what it can do, told from the text in its executable."""

from __future__ import annotations

import mmap
from contextlib import suppress
from functools import cache

from msgspec import Struct

from benchtasks.build.base import Bundle
from benchtasks.cache import eviction, records
from benchtasks.cache.tree import File
from benchtasks.runtimes import harness


class Traits(Struct, frozen=True):
    """None where the bytes don't tell: a wrapper script, or a runner that is on the device."""

    harness: bool
    recent: bool | None = None  # v1.3.0 or later
    logging: bool | None = None
    tracer: bool | None = None


def traits(bundle: Bundle) -> Traits:
    files = [file for file in bundle.tree.files if file.name == bundle.executable]
    if bundle.on_device or not files or not files[0].size:
        return Traits(harness=bundle.name.startswith("benchtasks-"))
    return _remembered(files[0])


@cache
def _remembered(file: File) -> Traits:
    # Searching an unstripped runner takes longer than the rest of a warm run.
    record = eviction.entry("traits", file.sha256) / "executorch"
    if (known := records.read(record, Traits)) is None:
        known = _search(file.path)
        with suppress(OSError):
            records.write(record, known)
    return known


def _search(path: str) -> Traits:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:

        def has(text: str) -> bool:
            return data.find(text.encode()) >= 0

        if has(harness.IDENTITY):
            return Traits(harness=True)
        # These are the help texts of its flags, which stripping and inlining leave whole.
        if not has("Number of times to run the model."):
            return Traits(harness=False)
        return Traits(
            harness=False,
            recent=has("Name of the method to run."),
            logging=has("Model executed successfully"),
            tracer=has("Write ETDump data to this path."),
        )
