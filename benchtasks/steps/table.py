"""The steps, what each requires and which options it uses. Every front end walks this table."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct


class Step(Struct, frozen=True):
    """A session. Its work is `perform` in the module of its name."""

    name: str
    help: str
    requires: tuple[str, ...] = ()
    # Keys of options and titles of their groups, beyond those of the steps that it requires.
    options: tuple[str, ...] = ()
    operands: str = "[MODEL ...]"
    alone: bool = False  # it is no part of a run, and makes no run folder
    work: Literal["build", "push", "check", "measure", "compare", "profile"] | None = None
    # Options that it takes from the command line alone, never from defaults or an experiment.
    direct: tuple[str, ...] = ()
    searches: bool = False  # it finds the sides of its comparisons itself
    # In place of requiring these, it does their work itself, for each of the plans that it makes.
    repeats: tuple[str, ...] = ()

    @property
    def gives_numbers(self) -> bool:
        return self.work in ("measure", "compare", "profile")


EVERYTHING = "every option"
OF_RUNTIMES = "the runtimes' own"
_CHOOSING_RUNNERS = ("the runner", OF_RUNTIMES, "runtime", "backends", "etdump", "etrecords")
_FINDING_DEVICES = ("devices", "bridge")
_OF_ANY_RUN = (
    "output",
    "tags",
    "shard",
    "runner_label",
    "resume",
    "trust",
    "replay",
    "allow_mismatch",
)
_OF_SINKS = ("sinks", "aggregate", "include_raw")
_OF_MEASURING = ("iterations", "duration", "rate", "remeasure", "budgets", *_OF_SINKS)

# fmt: off
STEPS = {
    step.name: step
    for step in (
        Step("configure", "Configure one build directory per distinct runner.", (),
             (*_CHOOSING_RUNNERS, *_FINDING_DEVICES, *_OF_ANY_RUN, "method", "inputs", "shape",
              "data", "export", "language models"),
             work="build"),
        Step("build-runner", "Build each runner and bundle its libraries.", ("configure",),
             ("publish",), work="build"),
        Step("push", "Put runners, models and inputs in the device's store.", ("build-runner",),
             ("push_dir", "store_cap", "verify", "cleanup", "cpus", "timeout", "expect"),
             work="push"),
        Step("warmup", "Wait for the device, run each case once, check its outputs.", ("push",),
             ("checking outputs", "threads", "warmup", "cooldown", "max_temperature",
              "cool_timeout", "fixed_performance"), work="check"),
        Step("bench", "Measure, and say how far the number can be trusted.", ("warmup",),
             (*_OF_MEASURING, "repeats", "margin", "max_time"),
             work="measure"),
        Step("etdump-inspect", "Profile a model's operators, or show a .etdump file.", ("bench",),
             operands="[MODEL ... | DUMP ...]", work="profile"),
        Step("compare", "Interleave variants on one device; give a verdict or a ranking.",
             ("warmup",), (*_OF_MEASURING, "compare", "max_time", "baseline"),
             "[MODEL ... | RUN RUN]", work="compare"),
        Step("tune", "Race thread counts, cores and repeated options; name the best.", ("warmup",),
             (*_OF_MEASURING, "max_time", "turns", "threshold", "seed"),
             work="compare", searches=True),
        Step("bisect", "Find the commit of the runtime or the model that changed a metric.", (),
             ("finding a commit", "iterations", "duration", "rate", "remeasure", "max_time",
              "turns", "threshold", "seed", "metrics", *_OF_SINKS),
             "MODEL", work="compare", repeats=("warmup",)),
        Step("plan", "Show the cases, and which steps would run and why.", (),
             (EVERYTHING,), alone=True),
        Step("devices", "List the attached devices, and what each still needs.", (),
             (*_FINDING_DEVICES, "push_dir", *_CHOOSING_RUNNERS), "", alone=True),
        Step("report", "Merge run folders into any sink.", (),
             ("output", "tags", "labels", *_OF_SINKS), "RUN | HISTORY ...", alone=True,
             direct=("models", "labels")),
        Step("history", "Find the lasting steps in earlier runs, and gate the newest.", (),
             ("output", "tags", "threshold", "fail_on_regression", "metrics"), "HISTORY | RUN ...",
             alone=True, direct=("models",)),
        Step("clean", "Empty the host's cache or, with --device, that device's store.", (),
             (*_FINDING_DEVICES, "push_dir"), "", alone=True,
             direct=("models", "devices")),  # a noxfile's default must not get a phone wiped
    )
}
# fmt: on


def with_requirements(name: str) -> list[str]:
    earlier = [step for needed in STEPS[name].requires for step in with_requirements(needed)]
    return list(dict.fromkeys([*earlier, name]))


def include(steps: Iterable[Step], work: str) -> bool:
    """Whether one of the steps does this work."""
    return any(step.work == work for step in steps)


def split_backend_set(name: str) -> tuple[str, str | None]:
    """`build-runner(xnnpack+vulkan)` is the step build-runner, for that set."""
    if name.startswith("build-runner(") and name.endswith(")") and name != "build-runner()":
        return "build-runner", name.removeprefix("build-runner(")[:-1]
    return name, None
