"""What --input and --expect name: files, the arrays in an `.npz`, or a folder of samples."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from benchtasks import units
from benchtasks.cache import digests
from benchtasks.cache.tree import Tree
from benchtasks.errors import BenchError
from benchtasks.options import split_named
from benchtasks.progress import SILENT, Progress
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.formats import modelfile, npy, onnx

MOST_SAMPLES = 10_000

_CODES = {"--input": "bad-input", "--expect": "bad-expect"}
# The word in a file's name that tells its part in a sample. The rest is the sample's name.
_ROLE = re.compile(
    r"(?i)(?<![a-z])(?:(?P<input>in(?:puts?)?)|out(?:puts?)?|expect(?:ed)?)(?![a-z])"
)
_LAYOUT = (
    "Give a folder of pairs such as a.input.npz and a.expected.npz, or of ONNX's test_data_set_N; "
    "or give --input and --expect a folder each, with .npz files of the same names."
)


class Source(Struct, frozen=True):
    """Where one tensor's values are."""

    flag: str  # the option that named it
    path: str
    member: str | None = None  # its key in an .npz, or its place in an ONNX sequence
    name: str | None = None  # of the input that it is for

    def __str__(self) -> str:
        return self.path if self.member is None else f"{self.path}[{self.member}]"

    def refusal(self, cause: str, hint: str) -> BenchError:
        """An error whose cause completes "--input FILE ..."."""
        return BenchError(_CODES[self.flag], f"{self.flag} {self} {cause}.", hint)

    def require_file(self) -> None:
        if not os.path.isfile(self.path):
            problem = "is not a file" if os.path.exists(self.path) else "doesn't exist"
            raise self.refusal(problem, "Check the path.")
        if instead := modelfile.placeholder(self.path):
            raise self.refusal(f"is {instead[0]}", instead[1])


class Sample(Struct, frozen=True):
    """The inputs of one inference, and what it is expected to give."""

    name: str
    inputs: tuple[Source, ...]
    expected: tuple[Source, ...]
    files: Sequence[str] = ()  # of its inputs, as they were given; one may hold any number


def samples(settings: Settings) -> list[Sample]:
    """A case's samples. Without a folder there is one, which may be empty."""
    inputs, expect = settings.inputs, settings.expect
    if not any(map(os.path.isdir, (*inputs, *expect))):
        return [Sample("", in_files("--input", inputs), in_files("--expect", expect), inputs)]
    for flag, paths in (("--input", inputs), ("--expect", expect)):
        if paths and (len(paths) > 1 or not os.path.isdir(paths[0])):
            cause = "stands beside a folder of samples, which gives all inputs and outputs"
            raise Source(flag, paths[-1]).refusal(cause, _LAYOUT)
    of_inputs, of_expected = (inputs or expect)[0], (expect or inputs)[0]
    apart = of_inputs != of_expected
    given = _in_folder(Source("--input", of_inputs), apart)
    wanted = _in_folder(Source("--expect", of_expected), apart)
    if not given:
        raise Source("--input" if inputs else "--expect", of_inputs).refusal(
            "holds no inputs", _LAYOUT
        )
    if (wanted or expect) and (alone := sorted(given.keys() ^ wanted.keys())):
        cause = f"doesn't pair each input with its outputs: see {units.first_few(alone, 3)}"
        raise Source("--expect", of_expected).refusal(cause, _LAYOUT)
    return [
        Sample(name, in_files("--input", own), in_files("--expect", wanted.get(name, ())), own)
        for name, own in given.items()
    ]


def content(path: str, progress: Progress = SILENT) -> Tree:
    """The digest of a file, or of all that is in a folder."""
    files = digests.listing(path) if os.path.isdir(path) else {os.path.basename(path): path}
    return digests.tree(files, progress)


def in_files(flag: str, texts: Sequence[str]) -> tuple[Source, ...]:
    """The tensors in the files that one option names."""
    found: list[Source] = []
    for name, path in map(split_named, texts):
        source = Source(flag, path, name=name)
        if path.lower().endswith(".npz"):
            found += _members(source)
        elif (places := onnx.members(path)) is not None:
            found += (Source(flag, path, place, name) for place in places)
        else:
            found.append(source)
    return tuple(found)


def _members(archive: Source) -> list[Source]:
    archive.require_file()
    try:
        keys = npy.members(archive.path)
    except ValueError as error:
        raise archive.refusal(str(error), "Save the arrays with numpy.savez.") from error
    if archive.name and len(keys) > 1:
        cause = f"holds {len(keys)} arrays, so it can't be the one input {archive.name}"
        raise archive.refusal(cause, f"Leave out {archive.name}=.")
    # numpy.savez calls those arr_N that it was given no name for.
    names = [None if re.fullmatch(r"arr_\d+", key) else key for key in keys]
    return [
        Source(archive.flag, archive.path, key, archive.name or name)
        for key, name in zip(keys, names, strict=True)
    ]


def _in_folder(folder: Source, alone: bool) -> dict[str, list[str]]:
    """Each sample's files for one option. In a folder that it has `alone`, they need no label."""
    found: dict[str, list[str]] = {}
    for sample, path in _labelled(folder, alone):
        found.setdefault(sample, []).append(path)
        if len(found) > MOST_SAMPLES:
            raise folder.refusal(f"holds over {MOST_SAMPLES:,} samples", "That is the limit.")
    return found


def _labelled(folder: Source, alone: bool) -> Iterator[tuple[str, str]]:
    files = digests.listing(folder.path)
    for name in sorted(files, key=_naturally):
        place, _, file = name.rpartition("/")
        stem, suffix = os.path.splitext(file)
        if file.startswith(".") or suffix.lower() not in (".npz", ".pb"):
            continue
        words = list(_ROLE.finditer(stem))
        if alone:  # one in the middle is part of the name, as in "walk in park"
            words = [word for word in words if word.start() == 0 or word.end() == len(stem)]
        label = words[-1] if words else None
        if not label and not alone and suffix.lower() == ".npz":
            cause = f"holds {name}, which is named neither input nor expected"
            raise folder.refusal(cause, f"If it is an input, name it {stem}.input.npz. {_LAYOUT}")
        if label and bool(label["input"]) != (folder.flag == "--input"):
            continue
        if suffix.lower() == ".npz":
            rest = stem[: label.start()] + stem[label.end() :] if label else stem
            yield f"{place}/{rest.strip('._- ')}".strip("/") or "the sample", files[name]
        elif label:  # ONNX's input_0.pb: its folder is the sample
            yield place or "the sample", files[name]


def _naturally(name: str) -> list[str | int]:
    """A key that sorts 2 before 10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
