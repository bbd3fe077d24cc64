"""The steps as Nox sessions. A noxfile gets them with `register()`."""

from __future__ import annotations

import atexit
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import nox

from benchtasks import startup
from benchtasks.runtimes import RUNTIMES
from benchtasks.steps.table import STEPS, with_requirements

if TYPE_CHECKING:
    from benchtasks.terminal.invocation import Invocation


def register(defaults: Sequence[str] | str = ()) -> None:
    """Add the sessions to the calling noxfile. Bare `nox` runs none of them.

    `defaults` are arguments, such as `"--device adb --repeats 5"`, that an experiment file and
    the command line override. Their relative paths start at the noxfile's folder.
    """
    words = shlex.split(defaults) if isinstance(defaults, str) else list(defaults)
    about = {step.name: (step.help, step.requires) for step in STEPS.values()}
    about |= {f"build-runner({s})": (f"Prebuild the runner for {s}.", ()) for s in _backend_sets()}
    started: list[Invocation] = []

    def performing(name: str) -> Callable[[nox.Session], None]:
        def perform(session: nox.Session) -> None:
            if not started:
                started.append(_invocation(session, list(about), words))
            status = started[0].perform(name)
            if status > 128:
                raise KeyboardInterrupt
            if status:
                session.error("see above")

        perform.__doc__ = about[name][0]
        return perform

    for name, (_, requires) in about.items():
        nox.session(name=name, requires=requires, python=False, default=False)(performing(name))


def _backend_sets() -> list[str]:
    """The common ones, and any that is asked for: Nox must know a name before it can select it."""
    own = sys.argv[: sys.argv.index("--")] if "--" in sys.argv else sys.argv
    asked = "\n".join([*own, os.environ.get("NOXSESSION", "")])
    common = [name for runtime in RUNTIMES.values() for name in runtime.BACKEND_SETS]
    return list(dict.fromkeys([*common, *re.findall(r"build-runner\(([^()\n]+)\)", asked)]))


def _invocation(session: nox.Session, ours: list[str], defaults: list[str]) -> Invocation:
    with startup.importing():
        from benchtasks.terminal.invocation import Call, Invocation

    # Nox has no public way to ask what else was selected, or whether sessions run in parallel.
    runner = session._runner
    if (runner.global_config.parallel or 1) > 1 or runner.global_config.parallel_worker:
        session.error(
            "error [parallel-nox]: These sessions share one process, which -j takes away. "
            "Leave out -j; devices already work side by side."
        )
    names = [
        name for name in (session.name, *(s.name for s in runner.manifest._queue)) if name in ours
    ]
    implied = {needed for name in names if name in STEPS for needed in with_requirements(name)[:-1]}
    asked = [name for name in names if name not in implied]
    cwd, noxfile = Path(session.invoked_from), Path(runner.global_config.noxfile)
    program = shlex.join(_program(noxfile, cwd, asked, defaults))
    invocation = Invocation(names, Call(program, session.posargs, cwd, defaults, Path.cwd()))
    atexit.register(invocation.close)  # Nox may stop early, for another session's failure
    return invocation


def _program(noxfile: Path, cwd: Path, asked: list[str], defaults: list[str]) -> list[str]:
    """How to ask for these sessions again, if possible without a path of this machine."""
    if noxfile == (cwd / "noxfile.py").resolve():
        return ["nox", "-s", *asked, "--"]
    clone = Path(__file__).resolve().parents[1]
    borrowed = noxfile == clone / "noxfile.py" and not cwd.resolve().is_relative_to(clone)
    if borrowed and len(asked) == 1 and not defaults:
        return ["benchtasks", *asked]
    return ["nox", "-f", str(noxfile), "-s", *asked, "--"]
