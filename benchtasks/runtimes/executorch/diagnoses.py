"""What ExecuTorch's log says about a failure. Both runners print the same words."""

from __future__ import annotations

import re
from collections.abc import Sequence

from benchtasks.devices.base import Ended
from benchtasks.errors import BenchError
from benchtasks.runtimes import failures
from benchtasks.runtimes.executorch import backends

_INPUTS = "Check the shapes and values of the inputs."

# Causes come before the status codes they end in.
_SYMPTOMS: failures.Symptoms = {
    r"File size is too small|> file_size_": (
        "model-truncated",
        "The model or its data file is truncated: it ends before the data it lists.",
        "Copy or export it again; --verify checks the copy on the device.",
    ),
    r"No method named '(.*)' in program": (
        "unknown-method",
        "The model has no method '{}'.",
        "Leave out --method to run the first one.",
    ),
    r"external_data_map is null|Failed to get constant data for key|(?:status|:) 0x24\b": (
        "missing-data",
        "The model needs external weights that it wasn't given, or that don't fit it.",
        "Pass the .ptd file that was exported with it to --data.",
    ),
    r"(input size \(\d+\) and tensor size \(\d+\) mismatch|Wrong number of inputs"
    r"|Error resizing tensor at input \d+|Unsupported scalar type \d+"
    r"|Could not prepare inputs)": (
        "bad-input",
        "The runner refused the inputs: {}.",
        "Give one --input for each input tensor, of its type and size.",
    ),
    r"(?:status|:) 0x30\b": (
        "incompatible-delegate",
        "A delegate in the model was made for another version of its backend, or another device.",
        "Export the model with the runner's version of ExecuTorch, or choose --sdk-version.",
    ),
    r"relies on the constant_buffer path": (
        "model-too-old",
        "The model is too old for this runner: it keeps its constants as exporters did until 2024.",
        "Export it again with a current ExecuTorch.",
    ),
    r"Failed to parse model file|(?:status|:) 0x23\b": (
        "model-corrupt",
        "The runner refuses the model: it is too old or too new for it, or else truncated.",
        "Export the model again, with the runner's version of ExecuTorch.",
    ),
    r"(?:status|:) 0x22\b": (
        "runner-io",
        "The runner couldn't read one of its files on the device.",
        "Run again with --verify, which checks the files there.",
    ),
    r"Init failed for backend (\w+)": (
        "backend-failed",
        "{} couldn't prepare its part of the model on this device.",
        "Check that the device has the backend's driver, and that the model was exported for it.",
    ),
    r"No ETDump data available": (
        "no-tracer",
        "The runner's ETDump is empty: its runtime was built without the event tracer.",
        "Build all of it with -DEXECUTORCH_ENABLE_EVENT_TRACER=ON.",
    ),
    r"KernelCall failed at instruction \S+ in operator ([^\s,]+?)\.?: ": (
        "execution-failed",
        "The operator {} failed while the model ran.",
        _INPUTS,
    ),
    r"Execution of method .*failed with status (0x\w+)": (
        "execution-failed",
        "The model failed while it ran, with status {}.",
        _INPUTS,
    ),
}


def explain(lines: Sequence[str], ended: Ended) -> BenchError | None:
    log = "\n".join(lines)
    if lacking := _each_once(r"Backend (\w+) is not (?:registered|available)", log):
        return BenchError(
            "missing-backend",
            f"The model needs {backends.describe(lacking)}, "
            "which this runner lacks or this device can't run.",
            "Use a runner that was built with it, or export the model for another backend.",
            ended.tail,
        )
    operators = _each_once(r"Missing operator: \[\d+\] (\S+)", log)
    if operators or re.search(r"status 0x14\b", log):
        return BenchError(
            "missing-operator",
            f"The runner has no kernel for {', '.join(operators) or 'one of the operators'}.",
            "Use a runner that links those kernels (--source with -D, or --runner), "
            "or export the model without them.",
            ended.tail,
        )
    if re.search(r"(?:status|:) 0x[23]1\b", log):
        return failures.out_of_memory(ended)
    return failures.recognise(_SYMPTOMS, lines, ended)


def _each_once(pattern: str, log: str) -> list[str]:
    return list(dict.fromkeys(re.findall(pattern, log)))
