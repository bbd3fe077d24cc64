"""What the pages say about a history's steps and a search for a commit, in any format."""

from __future__ import annotations

from benchtasks import units
from benchtasks.results import findings
from benchtasks.results.model import Bisection, Result, Shift

SHORT = 12  # of a commit's hash


def size(one: Shift) -> str:
    """How far a metric moved, with the interval."""
    old, new = (units.quantity(value, one.unit) for value in (one.before, one.after))
    if one.ratio is None or one.unit == "1":
        return f"{old} to {new}"
    change = units.change(one.ratio)
    if one.ratio >= units.MANY_TIMES:
        change += " as long" if one.unit == "ms" else " as much"
    interval = f" (95% interval {units.interval(one.ci)})" if one.ci else ""
    return f"{old} to {new}, {change}{interval}"


def by_place(shifts: list[Shift]) -> list[list[Shift]]:
    """The shifts of one case between the same two runs, together."""
    places: dict[tuple[str, str, str], list[Shift]] = {}
    for one in shifts:
        places.setdefault((one.case, one.label, one.after_run), []).append(one)
    return list(places.values())


def sentences(shifts: list[Shift]) -> list[str]:
    """The story of some shifts that happened together, without the command."""
    first = shifts[0]
    said = [f"{findings.metric_title(one.metric)} is {one.verdict}: {size(one)}." for one in shifts]
    before, after = first.runs
    said.append(
        f"It changed between the runs {first.before_run} and {first.after_run}, with "
        f"{units.plural(before, 'run')} at the old level and {after} at the new."
    )
    return [*said, cause(first)]


def cause(one: Shift) -> str:
    changed = "; ".join(one.differences)
    return f"What differed: {changed}." if changed else "Nothing that is recorded differed."


def of_history(result: Result) -> list[tuple[str, list[Shift]]]:
    """Each finding of `history` under its heading, the gate's first."""
    if not result.series:  # a report tells what failed that gate in its answer
        return []
    newest = [
        (f"The newest run is worse for {own[0].label}", own) for own in by_place(result.newest)
    ]
    lasting = by_place(result.changes)
    return newest + [(f"A lasting step in {own[0].label}", own) for own in lasting]


def overview(result: Result) -> str:
    """What `history` has found, in a sentence."""
    places = by_place(result.changes)
    worse = sum(own[0].verdict == "worse" for own in places)
    found = f"{units.plural(len(places), 'lasting step')}, {worse} for the worse,"
    cases, runs = units.plural(result.series or 0, "case"), units.plural(len(result.runs), "run")
    too_few = " It takes four runs to show one." if len(result.runs) < 4 else ""
    return f"{found if places else 'No lasting step'} in {cases} over {runs}.{too_few}"


def of_bisection(found: Bisection) -> tuple[list[str], list[str]]:
    """The answer of `bisect` in sentences, and the commits of a range if it names no one."""
    subjects = {one.commit: one.subject for one in found.suspects}
    change = f" ({units.change(found.ratio)} in all)" if found.ratio else ""
    if found.culprit:
        named = f"{found.culprit[:SHORT]} {subjects[found.culprit]}"
        ratios = {"against its parent": found.own_ratio, "from --good to --bad": found.ratio}
        sizes = [f"{units.change(one)} {span}" for span, one in ratios.items() if one]
        measured = [f"Separate comparisons gave {', and '.join(sizes)}."] if sizes else []
        return [f"The commit that changed {found.metric} is {named}", *measured], []
    if not found.suspects:
        return [f"No commit is named: {found.reason or 'the search did not finish'}."], []
    count = units.plural(len(found.suspects), "commit")
    listed = [f"{commit[:SHORT]} {subject}" for commit, subject in subjects.items()]
    shown = listed if len(listed) <= 20 else [*listed[:10], "...", *listed[-10:]]
    where = f"The change in {found.metric}{change} lies among {count}"
    return [f"No one commit is named, as {found.reason}. {where}:"], shown
