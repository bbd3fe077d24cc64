"""The end of a replay: how it differs from the original."""

from __future__ import annotations

import json
from collections.abc import Iterator

import msgspec

from benchtasks.request.model import Replay
from benchtasks.request.plan import Item
from benchtasks.results import journal, matching
from benchtasks.results.model import CaseResult, Notice, Result
from benchtasks.steps.run import Run

# Full of each machine's own paths, so they are named but not spelled out.
_LONG = ("runner build cmake_args", "runner build buck_args")
_NAMES_OF_COMMITS = ("ref", "runner build ref")  # the commit itself is compared


def conclude(run: Run, replay: Replay) -> None:
    found = [line for item in run.plan.items for line in _differences(item, run.result, replay)]
    lines = list(dict.fromkeys(found))
    run.result.provenance["replay"] = {"of": list(replay.runs), "differences": lines}
    if lines:
        run.warn_all([Notice("replay-differs", f"Unlike the original: {'; '.join(lines)}.")])
    elif any(item.result.status == "ok" for item in run.plan.items):
        run.log.show("The same models, runners, settings, versions and device as the original.")


def _differences(item: Item, result: Result, replay: Replay) -> Iterator[str]:
    originals = replay.originals[item.case.model.label]
    original = next((case for case in originals if case.device.id == item.site.id), originals[0])
    if item.result.status != "ok":  # much of it is unknown, which is no difference
        return
    if original.status != "ok":
        yield f"{item.case.label}: {original.error.code if original.error else 'unfinished'} -> ok"
    as_stored = msgspec.convert(json.loads(journal.encode(item.result)), CaseResult, str_keys=True)
    for line in matching.differences(original, as_stored):
        name = line.partition(":")[0]
        unknown_then = original.status != "ok" and ": none -> " in line
        if name not in _NAMES_OF_COMMITS and not unknown_then:
            yield f"{name} differ" if name in _LONG else line
    before, now = _host(replay.runs[original.run_id]), _host(result)
    yield from (f"{k}: {before.get(k)} -> {v}" for k, v in now.items() if before.get(k) != v)


def _host(result: Result) -> dict[str, object]:
    versions = result.provenance.get("versions")
    known = versions if isinstance(versions, dict) else {}
    return {"host platform": result.provenance.get("platform"), **known}
