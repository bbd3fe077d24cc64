"""The end of a replay: how it differs from the original."""

from __future__ import annotations

import json
from collections.abc import Iterator

import msgspec

from benchtasks.engine.planning import PlannedCase
from benchtasks.request.base import Replay
from benchtasks.results import journal, matching
from benchtasks.results.model import CaseResult, Notice, Result
from benchtasks.steps.run import Run

# Full of each machine's own paths, so they are named but not spelled out.
_LONG = ("runner build cmake_args", "runner build buck_args")
_ORIGIN = "runner build origin"
_HOW_BUILT = ("runner build ", "source", "defines", "ndk", "python", "build_", "buck_")
_NAMES_OF_COMMITS = ("ref", "runner build ref")  # the commit itself is compared


def conclude(run: Run, replay: Replay) -> None:
    found = [line for case in run.results for line in _differences(case, run, replay)]
    lines = list(dict.fromkeys(found))
    run.result.provenance["replay"] = {"of": list(replay.runs), "differences": lines}
    whole = all(notice.code != "missing-shard" for notice in run.result.warnings)
    if lines:
        run.warn(None, [Notice("replay-differs", f"Unlike the original: {'; '.join(lines)}.")])
    elif whole and any(case.status == "ok" for case in run.results.values()):
        run.log.show("The same models, runners, settings, versions and device as the original.")


def _differences(planned: PlannedCase, run: Run, replay: Replay) -> list[str]:
    """From the closest of the originals: a merged result has one for each device."""
    result = run.result
    if run.results[planned].status != "ok":  # much of it is unknown, which is no difference
        return []
    case = msgspec.convert(
        json.loads(journal.encode(run.results[planned])), CaseResult, str_keys=True
    )

    def distance(original: CaseResult) -> tuple[bool, bool, int]:
        count = len(list(_between(original, case, result, replay)))
        return original.device.id != planned.device.id, original.status != "ok", count

    closest = min(replay.originals[planned.case.model.label], key=distance)
    return list(_between(closest, case, result, replay))


def _between(
    original: CaseResult, case: CaseResult, result: Result, replay: Replay
) -> Iterator[str]:
    if original.status != "ok":
        yield f"{case.label}: {original.error.code if original.error else 'unfinished'} -> ok"
    # A wheel's build and a checkout's have next to no key in common.
    same_origin = original.runner.build.get("origin") == case.runner.build.get("origin")
    same_runner = original.runner.sha256 == case.runner.sha256
    for line in matching.differences(original, case):
        name = line.partition(":")[0]
        unknown_then = original.status != "ok" and ": none -> " in line
        implied = not same_origin and name.startswith("runner build ") and name != _ORIGIN
        # How the same bytes were come by is no difference.
        implied |= same_runner and name.startswith(_HOW_BUILT) and name != _ORIGIN
        if name not in _NAMES_OF_COMMITS and not unknown_then and not implied:
            yield f"{name} differ" if name in _LONG else line
    before, now = _host(replay.runs[original.run_id]), _host(result)
    yield from (f"{k}: {before.get(k)} -> {v}" for k, v in now.items() if before.get(k) != v)


def _host(result: Result) -> dict[str, object]:
    versions = result.provenance.get("versions")
    known = versions if isinstance(versions, dict) else {}
    return {"host platform": result.provenance.get("platform"), **known}
