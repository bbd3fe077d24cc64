"""The `bisect` command that searches the commits between two runs of a history."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from benchtasks.build import git
from benchtasks.options import IN_GIT, ON_DEVICE
from benchtasks.request.table import CASE_KEYS, OPTIONS
from benchtasks.results import naming, series
from benchtasks.results.model import Result
from benchtasks.results.rows import Row

# What a search chooses for itself, or takes from other columns.
_NOT_REPEATED = {
    *("ref", "source", "warmup", "iterations", "cooldown", "runner", "build_dir", "runtime")
}


def of(before: Row, after: Row, metric: str, run: Result, cwd: str) -> str | None:
    """The command to type in `cwd`, if the commits are known. `run` measured `after`."""

    def differs(column: str) -> bool:
        return bool(before.get(column) and after.get(column) and before[column] != after[column])

    paths = _Paths(run, cwd)
    model, words = str(after.get("model_path") or after["model_name"]), []
    if differs("source_commit"):
        column, words = "source_commit", ["--source", paths.of(str(after["source"]))]
    elif differs("model_sha256") or differs("data_sha256"):
        column = "model_commit" if differs("model_commit") else "repo_commit"
    else:
        return None
    if not differs(column):
        return None
    if model.startswith(IN_GIT) and not words:
        model = f"{IN_GIT}HEAD:{model.split(':', 2)[-1]}"
    words += ["--good", str(before[column]), "--bad", str(after[column])]
    words += [] if metric == "latency" else ["--metric", metric]
    if before["backends"] != after["backends"]:  # they follow from each commit's model
        after = after | {"backends": None}
    is_nox = (run.command or "").startswith("nox -s")
    program = ["nox", "-s", "bisect", "--"] if is_nox else ["benchtasks", "bisect"]
    return shlex.join([*program, paths.of(model), *words, *_options(after, paths)])


class _Paths:
    """Leads from the user's folder to a run's files, taking both to be in one repository."""

    def __init__(self, run: Result, cwd: str) -> None:
        described, top = run.provenance.get("git"), git.top_of(cwd)
        folder = described.get("folder") if isinstance(described, dict) else None
        self._cwd, self._top = cwd, str(top or cwd)
        self._start = cwd if folder is None else os.path.join(self._top, str(folder))

    def of(self, path: str, from_the_top: bool = False) -> str:
        if path.startswith((IN_GIT, ON_DEVICE)) or git.is_url(path):
            return path
        whole = os.path.normpath(os.path.join(self._top if from_the_top else self._start, path))
        return os.path.relpath(whole, self._cwd) if Path(whole).is_relative_to(self._top) else whole


def _options(row: Row, paths: _Paths) -> Iterator[str]:
    """The words that ask for a row's case again, but for its model and its runner's source."""
    yield from ("--device", str(row["device_id"]), "--runtime", str(row["runtime"]))
    for key, text in series.settings(row).items():
        if key == "defines":
            yield from (f"-D{name}={value}" for name, value in row["param_defines"].items())
        elif key in ("input_files", "data_files"):
            flag = "--input" if key == "input_files" else "--data"
            is_in_git = key == "data_files" and bool(row.get("model_commit"))
            for path in text.split("; "):
                yield from (flag, paths.of(path, from_the_top=is_in_git))
        elif key in CASE_KEYS and key not in _NOT_REPEATED:
            yield from _words(key, row.get(f"param_{key}") or text)


def _words(key: str, value: object) -> list[str]:
    option = OPTIONS[key]
    if not option.metavar:  # a switch
        return [option.flag] if value else []
    parts = value if option.many == "list" and isinstance(value, list) else [value]
    return [word for part in parts for word in (option.flag, naming.spell(part))]
