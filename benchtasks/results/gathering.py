"""Finding and reading the runs that some paths stand for.

A *derived* result, from `report` or from comparing two stored runs, holds copies of other runs.
It counts where it is named on purpose. Where it only lies among the runs that are read, its copies
would bring back the runs that have been deleted since, so they are left out.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from benchtasks import interrupts, units
from benchtasks.errors import BenchError
from benchtasks.results import copies, journal
from benchtasks.results.model import Comparison, Result, Shift

RESULTS = "bench-results"
EARLIER = "earlier"
_STANDING = re.compile(r"report(-[0-9a-f]{8})?")  # the folder of a report that the next replaces
_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")


class Gathered(Struct):
    """What was read, and what wasn't."""

    results: dict[Path, Result] = {}  # by a run's folder or a result file
    left_out: list[Path] = []  # derived results
    comparisons: list[Comparison] = []  # theirs, where both sides are among `results`
    shifts: list[Shift] = []  # what failed the gates of those that `history` made
    folders: list[Path] = []  # those of which all runs were asked for
    skipped: list[str] = []  # a sentence for each place that wasn't read
    unused: dict[Path, set[str]] = {}  # of `left_out`, with the runs that only each one holds

    def notes(self, replaced: Path | None = None) -> list[str]:
        """What to tell of all that was left out. `replaced` is the folder that a report took."""
        notes, unused = list(self.skipped), dict(self.unused)
        for path in self.unused:
            if replaced and _real(path) == _real(replaced):
                notes.append(f"Replaced the report in {replaced}{_with(unused.pop(path))}.")
        if unused:
            gone = {run for runs in unused.values() for run in runs}
            notes.append(
                f"Left out earlier reports and comparisons{_with(gone)}: {_listed(list(unused))}. "
                "To include one, add its path to the others once more."
            )
        return notes


def gather(
    paths: Iterable[Path], may_be_missing: bool = False, output: str | None = None
) -> Gathered:
    """Read run folders, result files and the runs at any depth within other folders.

    `output` is where the result that is made from them will go.
    """
    given, found = list(paths), Gathered()
    if strays := _strays(given):
        found.skipped.append(f"Left out what holds no run: {_listed(strays)}.")
        given = [path for path in given if path not in strays]
    named = [path for path in given if _is_run(path) or path.is_file()]
    is_named = set(named).__contains__
    within: dict[Path, Path] = {}  # each run that was come upon, and the folder that was given
    everything: list[Path] = []
    for path in given:
        runs = list(_walk(path, found.skipped)) if path.is_dir() else []
        within |= dict.fromkeys(runs, path)
        if is_named(path):
            everything.append(path)
        elif runs:
            found.folders.append(path)
        elif not may_be_missing:
            journal.load(path)  # says what is wrong with it
        everything += runs
    patterns = list(_patterns(named))
    found.folders += (_folder(group[0]).parent for group in patterns)
    listed = Counter(_real(path) for group in patterns for path in group)
    chosen = Counter(map(_real, named)) - listed  # a name beside a pattern counts again
    alone = {_real(group[0]) for group in patterns if len(group) == 1}

    read = _read(everything, chosen, found)
    plain = {result.run_id for result in read.values() if not result.runs}
    holding_runs = {within.get(path) for path, result in read.items() if not result.runs}
    for path, result in read.items():
        if not result.runs or _real(path) in chosen or _real(path) in alone:
            counts = True
        elif _is_in_default_place(path) or (output and _real(path) == _real(Path(output))):
            counts = False
        elif path in within:
            counts = within[path] not in holding_runs and not is_named(within[path])
        else:  # these names may as well have been typed, so it must show that it is of these runs
            counts = not any(run.run_id in plain for run in result.runs)
        if counts:
            found.results[path] = result
        else:
            found.left_out.append(path)
    _account_for({path: read[path] for path in found.left_out if path in read}, found)
    if not found.results and found.left_out and not may_be_missing:
        cause = "There are no runs here, only results that were made from runs."
        raise BenchError("no-runs", cause, f"To read one, name it alone: {found.left_out[0]}")
    return found


def on_purpose(given: list[Path]) -> list[Path]:
    """The paths less those that lie beside given runs, as from a `*`, unless they come twice."""
    holders, counts = {path.parent for path in given if _is_run(path)}, Counter(given)
    return [path for path in counts if path.parent not in holders or counts[path] > 1]


def _is_run(path: Path) -> bool:
    return os.path.isfile(path / journal.RESULT)


def _strays(given: list[Path]) -> list[Path]:
    """What a shell's `*` brings along with the runs: a sink's file, or a folder without runs."""
    holders = {path.parent for path in given if _is_run(path)}
    return [
        path
        for path in given
        if path.parent in holders and path.exists() and not _may_hold_runs(path)
    ]


def _may_hold_runs(path: Path) -> bool:
    if path.is_dir():
        return _is_run(path) or any(_walk(path, []))
    try:
        journal.load(path)
    except BenchError as error:
        return error.code != "result-foreign"
    return True


def _folder(path: Path) -> Path:
    return path.parent if path.name == journal.RESULT else path


def _real(path: Path) -> str:
    return os.path.realpath(_folder(path))


def _is_in_default_place(path: Path) -> bool:
    folder = _folder(path).absolute()
    return folder.parent.name == RESULTS or bool(_RUN_ID.fullmatch(folder.name))


def _walk(top: Path, notes: list[str]) -> Iterator[Path]:
    """The runs beneath a folder, in order. Links are followed, but to no folder twice."""
    seen, waiting, set_aside = set(), [top], []
    while waiting:
        interrupts.check()
        folder = waiting.pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: os.path.isdir(entry) for entry in listing}
        except OSError as error:
            notes.append(f"Left out {folder}, which can't be read ({error.strerror}).")
            continue
        if _is_run(folder) or entries.keys() & {journal.RESULT, journal.JOURNAL, "events.jsonl"}:
            entries.pop("cases", None)
            if entries.pop(EARLIER, False) and folder != top:
                set_aside.append(folder / EARLIER)
            if not _is_run(folder):
                notes.append(f"Left out {folder}, which has no {journal.RESULT}.")
            elif folder != top:
                yield folder
        waiting += (folder / name for name in sorted(entries, reverse=True) if entries[name])
    if set_aside:
        notes.append(f"Left out the replaced runs in {_listed(set_aside)}. Name one to read it.")


def _patterns(named: list[Path]) -> Iterator[list[Path]]:
    """The groups of paths that a shell would give for FOLDER/* or FOLDER/2026*."""
    groups: dict[tuple[Path, bool], dict[str, Path]] = {}
    for path in named:
        if _is_run(folder := _folder(path)):
            groups.setdefault((folder.parent, folder == path), {})[folder.name] = path
    for (parent, _), group in groups.items():
        date = re.split(r"\D", os.path.commonprefix(list(group))[:8])[0]  # noqa: RUF071
        date = date if len(group) > 1 else ""
        others = (path for path in parent.glob(f"{date}*") if path.name not in group)
        several = len(group) > 1 or parent.name == RESULTS
        if several and not any(_is_run(p) and not p.name.startswith(".") for p in others):
            yield list(group.values())


def _read(paths: list[Path], chosen: Counter[str], found: Gathered) -> dict[Path, Result]:
    """Each result once. A report that is about to be replaced may be unreadable."""
    distinct: dict[str, Path] = {}
    for path in paths:
        distinct.setdefault(_real(path), path)
    read = {}
    for real, path in distinct.items():
        interrupts.check()
        try:
            read[path] = journal.load(path)
        except BenchError as error:
            if real in chosen or len(distinct) == 1 or not is_standing_report(_folder(path)):
                raise
            found.left_out.append(path)
            found.skipped.append(f"Left out an earlier report: {error.message}")
    return read


def is_standing_report(folder: Path) -> bool:
    """Whether this is where `report` writes by default, and no run has been put there."""
    ours = _is_in_default_place(folder) and _STANDING.fullmatch(folder.name)
    return bool(ours) and not (folder / "events.jsonl").exists()


def _account_for(derived: dict[Path, Result], found: Gathered) -> None:
    """Take the verdicts whose cases are present, and note what that leaves out."""
    cases = {(case.run_id, case.id) for one in found.results.values() for case in one.cases}
    runs = {run.run_id for one in found.results.values() for run in one.runs or [one]}
    for path, result in derived.items():
        # A report's comparisons are copies too, perhaps of a result that has been deleted.
        # Only a result that judged them itself has a request.
        own = copies.comparisons(result) if result.request else []
        usable = [
            one
            for one in own
            if {(one.baseline_run, one.baseline), (one.candidate_run, one.candidate)} <= cases
        ]
        found.comparisons += usable
        failed = result.newest if result.series else []
        found.shifts += (one for one in failed if (one.after_run, one.case) in cases)
        if not own or len(usable) < len(own):
            found.unused[path] = {run.run_id for run in result.runs} - runs


def _with(gone: set[str]) -> str:
    return f", with {units.plural(len(gone), 'run')} found nowhere else" if gone else ""


def _listed(paths: list[Path]) -> str:
    return units.first_few(list(map(str, paths)), 3)
