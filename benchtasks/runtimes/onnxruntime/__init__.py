"""ONNX Runtime: our harness on the makers' library, or upstream's `onnxruntime_perf_test`."""

from __future__ import annotations

from benchtasks import options
from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.options import Option
from benchtasks.runtimes import wrappers
from benchtasks.runtimes.base import Job, Model, Runtime, Settings, Tool

MIRROR = Option("onnxruntime_mirror", ("--onnxruntime-mirror",), options.SITE, "DIR|URL",
                "take ONNX Runtime's Android archive from this Maven repository")  # fmt: skip
ON_CPU = ("cpu", "xnnpack")


class OnnxRuntime(Runtime):
    NAME = "onnxruntime"
    SUFFIXES = (".onnx",)
    OWN_FORMAT = ".onnx"
    OPTIONS = (MIRROR,)
    IN_RUNNER = (MIRROR.key,)

    def read_model(self, path: str, settings: Settings) -> Model:
        from benchtasks.runtimes.onnxruntime import model_files

        return model_files.read(path, settings)

    def weights(self, path: str) -> list[str]:
        from benchtasks.runtimes.formats import modelfile, onnx

        with modelfile.mapped(path) as data:
            return list(onnx.read(path, data)[1])

    def runner(
        self, settings: Settings, target: Target, traced: bool, installed: frozenset[str]
    ) -> Build:
        from benchtasks.runtimes.onnxruntime import runners

        return runners.choose(settings, target)

    def tool(self, bundle: Bundle) -> Tool:
        from benchtasks.runtimes.onnxruntime import perf_test, runners

        return runners.OwnRunner() if bundle.name == runners.OURS else perf_test.PerfTest()

    def idle_options(self, settings: Settings, target: Target) -> dict[str, str]:
        idle = super().idle_options(settings, target)
        if target.system != "android" or settings.runner or settings.build_dir:
            idle[MIRROR.key] = "the runner isn't made from ONNX Runtime's Android archive"
        return idle


# Official builds upload telemetry unless this is set before the library starts.
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}


def environment(job: Job) -> dict[str, str]:
    """The variables for either runner."""
    uses_dsp = "qnn" in job.model.backends
    return NO_TELEMETRY | (wrappers.dsp_environment(job.bundle_dir) if uses_dsp else {})
