"""One command, from its arguments to its exit status. The front ends only call `perform`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.errors import BenchError
from benchtasks.log import Log, View
from benchtasks.request import arguments
from benchtasks.request.base import Request
from benchtasks.steps import tasks
from benchtasks.steps.lifecycle import closing, opening, requesting, walking
from benchtasks.steps.run import Run, promoted
from benchtasks.steps.table import STEPS, Step, split_backend_set
from benchtasks.terminal import views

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
            step = STEPS[split_backend_set(name)[0]]
            usage = " ".join(filter(None, (self._call.program, step.operands, "[options]")))
            views.put(arguments.help_text(requesting.options_of([step.name]), usage, step.help))
        return status_of_printing()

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
                request, steps = self._compose()
                if steps[0].alone:
                    status = FAILED
                    self._alone(steps[0], request)
                    return self._end(0)
                program = self._call.program
                self._run = opening.open_run(request, steps, program, self._log, self._stack)
            status = FAILED
            due = self._run.steps[self._taken :][: 1 if self._sessions else None]
            self._taken += 1
            if all(walking.take(self._run, step) for step in due) and self._sessions:
                return 0
            return self._end(0)
        except (interrupts.Interrupted, BenchError, OSError) as raised:
            if self._run:
                walking.stop(self._run, walking.explained(raised))
            else:
                tasks.report(walking.explained(raised), self._log)
            if isinstance(raised, interrupts.Interrupted):
                status = 128 + raised.signum
            return self._end(status)
        except BaseException:  # a fault of ours: keep the results, and let it show
            self._end(FAILED)
            raise

    def close(self) -> None:
        if self._run:
            self._end(FAILED)

    def _compose(self) -> tuple[Request, list[Step]]:
        self._stack.enter_context(interrupts.catching())
        call = self._call
        defaults = arguments.parse(call.defaults, call.defaults_base)
        texts = arguments.read(words := arguments.spliced(call.words))
        request, steps = requesting.request_for(self._steps, texts, words, call.cwd, defaults)
        run_id = request.resumed.run_id if request.resumed else self._log.run_id
        self._log = Log(run_id, _views(request.log_format == "json"))
        return request, steps

    def _alone(self, step: Step, request: Request) -> None:
        self._log.enter(step.name)
        if error := promoted((n for n in request.notices if n.code == "option-unused"), request):
            raise error
        for notice in request.notices:
            tasks.warn(notice, self._log)
        walking.perform(step, request, self._log)

    def _end(self, status: int) -> int:
        run, self._run = self._run, None
        with interrupts.shielded(), self._stack:
            if run and not closing.close(run, self._call.program, finished=not status)[0]:
                status = status or FAILED
        self._log.close()
        self._status = status or status_of_printing()
        return self._status


def status_of_printing() -> int:
    """The exit status of a command that has succeeded, unless what it printed was lost."""
    return FAILED if views.output_lost.is_set() else 0


def _views(json: bool) -> list[View]:
    printing = views.printing(json)
    if not views.under_actions():
        return [printing]
    from benchtasks.terminal.actions import Actions

    return [Actions(json), printing]
