"""ONE's runtime: our harness on the makers' wheel, or upstream's `onert_run`."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchtasks import options
from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.options import Option
from benchtasks.runtimes.base import Model, Settings, Tool

NAME = "onert"
OPTIONS: tuple[Option, ...] = (
    Option("nnpackage", ("--nnpackage",), options.LOCATION, "DIR",
           "measure this package as one_benchmark.sh does, and leave trace.json here"),
    Option("num_runs", ("--num_runs",), options.integer(1, 1_000_000), "N",
           "that script's name for --iterations (3 with --nnpackage)"),
)  # fmt: skip
SUFFIXES: tuple[str, ...] = (".circle", ".tflite", "")
BACKEND_SETS: tuple[str, ...] = ()
# Where one_benchmark.sh has the test suite installed: on Android, and on Tizen.
INSTALLED: tuple[str, ...] = (
    "/data/local/tmp/Product/out/bin/onert_run",
    "/opt/usr/nnfw-test/Product/out/bin/onert_run",
)


def translate(values: Mapping[str, Any], cwd: Path) -> dict[str, Any]:
    general: dict[str, Any] = {}
    if package := values.get("nnpackage"):
        general = {"models": (package,), "iterations": 3, "etdump": True}
        if not values.get("models"):  # only the host can see that a path is a folder
            general["runtime"] = (NAME,)
    if runs := values.get("num_runs"):
        general["iterations"] = runs
    return general


def read_model(path: str, settings: Settings) -> Model:
    from benchtasks.runtimes.onert import model

    return model.read(path, settings)


def runner(settings: Settings, target: Target, traced: bool, installed: frozenset[str]) -> Build:
    from benchtasks.runtimes.onert import runners

    return runners.choose(settings, target, [path for path in INSTALLED if path in installed])


def tool(bundle: Bundle) -> Tool:
    from benchtasks.runtimes.onert import onert_run, wheel_runner

    is_ours = posixpath.basename(bundle.executable) == wheel_runner.EXECUTABLE
    return wheel_runner.WheelRunner() if is_ours else onert_run.OnertRun()


def exports(settings: Settings, model: Model) -> dict[str, str]:
    return {"trace.json": "trace.json"} if "nnpackage" in settings.extra and settings.etdump else {}
