"""An experiment's models: those it lists, then those found in its folders."""

from __future__ import annotations

import itertools
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from benchtasks import options
from benchtasks.errors import BenchError
from benchtasks.request.base import ModelSpec
from benchtasks.request.cases import MAX_CASES
from benchtasks.request.experiment import layout, settings
from benchtasks.request.experiment.document import Node
from benchtasks.request.experiment.reader import Reader
from benchtasks.runtimes import RUNTIMES

# Among extensions, these stand for folders that hold a certain file, however they are named.
_PACKAGES = {name: file for one in RUNTIMES.values() for name, file in one.PACKAGES.items()}


def read(reader: Reader, node: Node, runtimes: Sequence[str], scan: bool) -> tuple[ModelSpec, ...]:
    """Unless the file names extensions, folders are scanned for what `runtimes` can load."""
    if node.entries is None or node.entries.keys() & {"path", "name"}:
        return tuple(_listed(reader, item) for item in node.each())
    fields = reader.fields(node, layout.SCAN)
    listed = (
        [_listed(reader, item) for item in fields["models"].each()] if "models" in fields else []
    )
    if "directories" not in fields:
        unused = [fields["extensions"]] if "extensions" in fields else []
        reader.unsupported(unused, "there are no directories to scan")
        return tuple(listed)
    extensions = _extensions(reader, fields.get("extensions"), runtimes)
    if not scan:
        return tuple(listed)

    paths = [
        path for item in fields["directories"].each() for path in _scan(reader, item, extensions)
    ]
    if not paths and not listed:
        cause = f"{fields['directories'].place}: found no {' or '.join(extensions)} model there."
        raise BenchError("no-model", cause, f"Check the folders; they start from {reader.base}.")
    distinct: dict[str, str] = {}
    for path in paths:
        distinct.setdefault(os.path.realpath(path), path)
    for model in listed:
        distinct.pop(os.path.realpath(model.path), None)
    # OVMobileBench's rows name a scanned model by its stem.
    stems = {path: Path(path).stem for path in distinct.values()}
    counts = Counter([*stems.values(), *(model.name for model in listed)])
    found = (
        ModelSpec(p, s if reader.foreign and counts[s] == 1 else None) for p, s in stems.items()
    )
    return (*listed, *found)


def _listed(reader: Reader, node: Node) -> ModelSpec:
    if node.entries is None:
        return ModelSpec(reader.scalar(node, options.LOCATION))
    fields = reader.fields(node, (*layout.MODEL, *["precision"] * reader.foreign))
    tags = settings.one(reader, "tags", fields["tags"]) if "tags" in fields else {}
    if "precision" in fields:  # describes the file; infer_precision is the setting
        tags["precision"] = reader.scalar(fields["precision"]).upper()
    own = {key: value for key, value in fields.items() if key in layout.PER_CASE}
    return ModelSpec(
        path=reader.scalar(reader.required(node, fields, "path"), options.LOCATION),
        name=reader.scalar(fields["name"]) if "name" in fields else None,
        tags=tags,
        values=settings.read(reader, own, fields.get("matrix")),
    )


def _extensions(reader: Reader, node: Node | None, runtimes: Sequence[str]) -> list[str]:
    if node is None:
        able = [RUNTIMES[name] for name in runtimes]
        return sorted({name for one in able for name in (*one.SUFFIXES, *one.PACKAGES) if name})
    names = (name for item in settings.several(node) for name in reader.scalar(item, options.NAMES))
    extensions = sorted({f".{name.lstrip('*.')}" for name in names})
    if reader.foreign and ".bin" in extensions:
        reader.warn("unsupported-key", node.place, "a .bin holds an .xml's weights; it is no model")
        extensions.remove(".bin")
    return extensions


def _scan(reader: Reader, node: Node, extensions: Collection[str]) -> list[str]:
    folder = reader.scalar(node, options.PATH)
    if not os.path.isdir(folder):
        message = f"there is no folder {folder}"
        if reader.foreign:  # that tool goes on without it
            reader.warn("model-folder-missing", node.place, message)
            return []
        hint = "Check the path; a relative one starts from the file's folder."
        raise BenchError("model-folder-missing", f"{node.place}: {message}.", hint)
    paths = list(itertools.islice(_walk(folder, tuple(extensions)), MAX_CASES + 1))
    if len(paths) > MAX_CASES:
        cause = f"{node.place}: {folder} holds more than {MAX_CASES:,} models."
        raise BenchError("too-many-cases", cause, "That is the limit; scan less at a time.")
    if not paths:
        reader.warn("empty-scan", node.place, f"{folder} holds no {' or '.join(extensions)} model")
    return sorted(paths)


def _walk(top: str, extensions: tuple[str, ...]) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    marks = [file for name, file in _PACKAGES.items() if name in extensions]
    visited = set()
    for folder, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
        elif any(os.path.isfile(os.path.join(folder, mark)) for mark in marks):
            folders.clear()
            yield folder
        else:
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in files:
                if name.lower().endswith(extensions) and not name.startswith("."):
                    yield os.path.join(folder, name)
        visited.add(real)
