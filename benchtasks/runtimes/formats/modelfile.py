"""Opening a model's file, and saying what is wrong with one that can't be used."""

from __future__ import annotations

import mmap
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from benchtasks.errors import BenchError

AGAIN = "Copy or export it again."

_HEAD = 1024  # bytes, within which a format shows itself
_DOWNLOAD = "Download the file itself, not the page about it."
_EXPORT = "Export its model to a format that a runtime here reads, such as .pte or .onnx."
_TENSOR = "Give it to --input or --expect, beside its model."
# How a format's files start, what they are called, and what to do with one.
# These are what a clone or a download leaves in the place of any file.
_PLACEHOLDERS = (
    (rb"version https://git-lfs", "only a Git LFS pointer", "Fetch it with git lfs pull."),
    (rb"(?i)(\xef\xbb\xbf)?\s*(<!--.*?-->\s*)?<(!doctype html|html\b)", "a web page", _DOWNLOAD),
    (rb"(<\?xml[^>]*>)?\s*<Error><Code>", "a server's error message", "Download it again."),
)
_FORMATS = (
    *_PLACEHOLDERS,
    (rb"....ET12", "an ExecuTorch program", "Name it .pte, and run it with ExecuTorch."),
    (rb"....ET(0\d|1[01])", "a program for an ExecuTorch that is too old", "Export it again."),
    (
        rb"....BP\d\d",
        "a bundled program: an ExecuTorch program together with test cases",
        "Pass the .pte that it was made from, with the test's tensors as --input and --expect.",
    ),
    (rb"....FT01", "a file of ExecuTorch weights", "Give it to --data, beside its model."),
    (rb"........ED00", "an ExecuTorch profile", "Name it .etdump, and give it to etdump-inspect."),
    (rb"....TFL3", "a TensorFlow Lite model", "Name it .tflite."),
    (rb"....CIR0", "a Circle model", "Name it .circle, and run it with ONE."),
    (rb"(.{8}IREE|.{30}module\.fb)", "an IREE module", "Name it .vmfb, and run it with IREE."),
    (rb"(<\?xml[^>]*>)?\s*<net[\s>]", "an OpenVINO model", "Name it .xml, beside its .bin."),
    (rb"....ORTM", "a model in ONNX Runtime's own format", "Pass the .onnx that it was made from."),
    (rb"GGUF", "a GGUF model", "Name it .gguf, and run it with llama.cpp."),
    (rb"\x89HDF\r\n", "an HDF5 file, as Keras saves", _EXPORT),
    (rb'....\0\0\0\0\{"', "a safetensors file, which holds only weights", _EXPORT),
    (rb"(PK\x03\x04.{26}[^\0]*?data\.pkl|\x80\x02\x8a\nl)", "a PyTorch checkpoint", _EXPORT),
    (rb"\x93NUMPY", "a NumPy array", _TENSOR),
    (rb"PK\x03\x04", "a zip archive", "Unpack it, or export the model that it holds."),
    (rb"\x1f\x8b\x08", "a gzip archive", "Unpack it."),
)
SAVED_MODEL = (
    "a TensorFlow SavedModel",
    "Convert its folder with OpenVINO's `ovc FOLDER`, and pass the .xml that it writes.",
)
# What only a name shows.
_SUFFIXES = {
    **dict.fromkeys((".yaml", ".yml"), ("an experiment file", "Give it to --config.")),
    ".mlir": ("MLIR source", "Compile it with iree-compile, and pass the .vmfb."),
}


class Malformed(Exception):
    """The bytes aren't what a writer of their format leaves."""


class Truncated(Malformed):
    """The file is shorter than it says."""


def refusal(
    path: str | os.PathLike[str], problem: str, cause: str, hint: str = AGAIN, noun: str = "model"
) -> BenchError:
    return BenchError(f"{noun}-{problem}", f"{path} {cause}.", hint)


def identify(path: str) -> tuple[str, str] | None:
    """What a file or folder is and what to do with it, where that shows."""
    if os.path.isfile(os.path.join(path, "saved_model.pb")):
        return SAVED_MODEL
    return _recognise(path, _FORMATS) or _SUFFIXES.get(os.path.splitext(path)[1].lower())


def placeholder(path: str) -> tuple[str, str] | None:
    """The same, but only for what stands in the place of a file that never arrived."""
    return _recognise(path, _PLACEHOLDERS)


def _recognise(path: str, formats: Iterable[tuple[bytes, str, str]]) -> tuple[str, str] | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        head = file.read(_HEAD)
    found = ((name, hint) for start, name, hint in formats if re.match(start, head, re.DOTALL))
    return next(found, None)


def foreign(
    path: str, kind: str, noun: str = "model", instead: tuple[str, str] | None = None
) -> BenchError:
    """The error for a file that is not `kind`. It says what it is instead, where that shows."""
    if instead := instead or identify(path):
        return refusal(path, "foreign", f"is {instead[0]}, not {kind}", instead[1], noun)
    return refusal(path, "foreign", f"is not {kind}", "Check that it is the file you meant.", noun)


def require_arrived(path: str, kind: str, noun: str = "model") -> None:
    """Raise if a placeholder lies where `kind` of file should."""
    if instead := placeholder(path):
        raise foreign(path, kind, noun, instead)


@contextmanager
def mapped(path: str, noun: str = "model") -> Iterator[mmap.mmap]:
    """Map the file's bytes, and turn a reader's Malformed into the error that users see."""
    if not os.path.isfile(path):
        cause = "is not a file" if os.path.exists(path) else "doesn't exist"
        raise refusal(path, "not-found", cause, f"Check the path of the {noun} file.", noun)
    if not os.path.getsize(path):
        raise refusal(path, "empty", "is empty", noun=noun)
    require_arrived(path, f"the {noun} itself", noun)
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            yield data
        except Malformed as error:
            state = "truncated" if isinstance(error, Truncated) else "truncated or damaged"
            raise refusal(path, "truncated", f"is {state}: {error}", noun=noun) from error


def require_size(data: mmap.mmap, size: int) -> None:
    if len(data) < size:
        raise Malformed(f"it has {len(data):,} bytes, and needs at least {size:,}")


def weights_beside(model: Path, sizes: Mapping[str, int]) -> dict[str, str]:
    """The path of each file of weights that a model names. Each must have at least its size."""
    return {name: _weights(model, name, size) for name, size in sizes.items()}


def _weights(model: Path, name: str, size: int) -> str:
    path = model.parent / name
    if not os.path.isfile(path):  # it may come from a system that ignores the letter case
        alike = [each for each in model.parent.iterdir() if each.name.lower() == name.lower()]
        path = alike[0] if len(alike) == 1 else path
    if posixpath.isabs(name) or ".." in name.split("/") or not os.path.isfile(path):
        raise BenchError(
            "missing-data",
            f"{model} keeps its weights in {name}, which is not in its folder.",
            "Put the file that was exported with it there, under that name.",
        )
    require_arrived(str(path), f"the weights of {model.name}")
    if (found := path.stat().st_size) < size:
        cause = f"has {found:,} bytes, but {model.name} reads {size:,}"
        hint = "Copy or export both files again."
        raise refusal(str(path), "truncated", cause, hint)
    return str(path)
