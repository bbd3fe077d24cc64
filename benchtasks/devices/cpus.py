"""A device's CPU clusters, and which of its cores `--cpus` means."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from benchtasks.devices.base import Cluster, Facts
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT, Progress

# Builtins only, so nothing forks. The cpuset is what a container may use.
SCRIPT = """\
for c in /sys/devices/system/cpu/cpu[0-9]*; do
  [ -d "$c" ] || continue
  on= khz= cap= with=
  read -r on <"$c/online"
  read -r khz <"$c/cpufreq/cpuinfo_max_freq"
  read -r cap <"$c/cpu_capacity"
  read -r with <"$c/cpufreq/related_cpus"
  [ "$on" = 0 ] || echo "core ${c##*cpu}:$khz:$cap:$with"
done 2>/dev/null
{ read -r c </sys/fs/cgroup/cpuset.cpus.effective && echo "cpuset $c"; } 2>/dev/null || :
"""

NAMES = ("big", "little", "prime", "fastest")

# No Arm efficiency core is clocked this high. The ratio of the clocks would not tell: the little
# cores of a cheap chip come as close to its big ones as a Snapdragon 8 Elite's slower cluster does.
_NOT_LITTLE_KHZ = 3_000_000

_RANGE = r"[0-9]{1,4}(?:-[0-9]{1,4})?"
_LIST = re.compile(rf"{_RANGE}(?:,{_RANGE})*,?")
_MASK = re.compile(r"(?:0x)?[0-9a-f]{1,256}")
_CORE = re.compile(r"^core (\d+):(\d*):(\d*):(.*)$", re.MULTILINE)
_CPUSET = re.compile(rf"^cpuset ({_LIST.pattern})$", re.MULTILINE)


def clusters(output: str) -> tuple[Cluster, ...]:
    """Group the cores that SCRIPT listed by speed, slowest first."""
    rows = _CORE.findall(output)
    if cpuset := _CPUSET.search(output):
        allowed = _listed(cpuset[1])
        rows = [row for row in rows if int(row[0]) in allowed]
    khz = {int(cpu): int(value or 0) for cpu, value, _, _ in rows}
    capacity = {int(cpu): int(value or 0) for cpu, _, value, _ in rows}
    # The scheduler's capacity knows that a big core does more in a cycle; the clock doesn't.
    speed = capacity if all(capacity.values()) and len(set(capacity.values())) > 1 else khz
    # Where every core has its own clock (x86), equal cores are binned a few percent apart.
    slack = 1.0 if any(len(row[3].split()) > 1 for row in rows) else 1.1

    groups: list[list[int]] = []
    known = all(speed.values())
    for cpu in sorted(speed, key=speed.__getitem__):
        if groups and (not known or speed[cpu] <= speed[groups[-1][0]] * slack):
            groups[-1].append(cpu)
        else:
            groups.append([cpu])
    return tuple(
        Cluster(tuple(sorted(group)), max(khz[cpu] for cpu in group) or None if known else None)
        for group in groups
    )


def fast(facts: Facts) -> tuple[int, ...] | None:
    """Every core but the little ones; all of them where none is known to be slower."""
    return _cores(facts.clusters[1:] if _has_little(facts) else facts.clusters) or None


def check(text: str) -> None:
    text = _plain(text)
    if text not in NAMES and not _readings(text):
        raise ValueError(
            "a list of cores (4-7 or 0,2), a hex mask (0xf0), big, little, prime or fastest"
        )


def resolve(text: str, facts: Facts, progress: Progress = SILENT) -> tuple[int, ...]:
    """The cores that `text`, which passed `check`, means here. Any guess is a `progress.note`."""
    text = _plain(text)
    present = _cores(facts.clusters)
    if "taskset" not in facts.tools or not present:
        lack = "has no taskset command" if present else "doesn't list its cores"
        raise BenchError(
            "cannot-pin",
            f"--cpus {text} can't be applied: the device {lack}.",
            "Leave --cpus out, or on Linux install taskset (util-linux) and mount /sys.",
        )
    if text in NAMES:
        return _named(text, facts, progress)

    readings = _readings(text)
    possible = [cores for cores in readings if set(cores) <= set(present)]
    if not possible:
        meant = " or, as a mask, ".join(map(spell, readings))
        raise BenchError(
            "no-such-cpu",
            f"--cpus {text} names {meant}, but the device offers only {spell(present)}.",
            "Choose among those, or say big, little or prime.",
        )
    if len(possible) > 1:
        raise BenchError(
            "ambiguous-cpus",
            f"--cpus {text} could be core {text} or, as a taskset mask, {spell(possible[1])}.",
            f"Write {text}-{text} for the core or 0x{text} for the mask.",
        )
    if len(readings) > 1:
        progress.note(f"--cpus {text} can only mean {spell(possible[0])} on this device")
    return possible[0]


def wake_script(cores: Sequence[int], facts: Facts) -> str:
    """A script that loads the device until a process may be pinned to `cores`, for about 2 s.

    Qualcomm's kernels isolate idle cores, and bring them back only when the others are busy.
    """
    spin = 'while kill -0 $$; do :; done & busy="$busy $!"; '  # it can't outlive the script
    return (
        f"{{ busy= tries=40; {spin * len(_cores(facts.clusters))}"
        f"until taskset {mask(cores)} true || [ $((tries -= 1)) = 0 ]; do sleep 0.05; done; "
        "kill -9 $busy; wait; } 2>/dev/null"
    )


def mask(cores: Sequence[int]) -> str:
    """The cores as taskset takes them."""
    return f"{sum(1 << cpu for cpu in set(cores)):x}"


def in_mask(text: str) -> tuple[int, ...]:
    """The cores of a hex mask."""
    bits = int(text, 16)
    return tuple(cpu for cpu in range(bits.bit_length()) if bits >> cpu & 1)


def spell(cores: Sequence[int]) -> str:
    """Such as "core 8" or "cores 0,4-7"."""
    return f"{'core' if len(cores) == 1 else 'cores'} {_ranges(cores)}"


def as_option(cores: Sequence[int]) -> str:
    """The cores as `--cpus` takes them. A lone number might be a mask."""
    return f"{cores[0]}-{cores[0]}" if len(cores) == 1 else _ranges(cores)


def _ranges(cores: Sequence[int]) -> str:
    firsts = [cpu for cpu in cores if cpu - 1 not in cores]
    lasts = [cpu for cpu in cores if cpu + 1 not in cores]
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


def _has_little(facts: Facts) -> bool:
    """Whether the slowest cluster is of another class than the rest."""
    if len(facts.clusters) < 2:
        return False
    return facts.target.cpu.startswith("x86") or (facts.clusters[0].max_khz or 0) < _NOT_LITTLE_KHZ


def _named(name: str, facts: Facts, progress: Progress) -> tuple[int, ...]:
    slowest, quickest = facts.clusters[0], facts.clusters[-1]
    cores = {
        "little": slowest.cpus,
        "big": fast(facts) or (),
        "prime": quickest.cpus,
        "fastest": quickest.cpus[-1:],  # the first core takes most interrupts
    }[name]
    if len(facts.clusters) == 1:
        why = "are all alike" if slowest.max_khz else "don't report their speeds"
        progress.note(f"--cpus {name} is {spell(cores)}: this device's cores {why}")
    elif name in ("big", "little") and not _has_little(facts):
        progress.note(f"--cpus {name} is {spell(cores)}: even this device's slowest cores are fast")
    return cores


def _readings(text: str) -> list[tuple[int, ...]]:
    """What the text could mean: as a list, then as a mask. Only a bare number can be both."""
    readings = []
    if _LIST.fullmatch(text) and not re.fullmatch(r"0\d+", text):
        readings.append(_listed(text))
    if _MASK.fullmatch(text):
        readings.append(in_mask(text))
    return [cores for cores in readings if cores]


def _listed(text: str) -> tuple[int, ...]:
    """Empty if a range runs backwards."""
    spans = [(int(a), int(b or a)) for a, b in re.findall(r"(\d+)(?:-(\d+))?", text)]
    if any(first > last for first, last in spans):
        return ()
    return tuple(sorted({cpu for first, last in spans for cpu in range(first, last + 1)}))


def _cores(some: Iterable[Cluster]) -> tuple[int, ...]:
    return tuple(sorted(cpu for cluster in some for cpu in cluster.cpus))


def _plain(text: str) -> str:
    return re.sub(r",\s+", ",", text.strip().lower())
