"""The stamp that says which bundle a build yielded, and while that still holds."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchtasks.build import bundle, cmake
from benchtasks.build.base import CACHED, Bundle, Outcome, RunnerChoice
from benchtasks.cache import digests, eviction, records
from benchtasks.cache.tree import Tree
from benchtasks.errors import BenchError
from benchtasks.version import __version__

KIND = "receipts"
_FILE = "receipt"


class Receipt(Struct, frozen=True, kw_only=True):
    bundle: Bundle
    provenance: dict[str, Any]
    extras: dict[str, str]  # the digests of the user's extra files
    sources: Tree = Tree(())  # files that the key doesn't cover, as they were bundled
    absent: Sequence[str] = ()  # and places where none may appear


def key(build: object, choice: RunnerChoice) -> str:
    """Names one way of bundling one build."""
    return digests.of([__version__, build, choice.include_symbols, choice.extra_files])


def extras(choice: RunnerChoice, use: bool = True) -> dict[str, str]:
    tree = digests.tree(bundle.extra_files(choice), remember=use)
    return {file.name: f"{file.sha256} {file.executable}" for file in tree.files}


def description(defines: Mapping[str, str], choice: RunnerChoice) -> dict[str, str]:
    """What these options and the environment do to a runner, in terms that any host shares."""
    found = {name: os.environ[name] for name in cmake.FLAGS if os.environ.get(name)}
    for name, value in defines.items():
        if os.path.isabs(value) and os.path.isfile(value):
            value = digests.of_file(value)
        found[f"-D {name}"] = value
    found.pop("-D PYTHON_EXECUTABLE", None)
    found |= {f"--extra-file {name}": own for name, own in extras(choice, use=False).items()}
    if choice.include_symbols is not None:
        found["--include-symbols"] = str(choice.include_symbols)
    return found


def differences(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name in {**before, **now} if before.get(name) != now.get(name)]


def nearest_difference(entry: Path, family: str, inputs: Mapping[str, str]) -> str:
    """How a build differs from the most similar of its family; of equals, the last one used."""
    others = [
        (differences(before, inputs), -other.stat().st_mtime)
        for other in entry.parent.glob(f"{family}-*/")
        if other != entry and (before := records.read(other / "inputs", dict[str, str]))
    ]
    names, _ = min(others, key=lambda other: (len(other[0]), other[1]), default=([], 0))
    return ", ".join(f"{name} changed" for name in names) or "first build"


def not_configured(label: str) -> BenchError:
    hint = "Configure it first, or let Nox do so: leave out --no-dependencies."
    return BenchError("not-configured", f"{label} has not been configured.", hint)


def check(key: str, choice: RunnerChoice, force: bool, use: bool = True) -> Receipt | str | None:
    """The receipt if it holds, else why it doesn't, or None if there never was one.

    With `use`, what it names is kept from eviction; without, nothing changes.
    """
    if force:
        return "forced"
    folder = (eviction.entry if use else eviction.locate)(KIND, key)
    receipt = records.read(folder / _FILE, Receipt)
    if receipt is None:
        return "stamp missing or damaged" if folder.exists() else None
    if names := sorted(differences(receipt.extras, extras(choice, use))):
        return f"extra file changed: {', '.join(names)}"
    appeared = {os.path.basename(path) for path in receipt.absent if os.path.exists(path)}
    if names := sorted({*digests.changed(receipt.sources.files, use), *appeared}):
        return f"runner changed: {', '.join(names)}"
    return bundle.damage(receipt.bundle, use) or receipt


def obtain(
    key: str,
    choice: RunnerChoice,
    force: bool,
    lock: AbstractContextManager[None],
    make: Callable[[str | None], tuple[Outcome, Receipt]],
) -> tuple[Outcome, Receipt]:
    """The receipt if it holds, or else what `make` gives under the lock, told why it doesn't."""
    if isinstance(found := check(key, choice, force), Receipt):
        return CACHED, found
    with lock:
        found = check(key, choice, force)  # another run may have just made it
        return (CACHED, found) if isinstance(found, Receipt) else make(found)


def withdraw(key: str) -> None:
    eviction.remove(eviction.entry(KIND, key) / _FILE)


def issue(key: str, receipt: Receipt) -> None:
    records.write(eviction.entry(KIND, key) / _FILE, receipt)
