"""The Runtime protocol: all that the steps know about ExecuTorch, IREE, ONE or OpenVINO."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct

from benchtasks.build.base import Build, Bundle, RunnerChoice
from benchtasks.devices.base import Command, Ended, Stream, Target
from benchtasks.options import Option
from benchtasks.results.model import Notice, Process, Profile, TensorSpec


class Settings(RunnerChoice, frozen=True, kw_only=True):
    """What the user asked of one case. None leaves the choice to the runtime."""

    backends: tuple[str, ...] | None = None
    operators: frozenset[str] = frozenset()  # no option: those of the model that decide the runner
    method: str | None = None
    threads: int | None = None
    warmup: int = 1
    iterations: int = 10
    inputs: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    expect: tuple[str, ...] = ()
    rtol: float = 1e-3
    atol: float = 1e-4
    validate: str | None = None
    etdump: bool = False
    cpus: str | None = None
    timeout: float | None = None
    cooldown: float = 0.0
    extra: dict[str, Any] = {}  # the runtime's own options by key, where they were given


class Tensor(Struct, frozen=True):
    """Values in a file on the host: raw, in C order and little-endian.

    With an `offset`, they follow a `.npy` header, which may say otherwise.
    """

    path: str
    spec: TensorSpec
    offset: int = 0
    order: tuple[int, ...] | None = None  # the dims as the runner stores them, unless in C order


class Signature(Struct, frozen=True):
    """A model's inputs and outputs as its file declares them, or None where it doesn't.

    A dimension that the model leaves open is negative.
    """

    inputs: tuple[TensorSpec, ...] | None = None
    outputs: tuple[TensorSpec, ...] | None = None
    names: tuple[str, ...] = ()  # of the inputs


class Model(Struct, frozen=True, kw_only=True):
    """What a runtime read from a model, once the settings are checked against it."""

    files: dict[str, str]  # name in its tree -> path on the host; empty for a `device:` model
    entry: str  # the name to hand to the runner; "." for the folder itself
    backends: tuple[str, ...]  # those asked for, else those it needs
    operators: frozenset[str] = frozenset()  # those that only some runners have
    method: str | None = None
    inputs: tuple[TensorSpec, ...] | None = None  # as they will be run; None if unknown
    outputs: tuple[TensorSpec, ...] | None = None
    tensors: tuple[Tensor, ...] = ()  # the --input files; they reach the device raw
    data: tuple[str, ...] = ()  # other host files that the runner reads, such as weights
    warnings: tuple[Notice, ...] = ()
    details: Any = None  # the runtime's own


class Job(Struct, frozen=True, kw_only=True):
    """One process to run. Its paths are the device's.

    It runs in an empty folder, with the bundle's libraries on the loader's path. After a
    "check" or "profile" job, the files it left there are pulled to the case's folder.
    """

    purpose: Literal["check", "measure", "profile"]
    settings: Settings
    model: Model
    target: Target
    bundle_dir: str
    executable: str
    model_path: str
    inputs: tuple[str, ...]  # `model.tensors`, in order
    data: tuple[str, ...]  # `model.data`, in order
    warmup: int
    iterations: int


class Reader(Protocol):
    """Turns one process's output into a measurement, as it streams."""

    def line(self, stream: Stream, text: str) -> int | None:
        """Take a line; return how many iterations are done (warm-up included), if it tells."""

    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        """The measurement if all N of N iterations arrived. Otherwise raise the diagnosis."""


class Tool(Protocol):
    """One runner program: our harness, or one of the runtime's own."""

    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        """Raise, before anything is pushed, if this runner can't do what is asked."""

    def trial(self, executable: str) -> Command:
        """A command that shows, without a model, whether the runner starts on the device."""

    def judge_trial(self, ended: Ended) -> None:
        """Raise the diagnosis if it doesn't."""

    def command(self, job: Job) -> Command: ...

    def reader(self, job: Job) -> Reader: ...

    def outputs(self, job: Job, folder: Path) -> list[Tensor] | None:
        """The outputs among a "check" job's files. None if this runner can't give any."""

    def profile(self, job: Job, folder: Path) -> Profile:
        """Read a "profile" job's files. `dump` and `trace` are names in `folder`."""


class Runtime(Protocol):
    """A module that provides these. Every run imports it, so it imports little."""

    NAME: str
    OPTIONS: tuple[Option, ...]  # values arrive in `Settings.extra`
    SUFFIXES: tuple[str, ...]  # of its model files, in lower case; "" stands for a folder
    BACKEND_SETS: tuple[str, ...]  # the common ones, listed as `build-runner(SET)` sessions
    INSTALLED: tuple[str, ...]  # places on a device where its own tool may already be

    def translate(self, values: Mapping[str, Any], cwd: Path) -> dict[str, Any]:
        """Where the options of the script it replaces are among the parsed `values`, the
        general values that they stand for, with that script's defaults. Otherwise nothing."""

    def read_model(self, path: str, settings: Settings) -> Model:
        """Raise if the model is bad or the settings don't fit it. Changes nothing."""

    def runner(
        self, settings: Settings, target: Target, traced: bool, installed: frozenset[str]
    ) -> Build:
        """How to get the runner. `backends` and `operators` come from the model, if any."""

    def tool(self, bundle: Bundle) -> Tool: ...

    def exports(self, settings: Settings, model: Model) -> dict[str, str]:
        """What the replaced script leaves in the user's folder: {path there: the name of a
        file in the case's folder, or "log" for the last measured process's output}."""
