"""A set of files known by its content: a model, a bundle, an input."""

from __future__ import annotations

import hashlib
import os
from functools import cached_property

from msgspec import Struct


class File(Struct, frozen=True):
    name: str  # relative, with forward slashes
    path: str  # where it lies on the host
    size: int
    sha256: str
    executable: bool = False


class Tree(Struct, frozen=True, dict=True):
    files: tuple[File, ...]  # sorted by name

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @cached_property
    def key(self) -> str:
        """A digest of names, contents and run bits: equal trees can stand in for each other."""
        listing = "".join(f"{f.name}\0{f.sha256}\0{f.executable:d}\0" for f in self.files)
        return hashlib.sha256(os.fsencode(listing)).hexdigest()

    @property
    def sha256(self) -> str:
        """The hash that results record. For a single file, what `sha256sum` prints."""
        return self.files[0].sha256 if len(self.files) == 1 else self.key
