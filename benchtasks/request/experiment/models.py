"""An experiment's models: those it lists, then those found in its folders."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Collection, Iterator, Sequence

from benchtasks import options
from benchtasks.errors import BenchError
from benchtasks.request.base import ModelSpec
from benchtasks.request.cases import MAX_CASES
from benchtasks.request.experiment import layout, settings
from benchtasks.runtimes import RUNTIMES
from benchtasks.yamlfiles.document import Node
from benchtasks.yamlfiles.reader import Reader

# From the scanned paths and the listed models' names, to a name for some of those paths.
Naming = Callable[[list[str], list[str | None]], dict[str, str]]

# Among extensions, these stand for folders that hold a certain file, however they are named.
_PACKAGES = {name: file for one in RUNTIMES.values() for name, file in one.PACKAGES.items()}


def read(
    reader: Reader, node: Node, runtimes: Sequence[str], scan: bool, naming: Naming | None
) -> tuple[ModelSpec, ...]:
    """Read the models. Folders are scanned for the file's extensions, else those of `runtimes`."""
    if node.entries is None or node.entries.keys() & {"path", "name"}:
        return tuple(_listed(reader, item) for item in node.each())
    fields = reader.fields(node, layout.KEYS["scan"])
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
    found = list(distinct.values())
    names = naming(found, [model.name for model in listed]) if naming else {}
    return (*listed, *(ModelSpec(path, names.get(path)) for path in found))


def _listed(reader: Reader, node: Node) -> ModelSpec:
    if node.entries is None:
        return ModelSpec(reader.scalar(node, options.MODEL))
    fields = reader.fields(node, layout.KEYS["models"])
    own = {key: value for key, value in fields.items() if key in layout.PER_CASE}
    path = reader.scalar(reader.required(node, fields, "path"), options.MODEL)
    return ModelSpec(
        path=path,
        name=reader.scalar(fields["name"]) if "name" in fields else None,
        tags=settings.one(reader, "tags", fields["tags"]) if "tags" in fields else {},
        values=settings.read(reader, own, fields.get("matrix"), path),
    )


def _extensions(reader: Reader, node: Node | None, runtimes: Sequence[str]) -> list[str]:
    if node is None:
        able = [RUNTIMES[name] for name in runtimes]
        return sorted({name for one in able for name in (*one.SUFFIXES, *one.PACKAGES) if name})
    names = (name for item in settings.several(node) for name in reader.scalar(item, options.NAMES))
    return sorted({f".{name.lstrip('*.')}" for name in names})


def _scan(reader: Reader, node: Node, extensions: Collection[str]) -> list[str]:
    folder = reader.scalar(node, options.PATH)
    if not os.path.isdir(folder):
        hint = "Check the path; a relative one starts from the file's folder."
        raise BenchError(
            "model-folder-missing", f"{node.place}: there is no folder {folder}.", hint
        )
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
