"""Warnings about a measurement, each with a remedy that isn't already in use.

A pattern is reported only when it is both large enough to matter and unlikely to be chance.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import takewhile

from benchtasks.results import stats
from benchtasks.results.model import CaseResult, Notice
from benchtasks.results.naming import spell, used
from benchtasks.results.ranking import is_open_ended
from benchtasks.units import plural

_NOISE_WITHIN = 0.10
_NOISE_ACROSS = 0.05
_DRIFT_WITHIN = 0.10
_DRIFT_ACROSS = 0.05
_DRIFT_ALPHA = 0.01
_FEWEST_SAMPLES = 5
_BLOCKS = 12
_IQR_PER_STDEV = 1.349

_LEFT_OPEN = {"", "none", "auto", "default", "-1", "0"}


def advise(case: CaseResult, fast_cores: int | None) -> list[Notice]:
    brief = [p for p in case.processes if not p.sustained]  # what a long run shows is its finding
    series = [p.samples_ms for p in brief if p.samples_ms and min(p.samples_ms) > 0]
    series = [samples for samples in series if len(samples) >= _FEWEST_SAMPLES]
    centres = stats.log_centres(case.processes) or []
    trend = _slow_start(case, series) or _drift_within(case, series) or _drift_across(case, centres)
    # A trend widens the spread too, and its remedy is the one that helps.
    notices = [trend or _noise(case, series, centres), _margin(case), _threads(case, fast_cores)]
    return [notice for notice in notices if notice] + _ignored_settings(case)


def processes_option(case: CaseResult) -> str:
    """The option that sets the number of processes, for a case that was measured this way."""
    if "margin" in case.params or is_open_ended(case):
        return "--max-time"
    return "--pairs" if "pairs" in case.params else "--repeats"


def _margin(case: CaseResult) -> Notice | None:
    asked, found = case.params.get("margin"), case.stats
    if not asked or not found:
        return None
    if not found.ci_ms or not found.typical_ms:
        return Notice("margin-missed", "The timings allow no interval, so no margin can be met.")
    if (reached := 100 * (found.ci_ms[1] / found.typical_ms - 1)) <= asked:
        return None
    return Notice(
        "margin-missed",
        f"After {plural(len(case.processes), 'process')} the interval lies within {reached:.2g}% "
        f"of the latency, not {asked:g}%. Raise --max-time or --iterations.",
    )


def _slow_start(case: CaseResult, series: Sequence[Sequence[float]]) -> Notice | None:
    counts = [count for count in map(_slow_iterations, series) if count]
    if len(counts) * 2 <= len(series):
        return None
    warmup = used(case, "warmup") or 0
    return Notice(
        "too-little-warmup",
        f"The first {plural(max(counts), 'measured iteration')} ran much slower than the rest, "
        f"which raises the average. {_more_warmup(case, max(5, 2 * (warmup + max(counts))))}",
    )


def _more_warmup(case: CaseResult, count: int, qualifier: str = "") -> str:
    if case.effective.get("state") == "carried":  # more iterations may overrun its cache
        qualifier += ", if the model's state has room for that many more iterations"
    return f"Use --warmup {count}{qualifier}."


def _slow_iterations(samples: Sequence[float]) -> int:
    """How many leading iterations stand out from the later half, if they move the mean by 5%."""
    settled = sorted(samples[len(samples) // 2 :])
    bar = 1.5 * stats.percentile(settled, 90)
    slow = list(takewhile(lambda sample: sample > bar, samples))
    excess = sum(slow) - len(slow) * stats.percentile(settled, 50)
    return len(slow) if excess > 0.05 * sum(samples) else 0


def _drift_within(case: CaseResult, series: Sequence[Sequence[float]]) -> Notice | None:
    changes = [_trend(_log_blocks(samples), _DRIFT_WITHIN) for samples in series]
    rising, falling = [c for c in changes if c > 0], [c for c in changes if c < 0]
    if len(rising) * 2 > len(series) and case.effective.get("state") == "carried":
        return Notice(
            "drift",
            f"Latency rose by {stats.median(rising):.0%} from a process's start to its end. The "
            "model's state carries over between iterations, and may grow with each: use fewer "
            f"--iterations and more {processes_option(case)}.",
        )
    if len(rising) * 2 > len(series):
        return Notice(
            "drift",
            f"Latency rose by {stats.median(rising):.0%} from a process's start to its end, as it "
            "does when a device heats up. Unless sustained load is what you want to measure, use "
            f"fewer --iterations, more {processes_option(case)} and {_cooldown(case)}.",
        )
    if len(falling) * 2 > len(series):
        warmup = (used(case, "warmup") or 0) + max(map(len, series))
        return Notice(
            "too-little-warmup",
            f"Latency fell by {-stats.median(falling):.0%} from a process's start to its end, so "
            f"it had not settled. {_more_warmup(case, warmup, ' or more')}",
        )
    return None


def _log_blocks(samples: Sequence[float]) -> list[float]:
    """Medians of consecutive stretches: neighbouring iterations aren't independent."""
    count = min(len(samples), _BLOCKS)
    edges = [len(samples) * block // count for block in range(count + 1)]
    return [math.log(stats.median(samples[edges[i] : edges[i + 1]])) for i in range(count)]


def _drift_across(case: CaseResult, centres: Sequence[float]) -> Notice | None:
    change = _trend(centres, _DRIFT_ACROSS)
    if not change:
        return None
    remedy = (
        f"The device may be heating up: use {_cooldown(case)}."
        if change > 0
        else "The device was still cooling, or busy at first: let it rest and measure again."
    )
    if any(process.disturbed for process in case.processes):
        remedy = "Some of them were disturbed, which may be the cause: mend that first."
    return Notice(
        "drift",
        f"Latency {'rose' if change > 0 else 'fell'} by {abs(change):.0%} from the first process "
        f"to the last. {remedy}",
    )


def _trend(logs: Sequence[float], least: float) -> float:
    """The fitted change from first to last, as a fraction. 0 if it is small or may be chance."""
    if len(logs) < 4:
        return 0
    slope = stats.estimate_slope(logs)
    change = stats.exp(slope.value * (len(logs) - 1)) - 1
    return change if abs(change) >= least and slope.p_value < _DRIFT_ALPHA else 0


def _noise(
    case: CaseResult, series: Sequence[Sequence[float]], centres: Sequence[float]
) -> Notice | None:
    across = math.sqrt(stats.variance(centres)) if len(centres) >= 3 else 0
    within = stats.median(map(_spread, series)) if series else 0
    option = processes_option(case)
    if across >= _NOISE_ACROSS:
        finding, more = f"Processes differ from each other by about {across:.0%}", f"more {option}"
    elif within >= _NOISE_WITHIN:
        finding = f"Iterations differ from each other by about {within:.0%}"
        more = "more --iterations" if max(map(len, series)) < 100 else f"more {option}"
    else:
        return None
    remedies = ["stop other work on the device"]
    if not case.params.get("cpus"):
        remedies.append("pin the runner with --cpus")
    if is_open_ended(case):  # it took the rounds that its ratio needs, and no more
        doubt = "so this latency is less sure than the ratio, whose interval allows for it"
        return Notice("noisy", f"{finding}, {doubt}. To steady it, {' or '.join(remedies)}.")
    if len(case.processes) == 1:
        more = f"{option} 5 to see how far the median moves"
    return Notice("noisy", f"{finding}. To steady it, {' or '.join(remedies)}; use {more}.")


def _spread(samples: Sequence[float]) -> float:
    """The relative deviation, judged by the quartiles: a rare spike doesn't move a median."""
    ordered = sorted(samples)
    low, middle, high = (stats.percentile(ordered, percent) for percent in (25, 50, 75))
    return (high - low) / _IQR_PER_STDEV / middle


def _cooldown(case: CaseResult) -> str:
    seconds = case.params.get("cooldown")
    return f"a --cooldown longer than {seconds:g} s" if seconds else "--cooldown 30"


def _threads(case: CaseResult, fast_cores: int | None) -> Notice | None:
    threads = case.effective.get("threads") or case.params.get("threads")
    pinned = len(case.effective.get("cpus") or ())
    cores = min(filter(None, (fast_cores, pinned)), default=None)
    if not cores or not isinstance(threads, int) or threads <= cores:
        return None
    if cores == pinned:
        limit, other = f"--cpus allows {plural(cores, 'core')}", ", or more --cpus"
    else:
        limit, other = f"the device has {plural(cores, 'fast core')}", ""
    return Notice(
        "too-many-threads",
        f"The runner used {threads} threads, but {limit}, and every operator waits for its "
        f"slowest thread. Try --num-threads {cores}{other}.",
    )


def _ignored_settings(case: CaseResult) -> list[Notice]:
    changes = []
    for key, actual in case.effective.items():
        # --cpus is asked for in words, and a device that can't honour it is an error.
        asked = None if key == "cpus" else case.params.get(key)
        if actual is not None and _spelling(asked) not in {*_LEFT_OPEN, _spelling(actual)}:
            changes.append(f"{key} {spell(asked)}, but the runner used {spell(actual)}")
    message = (
        f"You asked for {'; for '.join(changes)}, so that is what was measured. "
        "Ask for a value that this runner and device support."
    )
    return [Notice("setting-ignored", message)] if changes else []


def _spelling(value: object) -> str:
    """One spelling for each value: FP16, float16 and f16 are the same."""
    if isinstance(value, list | tuple):
        return ",".join(map(_spelling, value))
    text = f"{value:g}" if isinstance(value, float) else str(value).strip().lower()
    return re.sub(r"^(?:(f)(?:p|loat)|(bf)loat|(i)nt|(u)int)(?=\d+$)", r"\1\2\3\4", text)
