"""The stamp that says which bundle a build yielded, and while that still holds."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchtasks import __version__
from benchtasks.build import bundle
from benchtasks.build.base import Bundle, RunnerChoice
from benchtasks.cache import digests, eviction, records
from benchtasks.cache.tree import Tree

KIND = "receipts"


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


def check(key: str, choice: RunnerChoice, use: bool) -> Receipt | str | None:
    """The receipt if it holds, else why it doesn't, or None if there never was one.

    With `use`, what it names is kept from eviction; without, nothing changes.
    """
    folder = (eviction.entry if use else eviction.locate)(KIND, key)
    receipt = records.read(folder / "receipt", Receipt)
    if receipt is None:
        return "stamp missing or damaged" if folder.exists() else None
    before, now = receipt.extras, extras(choice, use)
    if names := [name for name in sorted(before | now) if before.get(name) != now.get(name)]:
        return f"extra file changed: {', '.join(names)}"
    if names := _changed(receipt, use):
        return f"runner changed: {', '.join(names)}"
    return bundle.damage(receipt.bundle, use) or receipt


def withdraw(key: str) -> None:
    eviction.remove(_path(key))


def issue(key: str, receipt: Receipt) -> None:
    records.write(_path(key), receipt)


def _path(key: str) -> Path:
    return eviction.entry(KIND, key) / "receipt"


def _changed(receipt: Receipt, use: bool) -> list[str]:
    files = receipt.sources.files
    present = {file.name: file.path for file in files if os.path.isfile(file.path)}
    now = set(digests.tree(present, remember=use).files)
    appeared = {os.path.basename(path) for path in receipt.absent if os.path.exists(path)}
    return sorted({file.name for file in files if file not in now} | appeared)
