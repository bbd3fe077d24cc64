"""plan: the cases, and which steps would run and why. Changes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from benchtasks import units
from benchtasks.build.base import Bundle, Outcome
from benchtasks.cache.tree import Tree
from benchtasks.engine import Engine, records, variants
from benchtasks.engine.planning import Plan, PlannedCase
from benchtasks.errors import BenchError, explain
from benchtasks.log import Log
from benchtasks.progress import Progress
from benchtasks.request import own_runtimes, wording
from benchtasks.request.base import Request
from benchtasks.results.escaping import printable
from benchtasks.results.model import CaseResult
from benchtasks.steps.ci import matrix
from benchtasks.steps.tasks import LoggedProgress, error_fields, spell_out, warn

Forecast = tuple[str, str, Outcome | BenchError]  # step, task, what would become of it
Bundles = dict[str, Bundle | None]  # by a build's key; None if it would have to be built


def perform(request: Request, log: Log) -> None:
    if request.job_matrix:
        matrix.perform(request, log)
        return
    if not request.models:
        raise BenchError("no-model", "No model was given.", "Name one, or a --config file.")
    comparing = request.replayed.comparing if request.replayed else request.wants_comparison
    progress = LoggedProgress(log)
    for note in own_runtimes.notes(request):
        progress.note(note)
    with Engine(request, Path()) as engine:
        plan = engine.plan(progress, comparing=comparing, may_export=False)
        forecasts, bundles, broken = _builds(plan, request)
        errors = {case: case.error or _first_broken(case, broken) for case in plan.cases}
        working = [case for case, error in errors.items() if not error]
        forecasts += _pushes(plan, working, bundles, request, progress)
    forecasts += _runs(plan, working, request)

    errors = {c: e and wording.error(e, request, c.case.model.path) for c, e in errors.items()}
    errors = {
        c: e and own_runtimes.with_remedy(e, c.case, request, None) for c, e in errors.items()
    }
    for notice in plan.notices:
        warn(notice, log)
    log.show(f"{units.plural(len(errors), 'case')}:")
    for case, error in errors.items():
        result = records.pending(case, log.run_id, records.schedule(request, comparing))
        _show_case(case, result, error, log)
    if forecasts:
        log.show("\nSteps:")
    for step, task, outcome in forecasts:
        status = "failed" if isinstance(outcome, BenchError) else outcome.status
        reason = outcome.message if isinstance(outcome, BenchError) else outcome.reason
        log.logger.info("plan.task", step=step, task=task, status=status, reason=reason)
        word = {"ran": "would run", "failed": "would fail"}.get(status, status)
        log.show(printable(f"  {step:<14} {word:<10} {task}: {reason}"))
    failures = (
        wording.error(one, request) for _, _, one in forecasts if isinstance(one, BenchError)
    )
    outcomes = [*errors.values(), *failures]
    for text in dict.fromkeys(spell_out(e) for e in outcomes if isinstance(e, BenchError)):
        log.show(f"\n{text}")


def _show_case(case: PlannedCase, result: CaseResult, error: BenchError | None, log: Log) -> None:
    log.logger.info(
        "plan.case",
        case=result.id,
        model=result.model.name,
        runtime=result.runtime,
        backends=result.backends,
        device=result.device.id,
        params=result.params,
        error=error and error_fields(error),
    )
    runtime = f"{result.runtime or 'no runtime'} [{','.join(result.backends)}]".removesuffix(" []")
    problem = f"  would fail: {error.code}" if error else ""
    log.show(printable(f"  {result.id}  {case}  {runtime}{problem}"))


def _builds(plan: Plan, request: Request) -> tuple[list[Forecast], Bundles, dict[str, BenchError]]:
    configuring: list[Forecast] = []
    building: list[Forecast] = []
    bundles, broken = {}, {}
    for build in plan.builds:
        try:
            configure, make, bundles[build.key] = build.forecast(request.rebuild)
        except (BenchError, OSError) as error:
            broken[build.key] = explain(error)
            configuring.append(("configure", build.label, broken[build.key]))
        else:
            reason = ". ".join(filter(None, (make.reason, make.cost)))
            configuring.append(("configure", build.label, configure))
            building.append(("build-runner", build.label, Outcome(make.status, reason)))
    return configuring + building, bundles, broken


def _first_broken(case: PlannedCase, broken: dict[str, BenchError]) -> BenchError | None:
    return next((broken[b.key] for b in case.builds.values() if b.key in broken), None)


def _pushes(
    plan: Plan, cases: list[PlannedCase], bundles: Bundles, request: Request, progress: Progress
) -> Iterator[Forecast]:
    for device in plan.devices:
        named: dict[str, tuple[str, Tree]] = {}
        unbuilt = False
        for case in cases:
            if case.device is device and case.reading:
                own = {role: bundles[build.key] for role, build in case.builds.items()}
                unbuilt |= None in own.values()
                needed = variants.trees_of(case.reading.model, own, progress, remember=False)
                for role, trees in needed.items():
                    named |= {t.key: (variants.tree_name(case, role, t), t) for t in trees}
        if unbuilt:
            yield "push", f"runner to {device.id}", Outcome("ran", "unless it comes out the same")
        if not named or not device.connection:
            continue
        try:
            stale = device.connection.store.survey([t for _, t in named.values()], request.verify)
        except (BenchError, OSError) as error:
            yield "push", device.id, explain(error)
            continue
        for key, (name, tree) in named.items():
            outcome = Outcome("cached", "already there")
            if key in stale:
                outcome = Outcome("ran", f"{stale[key]} ({units.size(tree.size)})")
            yield "push", f"{name} to {device.id}", outcome


def _runs(plan: Plan, cases: list[PlannedCase], request: Request) -> Iterator[Forecast]:
    if not cases:
        return
    checked = sum(map(plan.wants_check, cases))
    once = Outcome("ran", "once each") if checked else Outcome("skipped", "nothing to check")
    yield "warmup", units.plural(checked or len(cases), "case"), once
    step, count = ("compare", request.pairs) if plan.comparing else ("bench", request.repeats)
    until = f"for at most {request.max_time:g} s"
    if not count:
        length = f"until the verdict is clear, {until}"
    elif request.margin and not plan.comparing:
        length = f"until the interval is within {request.margin:g}%, {until} each"
    else:
        length = f"{units.plural(count, 'process')} each"
    each = f"{length}; measurements are never cached"
    yield step, units.plural(len(cases), "case"), Outcome("ran", each)
    if traced := sum("traced" in case.builds for case in cases):
        once = Outcome("ran", "traced rounds" if plan.comparing else "a traced process each")
        yield "etdump-inspect", units.plural(traced, "case"), once
