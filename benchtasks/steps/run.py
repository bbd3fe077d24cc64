"""A run in progress: what its steps share, and how they record what becomes of each case."""

from __future__ import annotations

import shlex
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchtasks.errors import BenchError, DeviceLost, explain
from benchtasks.log import Log
from benchtasks.request.base import Request
from benchtasks.request.plan import Item, Plan
from benchtasks.results.journal import Recorder
from benchtasks.results.model import Failure, Notice, Result
from benchtasks.steps.output.tasks import StepLog, Task


class Run:
    step: StepLog  # the one under way

    def __init__(
        self, request: Request, steps: Sequence[str], result: Result, folder: Path, log: Log
    ) -> None:
        self.request, self.steps, self.result = request, steps, result
        self.folder, self.log = folder, log
        self.recorder = Recorder(folder, result)
        self.plan = Plan()
        self.files: list[str] = []  # dumps or stored runs, given in place of models
        self.describing: threading.Thread | None = None  # is reading the git state

    @property
    def at_last_step(self) -> bool:
        return self.step.name == self.steps[-1]

    def pending(self) -> list[Item]:
        return [item for item in self.plan.items if item.result.status == "pending"]

    def case_folder(self, item: Item) -> Path:
        folder = self.folder / "cases" / item.result.id
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def case_task(self, item: Item) -> Task:
        return self.step.task(str(item), item.site.id, case=item.result.id, device=item.site.id)

    @contextmanager
    def attempt(self, task: Task, items: Iterable[Item]) -> Iterator[None]:
        """A failure inside is these cases' alone, unless it took the device or its lease away."""
        with task.working():
            try:
                yield
            except (BenchError, OSError) as raised:
                error = explain(raised)
                if isinstance(error, DeviceLost) or error.code == "lease-lost":
                    raise
                self.fail(task, items, error)

    def fail(self, task: Task, items: Iterable[Item], error: BenchError) -> None:
        if error.options and self.result.command:
            command = f"{self.result.command} {shlex.join(error.options)}"
            hint = f"{error.hint} This command does: {command}"
            error = BenchError(error.code, error.message, hint, error.detail)
        task.fail(error)
        if not self.plan.items:  # builds alone, or files
            self.result.error = self.result.error or as_failure(error)
        for item in items:
            if item.result.status == "ok" and self.step.name == "etdump-inspect":
                self.result.error = self.result.error or as_failure(error)  # its latency stands
                item.result.warnings.append(Notice("profile-failed", error.message))
                self.recorder.case(item.result)
            elif item.result.status != "failed":
                item.result.status, item.result.stats = "failed", None
                item.result.error = as_failure(error)
                self.recorder.case(item.result)

    def set_aside(self, item: Item, reason: str) -> None:
        """Discard the processes that a resumed case brought along."""
        for process in item.result.processes:
            process.reason = reason
        item.result.discarded += item.result.processes
        item.result.processes = []

    def warn(self, item: Item, notices: Iterable[Notice | None]) -> None:
        """Record warnings, each code once; raise the first that --fail-on makes an error."""
        for notice in filter(None, notices):
            if error := promoted([notice], self.request):
                raise error
            if all(notice.code != known.code for known in item.result.warnings):
                item.result.warnings.append(notice)
                self.log.logger.warning(
                    "warning", case=item.result.id, code=notice.code, message=notice.message
                )

    def warn_all(self, notices: Iterable[Notice]) -> None:
        """Record warnings about the run as a whole."""
        for notice in notices:
            if notice not in self.result.warnings:
                self.result.warnings.append(notice)
                self.log.logger.warning("warning", code=notice.code, message=notice.message)


def promoted(notices: Iterable[Notice], request: Request) -> BenchError | None:
    """The first of these warnings that --fail-on makes an error."""
    for notice in notices:
        if any(notice.code in codes or "all" in codes for codes in request.fail_on):
            hint = f"Mend that, or leave {notice.code} out of --fail-on."
            return BenchError(notice.code, notice.message, hint)
    return None


def as_failure(error: BenchError) -> Failure:
    return Failure(error.code, error.message, error.hint, error.detail)
