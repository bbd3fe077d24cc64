"""The engine's values as a result stores them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import msgspec

from benchtasks.devices import conditions, cpus
from benchtasks.engine import disturbance
from benchtasks.engine.planning import PlannedCase
from benchtasks.options import split_named
from benchtasks.private import public
from benchtasks.request.base import Request
from benchtasks.results import advice, naming
from benchtasks.results.model import CaseResult, Conditions, FileInfo, ModelInfo, Notice, RunnerInfo

_ALWAYS_RECORDED = ("threads", "method", "backends", "warmup", "iterations", "cpus", "cooldown")
_NO_PARAMETERS = {"inputs", "data", "expect", "etdump", "etrecords", "budgets"}


def schedule(request: Request, comparing: bool) -> dict[str, Any]:
    """The parameters that say how often each case is measured."""
    if comparing:
        return {"pairs": request.pairs}
    return {"repeats": request.repeats} | ({"margin": request.margin} if request.margin else {})


def pending(planned: PlannedCase, run_id: str, schedule: dict[str, Any]) -> CaseResult:
    """A case's result before anything has run."""
    case, model = planned.case, planned.reading.model if planned.reading else None
    given = msgspec.structs.asdict(case.settings)
    params: dict[str, Any] = {key: given[key] for key in _ALWAYS_RECORDED}
    params |= schedule | {"timeout": case.settings.timeout}
    params |= {k: given[k] for k in given.keys() & case.values.keys() - _NO_PARAMETERS}
    params |= dict.fromkeys(case.open_counts if "pairs" in schedule else ())
    params |= {"iterations": None} if case.settings.duration else {}
    params |= {"defines": case.settings.defines} if case.settings.defines else {}
    params |= {"source": case.settings.source} if case.settings.source else {}
    device = planned.device.info
    lasting = device.identity if naming.is_address(device.id) else None
    about = ModelInfo(name=case.name, path=case.model.origin or case.model.path)
    about.commit = case.model.origin and case.model.origin.split(":")[1]
    if model:
        about.method, about.input_names = model.method, list(model.input_names)
        about.inputs = None if model.inputs is None else list(model.inputs)
    return CaseResult(
        id=planned.id,
        run_id=run_id,
        series_id=case.id(lasting or device.id),
        label=case.label,
        model=about,
        runner=RunnerInfo(),
        runtime=case.runtime,
        backends=list(model.backends) if model else [],
        device=device,
        params=msgspec.to_builtins(public(params | case.settings.extra), order="sorted"),
        files={  # hashed later; named now, so that a case that fails early can be replayed
            role: [
                FileInfo(name=os.path.basename(path), path=path, given_as=name)
                for name, path in map(split_named, given[role])
            ]
            for role in ("inputs", "data", "expect")
            if given[role]
        },
        tags=public(case.model.tags),
    )


def warnings(planned: PlannedCase, result: CaseResult) -> Iterator[Notice | None]:
    """What lessens the trust in a case that has its statistics.

    They come from its processes alone, so those that a resumed run took over count too.
    """
    assert planned.device.connection
    facts, processes = planned.device.connection.facts, result.processes
    for process in processes:
        yield from conditions.preflight(facts, process.before or Conditions())
    yield conditions.screen_changed(now for one in processes for now in one.states)
    if throttled := conditions.throttling(processes):
        cause = f"Measured while the device was held back ({throttled})."
        is_sustained = planned.case.settings.is_sustained
        remedy = (
            "A sustained run keeps those samples."
            if is_sustained
            else "Cool it, or add --cooldown."
        )
        yield Notice("throttled", f"{cause} {remedy}")
    if disturbed := [process.disturbed for process in processes if process.disturbed]:
        which = "The process was"
        if len(processes) > 1:
            which = f"{len(disturbed)} of its {len(processes)} processes were"
        yield Notice("disturbed", f"{which} disturbed: {disturbed[-1]}. {disturbance.REMEDY}")
    fast = cpus.fast(facts)
    yield from advice.advise(result, len(fast) if fast else None)
