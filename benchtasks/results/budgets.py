"""Whether a case keeps within its budgets. One that can't be judged is not met."""

from __future__ import annotations

from collections.abc import Mapping

from benchtasks import units
from benchtasks.results import accuracy, metrics, tokens
from benchtasks.results.model import Budget, CaseResult, Notice

# With fewer, no sample lies beyond the percentile, which is then only a guess.
_FEWEST_SAMPLES = {"p90": 10, "p99": 100}
_HOW_TO_MEASURE = {
    **dict.fromkeys(accuracy.METRICS, "give --expect, or compare with a baseline of like outputs"),
    "missed": "give --rate",
    "throughput": "give --duration",
    **dict.fromkeys(("prefill", "first_token"), "give a language model --prompt-tokens"),
    "decode": "give a language model --new-tokens 2 or more",
}


def judge(case: CaseResult, limits: Mapping[str, float]) -> list[Budget]:
    """Set each limit against the case's metric. A limit is in its metric's unit."""
    measured, found = metrics.of(case), []
    for name, limit in limits.items():
        metric, own = metrics.REGISTRY[name], measured.get(name)
        is_kept = own is not None and not _is_beyond(own.value, limit, name)
        unproven = _too_few(case, name) if is_kept else None if own else _unmeasured(case, name)
        found.append(
            Budget(
                metric=name,
                limit=limit,
                value=own.value if own else None,
                met=is_kept and not unproven,
                unit=metric.unit,
                unproven=unproven,
            )
        )
    return found


def samples_needed(limits: Mapping[str, float]) -> int:
    """The fewest by which all these budgets can be judged."""
    return max((_FEWEST_SAMPLES.get(name, 0) for name in limits), default=0)


def doubt(case: CaseResult) -> Notice | None:
    """A warning if a budget is met, but the interval of its metric reaches beyond it."""
    measured = metrics.of(case)
    for one in case.budgets:
        ends = measured[one.metric].ci if one.met else None
        if beyond := [end for end in ends or () if _is_beyond(end, one.limit, one.metric)]:
            return Notice(
                "budget-marginal",
                f"The budget for {one.metric} is met, but the 95% interval reaches "
                f"{units.quantity(beyond[0], one.unit)}, so another run may break it.",
            )
    return None


def outcome(one: Budget) -> str:
    """How a budget came out, such as "over by 12.0 MB (8.0%)"."""
    if one.unproven or one.value is None:
        return f"unproven: {one.unproven}"
    gap = abs(one.value - one.limit)
    amount = units.quantity(gap, one.unit)
    if one.limit > 0 and one.unit not in ("1", "dB", "share"):
        amount += f" ({units.percent(gap / one.limit)})"
    if one.met:
        return f"met, by {amount}"
    return f"{'over' if one.value > one.limit else 'under'} by {amount}"


def room(one: Budget) -> float:
    """How far the value is within its limit: negative if it is beyond, and 0 if unproven."""
    if one.unproven or one.value is None:
        return 0.0
    return abs(one.value - one.limit) * (1 if one.met else -1)


def sentence(one: Budget) -> str:
    """A budget with its metric's value, and how it came out."""
    limit = units.quantity(one.limit, one.unit)
    if one.unproven or one.value is None:
        return f"the budget of {limit} for {one.metric} is {outcome(one)}"
    value = units.quantity(one.value, one.unit)
    return f"{one.metric} is {value} against a budget of {limit}, {outcome(one)}"


def unmet(case: CaseResult) -> str:
    """The case's budgets that aren't met, in words; "" if there are none.

    Of a case from an older history only such words are left, as a warning.
    """
    said = [sentence(one) for one in case.budgets if not one.met]
    return "; ".join(said or [one.message for one in case.warnings if one.code == "over-budget"])


def _is_beyond(value: float, limit: float, name: str) -> bool:
    return value > limit if metrics.REGISTRY[name].better == "lower" else value < limit


def _too_few(case: CaseResult, name: str) -> str | None:
    count, fewest = (case.stats and case.stats.count) or 0, _FEWEST_SAMPLES.get(name, 0)
    if count >= fewest:
        return None
    more = "a longer --duration" if case.params.get("duration") else f"--iterations {fewest}"
    return f"a {name} takes {fewest} samples, and there are {count}; give {more}"


def _unmeasured(case: CaseResult, name: str) -> str:
    if name in accuracy.METRICS and case.accuracy:
        return "an output holds a NaN or an infinity that its reference lacks"
    how = _HOW_TO_MEASURE.get(name, "this runner doesn't tell it; use benchtasks' own")
    if tokens.generations(case) and name not in ("decode", "missed"):
        how = "this language model's run doesn't give it; set one for prefill or decode"
    return f"it wasn't measured; {how}"
