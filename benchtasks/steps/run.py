"""A run in progress: what its steps share, and the record of what becomes of each case."""

from __future__ import annotations

import shlex
import threading
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchtasks.engine import Engine
from benchtasks.engine.checks import Checked
from benchtasks.engine.observer import Observer, Task
from benchtasks.engine.planning import Plan, PlannedCase
from benchtasks.engine.variants import Variant
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.request import own_runtimes, wording
from benchtasks.request.base import Request
from benchtasks.results.journal import Recorder
from benchtasks.results.model import CaseResult, Failure, Notice, Process, Result
from benchtasks.steps.table import Step
from benchtasks.steps.tasks import StepLog, error_fields


class Run(Observer):
    """Observes the engine, and writes what it hears to the result and the log."""

    def __init__(
        self,
        request: Request,
        steps: Sequence[Step],
        files: list[str],
        result: Result,
        folder: Path,
        log: Log,
    ) -> None:
        self.request, self.steps, self.result = request, steps, result
        self.files = files  # dumps or stored runs, given in place of models
        self.folder, self.log = folder, log
        self._recorder: Recorder | None = None
        self.engine = Engine(request, folder, self)
        self.step_log = StepLog(log, steps[0])  # of the step under way
        self.describing: threading.Thread | None = None  # is reading the git state
        # What the steps have got from the engine so far.
        self.plan = Plan()
        self.results: dict[PlannedCase, CaseResult] = {}
        self.unconfigured: set[str] = set()  # the keys of builds that failed to
        self.variants: dict[PlannedCase, Variant] = {}
        self.checked: dict[PlannedCase, Checked] = {}

    def begin(self) -> None:
        """Write the result as it stands. Until then, a resumed run's files stay as they were."""
        self.result.error = self.result.finished = None
        self.result.warnings = [one for one in self.result.warnings if one.code != "inconclusive"]
        if self._recorder:
            self._recorder.save()
        else:
            self._recorder = Recorder(self.folder, self.result)

    @property
    def has_begun(self) -> bool:
        return self._recorder is not None

    @property
    def recorder(self) -> Recorder:
        assert self._recorder
        return self._recorder

    @property
    def step(self) -> Step:
        return self.step_log.step

    @property
    def at_last_step(self) -> bool:
        return self.step == self.steps[-1]

    @property
    def seed(self) -> int:
        """For the order within rounds."""
        return int(self.result.request["seed"])

    @property
    def purpose(self) -> str:
        """What a run that waits for one of our devices is told."""
        return f"run {self.result.run_id} ({self.step.name})"

    def is_pending(self, case: PlannedCase) -> bool:
        return self.results[case].status == "pending"

    def is_abandoned(self, case: PlannedCase) -> bool:
        """Whether it is unfinished, and all the other sides of its comparison have failed."""
        others = (self.results[side] for side in self.plan.group_of[case] if side is not case)
        return self.is_pending(case) and {other.status for other in others} == {"failed"}

    def pending(self) -> list[PlannedCase]:
        return list(filter(self.is_pending, self.results))

    def task(self, name: str, device: str | None = None, **fields: Any) -> Task:
        return self.step_log.task(name, device, **fields)

    def case_task(self, case: PlannedCase) -> Task:
        return self.step_log.task_for(case, str(case), case.device.id, case=self.results[case].id)

    def measured(self, case: PlannedCase, process: Process) -> None:
        self.recorder.process(self.results[case], process, discarded=bool(process.reason))

    def failed(self, task: Task, cases: Sequence[PlannedCase], error: BenchError) -> None:
        error = wording.error(error, self.request, cases[0].case.model.path if cases else None)
        if cases:
            error = own_runtimes.with_remedy(
                error, cases[0].case, self.request, self.result.command
            )
        if error.options and self.result.command:
            command = f"{self.result.command} {shlex.join(error.options)}"
            hint = f"{error.hint} This command does: {command}"
            error = BenchError(error.code, error.message, hint, error.detail)
        task.finish("failed", error.code, **error_fields(error))
        if not self.results:  # builds alone, or files
            self.result.error = self.result.error or as_failure(error)
        for result in (self.results[case] for case in cases):
            if result.status == "ok":  # only a profile is work on a finished case
                self.result.error = self.result.error or as_failure(error)
                result.warnings.append(Notice("profile-failed", error.message))
                self.recorder.case(result)
            elif result.status == "pending":
                result.status, result.error = "failed", as_failure(error)
                self.recorder.case(result)

    def warn(self, case: PlannedCase | None, notices: Iterable[Notice | None]) -> None:
        """Record warnings once. Of a case's, raise the first that --fail-on makes an error."""
        for notice in filter(None, notices):
            if case and notice.code == "option-unused":
                message = wording.sentence(notice.message, self.request, case.case.model.path)
                notice = Notice(notice.code, message)
            if case is None:
                known, about = self.result.warnings, {}
                is_new = notice not in known
            elif error := promoted([notice], self.request):
                raise error
            else:
                known, about = self.results[case].warnings, {"case": self.results[case].id}
                is_new = all(notice.code != other.code for other in known)
            if is_new:
                known.append(notice)
                self.log.logger.warning(
                    "warning", **about, code=notice.code, message=notice.message
                )

    def leave_out(self, cases: Collection[PlannedCase]) -> None:
        """Take cases out of the run, as if they had never been planned."""
        groups = [tuple(one for one in group if one not in cases) for group in self.plan.groups]
        self.plan = replace(self.plan, groups=groups)
        self.results = {case: own for case, own in self.results.items() if case not in cases}
        self.variants = {case: own for case, own in self.variants.items() if case not in cases}
        self.result.cases = list(self.results.values())

    def set_aside(self, case: PlannedCase, reason: str) -> None:
        """Discard the processes that a resumed case brought along."""
        result = self.results[case]
        for process in result.processes:
            process.reason = reason
        result.discarded += result.processes
        result.processes = []


def promoted(notices: Iterable[Notice], request: Request) -> BenchError | None:
    """The first of these warnings that --fail-on makes an error."""
    for notice in notices:
        if any(notice.code in codes or "all" in codes for codes in request.fail_on):
            hint = f"Mend that, or leave {notice.code} out of --fail-on."
            return BenchError(notice.code, notice.message, hint)
    return None


def as_failure(error: BenchError) -> Failure:
    return Failure(error.code, error.message, error.hint, error.detail)
