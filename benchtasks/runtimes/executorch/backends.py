"""Backend sets: the names that users type, and the delegates that models ask for."""

from __future__ import annotations

from collections.abc import Sequence

from benchtasks.errors import BenchError
from benchtasks.options import suggest
from benchtasks.runtimes import wrappers
from benchtasks.runtimes.base import Job

PORTABLE = "portable"  # names the empty set
BUILDABLE = ("xnnpack", "vulkan", "qnn")


def of_delegate(delegate: str) -> str:
    """`xnnpack` for XnnpackBackend, and so on."""
    return delegate.lower().removesuffix("backend") or delegate


def checked(names: Sequence[str]) -> tuple[str, ...]:
    """A set that a runner can be built with, in the order given."""
    wanted = tuple(dict.fromkeys(name.strip().lower() for name in names))
    for name in wanted:
        if name == "coreml":
            raise BenchError(
                "unsupported-backend",
                "The coreml backend runs only on Apple's systems, and no runner is built with it.",
                "Use xnnpack, vulkan or qnn; for a Core ML model, pass your own --runner "
                "and leave out --backends.",
            )
        if name not in (*BUILDABLE, PORTABLE):
            raise BenchError(
                "unknown-backend",
                f"benchtasks can't build a runner with the backend {name!r}"
                f"{suggest(name, (*BUILDABLE, PORTABLE))}.",
                f"Use {', '.join(BUILDABLE)} or {PORTABLE}; for a model that needs another, "
                "pass your own --runner and leave out --backends.",
            )
    return tuple(name for name in wanted if name != PORTABLE) or (PORTABLE,)


def choose(asked: Sequence[str] | None, delegates: Sequence[str], model: str) -> tuple[str, ...]:
    """The set that was asked for, if it can run `delegates`; by default, just what they need."""
    needed = tuple(dict.fromkeys(map(of_delegate, delegates)))
    if asked is None:
        return needed or (PORTABLE,)
    chosen = checked(asked)
    if lacking := [delegate for delegate in delegates if of_delegate(delegate) not in chosen]:
        raise BenchError(
            "missing-backend",
            f"{model} needs {describe(lacking)}, which --backends {','.join(chosen)} lacks.",
            f"Leave out --backends, or pass --backends {','.join(needed)}.",
        )
    return chosen


def environment(job: Job) -> dict[str, str]:
    """The variables that a job's backends need."""
    return wrappers.dsp_environment(job.bundle_dir) if "qnn" in job.model.backends else {}


def describe(delegates: Sequence[str]) -> str:
    return " and ".join(f"the {of_delegate(name)} backend ({name})" for name in delegates)
