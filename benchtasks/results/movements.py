"""How each case of a merged result has moved from run to run, for its answer and its trends."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.results import causes, metrics, naming
from benchtasks.results.model import Result, Shift

_FEWEST_RUNS = 4  # that tell a change from the noise between runs
_WORTH_A_WORD = 1.1  # where there are fewer
_AS_BEFORE = 0.03


class Movements(Struct, frozen=True):
    lasting: list[Shift] = []  # the newest first
    last: list[Shift] = []  # where a case's last run is worse than those before it


class Step(Struct, frozen=True):
    """The metrics of a case that moved between the same two runs. The first is the main one."""

    case: int  # its newest measurement, as an index into `result.cases`
    shifts: list[Shift]
    is_lasting: bool
    undone_by: str | None = None  # a run


def of(result: Result) -> Movements:
    if len(result.runs) < _FEWEST_RUNS or not result.cases:
        return Movements()
    from benchtasks.results import shifts  # it imports NumPy

    lasting, last = shifts.of_result(result)
    return Movements(lasting, [*last, *_failed_checks(result, last)])


def _failed_checks(result: Result, known: list[Shift]) -> Iterator[Shift]:
    """What `history` found with other options, in cases that haven't run since."""
    current = {(result.cases[at].run_id, result.cases[at].id) for at in naming.newest(result)}
    labels = {(one.after_run, one.case): one.label for one in known}
    told = {(one.after_run, one.case, one.metric) for one in known}
    for one in result.newest:
        place = one.after_run, one.case
        if place in current and (*place, one.metric) not in told:
            yield replace(one, label=labels.get(place, one.label))


def steps(result: Result, moved: Movements) -> Iterator[Step]:
    """Those of the last runs, and then the lasting ones."""
    newest = {
        (result.cases[index].run_id, result.cases[index].id): indices[-1]
        for indices in naming.over_time(result)
        for index in indices
    }
    later: dict[tuple[int, str], list[Shift]] = {}
    lasting = []
    for own in causes.by_place(moved.lasting):
        case = newest[own[0].after_run, own[0].case]
        since = later.get((case, own[0].metric), [])
        undone_by = since[0].after_run if since and _undoes(since[0], own[0]) else None
        lasting.append(Step(case, own, True, undone_by))
        for one in own:
            later.setdefault((case, one.metric), []).append(one)
    for own in causes.by_place(moved.last):
        case = newest[own[0].after_run, own[0].case]
        # The second run of a new level is worse than those before too, but is no further news.
        if not any(one.runs[1] == 2 for one in later.get((case, own[0].metric), [])[:1]):
            yield Step(case, own, False)
    yield from lasting


def _undoes(latest: Shift, step: Shift) -> bool:
    """Whether the latest level is back where it was before the step, or beyond."""
    remaining = (latest.after - step.before) * (1 if step.after > step.before else -1)
    return remaining <= max(_AS_BEFORE * abs(step.before), abs(step.after - step.before) / 4)


def left_behind(result: Result) -> list[int]:
    """The last measurement of each case that wasn't run again while another was run twice."""
    runs, series = naming.origins(result), naming.over_time(result)

    def started(index: int) -> float:
        return naming.instant(runs[index].started) or 0

    last_but_one = max((started(own[-2]) for own in series if len(own) > 1), default=0)
    return [own[-1] for own in series if started(own[-1]) < last_but_one]


def unjudged(result: Result) -> Iterator[tuple[int, float, float]]:
    """Each case that seems slower than in its run before, but has too few runs to tell.

    It comes with the two latencies.
    """
    for indices in naming.over_time(result):
        times = [top.ms for at in indices if (top := metrics.headline(result.cases[at]))]
        is_measured = metrics.headline(result.cases[indices[-1]])
        if is_measured and 1 < len(times) < _FEWEST_RUNS and times[-1] > _WORTH_A_WORD * times[-2]:
            yield indices[-1], times[-2], times[-1]
