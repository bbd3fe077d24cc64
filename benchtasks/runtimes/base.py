"""What the rest of benchtasks knows about a runtime, and the defaults that runtimes share."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from benchtasks.build.base import Build, Bundle, RunnerChoice
from benchtasks.devices.base import Command, Ended, Stream, Target
from benchtasks.errors import BenchError
from benchtasks.options import Option, suggest
from benchtasks.results.model import Notice, Process, Profile, TensorSpec
from benchtasks.runtimes import failures


class Settings(RunnerChoice, frozen=True, kw_only=True):
    """What the user asked of one case. None leaves the choice to the runtime."""

    backends: tuple[str, ...] | None = None
    operators: frozenset[str] = frozenset()  # no option: those of the model that decide the runner
    method: str | None = None
    threads: int | None = None
    warmup: int = 1
    iterations: int = 10
    duration: float | None = None  # in seconds, in place of the iterations
    rate: float | None = None  # inferences to start each second
    prompt_tokens: int | None = None  # any of these three asks for prefill and decode
    new_tokens: int | None = None
    depth: int | None = None
    shape: str | None = None
    inputs: tuple[str, ...] = ()  # each a path, or NAME=PATH
    data: tuple[str, ...] = ()
    export: str | None = None  # the command that makes a model from git
    expect: tuple[str, ...] = ()
    rtol: float = 1e-3
    atol: float = 1e-4
    budgets: dict[str, float] = {}  # each in its metric's unit
    validate: str | None = None
    etdump: bool = False
    etrecords: tuple[str, ...] = ()
    cpus: str | None = None
    timeout: float | None = None
    cooldown: float = 0.0
    extra: dict[str, Any] = {}  # the runtime's own options by key, where they were given

    @property
    def is_sustained(self) -> bool:
        return bool(self.duration or self.rate)

    @property
    def is_generating(self) -> bool:
        return (self.prompt_tokens, self.new_tokens, self.depth) != (None, None, None)


class Scale(Struct, frozen=True):
    """What a quantised tensor's integers stand for: (integer - zero_point) * step."""

    step: float
    zero_point: int


class Tensor(Struct, frozen=True):
    """Values in a file on the host: raw, in C order and little-endian.

    With an `offset`, they follow a `.npy` header, which may say otherwise. Without a `path`,
    they are all ones.
    """

    path: str
    spec: TensorSpec
    offset: int = 0
    order: tuple[int, ...] | None = None  # the dims as the runner stores them, unless in C order
    proto: bool = False  # the file is an ONNX TensorProto instead
    member: str | None = None  # their key in an .npz, or their place in an ONNX sequence
    part: tuple[int, int] | None = None  # the file holds more: their first byte and their size
    scale: Scale | None = None  # of a quantised output, or of an input whose file holds floats
    name: str = ""  # of an output, where its model has one


class Dimension(Struct, frozen=True):
    """What a model says of a dimension that it leaves open."""

    name: str = ""
    least: int = 1
    most: int | None = None

    def __str__(self) -> str:
        is_bounded = self.least > 1 or self.most is not None
        return self.name or (f"{self.least}..{self.most or ''}" if is_bounded else "?")


class Signature(Struct, frozen=True):
    """A model's inputs and outputs as its file declares them, or None where it doesn't.

    A dimension that the model leaves open is negative.
    """

    inputs: tuple[TensorSpec, ...] | None = None
    outputs: tuple[TensorSpec, ...] | None = None
    names: tuple[str, ...] = ()  # of the inputs
    dimensions: dict[tuple[int, int], Dimension] = {}  # by input and axis, where it says more
    stateful: bool = False  # an inference leaves something behind for the next
    orders: dict[int, tuple[int, ...]] = {}  # by input: its dims as stored, unless in C order
    input_scales: dict[int, Scale] = {}
    output_scales: dict[int, Scale] = {}
    aliases: tuple[str, ...] = ()  # other names that the inputs go by
    output_names: tuple[str, ...] = ()

    @property
    def slots(self) -> list[int]:
        """The indices of the inputs that are tensors."""
        return [index for index, spec in enumerate(self.inputs or ()) if spec.shape is not None]

    def name(self, index: int, otherwise: str = "input {}") -> str:
        return "".join(self.names[index : index + 1]) or otherwise.format(index)

    def index_of(self, name: str) -> int | None:
        """The input of that name. TensorFlow's converter turns x into serving_default_x:0."""
        spellings = (name, f"serving_default_{name}:0", f"{name}:0")
        for names in (self.names, self.aliases):
            if own := next((one for one in spellings if one in names), None):
                return names.index(own)
        return None

    def dimension(self, index: int, axis: int) -> Dimension:
        return self.dimensions.get((index, axis), Dimension())

    def type_and_shape(self, index: int) -> str:
        """Such as `int64[batch, 1..512]`."""
        spec = (self.inputs or ())[index]
        lengths = (
            length if length >= 0 else self.dimension(index, axis)
            for axis, length in enumerate(spec.shape or ())
        )
        return str(spec) if spec.dynamic else f"{spec.dtype}[{', '.join(map(str, lengths))}]"

    def spelled(self, index: int) -> str:
        return f"{self.name(index)} {self.type_and_shape(index)}"


class Workload(Struct, frozen=True, kw_only=True):
    """What a language model does in each iteration: it takes a prompt, and makes tokens."""

    prompt_tokens: int
    new_tokens: int
    depth: int  # tokens that are in the cache before the prompt
    vocabulary: int | None
    chunk: int = 1  # the most tokens that one call takes
    whole_chunks: bool = False  # it takes exactly so many, or else one
    adapter_options: dict[str, str] = {}  # for our harness

    def calls(self, count: int) -> list[int]:
        """How so many tokens are split into calls."""
        whole, rest = divmod(count, self.chunk)
        return [self.chunk] * whole + ([1] * rest if self.whole_chunks or not rest else [rest])


class Model(Struct, frozen=True, kw_only=True):
    """What a runtime read from a model, once the settings are checked against it."""

    files: dict[str, str]  # name in its tree -> path on the host; empty for a `device:` model
    entry: str  # the name to hand to the runner; "." for the folder itself
    backends: tuple[str, ...]  # those asked for, else those it needs
    operators: frozenset[str] = frozenset()  # those that only some runners have
    method: str | None = None
    inputs: tuple[TensorSpec, ...] | None = None  # as they will be run; None if unknown
    outputs: tuple[TensorSpec, ...] | None = None
    input_names: tuple[str, ...] = ()  # one for each input, where it has any
    output_names: tuple[str, ...] = ()  # likewise
    output_scales: dict[int, Scale] = {}
    tensors: tuple[Tensor, ...] = ()  # from --input or --shape; they reach the device raw
    samples: dict[str, tuple[Tensor, ...]] = {}  # by name, if there are several
    data: tuple[str, ...] = ()  # other host files that the runner reads, such as weights
    stateful: bool = False  # as far as its file shows
    workload: Workload | None = None  # with one, `tensors` holds at most the prompt
    assumed: dict[str, str] = {}  # what was chosen for the user, as in `CaseResult.assumed`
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
    samples: str | None = None  # the file of `model.samples`, which a "check" job runs too
    turns: int = 0  # under a conductor: into how many stretches the iterations are split
    lead_in: int = 0  # untimed iterations at the start of each

    @property
    def is_sustained(self) -> bool:
        return self.purpose == "measure" and self.settings.is_sustained

    @property
    def asked_backends(self) -> tuple[str, ...]:
        """Those that the user named, as the runtime spells them."""
        return self.model.backends if self.settings.backends else ()


class Reader(ABC):
    """Turns one process's output into a measurement, as it streams."""

    KEPT_LINES = 200

    def __init__(self, job: Job) -> None:
        self.job = job
        self.total = job.warmup + job.iterations
        self.log: deque[str] = deque(maxlen=self.KEPT_LINES)  # for a diagnosis
        self.failed_in: int | None = None  # after a failure: the iteration, from 1, if it is known
        self.elapsed_s = 0.0  # how far a sustained run has got

    @abstractmethod
    def line(self, stream: Stream, text: str) -> int | None:
        """Take a line; return how many iterations are done (warm-up included), if it tells."""

    @abstractmethod
    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        """The measurement if all N of N iterations arrived. Otherwise raise the diagnosis."""

    def process(self, times_ms: list[float], ended: Ended, **more: Any) -> Process:
        """A measurement from the time of every iteration, the warm-up first."""
        warmup, samples = times_ms[: self.job.warmup], times_ms[self.job.warmup :]
        memory = ended.peak_rss_bytes
        return Process(warmup_ms=warmup, samples_ms=samples, peak_rss_bytes=memory, **more)


class Tool(ABC):
    """One runner program: our harness, or one of the runtime's own."""

    TRIAL: tuple[str, ...] = ("--version",)  # arguments with which it starts and needs no model
    TRIAL_MAY_FAIL = False  # then only a failure to start counts
    FILL = "all ones"  # the inputs that it makes up where none are given
    IS_HARNESS = False  # only that sustains a run, and runs a set of samples
    GENERATES = False  # it can run a `Workload`
    ON_CPU: tuple[str, ...] = ()  # its backends that run there, unless all do

    @abstractmethod
    def command(self, job: Job) -> Command: ...

    @abstractmethod
    def reader(self, job: Job) -> Reader: ...

    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        """Raise, before anything is pushed, if this runner can't do what is asked."""
        return []

    def trial(self, executable: str) -> Command:
        """A command that shows whether the runner starts on the device."""
        return Command(argv=(executable, *self.TRIAL))

    def judge_trial(self, ended: Ended) -> None:
        """Raise the diagnosis if it doesn't."""
        if ended.status != 0 and (failures.not_started(ended) or not self.TRIAL_MAY_FAIL):
            raise failures.diagnose(ended)

    def outputs(self, job: Job, folder: Path) -> list[Tensor] | None:
        """The outputs among a "check" job's files. None if this runner can't give any."""
        return None

    def outputs_of_samples(self, job: Job, folder: Path) -> list[list[Tensor]]:
        """Likewise for each of the model's samples."""
        raise NotImplementedError

    def accelerator(self, job: Job) -> str | None:
        """The name of what runs the job, unless that is the CPU alone."""
        others = (name for name in job.model.backends if name not in self.ON_CPU)
        return next(others, None) if self.ON_CPU else None

    def obstacle_to_turns(self, job: Job) -> str | None:
        """Why the job can't take turns with others under a conductor, if it can't."""
        return "the runtime's own tool can't take turns"

    def rounding(self, effective: Mapping[str, Any]) -> str | None:
        """If it computed less precisely than the model asks: a sentence on that, with a remedy."""
        return None

    def profile(self, job: Job, folder: Path) -> Profile:
        """Read a "profile" job's files. `dump` and `trace` are names in `folder`."""
        raise BenchError("no-tracer", "This runner can't profile.", "Leave out --etdump.")


class Runtime(ABC):
    """A way to run models. Every run imports every runtime, so its methods import the rest."""

    NAME: str
    SUFFIXES: tuple[str, ...]  # of its model files, in lower case; "" stands for a folder
    OWN_FORMAT: str | None = None  # a suffix that is its makers', though another is the default
    PACKAGES: Mapping[str, str] = {}  # for such folders: a scan's extension -> a file each holds
    BACKEND_SETS: tuple[str, ...] = ()  # the common ones, listed as `build-runner(SET)`
    INSTALLED: tuple[str, ...] = ()  # places on a device where its own tool may already be
    MARKER: str | None = None  # a path that only its checkout has
    OPTIONS: tuple[Option, ...] = ()  # values arrive in `Settings.extra`
    REPLAYED: tuple[str, ...] = ()  # of their keys, those that name no program or file
    IN_RUNNER: tuple[str, ...] = ()  # and those that change which runner is built

    @abstractmethod
    def read_model(self, path: str, settings: Settings) -> Model:
        """Read a model; raise if it is bad or the settings don't fit it. Changes nothing."""

    @abstractmethod
    def runner(
        self, settings: Settings, target: Target, traced: bool, installed: frozenset[str]
    ) -> Build:
        """How to get the runner. `backends` and `operators` come from the model, if any."""

    @abstractmethod
    def tool(self, bundle: Bundle) -> Tool:
        """What drives that bundle's program."""

    def idle_options(self, settings: Settings, target: Target) -> dict[str, str]:
        """The options about runners that play no part in getting this one, each with the reason."""
        idle = {"python": "only a build of ExecuTorch's checkout needs a Python"}
        if settings.build_tool != "buck":
            idle |= dict.fromkeys(("buck_target", "buck_modes"), "nothing is built with Buck")
        if target.system != "android":
            idle |= dict.fromkeys(("ndk", "android_api"), "nothing is built for Android")
        if settings.source:
            idle["sdk_version"] = "the runner is built from the source"
        if settings.runner or settings.build_dir:
            building = ("python", "android_api", "cmake", "ninja", "build_tool", "upstream_tool")
            idle |= dict.fromkeys(building, "the runner is already built")
        return idle

    def companions(self, path: str) -> Sequence[str]:
        """The files that go with a model, as far as its name tells."""
        return ()

    def weights(self, path: str) -> Sequence[str]:
        """The further files that a model reads, from its folder. They needn't be there yet."""
        return [os.path.basename(one) for one in self.companions(path)]

    def check_replayed(self, values: Mapping[str, Any]) -> None:  # noqa: B027
        """Raise if a stored result may not choose these values of its `REPLAYED` options."""


def known_backends(asked: Sequence[str], known: Sequence[str], runtime: str) -> tuple[str, ...]:
    """The backends that were asked for. Raises for one that the runtime doesn't have."""
    for name in asked:
        if name not in known:
            cause = f"{runtime} has no backend {name!r}{suggest(name, known)}."
            raise BenchError(
                "unknown-backend", cause, f"Give --backends any of {', '.join(known)}."
            )
    return tuple(asked)


def unused(settings: Settings, runtime: str, *keys: str) -> tuple[Notice, ...]:
    """Warn of general options that a runtime has no use for. They may be meant for another."""
    given = (key for key in keys if getattr(settings, key))
    flags = " or ".join("--etrecord" if key == "etrecords" else f"--{key}" for key in given)
    message = f"{runtime} has no use for {flags}, so the case ran without."
    return (Notice("option-unused", message),) if flags else ()
