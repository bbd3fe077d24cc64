"""What IREE's messages say about a failure."""

from __future__ import annotations

import re
from collections.abc import Sequence

from benchtasks.devices.base import Ended, Target
from benchtasks.errors import BenchError
from benchtasks.runtimes import failures
from benchtasks.runtimes.iree import call

_INPUTS = (
    "Give one --input or --iree-input for each of the function's inputs, of its shape and type."
)

_SYMPTOMS: failures.Symptoms = {
    r"Failed to match any benchmarks": (
        "unknown-method",
        "No function was named, and the module has none without inputs, so nothing ran.",
        "Name it with --function, and give its inputs with --iree-input or a --flagfile.",
    ),
    r"((?:version|signature) mismatch|no function `[^`]*` exported by module `hal`)": (
        "version-mismatch",
        "The module was compiled for another version of IREE's runtime: {}.",
        "Give --sdk-version the compiler's version, or compile the module again.",
    ),
    r"no function `(.*)` exported": (
        "unknown-method",
        "The module has no function '{}'.",
        "Pass one of its functions to --function.",
    ),
    r"no provider registered that handles scopes like '(.*?)'|required module 'io_param": (
        "missing-data",
        "The module needs a file of parameters.",
        "Pass it to --data; a scope other than 'model' needs --parameters in a --flagfile.",
    ),
    r"Vulkan loader library not found|VK_ERROR_INCOMPATIBLE_DRIVER|no (?:Vulkan|physical) dev": (
        "backend-failed",
        "The device has no working Vulkan driver.",
        "Install its GPU's Vulkan driver, or measure a module compiled for the CPU.",
    ),
    r"no driver '(.*?)' registered": (
        "wrong-driver",
        "This iree-benchmark-module has no driver '{}'.",
        "Choose one that its --list_drivers shows, or build it with that driver.",
    ),
    r"(\d+) outputs specified but": (
        "expect-count",
        "The function doesn't have {} outputs, as many as --expect names.",
        "For a module on the device, give one --expect for every output.",
    ),
    r"; ([^;]*); (?:[^;]*; )*parsing input": (
        "bad-input",
        "IREE refused an input: {}.",
        f"{_INPUTS} A file that a flagfile names must be on the device, by its absolute path.",
    ),
    r"(input list and function mismatch; [^;'\"\n]*|\S+ (?:shape|element type|encoding)"
    r"[^;]*mismatch; [^;\"\n]*)": (
        "bad-input",
        "The inputs don't fit the function: {}.",
        _INPUTS,
    ),
    r"length prefix out of bounds|[Ff]lat[Bb]uffer (?:verification|data)|rodata.* out of range": (
        "model-truncated",
        "The module is truncated, damaged, or no IREE module.",
        "Copy or compile it again.",
    ),
    r"NOT_FOUND; (failed to open file '.*?')": (
        "runner-io",
        "iree-benchmark-module {} on the device.",
        "Put the file there, or name the host's copy, which is then pushed.",
    ),
    r"Unknown command line flag|--module_file": (
        "runner-too-old",
        "This iree-benchmark-module is too old to take --module and --device.",
        "Use one from 2023 or later, and compile the modules for it.",
    ),
    r"\b[A-Z_]{4,}; ([^;\"\n]+)": (
        "runner-failed",
        "IREE failed: {}.",
        "Its last output says where.",
    ),
}


def explain(lines: Sequence[str], ended: Ended, target: Target | None = None) -> BenchError | None:
    text = "\n".join(lines)
    if refusal := failures.not_started(ended):
        return refusal
    if found := re.search(r"; [^;]*:(\d+): (flag '(.*)' not recognized|positional arg.*)", text):
        message = f"Line {found[1]} of the flagfile is refused: {found[2]}."
        return BenchError("bad-flagfile", message, call.renamed(found[3] or ""), ended.tail)
    if "HAL device" in text and (
        formats := re.findall(r'executable.target<"[^"]*", "(.*?)"', text)
    ):
        return BenchError(
            "wrong-target",
            f"The module holds code for {', '.join(dict.fromkeys(formats))}, which this driver "
            f"can't run on this {target} device.",
            "Compile it for the device's CPU or GPU, or choose the matching --driver.",
            ended.tail,
        )
    return failures.recognise(_SYMPTOMS, lines, ended)
