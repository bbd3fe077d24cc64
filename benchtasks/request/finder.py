"""Finds a replayed result's models and tensors on this machine, by their hashes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path

from benchtasks import interrupts
from benchtasks.cache import digests
from benchtasks.errors import BenchError
from benchtasks.options import IN_GIT, ON_DEVICE
from benchtasks.request import cases
from benchtasks.request.base import ModelSpec, Request, Values
from benchtasks.request.table import RUNTIME_KEYS
from benchtasks.results.model import CaseResult, FileInfo, ModelInfo, Notice, Result
from benchtasks.runtimes import RUNTIMES, sources

_ROLES = ("inputs", "data", "expect")


class Finder:
    def __init__(self, request: Request, runs: Mapping[str, Result], one_model: bool) -> None:
        self._request, self._runs, self._one_model = request, runs, one_model
        self._given = [model.path for model in request.models]
        self._found: dict[str, str] = {}
        self.notices: list[Notice] = []

    def model(self, case: CaseResult, values: Values, said: Values) -> ModelSpec:
        """The case's model, with its files added to `values` unless the user `said` others."""
        folder = self._runs[case.run_id].request.get("cwd")
        # A file that a runtime's own option names is also recorded among the data.
        named = [value for key, value in case.params.items() if key in RUNTIME_KEYS and value]
        is_from_git = re.fullmatch(rf"{IN_GIT}\w+:.+", case.model.path or "")
        for role in ("inputs", "expect") if is_from_git else _ROLES:  # its weights come with it
            files = [file for file in case.files.get(role, ()) if file.path not in named]
            if files and role not in said:
                values[role] = tuple(
                    _as_given(one, self._find(one, folder, _content)) for one in files
                )
        expected = None if self._request.allow_mismatch else case.model.sha256
        if is_from_git:
            return ModelSpec(is_from_git[0], case.model.name, values=values, sha256=expected)
        if (case.model.path or "").startswith(ON_DEVICE):
            return ModelSpec(self._on_device(case), case.model.name, values=values, sha256=expected)

        def content(path: str) -> str:
            """A model's hash. It covers the files that go with it, which only its runtime knows."""
            if os.path.isfile(path) and (alone := _content(path)) == case.model.sha256:
                return alone
            flat = {key: own[0] for key, own in (cases.axes(said) | cases.axes(values)).items()}
            if flat.get("runtime") not in RUNTIMES:
                return ""
            settings = cases.settings(flat, self._request.cwd)
            return digests.tree(RUNTIMES[flat["runtime"]].read_model(path, settings).files).sha256

        return ModelSpec(self._find(case.model, folder, content), case.model.name, values=values)

    def _on_device(self, case: CaseResult) -> str:
        name = os.path.basename(case.model.path or "")
        for path in self._given:
            if path.startswith(ON_DEVICE) and os.path.basename(path) == name:
                return path
        cause = f"The original's model was on its device, at {case.model.path}."
        raise BenchError("replay-file-missing", cause, f"Pass yours as device:/folder/{name}.")

    def _find(self, file: FileInfo, folder: object, content: Callable[[str], str]) -> str:
        key = ascii((file.name, file.path, file.sha256, folder))
        if key not in self._found:
            self._found[key] = self._search(file, folder, content)
        return self._found[key]

    def _search(self, file: FileInfo, folder: object, content: Callable[[str], str]) -> str:
        name = os.path.basename(file.path or file.name)
        namesakes = [path for path in self._offered if os.path.basename(path) == name]
        namesakes.sort(key=lambda path: not path.endswith(f"/{file.name}"))
        # A file that the user passed for this one is never passed over for the recorded path.
        meant = [path for path in namesakes if path in self._given]
        if isinstance(file, ModelInfo) and self._one_model:
            meant += (p for p in self._given if Path(p).suffix == Path(name).suffix != "")
        recorded = [] if meant else list(self._recorded(file, folder))
        files = filter(os.path.isfile, self._offered)
        renamed = (path for path in files if os.path.getsize(path) == file.bytes)
        for path in chain(namesakes, renamed, recorded) if file.sha256 else ():
            with suppress(BenchError, OSError):
                if content(path) == file.sha256:
                    return path

        # Without the hash to vouch for it, only a place of the user's choosing will do.
        here = [p for p in recorded if Path(os.path.abspath(p)).is_relative_to(self._request.cwd)]
        others = [*meant, *namesakes, *here]
        if not others:
            known = f" (SHA-256 {file.sha256[:12]})" if file.sha256 else ""
            cause = f"Found no copy of the original's {file.name}{known}."
            raise BenchError("replay-file-missing", cause, "Pass it, or a folder that holds it.")
        if not file.sha256:
            message = f"The original never hashed {file.name}, so {others[0]} may be another file."
        elif self._request.allow_mismatch:
            message = f"{others[0]} stands in for the original's {file.name}, which differs."
        else:
            raise mismatch(others[0], file.name, file.sha256)
        self.notices.append(Notice("replay-mismatch", message))
        return others[0]

    def _recorded(self, file: FileInfo, folder: object) -> Iterator[str]:
        """Where it lay, seen from the user's folder as it was from the original's; and as is."""
        if file.path and isinstance(folder, str) and os.path.isabs(folder):
            moved = os.path.join(self._request.cwd, os.path.relpath(file.path, folder))
            yield from filter(os.path.exists, dict.fromkeys([os.path.normpath(moved), file.path]))

    @cached_property
    def _offered(self) -> list[str]:
        """What the user passed, and all that lies within."""
        paths = [path for path in self._given if not path.startswith(ON_DEVICE)]
        for top in list(paths):
            if not os.path.exists(top):
                raise BenchError(
                    "model-not-found", f"There is nothing at {top}.", "Check the path."
                )
            for folder, folders, files in os.walk(top):
                interrupts.check()
                folders[:] = sorted(name for name in folders if not name.startswith("."))
                paths += (os.path.join(folder, name) for name in (*sorted(files), *folders))
        return paths


def mismatch(path: str, name: str, sha256: str) -> BenchError:
    return BenchError(
        "replay-mismatch",
        f"{path} is not the original's {name} (SHA-256 {sha256[:12]}).",
        "Pass the same file, or --allow-mismatch to measure this one.",
    )


def _content(path: str) -> str:
    return sources.content(path).sha256


def _as_given(file: FileInfo, path: str) -> str:
    return f"{file.given_as}={path}" if file.given_as else path
