"""ExecuTorch: our harness, on the makers' wheel or a checkout, or upstream's `executor_runner`."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.runtimes.base import Model, Runtime, Settings, Tool
from benchtasks.runtimes.executorch import backends

MARKER = "tools/cmake/preset/android.cmake"


class ExecuTorch(Runtime):
    NAME = "executorch"
    SUFFIXES = (".pte",)
    BACKEND_SETS = ("xnnpack", "vulkan", "qnn", "xnnpack+vulkan", "portable")
    MARKER = MARKER

    def read_model(self, path: str, settings: Settings) -> Model:
        from benchtasks.runtimes.executorch import program

        model = program.read(path, settings)
        if settings.etrecords and settings.etdump:
            from benchtasks.runtimes.executorch import fitting

            fitting.for_program(path, model.details, settings.etrecords)  # to refuse early
        return model

    def weights(self, path: str) -> list[str]:
        from benchtasks.runtimes.executorch import pte

        return [f"{Path(path).stem}.ptd"] if pte.read_method(path).external else []

    def runner(
        self, settings: Settings, target: Target, traced: bool, installed: frozenset[str]
    ) -> Build:
        from benchtasks.build import prebuilt
        from benchtasks.runtimes.executorch import wheel_runner

        names = ("executor_runner", wheel_runner.EXECUTABLE)
        if supplied := prebuilt.supplied(settings, target, names):
            return supplied
        from benchtasks.runtimes.executorch import source

        settings = replace(settings, backends=backends.checked(settings.backends or ("xnnpack",)))
        if source.wanted(settings, target):
            return source.build(settings, target, traced)
        return wheel_runner.build(settings, target)

    def idle_options(self, settings: Settings, target: Target) -> dict[str, str]:
        idle = super().idle_options(settings, target)
        if settings.runner or settings.build_dir:
            return idle
        from benchtasks.runtimes.executorch import source

        if source.wanted(settings, target):
            del idle["python"]
        return idle

    def tool(self, bundle: Bundle) -> Tool:
        from benchtasks.runtimes.executorch import identify, wheel_runner

        traits = identify.traits(bundle)
        if traits.harness:
            return wheel_runner.WheelRunner(bundle)
        from benchtasks.runtimes.executorch.executor_runner import ExecutorRunner

        return ExecutorRunner(traits)
