"""The steps and what each requires. Both front ends walk this one table."""

from __future__ import annotations

from msgspec import Struct


class Step(Struct, frozen=True):
    """Its work is `perform` in the module of its name."""

    name: str
    help: str
    requires: tuple[str, ...] = ()
    alone: bool = False  # it is no part of a run, and makes no run folder

    @property
    def module(self) -> str:
        return f"benchtasks.steps.{self.name.replace('-', '_')}"


STEPS = {
    step.name: step
    for step in (
        Step("configure", "Configure one build directory per distinct runner."),
        Step("build-runner", "Build each runner and bundle its libraries.", ("configure",)),
        Step("push", "Put runners, models and inputs in the device's store.", ("build-runner",)),
        Step("warmup", "Wait for the device, run each case once, check its outputs.", ("push",)),
        Step("bench", "Measure, and say how far the number can be trusted.", ("warmup",)),
        Step("etdump-inspect", "Profile a model's operators, or show a .etdump file.", ("bench",)),
        Step("compare", "Interleave two variants on one device; give a verdict.", ("warmup",)),
        Step("plan", "Show the cases, and which steps would run and why.", alone=True),
        Step("devices", "List the attached devices, and what each still needs.", alone=True),
        Step("report", "Merge run folders into any sink.", alone=True),
        Step("clean", "Empty the host's cache or, with --device, that device's store.", alone=True),
    )
}


def with_requirements(name: str) -> list[str]:
    earlier = [step for needed in STEPS[name].requires for step in with_requirements(needed)]
    return list(dict.fromkeys([*earlier, name]))


def split_backend_set(name: str) -> tuple[str, str | None]:
    """`build-runner(xnnpack+vulkan)` is the step build-runner, for that set."""
    if name.startswith("build-runner(") and name.endswith(")") and name != "build-runner()":
        return "build-runner", name.removeprefix("build-runner(")[:-1]
    return name, None
