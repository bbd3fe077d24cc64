"""Where a case's logs, outputs and dumps lie within its run's folder."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchtasks.engine.planning import PlannedCase
from benchtasks.results.model import Profile


class CaseFolders:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._numbers: dict[PlannedCase, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def of(self, case: PlannedCase) -> Path:
        return self.named(case.id)

    def named(self, name: str) -> Path:
        (folder := self._root / "cases" / name).mkdir(parents=True, exist_ok=True)
        return folder

    def next_log(self, case: PlannedCase) -> Path:
        """A file for a measured process's output. Those from before a resume are kept."""
        logs = (self.of(case) / f"process-{number}.log" for number in self._numbers[case])
        return next(log for log in logs if not log.exists())

    def relative(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def locate(self, profile: Profile, folder: Path) -> Profile:
        """The profile, with its files in `folder` named from the run's folder."""
        dump, trace = (n and self.relative(folder / n) for n in (profile.dump, profile.trace))
        return replace(profile, dump=dump, trace=trace)
