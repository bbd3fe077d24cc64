"""What `result.json` holds. What is unknown is None, never zero."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

SCHEMA = 1

Verdict = Literal["slower", "faster", "equivalent", "inconclusive"]
Better = Literal["lower", "higher"]
Side = Literal["good", "bad", "between", "beyond", "unclear", "skipped"]  # where a commit stands
Change = Literal["worse", "better", "equivalent", "inconclusive"]


class Notice(Struct, frozen=True):
    code: str
    message: str


class Failure(Struct, frozen=True):
    code: str
    message: str
    hint: str
    detail: str = ""


class Conditions(Struct, frozen=True, kw_only=True):
    """A device's state at one moment."""

    thermal_status: int | None = None  # Android's scale: 0 is none, 6 is shutdown
    temperatures_c: dict[str, float] | None = None
    battery_percent: float | None = None
    battery_c: float | None = None
    charging: bool | None = None
    wakefulness: str | None = None  # Android's word for it: Awake, Asleep, Dozing or Dreaming
    cpu_khz: dict[int, int] | None = None
    cpu_limit_khz: dict[int, int] | None = None
    throttled: str | None = None  # the evidence, where there is any
    throttle_counts: dict[str, int] | None = None  # events since boot, by cause


class Stats(Struct, frozen=True, kw_only=True):
    count: int | None = None
    mean_ms: float | None = None
    median_ms: float | None = None
    min_ms: float | None = None
    max_ms: float | None = None
    p90_ms: float | None = None
    p99_ms: float | None = None
    stdev_ms: float | None = None
    throughput_fps: float | None = None
    # A 95% interval on the typical process's median. It needs several processes.
    typical_ms: float | None = None
    ci_ms: tuple[float, float] | None = None


class Measurement(Struct, frozen=True):
    """A metric's value for one case. It describes itself, so any release can show it."""

    value: int | float
    unit: str
    better: Better
    ci: tuple[float, float] | None = None  # at 95%


class Usage(Struct, frozen=True, kw_only=True):
    """What a process had of the machine, over all its threads, as the kernel counted it."""

    cpu_ms: float
    waiting_ms: float | None = None  # ready to run, but without a core
    preemptions: int | None = None  # involuntary context switches
    # The span is the measured iterations, with any lead-ins. Without these two, the whole process.
    wall_ms: float | None = None
    inferences: int | None = None
    stopped: bool = False  # a signal stopped it


class Stretch(Struct, frozen=True, kw_only=True):
    """The inferences that started within one part of a sustained run."""

    start_s: float
    count: int
    missed: int
    median_ms: float | None  # None if none of its samples was kept
    max_ms: float


class Reading(Struct, frozen=True):
    """A device's conditions, so many seconds into a sustained run."""

    at_s: float
    conditions: Conditions


class Sustained(Struct, kw_only=True):
    """A process that ran for a time, or at a rate. Its times count from the end of the warm-up."""

    seconds: float
    count: int  # of inferences that ran
    due: int | None = None  # these three with a rate
    missed: int | None = None  # those that ended after the next was due, or never started
    most_late_ms: float | None = None
    first_ms: float | None = None  # the medians of its first and its last tenth
    last_ms: float | None = None
    throttled: str | None = None  # the first evidence, and when it was read
    throttled_at_s: float | None = None
    stretch_s: float
    stretches: list[Stretch] = []
    readings: list[Reading] = []
    # If not every sample was kept: (milliseconds, count) of them all, in steps of 0.1%.
    histogram: list[tuple[float, int]] = []


class Generation(Struct, kw_only=True):
    """What a language model did in a process's timed iterations. Each took a prompt and answered.

    The times of prefill and decode are the model's alone, without choosing the tokens.
    """

    prompt_tokens: int
    new_tokens: int  # the first comes from the prefill, and each other from a decode step
    depth: int  # the tokens that were in the cache before the prompt
    count: int  # of iterations
    prefill_ms: float  # these two of them all together
    decode_ms: float
    # For each iteration, or for evenly spaced ones of a long run, as far as the runner tells.
    prefills_ms: list[float]
    first_tokens_ms: list[float] = []
    steps_ms: list[list[float]] = []
    cold_ms: float | None = None  # to the process's very first token, at depth 0
    tokens: list[int] = []  # the ids that it made

    @property
    def latency_ms(self) -> float:
        """The mean decode step or, where there is none, the mean prefill."""
        steps = self.new_tokens - 1
        return (self.decode_ms / steps if steps > 0 else self.prefill_ms) / max(self.count, 1)


class Process(Struct, kw_only=True):
    """One run of the runner, from its start to its exit."""

    load_ms: float | None = None
    warmup_ms: list[float] | None = None
    samples_ms: list[float] | None = None
    sample_times_s: list[float] | None = None  # when each started, in a sustained run
    sample_kind: Literal["call", "mean"] = "call"  # "mean": each sample averages many calls
    reported: Stats | None = None  # the tool's own aggregates, where it doesn't give every sample
    throughput_fps: float | None = None
    peak_rss_bytes: int | None = None
    metrics: dict[str, float | None] = {}  # whatever else it measured, by the metric's name
    effective: dict[str, Any] = {}
    started: str | None = None
    wall_ms: float | None = None
    before: Conditions | None = None
    after: Conditions | None = None
    log: str | None = None  # its raw output, relative to the run's folder
    usage: Usage | None = None
    sustained: Sustained | None = None
    generation: Generation | None = None  # then each sample is an iteration's `latency_ms`
    disturbed: str | None = None  # the evidence in `usage`, where there is any
    pair: int | None = None  # in a comparison: the number of its round
    turns: int | None = None  # how many it took with the round's other processes
    no_turns: str | None = None  # or why it ran whole
    confirms: bool = False  # its round came after a race, to confirm the winner
    reason: str | None = None  # why it was discarded

    @property
    def states(self) -> list[Conditions]:
        """Every reading of the device's conditions that goes with it, in order."""
        during = [one.conditions for one in self.sustained.readings] if self.sustained else []
        return [state for state in (self.before, *during, self.after) if state]


class Operator(Struct, frozen=True, kw_only=True):
    name: str
    backend: str
    calls: int  # per inference
    mean_ms: float  # per inference, all its calls together
    share: float  # of an inference, 0..1
    kind: str | None = None  # its sort, where `name` tells it from others of that sort
    each_ms: list[float] = []  # each process's `mean_ms`, if there were several


class Module(Struct, frozen=True, kw_only=True):
    """The time of a PyTorch module, with that of all the modules within it."""

    name: str  # as in named_modules(), where the whole model is ""
    mean_ms: float  # per inference
    share: float  # of an inference, 0..1
    own_ms: float = 0.0  # the part that belongs to none of the modules within it
    spanning_ms: float = 0.0  # of `own_ms`: delegate calls that cover several of those
    kind: str | None = None  # its class


class SourceLine(Struct, frozen=True, kw_only=True):
    """The time of the operators that one line of a model's code gave."""

    file: str
    line: int
    code: str | None = None
    mean_ms: float
    share: float


class Profile(Struct, kw_only=True):
    operators: list[Operator]  # largest first
    modules: list[Module] = []  # these two with an ETRecord, and likewise
    lines: list[SourceLine] = []
    processes: int = 1  # with several, each time is their median, and the files are the last's
    runs: int | None = None
    warmup_runs: int | None = None  # in the dump, but left out
    total_ms: float | None = None  # these four are per inference
    delegated_ms: float | None = None
    non_delegated_ms: float | None = None
    overhead_ms: float | None = None
    dump: str | None = None  # the runtime's own file, relative to the run's folder
    trace: str | None = None  # a Chrome trace, likewise


class TensorSpec(Struct, frozen=True):
    dtype: str  # NumPy's name (or bfloat16, ...); for other values, their kind: int, string, ...
    shape: tuple[int, ...] | None  # None for what is no tensor
    dynamic: bool = False  # the shape is an upper bound

    def admits(self, shape: Sequence[int]) -> bool:
        """Whether a tensor of that shape fits. A negative length is open and has no bound."""
        return len(shape) == len(self.shape or ()) and all(
            length == limit or limit < 0 or (self.dynamic and length < limit)
            for length, limit in zip(shape, self.shape or (), strict=True)
        )

    def __str__(self) -> str:
        if self.shape is None:
            return self.dtype
        return f"{self.dtype}[{'up to ' if self.dynamic else ''}{', '.join(map(str, self.shape))}]"


class FileInfo(Struct, kw_only=True):
    name: str
    sha256: str | None = None
    bytes: int | None = None
    path: str | None = None
    given_as: str | None = None  # the NAME of --input or --expect NAME=FILE


class ModelInfo(FileInfo, kw_only=True):
    method: str | None = None
    inputs: list[TensorSpec] | None = None  # as they were run
    input_names: list[str] = []  # one for each, where the model has any
    commit: str | None = None  # of a model from git


class RunnerInfo(Struct, kw_only=True):
    sha256: str | None = None
    name: str | None = None
    build: dict[str, Any] = {}


class DeviceInfo(Struct, kw_only=True):
    id: str
    kind: str | None = None
    host: str | None = None  # the machine that drove it
    identity: str | None = None  # what it is, whatever its address: a serial number, or a hash
    facts: dict[str, Any] = {}


class Agreement(Struct, frozen=True):
    """How near some values are to their reference."""

    cosine: float
    snr: float  # in dB
    max_error: float


class OutputAccuracy(Struct, frozen=True, kw_only=True):
    """One output over all samples. Without figures, a NaN or an infinity spoilt one of them."""

    index: int
    name: str | None = None
    worst: Agreement | None  # each figure's own worst
    mean: Agreement | None
    worst_sample: str | None = None  # by its cosine, if there are several


class Accuracy(Struct, frozen=True, kw_only=True):
    against: Literal["expect", "baseline"]
    samples: int
    within_tolerance: bool  # that of --rtol and --atol
    outputs: list[OutputAccuracy]


class Budget(Struct, frozen=True, kw_only=True):
    metric: str
    limit: float
    value: float | None  # None if it wasn't measured
    met: bool
    unit: str
    unproven: str | None = None  # why it is neither kept nor broken, with a remedy


class CaseResult(Struct, kw_only=True):
    id: str
    run_id: str
    series_id: str | None = None  # as `id`, but for the device's identity in place of an address
    group: str | None = None  # the id of the first of the cases that it was interleaved with
    label: str = ""  # what sets it apart from the run's other cases
    status: Literal["ok", "failed", "pending"] = "pending"
    error: Failure | None = None
    warnings: list[Notice] = []
    model: ModelInfo
    runner: RunnerInfo
    runtime: str | None = None
    backends: list[str] = []
    device: DeviceInfo
    params: dict[str, Any] = {}
    effective: dict[str, Any] = {}
    assumed: dict[str, str] = {}  # in words: its "inputs", and any "shapes", "methods", "threads"
    files: dict[str, list[FileInfo]] = {}  # under "inputs", "data" and "expect"
    tags: dict[str, str] = {}
    checked: str | None = None  # which checks its outputs passed
    accuracy: Accuracy | None = None
    processes: list[Process] = []
    discarded: list[Process] = []
    stats: Stats | None = None
    metrics: dict[str, Measurement] = {}
    budgets: list[Budget] = []
    profile: Profile | None = None


class OperatorChange(Struct, frozen=True, kw_only=True):
    name: str
    backend: str
    baseline_ms: float
    candidate_ms: float
    within_noise: bool | None = None  # the sides' traced processes overlap; None with only one


class MetricChange(Struct, frozen=True, kw_only=True):
    verdict: Change
    ratio: float | None  # candidate over baseline; None where one of them is zero, or in dB
    ci: tuple[float, float] | None
    baseline: float
    candidate: float
    unit: str
    threshold: float
    gated: bool = False  # --metric names it


class Comparison(Struct, kw_only=True):
    baseline: str  # case ids
    candidate: str
    baseline_run: str | None = None  # run ids: a case has the same id in every run
    candidate_run: str | None = None
    verdict: Verdict
    ratio: float | None  # candidate over baseline
    ci: tuple[float, float] | None
    confidence: float
    threshold: float  # 0.03 is 3%
    pairs: int | None
    interleaved: bool
    open_ended: bool = False  # it stopped when it was clear, and its interval allows for that
    turns: bool = False  # every pair took turns
    no_turns: str | None = None  # or why some ran as whole processes
    seconds: float | None = None  # from its first process's start to its last one's end
    seed: int | None = None
    p_value: float | None = None
    pairs_needed: int | None = None  # to settle an inconclusive one
    noise: float | None = None  # between processes, as a fraction
    detectable: float | None = None  # the smallest change these pairs would likely find
    metrics: dict[str, MetricChange] = {}  # every one that both sides have
    differences: list[str] = []  # between two stored runs' devices and settings
    operators: list[OperatorChange] = []
    more_operators: int = 0  # that changed, but aren't listed
    warnings: list[Notice] = []
    error: Failure | None = None  # a side failed
    made: str | None = None  # in a copy: when a command compared two stored runs
    gate: Failure | None = None  # and that command's error, if it is about this comparison


class Standing(Struct, frozen=True, kw_only=True):
    """A case against the best of its ranking, over the rounds that both were in."""

    case: str
    verdict: Verdict
    ratio: float
    ci: tuple[float, float]
    pairs: int


class Ranking(Struct, kw_only=True):
    run_id: str
    cases: list[str]  # ids, the fastest first
    tied_with_best: list[str]  # the others that weren't shown to be slower
    standings: list[Standing]  # of all but the first
    rounds: int
    confidence: float  # of each interval
    threshold: float


class Choice(Struct, frozen=True, kw_only=True):
    """A case of a search, and the options that ask for it."""

    case: str
    options: list[str]


class Tuned(Struct, kw_only=True):
    """What a search over one model's settings found on one device."""

    run_id: str
    default: str  # a case's id
    use: Choice  # the race's winner if fresh rounds confirmed its gain, and else the default
    least_cpu: Choice | None = None  # among the winner and those within the threshold of it


class Shift(Struct, frozen=True, kw_only=True):
    """A case's metric going from one level to another, between two runs of a history."""

    case: str
    label: str
    metric: str
    verdict: Change
    before_run: str
    after_run: str
    before: float  # the two levels
    after: float
    unit: str
    ratio: float | None  # None where a value is zero or below, or in dB
    ci: tuple[float, float] | None
    runs: tuple[int, int]  # how many each level has
    differences: list[str]
    command: str | None = None  # searches the commits between the two runs


class Commit(Struct, frozen=True):
    commit: str
    subject: str


class Trial(Struct, frozen=True, kw_only=True):
    """What became of one commit in a search."""

    commit: str
    side: Side
    content: str | None = None  # a hash of its runner and model
    position: float | None = None  # from the good end's figure, 0, to the bad end's, 1
    note: str = ""


class Bisection(Struct, kw_only=True):
    """A search for the commit that changed a metric."""

    good: str
    bad: str
    metric: str
    verdict: Change | None = None  # these two of `bad` against `good`
    ratio: float | None = None
    culprit: str | None = None
    own_ratio: float | None = None  # of the culprit against its parent
    suspects: list[Commit] = []  # the culprit, or the range that holds the change, oldest first
    reason: str | None = None  # why there is no culprit
    steps: list[Trial] = []  # the two ends, and then each commit as it was tried


class Result(Struct, kw_only=True):
    schema: int = SCHEMA
    run_id: str
    tags: dict[str, str] = {}
    name: str | None = None  # an experiment's project
    label: str | None = None  # an experiment's own run id
    description: str | None = None
    session: str | None = None
    started: str | None = None
    finished: str | None = None
    command: str | None = None  # repeats the run
    request: dict[str, Any] = {}  # for --replay and --resume
    provenance: dict[str, Any] = {}
    shard: tuple[int, int] | None = None
    shard_of: str | None = None  # a digest of all the cases that the shard was dealt from
    runner_label: str | None = None
    error: Failure | None = None  # what stopped the whole run
    warnings: list[Notice] = []
    cases: list[CaseResult] = []
    comparisons: list[Comparison] = []
    rankings: list[Ranking] = []
    tuned: list[Tuned] = []
    series: int | None = None  # how many cases of a history were looked through
    changes: list[Shift] = []  # their lasting steps
    newest: list[Shift] = []  # and where the newest run is worse than those before
    bisect: Bisection | None = None
    runs: list[Result] = []  # in a merged result: each source run, without its cases
    journal_bytes: int = 0  # on disk: how much of the journal this file already holds
