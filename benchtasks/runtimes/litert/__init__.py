"""LiteRT: our harness on the makers' libraries, or upstream's `benchmark_model`."""

from __future__ import annotations

from benchtasks import options
from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.options import Option
from benchtasks.runtimes import precision
from benchtasks.runtimes.base import Model, Runtime, Settings, Tool

MIRROR = Option("litert_mirror", ("--litert-mirror",), options.SITE, "DIR|URL",
                "take LiteRT's prebuilt files from this copy of the makers' site")  # fmt: skip
ON_CPU = ("builtin", "xnnpack")


class LiteRt(Runtime):
    NAME = "litert"
    SUFFIXES = (".tflite",)
    OWN_FORMAT = ".tflite"
    OPTIONS = (MIRROR, precision.OPTION)
    REPLAYED = (precision.OPTION.key,)
    IN_RUNNER = (MIRROR.key,)

    def read_model(self, path: str, settings: Settings) -> Model:
        from benchtasks.runtimes.litert import model_file

        return model_file.read(path, settings)

    def runner(
        self, settings: Settings, target: Target, traced: bool, installed: frozenset[str]
    ) -> Build:
        from benchtasks.runtimes.litert import runners

        return runners.choose(settings, target)

    def tool(self, bundle: Bundle) -> Tool:
        from benchtasks.runtimes.litert import benchmark_model, runners

        is_ours = bundle.name == runners.OURS
        return runners.OwnRunner() if is_ours else benchmark_model.BenchmarkModel()

    def idle_options(self, settings: Settings, target: Target) -> dict[str, str]:
        idle = super().idle_options(settings, target)
        is_prebuilt = target.system == "android" or settings.upstream_tool
        if not is_prebuilt or settings.runner or settings.build_dir:
            idle[MIRROR.key] = "the runner isn't made from LiteRT's prebuilt files"
        return idle
