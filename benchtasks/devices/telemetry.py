"""What a device says about its heat, clocks and battery: one script, and how to read its output."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from benchtasks.devices.base import Facts
from benchtasks.results.model import Conditions

# Only dumpsys, grep and vcgencmd fork. A phone has dozens of slow zones and its trip points mean
# something else, so there the HAL speaks for all but the processors' zones.
# The power service's dump is long, so it is asked only when deviceidle's one word isn't "on". It is
# read to its end, or Android would still be writing it while the runner starts. The pipe lets
# Android answer about the screen and about heat at once, and keeps the answers apart.
SCRIPT = """\
row() {
  line=$1 dir=$2; shift 2
  for file; do value=; read -r value <"$dir/$file"; line="$line|$value"; done
  echo "$line"
}
{
  phone=
  if command -v dumpsys >/dev/null; then
    phone=1
    case $(dumpsys deviceidle get screen) in
    true) echo mWakefulness=Awake ;;
    *) dumpsys power | grep Wakefulness ;;
    esac | {
      { dumpsys thermalservice; echo; dumpsys battery; echo; } </dev/null
      while read -r screen; do echo "$screen"; done
    }
  fi
  for c in /sys/devices/system/cpu/cpu[0-9]*; do
    row "@cpu|${c##*cpu}" "$c" cpufreq/scaling_cur_freq cpufreq/scaling_max_freq \\
      thermal_throttle/core_throttle_count thermal_throttle/package_throttle_count
  done
  for z in /sys/class/thermal/thermal_zone*; do
    name=; read -r name <"$z/type"
    case $phone$name in 1*cpu*|1*gpu*) ;; *) [ -z "$phone" ] || continue ;; esac
    row "@zone|${z##*zone}|$name" "$z" temp mode policy
    [ -n "$phone" ] || for t in "$z"/trip_point_*_type; do
      t=${t##*/}; row "@trip|${z##*zone}" "$z" "$t" "${t%type}temp"
    done
  done
  if [ -z "$phone" ]; then
    for d in /sys/class/thermal/cooling_device*; do row @cooler "$d" type cur_state; done
    for d in /sys/class/power_supply/*; do
      row @supply "$d" type scope present capacity temp status
    done
    { command -v vcgencmd >/dev/null && vcgencmd get_throttled; } || {
      read -r bits </sys/devices/platform/soc/soc:firmware/get_throttled &&
        echo "throttled=0x${bits#0x}"
    }
  fi
} 2>/dev/null </dev/null
:
"""

_STATUSES = ("none", "light", "moderate", "severe", "critical", "emergency", "shutdown")
# Samsung's Android has the second spelling.
_WAKEFULNESS = re.compile(r"(?:mWakefulness|getWakefulnessLocked\(\))=([A-Z][a-z]+)")
_HAL_SECTION = re.compile(r"^Current temperatures from HAL:\n((?:[ \t].*\n)*)", re.MULTILINE)
_HAL_SENSOR = re.compile(r"mValue=([^,]*), mType=(-?\d+), mName=(.*), mStatus=(\d+)")
_HAL_CPU_COOLER = re.compile(r"CoolingDevice\{mValue=[1-9]\d*, mType=2, mName=(.*)\}")
_HAL_ELECTRICAL = {"6", "7", "8"}  # the battery's voltage, current and charge
_HAL_SLOWS_US = {"0", "1", "3", "9"}  # CPU, GPU, skin, NPU
# Limit monitors that pose as thermometers, and two that always give the same value.
_NO_THERMOMETER = re.compile(r"[iv]bat|bcl|vph|ocp|smpl|droop|lmh|pmic-die", re.IGNORECASE)
_SLOWING_COOLER = re.compile(r"cpu|gpu|devfreq|processor|powerclamp|idle", re.IGNORECASE)
# Bit N of a Raspberry Pi's get_throttled says "now", and bit N + 16 "since boot".
_PI_CAUSES = ("under-voltage", "a frequency cap", "throttling", "the soft temperature limit")


class _Sensor(Struct, frozen=True):
    name: str
    celsius: float | None
    throttling: str | None


class _Battery(Struct, frozen=True):
    percent: float | None = None
    celsius: float | None = None
    charging: bool | None = None


def parse(output: str, facts: Facts) -> Conditions:
    output += "\n"
    cores = _rows(output, "cpu", 5)
    limits = {int(row[0]): int(row[2]) for row in cores if _positive(row[2])}
    status = _thermal_status(output)
    sensors = [*_hal_sensors(output), *_zones(output)]
    battery = _android_battery(output) or _linux_battery(output)
    wakefulness = _WAKEFULNESS.search(output)
    pi = re.search(r"^throttled=0x([0-9a-f]+)$", output, re.MULTILINE)
    pi_bits = int(pi[1], 16) if pi else 0

    evidence = [
        f"thermal status {status} ({_STATUSES[status]})" if status else None,
        *(sensor.throttling for sensor in sensors),
        *_coolers(output, facts, limits),
        *(f"the firmware reports {c}" for n, c in enumerate(_PI_CAUSES) if pi_bits >> n & 1),
    ]
    counts = {cause: pi_bits >> (n + 16) & 1 for n, cause in enumerate(_PI_CAUSES) if pi}
    if events := [int(count) for row in cores for count in row[3:] if count.isdecimal()]:
        counts["thermal throttling"] = sum(events)

    temperatures: dict[str, float] = {}
    for sensor in sensors:
        if sensor.celsius is not None:  # names repeat: the hottest stands for them
            temperatures[sensor.name] = max(sensor.celsius, temperatures.get(sensor.name, 0))
    return Conditions(
        thermal_status=status,
        temperatures_c=temperatures or None,
        battery_percent=battery.percent,
        battery_c=battery.celsius,
        charging=battery.charging,
        wakefulness=wakefulness[1] if wakefulness else None,
        cpu_khz={int(row[0]): int(row[1]) for row in cores if _positive(row[1])} or None,
        cpu_limit_khz=limits or None,
        throttled=next(filter(None, evidence), None),
        throttle_counts=counts or None,
    )


def _thermal_status(output: str) -> int | None:
    """Without a HAL it is always 0, and an override freezes it."""
    if "HAL Ready: false" in output or "IsStatusOverride: true" in output:
        return None
    status = re.search(r"^Thermal Status: ([0-6])$", output, re.MULTILINE)
    return int(status[1]) if status else None


def _hal_sensors(output: str) -> Iterator[_Sensor]:
    """The cached section, which comes first, only changes when a threshold is crossed."""
    section = _HAL_SECTION.search(output)
    for value, kind, name, status in _HAL_SENSOR.findall(section[1] if section else ""):
        celsius = _celsius(value, 1)
        if celsius and kind not in _HAL_ELECTRICAL and not _NO_THERMOMETER.search(name):
            hot = status != "0" and kind in _HAL_SLOWS_US
            why = f"{name} is at {celsius:g} °C, past its throttling threshold"
            yield _Sensor(name, celsius, why if hot else None)


def _zones(output: str) -> Iterator[_Sensor]:
    trips = _rows(output, "trip", 3)
    for zone, name, value, mode, policy in _rows(output, "zone", 5):
        celsius = _celsius(value, 1000)
        if not celsius or _NO_THERMOMETER.search(name):
            continue
        # At a passive trip point the kernel slows things down; at an active one it starts a fan.
        passive = [_celsius(at, 1000) for of, kind, at in trips if (of, kind) == (zone, "passive")]
        trip = min(filter(None, passive), default=None)
        why = None
        if trip and celsius >= trip and mode != "disabled" and policy != "user_space":
            why = f"{name} is at {celsius:g} °C, past its {trip:g} °C trip point"
        yield _Sensor(name or f"zone{zone}", celsius, why)


def _coolers(output: str, facts: Facts, limits: dict[int, int]) -> Iterator[str]:
    for name, state in _rows(output, "cooler", 2):
        if _positive(state) and _SLOWING_COOLER.search(name) and "fan" not in name.lower():
            yield f"cooling device {name} is active"
    # Vendors put all sorts under the HAL's type CPU, so believe it only if a clock is held down.
    if any(
        cluster.max_khz and limits.get(cpu, cluster.max_khz) < cluster.max_khz
        for cluster in facts.clusters
        for cpu in cluster.cpus
    ):
        yield from (f"cooling device {name} is active" for name in _HAL_CPU_COOLER.findall(output))


def _android_battery(output: str) -> _Battery | None:
    _, found, dump = output.partition("Current Battery Service state:")
    if not found:
        return None
    # Vendors append sections of their own, so the first of a name counts.
    fields = dict(reversed(re.findall(r"^ +([\w ]+): (\S+)$", dump, re.MULTILINE)))
    if "UPDATES STOPPED" in dump or fields.get("present") == "false":
        return _Battery()
    powered = [value == "true" for name, value in fields.items() if name.endswith(" powered")]
    return _Battery(
        _percent(fields.get("level", ""), fields.get("scale", "100")),
        _celsius(fields.get("temperature", ""), 10),
        any(powered) if powered else None,
    )


def _linux_battery(output: str) -> _Battery:
    for kind, scope, present, capacity, temperature, status in _rows(output, "supply", 6):
        if kind == "Battery" and scope != "Device" and present != "0":  # Device: a mouse's
            charging = None if status in ("", "Unknown") else status != "Discharging"
            return _Battery(_percent(capacity, "100"), _celsius(temperature, 10), charging)
    return _Battery()


def _rows(output: str, kind: str, width: int) -> list[list[str]]:
    """A glob that matched nothing gives a row of empty values, which no reader believes."""
    rows = (row.split("|") for row in re.findall(rf"^@{kind}\|(.*)$", output, re.MULTILINE))
    return [row for row in rows if len(row) == width]


def _positive(text: str) -> bool:
    return text.isdecimal() and int(text) > 0


def _percent(level: str, scale: str) -> float | None:
    if level.isdecimal() and _positive(scale) and int(level) <= int(scale):
        return round(100 * int(level) / int(scale), 1)
    return None


def _celsius(text: str, per_degree: int) -> float | None:
    """Absent sensors read zero, negative, NaN or absurdly high."""
    try:
        value = round(float(text) / per_degree, 1)
    except ValueError:
        return None
    return value if 1 <= value < 150 else None
