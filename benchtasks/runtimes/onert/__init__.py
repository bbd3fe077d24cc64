"""ONE's runtime: our harness on the makers' wheel, or upstream's `onert_run`."""

from __future__ import annotations

from benchtasks import options
from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.options import Option
from benchtasks.runtimes.base import Model, Runtime, Settings, Tool

MANIFEST = "metadata/MANIFEST"


class One(Runtime):
    NAME = "onert"
    SUFFIXES = (".circle", ".tflite", "")
    PACKAGES = {".nnpackage": MANIFEST}
    # Where one_benchmark.sh has the test suite installed: on Android, and on Tizen.
    INSTALLED = (
        "/data/local/tmp/Product/out/bin/onert_run",
        "/opt/usr/nnfw-test/Product/out/bin/onert_run",
    )
    OPTIONS = (
        Option("nnpackage", ("--nnpackage",), options.LOCATION, "DIR",
               "measure this package as one_benchmark.sh does, and leave trace.json here"),
        Option("num_runs", ("--num_runs",), options.integer(1, 1_000_000), "N",
               "that script's name for --iterations (3 with --nnpackage)"),
    )  # fmt: skip

    def read_model(self, path: str, settings: Settings) -> Model:
        from benchtasks.runtimes.onert import nnpackage

        return nnpackage.read(path, settings)

    def runner(
        self, settings: Settings, target: Target, traced: bool, installed: frozenset[str]
    ) -> Build:
        from benchtasks.runtimes.onert import runners

        return runners.choose(settings, target, installed)

    def tool(self, bundle: Bundle) -> Tool:
        from benchtasks.runtimes.onert import onert_run, runners

        return runners.WheelRunner() if bundle.name == runners.OURS else onert_run.OnertRun()
