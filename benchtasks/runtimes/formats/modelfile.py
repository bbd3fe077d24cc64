"""Opening a model's file, and saying what is wrong with one that can't be used."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager

from benchtasks.errors import BenchError

AGAIN = "Copy or export it again."

# Where a format shows itself, by what, what it is called, and what to do with it.
_FORMATS = (
    (4, b"ET12", "an ExecuTorch program", "Name it .pte, and run it with ExecuTorch."),
    (4, b"FT01", "a file of ExecuTorch weights", "Give it to --data, beside its model."),
    (4, b"TFL3", "a TensorFlow Lite model", "Name it .tflite, and run it with ONE or OpenVINO."),
    (4, b"CIR0", "a Circle model", "Name it .circle, and run it with ONE."),
    (8, b"IREE", "an IREE module", "Name it .vmfb, and run it with IREE."),
    (30, b"module.fb", "an IREE module", "Name it .vmfb, and run it with IREE."),
    (0, b"version https://git-lfs", "only a Git LFS pointer", "Fetch it with git lfs pull."),
    (0, b"<!doctype html", "a web page", "Download the model itself."),
    (0, b"<html", "a web page", "Download the model itself."),
    (0, b"PK\3\4", "a zip archive", "Unpack it, or export the model that it holds."),
)


class Malformed(Exception):
    """The bytes aren't what a writer of their format leaves."""


class Truncated(Malformed):
    """The file is shorter than it says."""


def refusal(
    path: str | os.PathLike[str], problem: str, cause: str, hint: str = AGAIN, noun: str = "model"
) -> BenchError:
    return BenchError(f"{noun}-{problem}", f"{path} {cause}.", hint)


def foreign(path: str, data: bytes | mmap.mmap, kind: str, noun: str = "model") -> BenchError:
    """The error for a file that is not `kind`. It says what it is instead, where that shows."""
    for at, magic, name, hint in _FORMATS:
        if data[at : at + len(magic)].lower() == magic.lower():
            return refusal(path, "foreign", f"is {name}, not {kind}", hint, noun)
    return refusal(path, "foreign", f"is not {kind}", "Check that it is the file you meant.", noun)


@contextmanager
def mapped(path: str, noun: str = "model") -> Iterator[mmap.mmap]:
    """Map the file's bytes, and turn a reader's Malformed into the error that users see."""
    if not os.path.isfile(path):
        cause = "is not a file" if os.path.exists(path) else "doesn't exist"
        raise refusal(path, "not-found", cause, f"Check the path of the {noun} file.", noun)
    if not os.path.getsize(path):
        raise refusal(path, "empty", "is empty", noun=noun)
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            yield data
        except Malformed as error:
            state = "truncated" if isinstance(error, Truncated) else "truncated or damaged"
            raise refusal(path, "truncated", f"is {state}: {error}", noun=noun) from error


def require_size(data: mmap.mmap, size: int) -> None:
    if len(data) < size:
        raise Malformed(f"it has {len(data):,} bytes, and needs at least {size:,}")
