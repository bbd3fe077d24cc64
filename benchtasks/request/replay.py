"""`--replay`: a stored result's cases as a request of the user's own.

A result is data from anywhere. Its command line is never read. Only the parameters listed here
are taken, each through its option's type; the rest count only if the user passes them again.
"""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from benchtasks.build.base import WORKTREE
from benchtasks.build.runner_cache import RunnerCache
from benchtasks.errors import BenchError
from benchtasks.request import cases, stored
from benchtasks.request.base import (
    RUN_SETTINGS,
    MeasuredRunner,
    ModelSpec,
    Replay,
    Request,
    Values,
)
from benchtasks.request.cases import DEFINE, Axes
from benchtasks.request.finder import Finder
from benchtasks.request.table import GROUPS, OPTIONS
from benchtasks.results import journal, naming
from benchtasks.results.model import CaseResult, Notice, Result
from benchtasks.runtimes import RUNTIMES

# None of these names a program, a place to build from or a file to write.
HARMLESS = frozenset(
    {"runtime", "backends", "method", "threads", "warmup", "iterations", "etdump", "rtol", "atol"}
    | {"cpus", "cooldown", "timeout", "sdk_version", "android_api", "include_symbols"}
    | {"upstream_tool", "shape", "duration", "rate", "budgets"}
    | {"prompt_tokens", "new_tokens", "depth"}
    | {key for runtime in RUNTIMES.values() for key in runtime.REPLAYED}
)
# Given to a replay, any of these asks for another runner than the original's.
_OTHER_RUNNER = frozenset(
    {"ref", "defines", "runner", "build_dir", "build_tool", "extra_files", "runtime", "backends"}
    | {"sdk_version", "android_api", "ndk", "include_symbols", "upstream_tool", "rebuild"}
    | {key for runtime in RUNTIMES.values() for key in runtime.IN_RUNNER}
)
# What a runner from a cache makes unnecessary.
_BUILDING = frozenset(option.key for option in GROUPS["the runner"]) - HARMLESS
_COMMIT = re.compile(r"[0-9a-f]{40}")


def apply(request: Request, path: str, comparing: bool, given: frozenset[str]) -> Request:
    """Return the request for the result at `path`.

    `request` is what the user said beside --replay, and its models are places to look in. The
    options whose keys are in `given` override the result's.
    """
    result = journal.load(path)
    runs, groups = _select(result, path, comparing)
    paired = len(groups[0]) > 1
    across = paired and groups[0][0].device.id != groups[0][1].device.id
    originals = [case for group in groups for case in group]
    recorded = {id(case): stored.parameters(case) for case in originals}
    own = {k: v for k, v in request.settings.items() if k in given or k not in HARMLESS}
    said = cases.axes(own)
    finder = Finder(request, runs, one_model=len({case.model.name for case in originals}) == 1)
    choices = _choices(list(recorded.values()))

    runners, missed = _cached_runners(request, given, originals, recorded)

    def spec(case: CaseResult) -> ModelSpec:
        values = _values(case, recorded[id(case)], said, choices)
        if (runner := runners.get(id(case))) and runner.irreplaceable:
            values |= _naming_commit(case)
        return replace(finder.model(case, values, own), runner=runner)

    # The same cases on several devices are replayed once.
    distinct: dict[str, tuple[list[ModelSpec], list[tuple[CaseResult, ...]]]] = {}
    for group in groups:
        specs = [spec(case) for case in group]
        distinct.setdefault(ascii(specs), (specs, []))[1].append(group)
    for specs, alike in distinct.values():
        _keep_apart([group[0] for group in alike], recorded, ignored=set(said))
        for one in specs:
            same = [case for case, its in zip(alike[0], specs, strict=True) if its == one]
            _keep_apart(same, recorded, ignored=set())

    sides = [specs[:1] if across else specs for specs, _ in distinct.values()]
    models = _labelled([model for own in sides for model in own])
    sources = [
        [case for group in alike for case in (group if across else [group[side]])]
        for own, (_, alike) in zip(sides, distinct.values(), strict=True)
        for side in range(len(own))
    ]
    used = HARMLESS | said.keys() | ({"ref"} if "source" in said else set())
    needed = {
        key
        for case in originals
        for key in recorded[id(case)]
        if id(case) not in runners or not _builds(key)
    }
    left_out = [_flag(key) for key in choices if key in needed - used]
    if "--ref" in left_out and "--source" not in left_out:
        left_out.append("--source")  # the ref implies one
    if "etrecords" not in said and any(one.profile and one.profile.modules for one in originals):
        left_out.append("--etrecord")
    settings = _run_settings(runs, originals[0], given)
    gaps = [
        Notice(notice.code, f"The original is incomplete. {notice.message}")
        for notice in result.warnings
        if notice.code == "missing-shard"
    ]
    replay = Replay(
        runs=runs,
        originals={model.label: own for model, own in zip(models, sources, strict=True)},
        comparing=paired,
        across_devices=across,
        sizes=tuple(map(len, sides)),
    )
    return replace(
        request,
        models=tuple(models),
        settings=own,
        exclude=(),
        name=request.name or result.name,
        notices=(*request.notices, *gaps, *missed, *_left_out(left_out), *finder.notices),
        replayed=replay,
        **settings,
    )


def _select(
    result: Result, path: str, comparing: bool
) -> tuple[dict[str, Result], list[tuple[CaseResult, ...]]]:
    """The runs by id, and their cases, a comparison's together. Of a mix, `comparing` decides."""
    by_run: dict[str, tuple[Result, list[CaseResult]]] = {}
    for case, run in zip(result.cases, naming.origins(result), strict=True):
        by_run.setdefault(case.run_id, (run, []))[1].append(case)
    if not by_run:
        raise BenchError("nothing-to-replay", f"{path} has no cases.", "Replay another result.")
    chosen = {k: v for k, v in by_run.items() if stored.is_paired(v[1]) == comparing}
    if comparing and not chosen:
        cause = f"{path} holds no interleaved comparison."
        raise BenchError("nothing-to-replay", cause, "Replay it without asking for one.")
    groups: list[tuple[CaseResult, ...]] = []
    for _, own in (chosen or by_run).values():
        groups += _compared(own) if stored.is_paired(own) else ((case,) for case in own)
    return {key: run for key, (run, _) in (chosen or by_run).items()}, groups


def _compared(own: list[CaseResult]) -> list[tuple[CaseResult, ...]]:
    """A run's cases by comparison. A result that names no groups has them in twos."""
    groups: dict[str | int, list[CaseResult]] = {}
    for place, case in enumerate(own):
        groups.setdefault(case.group or place // 2, []).append(case)
    if any(len(group) < 2 for group in groups.values()):
        raise stored.damaged("a comparison lacks a side")
    return [tuple(group) for group in groups.values()]


def _cached_runners(
    request: Request,
    given: frozenset[str],
    originals: list[CaseResult],
    recorded: dict[int, Values],
) -> tuple[dict[int, MeasuredRunner], list[Notice]]:
    """By a case's `id()`, the very runner it was measured with, if the user's cache has that."""
    if not request.runner_cache or given & _OTHER_RUNNER:
        return {}, []
    cache, found, lacking = RunnerCache(request.runner_cache), {}, set()
    for case in originals:
        if entry := cache.with_hash(case.runner.sha256):
            traced = str(case.runner.build.get("traced_sha256", entry.sha256))
            irreplaceable = any(map(_builds, recorded[id(case)])) and "source" not in given
            found[id(case)] = MeasuredRunner(entry.sha256, traced, irreplaceable)
        elif case.runner.sha256:
            lacking.add(case.runner.sha256[:12])
    if not lacking:
        return found, []
    why = (
        "doesn't have it" if isinstance(cache.entries, list) else f"can't be read ({cache.entries})"
    )
    message = f"The original's runner ({', '.join(sorted(lacking))}) isn't used: {cache} {why}."
    return found, [Notice("runner-cache-miss", message)]


def _builds(key: str) -> bool:
    return key in _BUILDING or key.startswith(DEFINE)


def _naming_commit(case: CaseResult) -> Values:
    """The commit as a ref, which tells cases apart. With the runner at hand, it is never built."""
    commit = case.runner.build.get("commit")
    clean = (
        isinstance(commit, str) and _COMMIT.fullmatch(commit) and not case.runner.build.get("dirty")
    )
    return {"ref": (commit,)} if clean else {}


def _choices(recorded: list[Values]) -> dict[str, list[str]]:
    """Each parameter's distinct values, in the order of the original's cases."""
    found: dict[str, dict[str, None]] = {}
    for parameters in recorded:
        for key, value in parameters.items():
            found.setdefault(key, {})[ascii(value)] = None
    return {key: list(values) for key, values in found.items()}


def _values(
    case: CaseResult, recorded: Values, said: Axes, choices: dict[str, list[str]]
) -> Values:
    """One case's own settings. What the user gave as often as the original did is dealt out."""
    flat = {k: stored.parse(k, v) for k, v in recorded.items() if k in HARMLESS and k not in said}
    for runtime in RUNTIMES.values():
        runtime.check_replayed(flat)
    for key in said.keys() & recorded.keys():
        if len(said[key]) == len(choices[key]) > 1:
            flat[key] = said[key][choices[key].index(ascii(recorded[key]))]
    if "source" in said and "ref" not in said and (commit := _commit(case)):
        flat["ref"] = commit
    values: Values = {}
    if case.budgets:
        kept = stored.parse("budgets", [f"{one.metric}={one.limit:.15f}" for one in case.budgets])
        values["budgets"] = kept | said.get("budgets", ({},))[0]
    for key, value in flat.items():
        if key.startswith(DEFINE):
            values.setdefault("defines", {})[key.removeprefix(DEFINE)] = (value,)
        else:
            values[key] = (value,) if OPTIONS[key].many == "axis" else value
    return values


def _commit(case: CaseResult) -> str | None:
    """The commit that was built. A branch's name would mean something else by now."""
    ref = case.params.get("ref") or WORKTREE
    for text in (case.runner.build.get("commit"), ref):
        if isinstance(text, str) and _COMMIT.fullmatch(text):
            return text
    if ref != WORKTREE:
        cause = f"The original never found out which commit {ref!r} was."
        raise BenchError("replay-needs-option", cause, "Name it with --ref.")
    return None


def _keep_apart(alike: list[CaseResult], recorded: dict[int, Values], ignored: set[str]) -> None:
    """Raise if cases that differed only in what was left out would pass for each other."""
    first, *others = (recorded[id(case)] for case in alike)
    for case, other in zip(alike[1:], others, strict=True):
        keys = {key for key in first | other if first.get(key) != other.get(key)} - ignored
        if keys and case.run_id == alike[0].run_id:
            flags = " and ".join(map(_flag, sorted(keys)))
            how = "--source, and --ref if a side wasn't committed" if "ref" in keys else flags
            raise BenchError(
                "replay-needs-option",
                f"The original's cases differ in {flags}, and here they would be the same.",
                f"Pass {how} again, once for each value and in the original's order.",
            )


def _labelled(models: list[ModelSpec]) -> list[ModelSpec]:
    """Name each by what sets it apart from the others of its model."""
    flats = [cases.axes(model.values) for model in models]
    seen: dict[tuple[str | None, str], set[str]] = {}
    for model, flat in zip(models, flats, strict=True):
        for key, value in flat.items():
            seen.setdefault((model.name, key), set()).add(ascii(value))
    labels: dict[str, None] = {}
    for model, flat in zip(models, flats, strict=True):
        varied = [key for key in flat if len(seen[model.name, key]) > 1]
        label = " ".join([str(model.name), *(f"{k}={cases.text(flat[k][0])}" for k in varied)])
        while label in labels:
            label += " (again)"
        labels[label] = None
    return [replace(model, label=label) for model, label in zip(models, labels, strict=True)]


def _run_settings(runs: dict[str, Result], case: CaseResult, given: frozenset[str]) -> Values:
    run = runs[case.run_id]
    settings: Any = run.request.get("settings", {})
    if not isinstance(settings, dict):
        raise stored.damaged("its settings are no object")
    known = {"repeats": case.params.get("repeats"), "seed": run.request.get("seed")}
    known |= {key: settings.get(key) for key in RUN_SETTINGS}
    return {k: stored.parse(k, v) for k, v in known.items() if v is not None and k not in given}


def _left_out(flags: list[str]) -> list[Notice]:
    message = f"Left out the original's {', '.join(flags)}: a result file can't choose these."
    notice = Notice("replay-left-out", f"{message} Pass them again if you trust them.")
    return [notice] if flags else []


def _flag(key: str) -> str:
    return OPTIONS[key].flags[0] if key in OPTIONS and OPTIONS[key].flags else key
