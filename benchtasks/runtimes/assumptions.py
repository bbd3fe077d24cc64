"""What was chosen for the user, as it is told beside a number and in a failure."""

from __future__ import annotations

import os
import re

from benchtasks.devices.base import Ended
from benchtasks.errors import BenchError
from benchtasks.results import tokens
from benchtasks.results.model import Notice, Process
from benchtasks.runtimes import failures
from benchtasks.runtimes.base import Job, Model, Reader, Tool


def of(model: Model, tool: Tool) -> dict[str, str]:
    """A case's `assumed`: the model's own, and where its inputs come from."""
    if model.inputs == ():
        return model.assumed
    paths = dict.fromkeys(tensor.path for tensor in model.tensors if tensor.path)
    files = ", ".join(map(os.path.basename, paths))
    if any(tensor.scale for tensor in model.tensors):
        files += ", quantised by the model's scale"
    made_up = Tool.FILL if model.tensors else tool.FILL
    return {"inputs": f"from {files}" if files else made_up} | model.assumed


def finish(tool: Tool, reader: Reader, ended: Ended) -> tuple[Process, list[Notice]]:
    """The reader's measurement, or its diagnosis, with the part that inputs and state had in it."""
    try:
        process, notices = reader.finish(ended)
    except BenchError as error:
        is_unexplained = error.code == "runner-failed" and reader.failed_in
        if error.code == "execution-failed" or is_unexplained:
            raise _while_running(error, tool, reader.job, reader.failed_in) from error
        raise
    if workload := reader.job.model.workload:
        process.effective |= {key: getattr(workload, key) for key in tokens.COUNTS}
    if reader.job.model.stateful:  # a runner that resets it says so
        process.effective.setdefault("state", "carried")
    return process, notices


def _while_running(error: BenchError, tool: Tool, job: Job, iteration: int | None) -> BenchError:
    cause, inputs = error.message, of(job.model, tool).get("inputs")
    if re.search(failures.OUT_OF_RANGE, f"{cause}\n{error.detail}"):
        cause += " An index is out of range."
    if job.model.workload:
        hint = "Its cache may hold fewer tokens than were asked for: lower --depth or the others."
    elif iteration and iteration > 1 and job.is_sustained:
        cause += f" That was iteration {iteration}; the earlier ones passed with the same inputs."
        hint = "Any state that the model has carries over from one to the next: end the run sooner."
    elif iteration and iteration > 1:
        cause += (
            f" That was iteration {iteration} of {job.warmup + job.iterations}, counting the "
            "warm-up; the earlier ones passed with the same inputs."
        )
        warmup = min(job.warmup, (iteration - 1) // 2)
        state = "The model's state" if job.model.stateful else "Any state that the model has"
        hint = (
            f"{state}, such as a cache and its position, carries over from one iteration to the "
            f"next. Stop earlier with --warmup {warmup} --iterations {iteration - 1 - warmup}; "
            "each process starts afresh, and --repeats (compare: --pairs) adds more."
        )
    elif inputs is None:
        hint = error.hint
    elif inputs in (Tool.FILL, tool.FILL):
        cause += f" The inputs were {inputs}."
        hint = "Give values that are valid for the model with --input."
    else:
        cause += f" The inputs came {inputs}."
        hint = "Check that their shapes and values are valid for the model."
    return BenchError("execution-failed", cause, hint, error.detail)
