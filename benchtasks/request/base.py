"""The typed request: everything the user asked for, however it was said."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from benchtasks.devices.base import DeviceSpec, Target
from benchtasks.errors import BenchError
from benchtasks.options import IN_GIT
from benchtasks.results.model import CaseResult, Notice, Result

# Parsed options by key, each in the shape that its `Option.many` gives. Options, experiment
# files and a noxfile's defaults all yield these, so they can be laid over each other.
Values = dict[str, Any]

# Options as they were said, by key: a switch's state, or the text of each value.
Texts = dict[str, bool | list[str]]

# How a message names each option that came from an experiment, by its key and, if it is one model's
# own, that model's path.
Written = dict[tuple[str, str | None], str]

# Device names that stand for whatever is attached.
WILDCARDS = ("", "adb", "sdb", "all")

# Of a request's settings for the whole run, those that its result records for a replay.
RUN_SETTINGS = (
    *("pairs", "threshold", "fail_on_regression", "max_time", "turns", "margin", "metrics"),
    *("max_temperature", "cool_timeout", "remeasure", "fixed_performance"),
)


class Sweep(tuple[Any, ...]):
    """Several values for a setting that takes one on the command line: a matrix axis."""


class MeasuredRunner(Struct, frozen=True):
    """The runner that a replayed case had, which the runner cache holds."""

    sha256: str
    traced_sha256: str
    irreplaceable: bool  # it was built with options that a result may not choose


class ModelSpec(Struct, frozen=True):
    path: str  # absolute, `device:/path` or, until it is fetched, `git:REF:PATH`
    name: str | None = None  # default: the file's name
    tags: dict[str, str] = {}
    values: Values = {}  # settings for this model alone
    label: str | None = None  # of its case, in a replay
    sha256: str | None = None  # what a replay expects of a model on the device
    runner: MeasuredRunner | None = None  # in a replay
    pair: int | None = None  # with --baseline, what it shares with its counterpart
    origin: str | None = None  # `git:COMMIT:PATH`, once it is fetched
    error: BenchError | None = None  # or why it couldn't be

    @property
    def is_from_git(self) -> bool:
        return bool(self.origin) or self.path.startswith(IN_GIT)


class Replay(Struct, frozen=True, kw_only=True):
    """What a request repeats. Each of its models is one case; a comparison's come together."""

    runs: dict[str, Result]  # by id
    originals: dict[str | None, list[CaseResult]]  # by a model's label: the case on each device
    comparing: bool
    across_devices: bool  # then one model stands for all sides
    sizes: tuple[int, ...] = ()  # else how many models each comparison has


class Request(Struct, frozen=True, kw_only=True):
    cwd: str
    arguments: tuple[str, ...] | None = None  # the words that ask for it, if any can
    session: str | None = None  # recorded in the result, and for nothing else
    options: Texts = {}  # what they say; stored, so that the run can be resumed

    # What makes the cases.
    models: tuple[ModelSpec, ...] = ()
    devices: tuple[DeviceSpec, ...] = ()
    may_be_host: bool = True  # whether this machine will do, if no device is named or attached
    settings: Values = {}  # for each case: `Settings` fields, runtimes' options and `runtime`
    exclude: tuple[Values, ...] = ()  # a case that has all of one entry's values is left out
    shard: tuple[int, int] | None = None
    target: Target | None = None

    # How to run them.
    repeats: int = 1
    margin: float | None = None  # per cent
    max_time: float = 60.0  # seconds, for each open-ended comparison or case
    rebuild: bool = False
    runner_cache: str | None = None  # a folder, or a URL that may hold credentials
    publish: str | None = None
    keep_outputs: bool = False
    verify: bool = False
    cleanup: bool = False
    push_dir: str | None = None
    store_cap: int | None = None
    max_temperature: float | None = None
    cool_timeout: float = 300.0
    remeasure: int = 2
    fixed_performance: bool = False
    fail_on: tuple[tuple[str, ...], ...] = ()  # sets of warning codes

    # Comparing.
    pairs: int | None = None  # None: until the verdict is clear
    turns: bool = True
    searching: bool = False  # each model's settings are raced, with threads and cores to suit
    threshold: float = 3.0  # per cent
    seed: int | None = None
    fail_on_regression: bool = False
    metrics: tuple[str, ...] = ()  # that it also looks at; see `gates.thresholds`
    # What was given directly, not by an experiment or as a default. It is compared first.
    given_axes: frozenset[str] = frozenset()
    wants_comparison: bool = False  # the file or the command line has pairs, or that gate

    # Searching commits.
    good: str | None = None
    bad: str = "HEAD"
    always_traced: bool = False  # the runner that can profile measures too

    # What to write.
    output: str | None = None
    sinks: tuple[tuple[str, str], ...] = ()
    tags: dict[str, str] = {}
    aggregate: bool = True
    include_raw: bool = False
    log_format: str = "human"
    name: str | None = None
    label: str | None = None
    description: str | None = None

    # Spreading it over CI jobs.
    job_matrix: bool = False
    labels: tuple[tuple[str, int], ...] = ()  # each with its number of shards
    baseline: str | None = None
    runner_label: str | None = None

    # Where it came from.
    config: str | None = None
    given: frozenset[str] = frozenset()  # the keys of the options that were given directly
    defaulted: frozenset[str] = frozenset()  # of those that a noxfile's defaults gave
    written: Written = {}
    notices: tuple[Notice, ...] = ()  # such as keys of an experiment file that have no effect
    resumed: Result | None = None
    replay: str | None = None  # the path
    replayed: Replay | None = None
    allow_mismatch: bool = False
