"""One command, from its arguments to its exit status. The front ends only call `perform`."""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType

from msgspec import Struct
from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.errors import BenchError, explain
from benchtasks.log import Log, View
from benchtasks.request import arguments, compose
from benchtasks.request.base import Request
from benchtasks.steps.lifecycle import closing, opening
from benchtasks.steps.output import views
from benchtasks.steps.output.tasks import StepLog, error_fields
from benchtasks.steps.run import Run, as_failure
from benchtasks.steps.table import STEPS, split_backend_set

FAILED, MISUSED = 1, 2


class Call(Struct, frozen=True):
    """What the user typed, and where."""

    program: str  # how to ask for the same sessions again, up to the arguments
    words: Sequence[str]
    cwd: Path
    defaults: Sequence[str] = ()  # weaker arguments
    defaults_base: Path = Path()  # where their relative paths start


class Invocation:
    """The chain's sessions share one run. Every other session stands and fails by itself."""

    def __init__(self, names: Sequence[str], call: Call) -> None:
        self._call, self._last = call, names[-1]
        chain = [name for name, step in STEPS.items() if name in names and not step.alone]
        self._walks = dict.fromkeys(chain, _Walk(chain, len(chain), call))
        for name in names:
            step, backends = split_backend_set(name)
            if backends:  # `requires` can't pass a set on, so it configures for itself
                words = [*arguments.without(call.words, "--backends"), "--backends", backends]
                self._walks[name] = _Walk(["configure", step], 1, replace(call, words=words))
            elif STEPS[step].alone:
                self._walks[name] = _Walk([step], 1, call)

    def perform(self, name: str) -> int:
        """Do one session's work. The status is 0 while there is a point in going on."""
        if not arguments.wants_help(self._call.words):
            return self._walks[name].advance()
        if name == self._last:
            usage = f"{self._call.program} [MODEL ...] [options]"
            views.put(arguments.help_text(usage, STEPS[split_backend_set(name)[0]].help))
        return 0

    def close(self) -> None:
        for walk in self._walks.values():
            walk.close()


class _Walk:
    """Some steps, taken over a number of sessions: one each, and all that remain in the last."""

    def __init__(self, steps: list[str], sessions: int, call: Call) -> None:
        self._steps, self._sessions, self._call = steps, sessions, call
        self._taken = 0
        self._stack = ExitStack()
        self._run: Run | None = None
        self._status: int | None = None  # once it is over
        json = re.search(r"(?i)--log-format[= ]json\b", " ".join([*call.defaults, *call.words]))
        self._log = Log(opening.new_run_id(), _views(bool(json)))  # until the request is known

    def advance(self) -> int:
        if self._status is not None:
            return self._status
        self._sessions -= 1
        status = MISUSED
        try:
            if not self._run:
                request = self._compose()
                if STEPS[self._steps[0]].alone:
                    status = FAILED
                    self._log.enter(self._steps[0])
                    return self._end(_module(self._steps[0]).perform(request, self._log))
                self._run = opening.open_run(
                    request, self._steps, self._call.program, self._log, self._stack
                )
            status = FAILED
            due = self._run.steps[self._taken :][: 1 if self._sessions else None]
            self._taken += 1
            if all(self._step(self._run, name) for name in due) and self._sessions:
                return 0
            return self._end(0)
        except interrupts.Interrupted as stop:
            self._abort(
                BenchError("interrupted", f"Stopped by {stop}.", "What was finished is kept.")
            )
            return self._end(128 + stop.signum)
        except (BenchError, OSError) as error:
            self._abort(explain(error))
            return self._end(status)
        except BaseException:  # a fault of ours: keep the results, and let it show
            self._end(FAILED)
            raise

    def close(self) -> None:
        if self._run:
            self._end(FAILED)

    def _compose(self) -> Request:
        self._stack.enter_context(interrupts.catching())
        call = self._call
        defaults = arguments.parse(call.defaults, call.defaults_base)
        request = compose.compose(call.words, call.cwd, defaults, self._steps)
        run_id = request.resumed.run_id if request.resumed else self._log.run_id
        self._log = Log(run_id, _views(request.log_format == "json"))
        return request

    def _step(self, run: Run, name: str) -> bool:
        """Whether anything is left for later steps to work on."""
        run.step = StepLog(self._log, name)
        try:
            interrupts.check()
            if name == run.steps[0]:
                opening.make_plan(run)
            if run.files and name not in (run.steps[-1], "compare"):
                run.step.skip("given files in place of models")
            else:
                _module(name).perform(run)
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

    def _end(self, status: int) -> int:
        run, self._run = self._run, None
        with interrupts.shielded(), self._stack:
            if run:
                succeeded, errors = closing.close(run, self._call.program)
                for error in errors:
                    self._report(error)
                status = status or (0 if succeeded else FAILED)
                outcome = "failed" if status else "ok"
                self._log.logger.info("run.finished", status=outcome, folder=str(run.folder))
        self._log.close()
        self._status = status
        return status


def _module(step: str) -> ModuleType:
    return importlib.import_module(STEPS[step].module)


def _views(json: bool) -> list[View]:
    printing = views.Events() if json else views.Console()
    if not views.under_actions():
        return [printing]
    from benchtasks.steps.output.actions import Actions

    return [Actions(json), printing]
