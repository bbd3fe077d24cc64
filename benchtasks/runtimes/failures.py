"""Why a runner failed, as far as that is the same for every runner."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import partial

from benchtasks.devices.base import Ended
from benchtasks.errors import BenchError

# What a runtime's words mean: a pattern, and the code, cause and remedy of the error. The first
# that matches wins. In a cause, each {} stands for what a group of the pattern matched.
Symptoms = Mapping[str, tuple[str, str, str]]

# Linux's numbers: the device needn't number signals as the host does.
_SIGILL, _SIGABRT, _SIGKILL, _SIGXFSZ = 4, 6, 9, 25
_CRASHES = {5: "SIGTRAP", 7: "SIGBUS", 8: "SIGFPE", 11: "SIGSEGV"}

_NO_LIBRARY = (
    r'library "([^"\n]+)" not found'  # bionic
    r"|loading shared libraries: ([^\n]+?): cannot open shared object"  # glibc
    r"|Library not loaded: ([^\n]+)"  # macOS
)
_OLD_LIBRARY = (
    r"version [`']([\w.]+)' not found"
    r'|cannot locate symbol "([^"\n]+)"'
    r"|symbol lookup error: [^\n]*undefined symbol: (\S+)"
)
_WRONG_CPU = r"(?i)exec format error|not executable: |cannot execute binary|bad CPU type|wrong ELF"
_NO_MEMORY = r"std::bad_alloc|Cannot allocate memory|[Oo]ut of memory"

# How the runtimes say that an index lies outside its tensor.
OUT_OF_RANGE = r"(?i)\bind(?:ex|ices)\b.*(?:out of (?:range|bounds?)|exceed)"

_MEMORY_HINT = "Use a smaller or quantised model, free the device's memory, or use a larger device."


def recognise(symptoms: Symptoms, lines: Iterable[str], ended: Ended) -> BenchError | None:
    """The error that a runner's log shows, if it shows a known one."""
    text = "\n".join(lines)
    for pattern, (code, cause, hint) in symptoms.items():
        if found := re.search(pattern, text):
            parts = (part.strip(" .:") for part in found.groups(""))
            return BenchError(code, cause.format(*parts), hint, ended.tail)
    return None


def open_shape(what: str) -> tuple[str, str, str]:
    """The code, cause and remedy for an input whose shape nothing has settled."""
    hint = "Give --input a .npy file for each input, of the shape to measure."
    return "dynamic-shape", f"{what}, and the latency depends on it.", hint


def unsupported_type(cause: str) -> tuple[str, str, str]:
    """The code, cause and remedy for a valid model with tensors that a runner can't handle."""
    hint = "Export the model with plain numbers in their place; for text, that means token ids."
    return "unsupported-type", cause, hint


def missing_output(cause: str) -> BenchError:
    return BenchError(
        "missing-output", cause, "Check that the device has free space, and run again."
    )


def out_of_memory(ended: Ended) -> BenchError:
    return BenchError("out-of-memory", "The runner ran out of memory.", _MEMORY_HINT, ended.tail)


def not_started(ended: Ended) -> BenchError | None:
    """What the device's shell or loader held against the runner, if anything."""
    error = partial(BenchError, detail=ended.tail)
    if ended.status in (1, 127, 128 + _SIGABRT):
        if found := re.search(_NO_LIBRARY, ended.tail):
            return error(
                "missing-library",
                f"The runner needs {found[found.lastindex or 0]}, which the device lacks.",
                "Put that library beside the runner, or link it statically.",
            )
        if found := re.search(_OLD_LIBRARY, ended.tail):
            return error(
                "incompatible-library",
                f"The runner needs {found[found.lastindex or 0]}, "
                "which the device's libraries don't provide.",
                "Build the runner for the device's system version, or use a newer system.",
            )
    # A shell that can't run a binary tries it as a script, and finds a syntax error.
    as_script = ended.status == 2 and re.search(r"(?i): syntax error", ended.tail)
    if as_script or (ended.status in (1, 126, 127) and re.search(_WRONG_CPU, ended.tail)):
        return error(
            "wrong-cpu",
            "The device can't run this runner, which was built for another CPU or system.",
            "Use a runner built for the target that the devices session shows.",
        )
    if ended.status == 126:
        return error(
            "not-executable",
            "The device refused to execute the runner.",
            "Choose a --push-dir on a file system that isn't mounted noexec; "
            "a runner that is already on the device needs chmod +x.",
        )
    if ended.status == 127:
        return error(
            "runner-not-found",
            "The device found no runner, or not the loader that the runner names.",
            "Check the runner's path, and that it was built for the device's C library.",
        )
    return None


def diagnose(ended: Ended, done: int | None = None, total: int | None = None) -> BenchError:
    """Explain a process that gave no measurement, once its runtime has no better explanation.

    `done` of `total` iterations arrived, where the runner tells.
    """
    error = partial(BenchError, detail=ended.tail)
    if refusal := not_started(ended):
        return refusal
    if ended.signal == _SIGKILL:
        return error(
            "out-of-memory",
            "The runner was killed (SIGKILL), probably because the device ran out of memory.",
            _MEMORY_HINT,
        )
    if ended.status and re.search(_NO_MEMORY, ended.tail):
        return out_of_memory(ended)
    if ended.signal == _SIGXFSZ or (ended.status and "No space left on device" in ended.tail):
        return error(
            "device-full",
            "The runner had no room on the device for its files.",
            "Free some space there; the clean session with --device empties the store.",
        )
    if ended.signal == _SIGILL:
        return error(
            "illegal-instruction",
            "The runner used an instruction that this CPU lacks (SIGILL).",
            "Build the runner, and any compiled model, for this device's CPU.",
        )
    if ended.signal in _CRASHES:
        return error(
            "runner-crashed",
            f"The runner crashed ({_CRASHES[ended.signal]}).",
            "That is a fault of the runtime's, often at an operator, a type or an input value that "
            "it doesn't expect. Try real inputs, another backend or another version of it.",
        )
    # The shell's own remark on the signal isn't the runner's.
    if ended.signal == _SIGABRT and not re.sub(r"(?m)^.*Abort.*$", "", ended.tail).strip():
        return error(
            "silent-abort",
            "The runner aborted without a message, as one built without logging does.",
            "Build it with logging on, or leave the build to benchtasks, to see the cause.",
        )
    if ended.status == 0:
        arrived = "its results" if done is None else f"all iterations ({done} of {total})"
        return error(
            "incomplete-run",
            f"The runner exited with status 0 without reporting {arrived}.",
            "Check that the model is whole, and that the runner is a build with logging on.",
        )
    how = f"was ended by signal {ended.signal}" if ended.signal else f"exited with {ended.status}"
    return error("runner-failed", f"The runner {how}.", "Its last output should say why.")
