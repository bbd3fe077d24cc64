"""One command, from its arguments to its exit status. The front ends only call `perform`."""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from benchtasks import interrupts
from benchtasks.errors import BenchError, explain
from benchtasks.log import Log, View
from benchtasks.request import arguments, compose
from benchtasks.request.model import Request
from benchtasks.steps import closing, opening, views
from benchtasks.steps.run import Run, as_failure
from benchtasks.steps.table import STEPS, split_backend_set
from benchtasks.steps.tasks import StepLog, error_fields

FAILED, MISUSED = 1, 2


class Invocation:
    def __init__(
        self,
        names: Sequence[str],
        words: Sequence[str],
        cwd: Path,
        program: str,
        defaults: tuple[Sequence[str], Path] = ((), Path()),
    ) -> None:
        """`names` are the sessions that will be performed, in order, and `program` is how to
        ask for them again. `defaults` are weaker arguments, and where their paths start."""
        self._left = list(names)
        self._words, self._cwd, self._program, self._defaults = words, cwd, program, defaults
        self._stack = ExitStack()
        self._request: Request | None = None
        self._run: Run | None = None
        self._run_id = opening.new_run_id()
        self._log = Log(self._run_id, _views(_asks_for_json([*defaults[0], *words])))
        self._status: int | None = None  # once it is over

    def perform(self, name: str) -> int:
        """Do one session's work. The status is 0 while there is a point in going on."""
        if self._status is not None:
            return self._status
        if arguments.wants_help(self._words):
            about = STEPS[split_backend_set(self._left[-1])[0]].help
            views.put(arguments.help_text(f"{self._program} [MODEL ...] [options]", about))
            self._status = 0
            return 0
        try:
            status = self._perform(name)
        except interrupts.Interrupted as stop:
            hint = "What was finished is kept."
            self._abort(BenchError("interrupted", f"Stopped by {stop}.", hint))
            status = 128 + stop.signum
        except (BenchError, OSError) as error:
            status = FAILED if self._request else MISUSED
            self._abort(explain(error))
        except BaseException:  # a fault of ours: keep the results, and let it show
            self.close()
            raise
        if status or not self._left:
            self._status = status
            self.close()
        return status

    def close(self) -> None:
        with self._stack:
            self._end_run()
        self._log.close()

    def _perform(self, name: str) -> int:
        request = self._request or self._begin()
        step, backends = split_backend_set(name)
        steps = [split_backend_set(later)[0] for later in self._left]
        self._left.remove(name)
        if STEPS[step].alone:
            self._log.enter(step)
            module = importlib.import_module(STEPS[step].module)
            return int(module.perform(request, self._log))

        if backends:  # `requires` can't pass a set on, so this is a run of its own
            self._end_run()
            words = [*arguments.without(self._words, "--backends"), "--backends", backends]
            request, work = self._compose(words), ["configure", "build-runner"]
            steps, last = work, True
        else:
            chain = [later for later in (name, *self._left) if later in STEPS]
            steps = [later for later in chain if not STEPS[later].alone]
            if request.replayed and request.replayed.comparing:  # it stays a comparison
                step, *steps = ("compare" if each == "bench" else each for each in (step, *steps))
            work, last = [step], steps == [step]
        if self._run is None:
            self._open(request, steps)
        assert self._run
        if last and step != self._run.steps[-1]:
            work.append(self._run.steps[-1])  # the profile, which Nox wouldn't reach
        for each in work:
            if not self._step(self._run, each):
                break
        else:
            if not last:
                return 0
        return 0 if self._end_run() else FAILED

    def _begin(self) -> Request:
        self._stack.enter_context(interrupts.catching())
        self._request = request = self._compose(self._words)
        self._run_id = request.resumed.run_id if request.resumed else self._run_id
        self._log = Log(self._run_id, _views(request.log_format == "json"))
        return request

    def _compose(self, words: Sequence[str]) -> Request:
        return compose.compose(words, self._cwd, arguments.parse(*self._defaults), self._left)

    def _open(self, request: Request, steps: list[str]) -> None:
        if {"bench", "compare"} <= set(steps):
            hint = "Run one at a time; compare takes --etdump too."
            raise BenchError("sessions-clash", "bench and compare can't share a run.", hint)
        traced = any(each.get("etdump") for each in compose.all_settings(request))
        if traced and steps[-1] in ("bench", "compare"):
            steps = [*steps, "etdump-inspect"]
        self._run = opening.open_run(
            request, steps, self._program, self._run_id, self._log, self._stack
        )

    def _step(self, run: Run, name: str) -> bool:
        """Whether anything is left for later steps to work on."""
        run.step = StepLog(self._log, name)
        try:
            interrupts.check()
            if name == run.steps[0]:
                opening.make_plan(run)
            if run.files and name != run.steps[-1] and name != "compare":
                run.step.skip("given files in place of models")
            else:
                importlib.import_module(STEPS[name].module).perform(run)
        except interrupts.Interrupted:
            run.step.finish("interrupted")
            raise
        except (BenchError, OSError) as error:
            run.step.finish(explain(error).code)
            raise
        run.step.finish()
        if not run.plan.items:
            return run.result.error is None
        return any(item.result.status != "failed" for item in run.plan.items)

    def _abort(self, error: BenchError) -> None:
        if self._run:
            self._run.result.error = as_failure(error)
            self._log.logger.error("error", **error_fields(error))
        else:
            self._report(error)

    def _report(self, error: BenchError) -> None:
        self._log.logger.error("error", **error_fields(error))
        self._log.show(views.spell_out(error), failure=True)
        self._log.failure(error)

    def _end_run(self) -> bool:
        run, self._run = self._run, None
        if run is None:
            return True
        with interrupts.shielded():
            succeeded, errors = closing.close(run, self._program)
        for error in errors:
            self._report(error)
        status = "ok" if succeeded else "failed"
        self._log.logger.info("run.finished", status=status, folder=str(run.folder))
        self._log.close()
        self._run_id = opening.new_run_id()
        self._log = Log(self._run_id, _views(run.request.log_format == "json"))
        return succeeded


def _asks_for_json(words: Sequence[str]) -> bool:
    """For an error in the arguments themselves."""
    return bool(re.search(r"(?i)--log-format[= ]json\b", " ".join(words)))


def _views(json: bool) -> list[View]:
    printing = views.Events() if json else views.Console()
    if not views.under_actions():
        return [printing]
    from benchtasks.steps.actions import Actions

    return [Actions(json), printing]
