"""Checks a first run's outputs against --expect and --validate."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.build import process as host
from benchtasks.engine.variants import Variant
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from benchtasks.results.model import Accuracy, Process
from benchtasks.runtimes import outputs, sources, workloads
from benchtasks.runtimes.base import Job
from benchtasks.runtimes.outputs import Outputs


class Checked(Struct, frozen=True):
    outputs: Outputs | None  # None where the runner gives none
    passed: str | None  # the checks, in words
    rounding: str | None = None  # why its values may be a little off, with a remedy
    threads: int | None = None  # those that the runner used, if it tells
    accuracy: Accuracy | None = None  # against --expect
    tokens: Sequence[int] = ()  # that a language model made


def collect(variant: Variant, job: Job, folder: Path) -> Outputs | None:
    """The outputs that a "check" job has left in `folder`, with their scales and names."""
    tool, model = variant.runners["runner"].tool, variant.model
    if (first := tool.outputs(job, folder)) is None:
        return None
    found = {"": first}
    if model.samples:
        found = dict(zip(model.samples, tool.outputs_of_samples(job, folder), strict=True))
    scales, names = model.output_scales, dict(enumerate(model.output_names))
    return {
        sample: [
            replace(one, scale=scales.get(i), name=names.get(i, "")) for i, one in enumerate(own)
        ]
        for sample, own in found.items()
    }


def apply(
    variant: Variant, ran: Process, given: Outputs | None, folder: Path, progress: Progress
) -> Checked:
    """Raise unless the outputs, which lie in `folder`, pass the checks that were asked for."""
    asked, passed, accuracy = variant.settings, [], None
    rounding = variant.runners["runner"].tool.rounding(ran.effective)
    tokens = ran.generation.tokens if ran.generation else ()
    if variant.model.workload:
        passed += [workloads.verify(tokens, asked, variant.model)] if asked.expect else []
    elif (samples := sources.samples(asked))[0].expected:
        if given is None:
            raise BenchError(
                "no-outputs",
                f"{variant.runner_info.name} gives no outputs that --expect could check.",
                "Use benchtasks' own runner, or check its log with --validate.",
            )
        try:
            accuracy = outputs.verify(given, samples, asked, rounding)
        except BenchError as error:
            if error.code == "output-mismatch" and (inputs := variant.assumed.get("inputs")):
                error.message += f" The inputs were {inputs}." if len(samples) == 1 else ""
            raise
        matched = f"outputs match (rtol {asked.rtol:g}, atol {asked.atol:g})"
        passed.append(matched if accuracy.within_tolerance else "left to the accuracy budget")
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
    threads = ran.effective.get("threads")
    return Checked(given, "; ".join(passed) or None, rounding, threads, accuracy, tokens)


def _with_folder(command: str) -> str:
    """A simple command gets the case's folder as its last argument. Any has it as $1."""
    expanded = re.sub(r"""\\.|'[^']*'|("(?:\\.|[^"\\])*")""", r"\1", command.strip())
    bare = re.sub(r'"(?:\\.|[^"\\])*"|[<>]&', "", expanded)
    has_it = re.search(r"\$\{?(?:[1@*]|BENCHTASKS_CASE_DIR)", expanded)
    return command if has_it or re.search(r"[;&|(\n]", bare) else f'{command.strip()} "$1"'
