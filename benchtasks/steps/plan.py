"""plan: the cases, and which steps would run and why. Changes nothing."""

from __future__ import annotations

from collections.abc import Iterator

from benchtasks import units
from benchtasks.build.base import Outcome
from benchtasks.cache.tree import Tree
from benchtasks.errors import BenchError, explain
from benchtasks.log import Log
from benchtasks.request import plan
from benchtasks.request.base import Request
from benchtasks.request.plan import Item, Plan
from benchtasks.steps.ci import matrix
from benchtasks.steps.on_device import content
from benchtasks.steps.output import views
from benchtasks.steps.output.tasks import Speaker, error_fields

Forecast = tuple[str, str, Outcome | BenchError]  # step, task, what would become of it


def perform(request: Request, log: Log) -> int:
    if request.job_matrix:
        return matrix.perform(request, log)
    if not request.models:
        raise BenchError("no-model", "No model was given.", "Name one, or a --config file.")
    comparing = request.replayed.comparing if request.replayed else request.wants_comparison
    speaker = Speaker(log)
    planned = plan.resolve(request, "plan", speaker, comparing=comparing, builds_only=False)
    try:
        forecasts = [*_builds(planned, request), *_pushes(planned, request, speaker)]
    finally:
        planned.disconnect()

    for notice in request.notices:
        matrix.warn(notice, log)
    log.show(f"{units.plural(len(planned.items), 'case')}:")
    for item in planned.items:
        _show_case(item, log)
    forecasts += _runs(planned, request)
    if forecasts:
        log.show("\nSteps:")
    for step, task, outcome in forecasts:
        status = "failed" if isinstance(outcome, BenchError) else outcome.status
        reason = outcome.message if isinstance(outcome, BenchError) else outcome.reason
        if isinstance(outcome, Outcome) and outcome.cost and step == "build-runner":
            reason = f"{reason}. {outcome.cost}"
        log.logger.info("plan.task", step=step, task=task, status=status, reason=reason)
        word = {"ran": "would run", "failed": "would fail"}.get(status, status)
        log.show(views.printable(f"  {step:<14} {word:<10} {task}: {reason}"))
    errors = [item.error for item in planned.items] + [outcome for _, _, outcome in forecasts]
    for text in dict.fromkeys(views.spell_out(e) for e in errors if isinstance(e, BenchError)):
        log.show(f"\n{text}")
    return 0


def _show_case(item: Item, log: Log) -> None:
    result = item.result
    log.logger.info(
        "plan.case",
        case=result.id,
        model=result.model.name,
        runtime=result.runtime,
        backends=result.backends,
        device=result.device.id,
        params=result.params,
        error=item.error and error_fields(item.error),
    )
    runtime = f"{result.runtime or 'no runtime'} [{','.join(result.backends)}]".removesuffix(" []")
    problem = f"  would fail: {item.error.code}" if item.error else ""
    log.show(views.printable(f"  {result.id}  {item}  {runtime}{problem}"))


def _builds(planned: Plan, request: Request) -> Iterator[Forecast]:
    building: list[Forecast] = []
    for runner in planned.runners.values():
        try:
            configure, build, runner.bundle = runner.build.forecast(request.rebuild)
        except (BenchError, OSError) as error:
            yield "configure", runner.build.label, explain(error)
            for item in runner.items:
                item.error = explain(error)
        else:
            yield "configure", runner.build.label, configure
            building.append(("build-runner", runner.build.label, build))
    yield from building


def _pushes(planned: Plan, request: Request, speaker: Speaker) -> Iterator[Forecast]:
    for site in planned.sites:
        named: dict[str, tuple[str, Tree]] = {}
        unbuilt = False
        for item in (item for item in planned.items if item.site is site and not item.error):
            runners = [runner for runner in (item.runner, item.traced) if runner]
            unbuilt |= any(runner.bundle is None for runner in runners)
            for role, trees in content.files(item, speaker, remember=False).items():
                named |= {t.key: (content.name(item, role, t), t) for t in trees}
        if unbuilt:
            yield "push", f"runner to {site.id}", Outcome("ran", "unless it comes out the same")
        if not named:
            continue
        try:
            stale = site.store.survey([tree for _, tree in named.values()], request.verify)
        except (BenchError, OSError) as error:
            yield "push", site.id, explain(error)
            continue
        for key, (name, tree) in named.items():
            outcome = Outcome("cached", "already there")
            if key in stale:
                outcome = Outcome("ran", f"{stale[key]} ({units.size(tree.size)})")
            yield "push", f"{name} to {site.id}", outcome


def _runs(planned: Plan, request: Request) -> Iterator[Forecast]:
    items = [item for item in planned.items if not item.error]
    if not items:
        return
    checked = sum(item.wants_check or bool(planned.comparisons) for item in items)
    once = Outcome("ran", "once each") if checked else Outcome("skipped", "nothing to check")
    yield "warmup", units.plural(checked or len(items), "case"), once
    step, count = ("compare", request.pairs) if planned.comparisons else ("bench", request.repeats)
    each = f"{units.plural(count, 'process')} each; measurements are never cached"
    yield step, units.plural(len(items), "case"), Outcome("ran", each)
    if traced := sum(bool(item.traced) for item in items):
        yield (
            "etdump-inspect",
            units.plural(traced, "case"),
            Outcome("ran", "a traced process each"),
        )
