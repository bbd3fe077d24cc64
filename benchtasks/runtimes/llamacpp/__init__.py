"""llama.cpp: its own `llama-bench`, from PATH, a checkout or the makers' Android release."""

from __future__ import annotations

from benchtasks import options
from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.options import Option
from benchtasks.runtimes.base import Model, Runtime, Settings, Tool

MIRROR = Option("llama_cpp_mirror", ("--llama-cpp-mirror",), options.SITE, "DIR|URL",
                "take llama.cpp's Android release from this copy of the makers' site")  # fmt: skip


class LlamaCpp(Runtime):
    NAME = "llama.cpp"
    SUFFIXES = (".gguf",)
    MARKER = "include/llama.h"
    OPTIONS = (MIRROR,)
    IN_RUNNER = (MIRROR.key,)

    def read_model(self, path: str, settings: Settings) -> Model:
        from benchtasks.runtimes.llamacpp import model_files

        return model_files.read(path, settings)

    def weights(self, path: str) -> list[str]:
        from benchtasks.runtimes.llamacpp import model_files

        return model_files.part_names(path)[1:]

    def runner(
        self, settings: Settings, target: Target, traced: bool, installed: frozenset[str]
    ) -> Build:
        from benchtasks.runtimes.llamacpp import runners

        return runners.choose(settings, target)

    def tool(self, bundle: Bundle) -> Tool:
        from benchtasks.runtimes.llamacpp.llama_bench import LlamaBench

        return LlamaBench()

    def idle_options(self, settings: Settings, target: Target) -> dict[str, str]:
        building = () if settings.source else ("defines", "cmake", "ninja", "android_api")
        idle = dict.fromkeys(building, "llama-bench comes ready built")
        idle |= super().idle_options(settings, target)
        idle.pop("upstream_tool", None)  # it always is
        if target.system != "android" or settings.runner or settings.build_dir or settings.source:
            reason = "llama-bench isn't taken from the makers' Android release"
            idle |= dict.fromkeys((MIRROR.key, "sdk_version"), reason)
        return idle
