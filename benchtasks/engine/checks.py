"""Checks a first run's outputs against --expect and --validate."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec import Struct

from benchtasks.build import process as host
from benchtasks.engine.variants import Variant
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from benchtasks.results.model import Process
from benchtasks.runtimes import tensors
from benchtasks.runtimes.base import Tensor


class Checked(Struct, frozen=True):
    outputs: list[Tensor] | None  # None where the runner gives none
    passed: str | None  # the checks, in words
    rounding: str | None = None  # why its values may be a little off, with a remedy
    threads: int | None = None  # those that the runner used, if it tells


def apply(
    variant: Variant, ran: Process, outputs: list[Tensor] | None, folder: Path, progress: Progress
) -> Checked:
    """Raise unless the outputs, which lie in `folder`, pass the checks that were asked for."""
    asked, passed = variant.settings, []
    rounding = variant.runners["runner"].tool.rounding(ran.effective)
    if asked.expect:
        if outputs is None:
            raise BenchError(
                "no-outputs",
                f"{variant.runner_info.name} gives no outputs that --expect could check.",
                "Use benchtasks' own runner, or check its log with --validate.",
            )
        try:
            tensors.verify(outputs, asked.expect, asked.rtol, asked.atol, rounding)
        except BenchError as error:
            if error.code == "output-mismatch" and (inputs := variant.assumed.get("inputs")):
                error.message += f" The inputs were {inputs}."
            raise
        passed.append(f"outputs match (rtol {asked.rtol:g}, atol {asked.atol:g})")
    if asked.validate:
        host.run(
            ["/bin/sh", "-c", _with_folder(asked.validate), "sh", str(folder)],
            log=folder / "validate.log",
            progress=progress,
            what="The --validate command",
            code="validation-failed",
            hint=f"The outputs and the runner's log are in {folder}.",
            cwd=asked.invoked_from,
            env=os.environ | {"BENCHTASKS_CASE_DIR": str(folder)},
        )
        passed.append("--validate passed")
    return Checked(outputs, "; ".join(passed) or None, rounding, ran.effective.get("threads"))


def _with_folder(command: str) -> str:
    """A simple command gets the case's folder as its last argument. Any has it as $1."""
    expanded = re.sub(r"""\\.|'[^']*'|("(?:\\.|[^"\\])*")""", r"\1", command.strip())
    bare = re.sub(r'"(?:\\.|[^"\\])*"|[<>]&', "", expanded)
    has_it = re.search(r"\$\{?(?:[1@*]|BENCHTASKS_CASE_DIR)", expanded)
    return command if has_it or re.search(r"[;&|(\n]", bare) else f'{command.strip()} "$1"'
