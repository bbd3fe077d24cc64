"""The `benchtasks` command: the Nox sessions, for those who installed the package."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from benchtasks import startup
from benchtasks.options import suggest
from benchtasks.steps.table import STEPS, split_backend_set, with_requirements
from benchtasks.version import __version__


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _command(*((sys.argv[1:] if argv is None else argv) or ["--help"]))
    except KeyboardInterrupt:  # before a run has begun, or after it has been closed
        return 130


def _command(name: str, *words: str) -> int:
    with startup.importing():
        from benchtasks.results.summary import text
        from benchtasks.terminal import views
        from benchtasks.terminal.invocation import Call, Invocation, status_of_printing

    if name == "--version":
        views.put(f"benchtasks {__version__}\n")
        return status_of_printing()
    if name in ("-h", "--help"):
        views.put("usage: benchtasks COMMAND [MODEL ...] [options]\n\n")
        views.put("".join(f"  {step.name:<16}{step.help}\n" for step in STEPS.values()))
        views.put("\nbenchtasks COMMAND --help lists the options.\n")
        return status_of_printing()
    if split_backend_set(name)[0] not in STEPS:
        cause = f"There is no command {name!r}{suggest(name, STEPS)}."
        hint = text.wrapped(f"  Use one of {', '.join(STEPS)}.")
        views.put(f"error [unknown-command]: {cause}\n{hint}\n", sys.stderr)
        return 2

    names = with_requirements(name) if name in STEPS else [name]
    words = words[1:] if words[:1] == ("--",) else words
    invocation = Invocation(names, Call(shlex.join(["benchtasks", name]), words, Path.cwd()))
    return next(filter(None, map(invocation.perform, names)), 0)
