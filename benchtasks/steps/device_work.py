"""What the steps that work on devices share: preparing cases, and taking turns with leases."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from benchtasks import interrupts
from benchtasks.engine import fairness
from benchtasks.engine.found import FoundDevice
from benchtasks.engine.held import Held
from benchtasks.engine.planning import PlannedCase
from benchtasks.engine.storing import Group
from benchtasks.errors import BenchError, LeaseLost, explain
from benchtasks.results.model import CaseResult, Notice
from benchtasks.steps.run import Run

_LEASE_ATTEMPTS = 3

Work = Callable[[Held, list[Group]], None]


def prepare(run: Run) -> None:
    """Make a variant of each unfinished case. No lease is held while their files are hashed."""
    due = [case for case in run.pending() if case not in run.variants]
    for case in due:
        with run.attempt(task := run.case_task(case), [case]):
            result, variant = run.results[case], run.engine.prepare(case, task)
            earlier, notices = _hashes(result), list(variant.warnings)  # a resumed case has some
            result.model.sha256 = variant.model_tree.sha256
            result.model.bytes = variant.model_tree.size
            result.runner, result.files = variant.runner_info, variant.files
            result.assumed = variant.assumed
            if _hashes(result) != earlier:
                run.set_aside(case, "the model, its inputs or the runner changed since")
                if any(earlier):
                    message = (
                        "The model, its inputs or the runner changed before the run was "
                        "resumed. Cases that had finished by then measured the old ones."
                    )
                    notices.append(Notice("changed-since", message))
            run.variants[case] = variant
            run.warn(case, notices)
            run.recorder.case(result)
    for variant, notice in fairness.of_backends(variants(run, due, run.is_pending)):
        with run.attempt(run.case_task(variant.planned), [variant.planned]):
            run.warn(variant.planned, [notice])
    if run.request.resumed:
        _warn_of_replaced_runners(run)


def _warn_of_replaced_runners(run: Run) -> None:
    """Mark the finished cases whose build now gives the remaining cases another runner."""
    current = {
        (case.device, case.builds["runner"]): variant.runner_info.sha256
        for case, variant in run.variants.items()
    }
    message = (
        "The runner has changed since this case was measured, and the run's later cases use the "
        "new one. Start a new run to measure them all alike."
    )
    for case, result in run.results.items():
        if result.status == "ok" and case.builds:
            now = current.get((case.device, case.builds["runner"]))
            if now not in (None, result.runner.sha256):
                run.warn(case, [Notice("changed-since", message)])
                run.recorder.case(result)


def variants(
    run: Run, cases: Iterable[PlannedCase], wanted: Callable[[PlannedCase], bool]
) -> Group:
    return tuple(run.variants[case] for case in cases if case in run.variants and wanted(case))


def on_devices(run: Run, is_due: Callable[[PlannedCase], bool], work: Work) -> None:
    """Call `work` with each device's groups of due variants, side by side and under its lease.

    If the lease is lost, `work` is called again with those that are still due.
    """
    shares: dict[frozenset[FoundDevice], list[tuple[PlannedCase, ...]]] = {}
    for group in run.plan.groups:
        # Only interleaving needs both of a comparison's devices at once.
        together = run.step.work == "compare" or len({case.device for case in group}) == 1
        for part in [group] if together else [(case,) for case in group]:
            shares.setdefault(frozenset(case.device for case in part), []).append(part)
    interrupts.side_by_side(lambda share: _leased(run, share, is_due, work), shares.values())


def _leased(
    run: Run,
    share: list[tuple[PlannedCase, ...]],
    is_due: Callable[[PlannedCase], bool],
    work: Work,
) -> None:
    def due() -> list[Group]:
        return [group for cases in share if (group := variants(run, cases, is_due))]

    devices = {variant.planned.device for group in due() for variant in group}
    steady = run.step.work != "push"
    for attempts_left in reversed(range(_LEASE_ATTEMPTS if devices else 0)):
        try:
            with run.engine.lease(devices, run.purpose, steady, last=run.at_last_step) as held:
                work(held, due())
            return
        except (BenchError, OSError) as raised:
            error, ids = explain(raised), sorted(device.id for device in devices)
            task = run.task(" and ".join(ids), ids[0])
            if not isinstance(error, LeaseLost) or not attempts_left:
                run.failed(task, [variant.planned for group in due() for variant in group], error)
                return
            task.note(f"{error.message} Taking it again.")


def _hashes(result: CaseResult) -> list[str | None]:
    files = [file.sha256 for role in ("inputs", "data") for file in result.files.get(role, ())]
    return [result.model.sha256, result.runner.sha256, *files]
