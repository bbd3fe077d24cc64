"""A language model's figures. A rate is all tokens over all their time, not a mean of rates."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from benchtasks.results import stats
from benchtasks.results.model import CaseResult, Generation, Notice

COUNTS = ("prompt_tokens", "new_tokens", "depth")  # the settings that make up a workload


def generations(case: CaseResult) -> list[Generation]:
    """What each of its processes generated. It is empty unless the case is a language model's."""
    return [process.generation for process in case.processes if process.generation]


def timed(case: CaseResult) -> str | None:
    """What a language model's latency is the time of."""
    return next((step_name(one.new_tokens) for one in generations(case)), None)


def step_name(new_tokens: int) -> str:
    return "a decode step" if new_tokens > 1 else "a prefill"


def prefill(case: CaseResult) -> float | None:
    return _rate((one.count * one.prompt_tokens, one.prefill_ms) for one in generations(case))


def decode(case: CaseResult) -> float | None:
    return _rate((one.count * (one.new_tokens - 1), one.decode_ms) for one in generations(case))


def first_token(case: CaseResult) -> float | None:
    times = [ms for one in generations(case) for ms in one.first_tokens_ms]
    return stats.median(times) if times else None


def steps_by_depth(case: CaseResult) -> list[tuple[int, float]]:
    """For each decode step: the tokens that were in the cache, and its mean time."""
    done = generations(case)
    each = zip(*(steps for one in done for steps in one.steps_ms), strict=False)
    first = done[0].depth + done[0].prompt_tokens if done else 0
    return list(enumerate(map(stats.mean, each), first))


def first_and_last_tenth(done: Generation) -> dict[str, tuple[float, float]]:
    """Each rate over the first tenth of the iterations, and over the last."""
    series = {
        "prefill": [(done.prompt_tokens, ms) for ms in done.prefills_ms],
        "decode": [(len(steps), math.fsum(steps)) for steps in done.steps_ms],
    }
    found = {}
    for name, parts in series.items():
        tenth = math.ceil(len(parts) / 10)
        early, late = _rate(parts[:tenth]), _rate(parts[-tenth:])
        if early and late and len(parts) > 1:
            found[name] = early, late
    return found


def first_difference(expected: Sequence[int], made: Sequence[int]) -> str | None:
    """Where two answers part, as a clause, if they do before either ends."""
    for number, (old, new) in enumerate(zip(expected, made, strict=False), 1):
        if old != new:
            place = f"new token {number} of {len(made)}"
            return f"they first part at {place}, with {new} instead of {old}"
    return None


def parting(baseline: Sequence[int], candidate: Sequence[int]) -> Notice | None:
    """A warning if two sides answered the same prompt with other tokens."""
    if not (difference := first_difference(baseline, candidate)):
        return None
    return Notice(
        "outputs-differ",
        f"The two sides choose different tokens: {difference}. Quantising a model usually does "
        "that; otherwise check that these are the sides you meant.",
    )


def parting_of_stored(baseline: CaseResult, candidate: CaseResult) -> Notice | None:
    """Likewise for two cases that weren't measured together."""
    prompts, answers = [], []
    for case in (baseline, candidate):
        for done in generations(case)[:1]:
            files = [file.sha256 for file in case.files.get("inputs", ())]
            prompts.append((done.depth, done.prompt_tokens, files))
            answers.append(done.tokens)
    return parting(*answers) if len(prompts) == 2 and prompts[0] == prompts[1] else None


def _rate(parts: Iterable[tuple[int, float]]) -> float | None:
    """Tokens a second, from some counts of tokens with their milliseconds."""
    each = list(parts)
    count, spent = sum(count for count, _ in each), math.fsum(ms for _, ms in each)
    return 1000 * count / spent if count > 0 and spent > 0 else None
