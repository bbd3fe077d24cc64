"""The `benchtasks` command: the Nox sessions, for those who installed the package."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from benchtasks import startup
from benchtasks.steps.table import STEPS, split_backend_set, with_requirements
from benchtasks.version import __version__


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _command(*((sys.argv[1:] if argv is None else argv) or ["--help"]))
    except KeyboardInterrupt:  # before a run has begun, or after it has been closed
        return 130


def _command(name: str, *words: str) -> int:
    if name == "--version":
        print(f"benchtasks {__version__}")
        return 0
    if name in ("-h", "--help"):
        print("usage: benchtasks COMMAND [MODEL ...] [options]\n")
        print("\n".join(f"  {step.name:<16}{step.help}" for step in STEPS.values()))
        print("\nbenchtasks COMMAND --help lists the options.")
        return 0
    if split_backend_set(name)[0] not in STEPS:
        from benchtasks.options import suggest

        cause = f"There is no command {name!r}{suggest(name, STEPS)}."
        print(
            f"error [unknown-command]: {cause}\n  Use one of {', '.join(STEPS)}.", file=sys.stderr
        )
        return 2

    with startup.importing():
        from benchtasks.terminal.invocation import Call, Invocation

    names = with_requirements(name) if name in STEPS else [name]
    words = words[1:] if words[:1] == ("--",) else words
    invocation = Invocation(names, Call(shlex.join(["benchtasks", name]), words, Path.cwd()))
    return next(filter(None, map(invocation.perform, names)), 0)
