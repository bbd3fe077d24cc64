"""Every option, once. The command line, `--help`, experiment files and their schema read this."""

from __future__ import annotations

import re
from pathlib import Path

from benchtasks import options as o
from benchtasks.devices import cpus, probe
from benchtasks.devices.base import DeviceSpec
from benchtasks.options import Option, Type
from benchtasks.request import gates, warning_codes
from benchtasks.request.base import ModelSpec
from benchtasks.results import sinks
from benchtasks.runtimes import RUNTIMES, shapes
from benchtasks.runtimes.base import Settings

MAX_ITERATIONS = 10_000_000
_MOST_TOKENS, _MOST_NEW_TOKENS = 1_048_576, 32_768
_LONGEST_RUN = 24 * 3600
RUNNER_CACHE = "BENCHTASKS_RUNNER_CACHE"


def _model(text: str, base: Path) -> ModelSpec:
    return ModelSpec(o.MODEL.parse(text, base))


def _device(text: str, base: Path) -> DeviceSpec:
    name = o.TEXT.parse(text, base).strip()
    scheme, found, rest = name.partition("://")
    if found and ":" in rest.rpartition("@")[0]:
        raise ValueError("free of passwords (set BENCHTASKS_SSH_PASSWORD instead)")
    if found or name.lower() in ("local", "adb", "sdb", "all"):
        name = scheme.lower() + found + rest
    return DeviceSpec(name)


def _threads(text: str, base: Path) -> int | None:
    count = -1 if text.strip().lower() == "auto" else o.integer(-1, 1024).parse(text, base)
    return count if count > 0 else None


def _cpus(text: str, _base: Path) -> str:
    cpus.check(name := text.strip().lower())
    return name


def _source(text: str, base: Path) -> str:
    return text if re.match(o.URL, text) else str(o.PATH.parse(text, base))


def _runner_cache(text: str, base: Path) -> str | None:
    return None if text.strip().lower() == "none" else str(o.SITE.parse(text, base))


def _program(text: str, base: Path) -> str:
    """A path, or a name to look up on PATH."""
    return str((o.PATH if "/" in text else o.TEXT).parse(text, base))


def _device_folder(text: str, _base: Path) -> str:
    if not text.startswith("/") or not text.strip("/") or ".." in text.split("/"):
        raise ValueError("an absolute path on the device, other than /")
    return text.rstrip("/")


def _sink(text: str, base: Path) -> tuple[str, str]:
    kind, _, path = text.partition("=")
    if not path:
        raise ValueError(f"TYPE=PATH, where TYPE is one of {', '.join(sinks.TYPES)}")
    return o.choice(*sinks.TYPES).parse(kind, base), o.PATH.parse(path, base)


def _duration(text: str, base: Path) -> float:
    if (seconds := o.DURATION.parse(text, base)) > _LONGEST_RUN:
        raise ValueError("at most 24h")
    return float(seconds)


def _shard(text: str, _base: Path) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("I/N with I from 1 to N, such as 2/3")
    return int(match[1]), int(match[2])


def _label(text: str, _base: Path) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,63}", label := text.strip().lower()):
        raise ValueError("a runner label of letters, digits, dots, dashes and underscores")
    return label


def _labels(text: str, base: Path) -> tuple[tuple[str, int], ...]:
    parts = [part.partition(":") for part in text.split(",")]
    try:
        shards = {
            _label(name, base): o.integer(1, 256).parse(n or "1", base) for name, _, n in parts
        }
    except ValueError:
        shards = {}
    if len(shards) != len(parts):
        raise ValueError(
            "distinct labels without spaces, each with any :SHARDS, as in pixel-8:2,rpi5"
        )
    return tuple(shards.items())


_ANY = Type(lambda text, _base: text)
_TARGET = Type(lambda text, _base: probe.parse_target(text))
_RUNTIME = o.choice(*RUNTIMES, aliases={"one": "onert", "llamacpp": "llama.cpp"})
_TOLERANCE = o.number(0, 1e9)

MODELS = Option(
    "models", (), Type(_model), "MODEL", "model files or folders, or git:REF:PATH", "axis"
)

# fmt: off
GROUPS: dict[str, tuple[Option, ...]] = {
    "what to measure": (
        Option("runtime", ("--runtime",), _RUNTIME, "NAME",
               f"{', '.join(RUNTIMES)} (default: follows from the model)", "axis"),
        Option("backends", ("--backends",), o.NAMES, "A,B",
               "one ordered set of backends (default: what the model needs)", "axis"),
        Option("method", ("--method",), o.TEXT, "NAME",
               "the method to run (default: the model's first)", "axis"),
        Option("threads", ("--num-threads",), Type(_threads, "integer"), "N",
               "CPU threads (default: -1, the runtime's choice)", "axis"),
        Option("warmup", ("--warmup",), o.integer(0, MAX_ITERATIONS), "N",
               "untimed iterations at the start of each process (default: 1; in a comparison, "
               "until the latency has settled)"),
        Option("iterations", ("--iterations",), o.integer(1, MAX_ITERATIONS), "N",
               "timed iterations in each process (default: 10; in a comparison, by time)"),
        Option("duration", ("--duration",), Type(_duration, "number"), "TIME",
               "run each process for this long, such as 2m, in place of --iterations", "axis"),
        Option("rate", ("--rate",), o.number(0.001, 1e6, "/s", "fps", "hz"), "N",
               "start an inference so many times a second, and count missed deadlines", "axis"),
        Option("repeats", ("--repeats",), o.integer(1, 10_000), "N",
               "measured processes per case; two or more give an interval (default: 1)"),
        Option("margin", ("--margin",), o.number(0.001, 1000, "%"), "PERCENT",
               "add processes until the interval lies within this much of the latency"),
        Option("max_time", ("--max-time",), o.DURATION, "TIME",
               "the most that a comparison, or a case with --margin, takes (default: 60s)"),
        Option("inputs", ("--input",), o.NAMED_PATH, "[NAME=]FILE",
               "an input, .npy or raw; all in an .npz; or a folder of samples (default: ones)",
               "list"),
        Option("shape", ("--shape",), Type(shapes.parse), "SHAPES",
               "the inputs' shapes: 1x64,1x64 or ids=1x64 or sequence=64", "axis"),
        Option("data", ("--data",), o.PATH, "FILE", "external weights (.ptd)", "list"),
        Option("export", ("--export",), o.TEXT, "COMMAND",
               "what makes a model from git that isn't committed; it runs in a copy of the commit"),
        Option("etdump", ("--etdump", "--profile"), o.SWITCH, "",
               "also profile the operators, in a process of its own"),
        Option("etrecords", ("--etrecord",), o.PATH, "FILE",
               "profile by PyTorch module too; each model takes the record of its export", "list"),
    ),
    "language models": (
        Option("prompt_tokens", ("--prompt-tokens",), o.integer(1, _MOST_TOKENS), "N",
               "measure prefill and decode, with a prompt this long (default: 128)", "axis"),
        Option("new_tokens", ("--new-tokens",), o.integer(1, _MOST_NEW_TOKENS), "N",
               "likewise, making so many tokens (default: 32)", "axis"),
        Option("depth", ("--depth",), o.integer(0, _MOST_TOKENS), "N",
               "likewise, with so many tokens in the cache before the prompt (default: 0)", "axis"),
    ),
    "budgets": (
        Option("budgets", ("--budget",), gates.BUDGET, "NAME=LIMIT",
               "fail if a metric is worse than this: p99=33ms, memory=150MB, cosine=0.99", "map"),
    ),
    "checking outputs": (
        Option("expect", ("--expect",), o.NAMED_PATH, "[NAME=]FILE",
               "the next expected output: .npy, .json or raw; or all in an .npz", "list"),
        Option("rtol", ("--rtol",), _TOLERANCE, "X",
               f"relative tolerance (default: {Settings().rtol:g})"),
        Option("atol", ("--atol",), _TOLERANCE, "X",
               f"absolute tolerance (default: {Settings().atol:g})"),
        Option("keep_outputs", ("--keep-outputs",), o.SWITCH, "",
               "keep the output tensors (default: only with --expect or --validate)"),
        Option("validate", ("--validate",), o.TEXT, "COMMAND",
               "your own check; it gets the case's folder as its last argument"),
    ),
    "devices": (
        Option("devices", ("--device",), Type(_device), "DEVICE",
               "local, an adb serial, adb (the only one), all, ssh://user@host:port or "
               "sdb://serial (default: ANDROID_SERIAL, else the only adb device)", "axis"),
        Option("bridge", ("--bridge",), o.choice("adb", "sdb"), "NAME",
               "adb or sdb: what a bare serial, or no --device, refers to"),
        Option("push_dir", ("--push-dir",), Type(_device_folder), "DIR",
               "the store on the device (default on Android: /data/local/tmp/benchtasks)"),
        Option("store_cap", ("--store-cap",), o.SIZE, "SIZE",
               "evict the least recently used files from the store past this size"),
        Option("verify", ("--verify",), o.SWITCH, "", "hash the store's files again"),
        Option("cleanup", ("--cleanup",), o.SWITCH, "",
               "remove this run's models, inputs and outputs from the device afterwards"),
    ),
    "conditions": (
        Option("cpus", ("--cpus",), Type(_cpus), "CPUS",
               "pin to a list (4-7), a hex mask (0xf0), big, little or prime", "axis"),
        Option("cooldown", ("--cooldown",), o.SECONDS, "SECONDS", "pause between processes"),
        Option("timeout", ("--timeout",), o.number(0.001, 1e6, "s"), "SECONDS",
               "stop a process that takes longer (default: no limit)"),
        Option("max_temperature", ("--max-temperature",), o.number(0, 150, "c"), "CELSIUS",
               "also wait until the device is this cool"),
        Option("cool_timeout", ("--cool-timeout",), o.SECONDS, "SECONDS",
               "how long to wait for a hot device (default: 300)"),
        Option("remeasure", ("--remeasure",), o.integer(0, 100), "N",
               "how often to measure a throttled or disturbed process again (default: 2)"),
        Option("fixed_performance", ("--fixed-performance",), o.SWITCH, "",
               "use Android's fixed performance mode while measuring"),
        Option("fail_on", ("--fail-on",), Type(warning_codes.parse), "CODES",
               "make these warnings errors, such as low-battery,emulator; or all", "list"),
    ),
    "the runner": (
        Option("source", ("--source",), Type(_source), "DIR|URL",
               "build the runner from this checkout or git URL", "axis"),
        Option("ref", ("--ref",), o.TEXT, "REF",
               "a branch, tag or commit of the source; WORKTREE is its files as they are", "axis"),
        Option("defines", ("-D",), _ANY, "NAME=VALUE", "a CMake definition", "map-axis"),
        Option("upstream_tool", ("--upstream-tool",), o.SWITCH, "",
               "measure with the runtime's own tool in place of benchtasks' runner"),
        Option("runner_cache", ("--runner-cache",), Type(_runner_cache), "DIR|URL",
               "take published runners from here instead of building them; or none "
               f"(default: {RUNNER_CACHE})"),
        Option("publish", ("--publish",), o.PATH, "DIR",
               "also write the runners into this folder, for others' --runner-cache"),
        Option("target", ("--target",), _TARGET, "TARGET",
               "build without a device, such as for linux-aarch64 or android-arm64-v8a"),
        Option("rebuild", ("--rebuild",), o.SWITCH, "", "configure and build although fresh"),
        Option("build_dir", ("--build-dir",), o.PATH, "DIR",
               "use the runner in this build directory", "axis"),
        Option("runner", ("--runner",), o.LOCATION, "FILE",
               "use this runner; device:/path is one that is already there", "axis"),
        Option("sdk_version", ("--sdk-version",), o.TEXT, "VERSION",
               "the release of the runtime's wheel to use", "axis"),
        Option("python", ("--python",), Type(_program), "PYTHON",
               "a Python with PyTorch, for a checkout's build (default: the active one)"),
        Option("ndk", ("--ndk",), o.PATH, "DIR",
               "the Android NDK (default: ANDROID_NDK, else an SDK's newest)"),
        Option("android_api", ("--android-api",), o.integer(21, 99), "LEVEL",
               "the API level to build for"),
        Option("cmake", ("--cmake",), Type(_program), "PROGRAM", "in place of PyPI's CMake"),
        Option("ninja", ("--ninja",), Type(_program), "PROGRAM", "in place of PyPI's Ninja"),
        Option("build_tool", ("--build-tool",), o.choice("cmake", "buck"), "TOOL",
               "cmake (default) or buck"),
        Option("buck_target", ("--buck-target",), o.TEXT, "TARGET", "what buck2 builds"),
        Option("buck_modes", ("--buck-mode",), o.TEXT, "MODE",
               "a buck2 mode file, in place of the default ones", "list"),
        Option("extra_files", ("--extra-file",), o.PATH, "FILE",
               "add this file to the runner's bundle", "list"),
        Option("include_symbols", ("--include-symbols",), o.SWITCH, "",
               "keep symbols in the bundle (default: yes, but no debug information on Android)"),
    ),
    "compare": (
        Option("pairs", ("--pairs",), o.integer(2, 10_000), "N",
               "exactly this many processes a side (default: until the verdict is clear)"),
        Option("turns", ("--turns",), o.SWITCH, "",
               "let the sides alternate within milliseconds, where they can (default: yes)"),
        Option("threshold", ("--threshold",), o.number(0, 1000, "%"), "PERCENT",
               "the smallest change that matters, in per cent (default: 3)"),
        Option("seed", ("--seed",), o.integer(0, 2**53), "N",
               "for the order within pairs (default: random, and recorded)"),
        Option("fail_on_regression", ("--fail-on-regression",), o.SWITCH, "",
               "exit non-zero if a candidate, or a history's newest run, is slower"),
        Option("metrics", ("--metric",), gates.GATED, "NAME[=PERCENT]",
               "a further metric to gate on, or the one that bisect follows", "list"),
    ),
    "finding a commit": (
        Option("good", ("--good",), o.TEXT, "REF", "a commit from before the change"),
        Option("bad", ("--bad",), o.TEXT, "REF", "one from after it (default: HEAD)"),
    ),
    "CI jobs": (
        Option("job_matrix", ("--job-matrix",), o.SWITCH, "",
               "with plan: list a job per label and shard, without devices or model files"),
        Option("labels", ("--labels",), Type(_labels), "A,B",
               "the jobs' runner labels; pixel-8:2 splits the cases between two such devices"),
        Option("baseline", ("--baseline",), o.TEXT, "REF",
               "compare each model with its self at this ref; jobs also take last-green, and in "
               "a runtime's repository compare that"),
        Option("runner_label", ("--runner-label",), Type(_label), "LABEL",
               "record which label this job ran for"),
    ),
    "experiments and output": (
        Option("config", ("--config",), o.PATH, "FILE", "an experiment file; options override it"),
        Option("resume", ("--resume",), o.PATH, "DIR", "finish the interrupted run in this folder"),
        Option("trust", ("--trust",), o.SWITCH, "",
               "let a resumed run that isn't your own execute and write what its options say"),
        Option("replay", ("--replay",), o.PATH, "RESULT",
               "run a stored result's cases here; its files are looked for among the paths given"),
        Option("allow_mismatch", ("--allow-mismatch",), o.SWITCH, "",
               "replay although a file's hash differs from the original's"),
        Option("args", ("--args",), _ANY, "TEXT",
               "more arguments, split as a shell would but with nothing expanded or run"),
        Option("shard", ("--shard",), Type(_shard), "I/N", "run the I-th of N parts of the cases"),
        Option("output", ("--output",), o.PATH, "DIR",
               "the run's folder (default: bench-results/RUN_ID)"),
        Option("sinks", ("--sink",), Type(_sink), "TYPE=PATH",
               f"also write {', '.join(sinks.TYPES)}", "list"),
        Option("aggregate", ("--aggregate",), o.SWITCH, "",
               "in sinks, a row per case rather than per repeat (default: yes)"),
        Option("include_raw", ("--include-raw",), o.SWITCH, "", "put the samples in sinks too"),
        Option("tags", ("--tag",), _ANY, "KEY=VALUE", "record this with the results", "map"),
        Option("log_format", ("--log-format",), o.choice("human", "json"), "FORMAT",
               "human (default), or json to print the events instead"),
    ),
}
# fmt: on

# The runtimes that take each of their options. One that several take is listed under the first.
OWNERS = {
    option.key: [name for name, owner in RUNTIMES.items() if option in owner.OPTIONS]
    for runtime in RUNTIMES.values()
    for option in runtime.OPTIONS
}
GROUPS |= {
    name: own
    for name, runtime in RUNTIMES.items()
    if (own := tuple(option for option in runtime.OPTIONS if OWNERS[option.key][0] == name))
}

OPTIONS = {MODELS.key: MODELS} | {opt.key: opt for group in GROUPS.values() for opt in group}
RUNTIME_KEYS = frozenset(OWNERS)
# What may differ from case to case, and so can be swept or set for one model.
CASE_KEYS = RUNTIME_KEYS | {"runtime"} | (OPTIONS.keys() & set(Settings.__struct_fields__))
