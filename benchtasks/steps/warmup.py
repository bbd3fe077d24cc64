"""warmup: wait until the device is ready, run each case once, and check that run's outputs."""

from __future__ import annotations

from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from benchtasks.engine.held import Held
from benchtasks.engine.storing import Group
from benchtasks.engine.variants import Variant
from benchtasks.steps import device_work
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    def work(held: Held, groups: list[Group]) -> None:
        for index, batch in enumerate(held.batches(groups)):
            unchecked = [variant for variant in chain(*batch) if variant.planned not in run.checked]
            if index and not run.at_last_step:  # so that each model is pushed only once
                for variant in unchecked:
                    run.case_task(variant.planned).finish("skipped", "checked when its turn comes")
                continue
            for variant in held.push(unchecked):
                with run.attempt(task := run.case_task(variant.planned), [variant.planned]):
                    task.finish("ran", check(run, held, variant) or "it runs")

    device_work.prepare(run)
    for case in run.pending():
        if not run.plan.wants_check(case):
            run.case_task(case).finish("skipped", "--warmup 0, and nothing to check")
    device_work.on_devices(
        run, lambda case: run.is_pending(case) and run.plan.wants_check(case), work
    )


def check(run: Run, held: Held, variant: Variant) -> str | None:
    """Check a variant and record that. Returns the checks that it passed."""
    case = variant.planned
    run.checked[case] = held.check(variant, run.case_task(case))
    run.results[case].checked = run.checked[case].passed
    run.results[case].accuracy = run.checked[case].accuracy
    if not run.plan.comparing:
        drop_outputs(run, variant)
    return run.checked[case].passed


def drop_outputs(run: Run, variant: Variant) -> None:
    """Delete a checked variant's output tensors, which can be large, unless they were asked for."""
    checked = run.checked.get(variant.planned)
    if checked and not (run.request.keep_outputs or checked.passed):
        folder = run.engine.folders.of(variant.planned)
        paths = {Path(one.path) for own in (checked.outputs or {}).values() for one in own}
        for path in paths | set(folder.glob("output-*.bin")):  # beside the samples' own
            path.unlink(missing_ok=True)
        run.checked[variant.planned] = replace(checked, outputs=None)
