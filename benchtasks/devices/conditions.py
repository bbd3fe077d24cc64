"""Whether a device is fit to be measured on, judged by its telemetry and never by timings."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from itertools import pairwise

from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.devices import cpus, shell, telemetry
from benchtasks.devices.base import Device, Facts
from benchtasks.devices.gentle_shell import GentleShell
from benchtasks.progress import Progress
from benchtasks.results.model import Conditions, Notice, Process

LOW_BATTERY_PERCENT = 25  # as in AndroidX Microbenchmark
POLL_SECONDS = 1.0
_SCREEN_OFF = ("Asleep", "Dozing")
_KEEP_AWAKE = "Unlock the device, and switch on Stay awake in its developer options."
_JUST_NOW_SECONDS = 0.05
_LONGEST_MEANWHILE_SECONDS = 0.5


class Sensors:
    """Reads one device's conditions, and remembers the highest clock limit of each core.

    Some phones rest below their nominal maximum, so only a fall from what this device has shown
    counts as throttling.
    """

    def __init__(self, device: Device, facts: Facts) -> None:
        self.device, self._facts = device, facts
        # For a caller with a round trip to share. macOS tells only root.
        self.script = "" if facts.target.system == "macos" else telemetry.SCRIPT
        self._ceilings: dict[int, int] = {}
        self._gentle = GentleShell(device)
        self._last: tuple[float, Conditions] | None = None  # a reading, after when it was made

    def read(self) -> Conditions:
        return self.interpret(self._ask())

    @contextmanager
    def reading_meanwhile(self) -> Iterator[None]:
        """Make a reading for `just_read` while the block has a round trip of its own."""
        started = time.monotonic()
        with closing(self.device.start(self.script)) as channel:
            yield
            is_old = time.monotonic() - started > _LONGEST_MEANWHILE_SECONDS
            self.interpret(shell.finish(self.device, channel, shell.TIMEOUT_SECONDS).stdout)
        if is_old:  # hashing a large model, say, has warmed the device since
            self.forget_reading()

    def start_watching(self) -> None:
        """Get ready for `read_gently`, before the runner starts."""
        if self.script:
            self._gentle.open()

    def read_gently(self) -> Conditions:
        """A reading that gives way to the runner, for use while that is measured."""
        return self.interpret(self._gentle.output(self.script))

    def stop_watching(self) -> None:
        """End the shell that `read_gently` keeps."""
        self._gentle.close()

    def read_at_rest(self) -> Conditions:
        """A reading whose clock limits aren't judged: they may be others than while measuring."""
        return telemetry.parse(self._ask(), self._facts)

    def interpret(self, output: str) -> Conditions:
        """The reading in the output of `script`."""
        now = telemetry.parse(output, self._facts)
        for cpu, khz in (now.cpu_limit_khz or {}).items():
            self._ceilings[cpu] = max(khz, self._ceilings.get(cpu, 0))
        now = replace(now, throttled=now.throttled or _lowered(self._ceilings, now.cpu_limit_khz))
        self._last = time.monotonic(), now
        return now

    def just_read(self) -> Conditions | None:
        """The last reading, if it is so recent that another would only repeat it."""
        if self._last and time.monotonic() - self._last[0] < _JUST_NOW_SECONDS:
            return self._last[1]
        return None

    def forget_reading(self) -> None:
        """Note that the last reading no longer holds, however recent it is."""
        self._last = None

    def accept_limits(self) -> None:
        """Take the clock limits of the next reading as this device's normal ones."""
        self._ceilings.clear()
        self.forget_reading()

    def _ask(self) -> str:
        return shell.run(self.device, self.script).stdout if self.script else ""


def throttled_between(before: Conditions, after: Conditions) -> str | None:
    """The evidence that the device was held back at some time from one reading to the other."""
    earlier = before.throttle_counts or {}
    events = (
        f"the device counted {cause}"
        for cause, count in (after.throttle_counts or {}).items()
        if count > earlier.get(cause, count)
    )
    return (
        after.throttled
        or before.throttled
        or _lowered(before.cpu_limit_khz or {}, after.cpu_limit_khz)
        or next(events, None)
    )


def throttling(processes: Iterable[Process]) -> str | None:
    """The first evidence that the device was held back during one of these processes."""
    evidence = (throttled_between(*two) for one in processes for two in pairwise(one.states))
    return next(filter(None, evidence), None)


def wait_until_cool(
    sensors: Sensors,
    *,
    max_temperature: float | None,
    deadline: float,
    progress: Progress,
    rest: Callable[[], AbstractContextManager[None]] = nullcontext,
    known: Conditions | None = None,
) -> tuple[Conditions, Notice | None]:
    """Wait at most `deadline` seconds. Returns the last reading, and a warning if it is no good.

    The waiting is done inside `rest()`, and the reading that is returned is made outside it.
    """
    now = known or sensors.read()
    started, readings = time.monotonic(), [now]
    why = _too_hot(now, max_temperature)
    if why and deadline:
        progress.note(f"waiting up to {deadline:g} s for {sensors.device.id} to cool: {why}")
    while why:
        if time.monotonic() - started >= deadline:
            sensors.accept_limits()
            cause = f"The device had not cooled after {deadline:g} s: {why}."
            return now, Notice("still-hot", f"{cause} {_advice(readings)}")
        with rest():
            while why and (waited := time.monotonic() - started) < deadline:
                progress.update(f"cooling: {why}", waited, deadline, "s")
                interrupts.sleep(min(POLL_SECONDS, deadline - waited))
                readings.append(sensors.read_at_rest())
                why = _too_hot(readings[-1], max_temperature)
        readings.append(now := sensors.read())
        why = _too_hot(now, max_temperature)
    if max_temperature is not None and not _temperatures(now):
        return now, Notice(
            "temperature-unknown",
            "--max-temperature has no effect: the device reports no temperature. "
            "Use --cooldown to pause between processes.",
        )
    return now, None


def preflight(facts: Facts, now: Conditions) -> list[Notice]:
    notices = []
    if facts.emulator:
        notices.append(
            Notice("emulator", "This is an emulator, whose timings say nothing about a phone's.")
        )
    if now.battery_percent is not None and now.battery_percent < LOW_BATTERY_PERCENT:
        notices.append(
            Notice(
                "low-battery",
                f"The battery is at {now.battery_percent:g}%, where devices slow down even while "
                f"charging. Charge it to {LOW_BATTERY_PERCENT}% or more.",
            )
        )
    if now.wakefulness in _SCREEN_OFF:
        message = f"The screen is off, so the device may schedule and clock lower. {_KEEP_AWAKE}"
        notices.append(Notice("screen-off", message))
    limits = now.cpu_limit_khz or {}
    # On x86 the nominal maximum can be a boost clock, which the limit never shows.
    for cluster in reversed(() if facts.target.cpu.startswith("x86") else facts.clusters):
        limit = max(limits.get(cpu, 0) for cpu in cluster.cpus)
        if limit and cluster.max_khz and limit < 0.9 * cluster.max_khz:
            notices.append(
                Notice(
                    "cpu-limited",
                    f"The clock of {cpus.spell(cluster.cpus)} is limited to {limit // 1000} of "
                    f"{cluster.max_khz // 1000} MHz. Check the device's power mode.",
                )
            )
            break
    return notices


def screen_changed(readings: Iterable[Conditions | None]) -> Notice | None:
    """A warning if the screen was on in some of a case's readings and off in others."""
    if len({now.wakefulness in _SCREEN_OFF for now in readings if now and now.wakefulness}) < 2:
        return None
    return Notice(
        "screen-changed",
        f"The screen went on or off during this case, which can change its speed. {_KEEP_AWAKE}",
    )


def _advice(readings: list[Conditions]) -> str:
    """What to do after waiting in vain. The last reading is the device's state now."""
    known = [hottest for hottest in map(_hottest, readings) if hottest]
    if readings[-1].throttled or not known:
        return "Cool it, or raise --cool-timeout."
    celsius, name = min(known)
    return (
        f"Its hottest sensor, {name}, got no lower than {celsius:g} °C, and a processor's sensors "
        f"are warm even at rest. Try --max-temperature {math.ceil(celsius) + 1}, or raise "
        "--cool-timeout if it was still cooling."
    )


def _lowered(earlier: dict[int, int], limits: dict[int, int] | None) -> str | None:
    for cpu, khz in (limits or {}).items():
        if khz < earlier.get(cpu, 0):
            return f"core {cpu}'s clock limit fell from {earlier[cpu] // 1000} to {khz // 1000} MHz"
    return None


def _temperatures(now: Conditions) -> dict[str, float]:
    return ({"battery": now.battery_c} if now.battery_c else {}) | (now.temperatures_c or {})


def _hottest(now: Conditions) -> tuple[float, str] | None:
    """The highest temperature, and its sensor's name."""
    return max(((celsius, name) for name, celsius in _temperatures(now).items()), default=None)


def _too_hot(now: Conditions, max_temperature: float | None) -> str | None:
    if now.throttled or max_temperature is None:
        return now.throttled
    celsius, name = _hottest(now) or (-math.inf, "")
    if celsius > max_temperature:
        return f"{name} is at {celsius:g} °C, above {max_temperature:g} °C"
    return None
