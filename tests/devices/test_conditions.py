import signal
import subprocess
import sys
from contextlib import contextmanager, nullcontext

import pytest
from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.devices import conditions, discovery, performance, probe
from benchtasks.devices.base import Cluster, DeviceSpec, Facts, Target
from benchtasks.progress import SILENT, Progress
from benchtasks.results.model import Conditions
from tests.devices import sysfs

FACTS = Facts(target=Target("android", "aarch64"), clusters=(Cluster((0, 1), 2_000_000),))
ON, OFF = (f"power set-fixed-performance-mode-enabled {on}" for on in ("true", "false"))


class Phone:
    def __init__(self, rig):
        self.rig = rig
        spec = DeviceSpec(rig.serials[0])
        [self.device] = discovery.select(spec, may_fall_back=False, progress=SILENT)
        self.facts = probe.probe(self.device)
        self.marker = rig.data() / performance.MARKER.removeprefix("/data/")
        self.sensors = conditions.Sensors(self.device, self.facts)
        self.mode = performance.FixedMode(self.device, self.facts)

    def heat(self, status):
        (self.rig.data() / "rig/dumpsys/thermalservice").write_text(f"Thermal Status: {status}\n")

    def limit(self, khz):
        sysfs.write(self.rig.sys(), {f"{sysfs.CPU}/cpu0/cpufreq/scaling_max_freq": khz})

    def read(self):
        return self.sensors.read()

    def wait(self, deadline, max_temperature=None, meanwhile=lambda: None):
        progress = Progress()
        progress.update = lambda *_: meanwhile()
        settings = {"max_temperature": max_temperature, "deadline": deadline, "progress": progress}
        return conditions.wait_until_cool(self.sensors, **settings)

    def fixed(self, enable):
        return self.mode.set(enable)

    def commands(self):
        log = self.rig.data() / "rig/cmd.log"
        return log.read_text().splitlines() if log.exists() else []


@pytest.fixture
def phone(rig, monkeypatch):
    monkeypatch.setattr(conditions, "POLL_SECONDS", 0.01)
    return Phone(rig(android=True))


def test_a_phone_is_read_with_its_own_shell(phone):
    assert phone.read() == Conditions(
        thermal_status=0,
        temperatures_c={"AP": 35.0, "cpu-0-0": 35.0},
        battery_percent=100.0,
        battery_c=28.0,
        charging=True,
    )


def test_a_phone_that_heats_up_is_noticed_and_waited_for(phone):
    before = phone.read()
    phone.heat(2)
    assert conditions.throttled_between(before, phone.read()) == "thermal status 2 (moderate)"
    now, notice = phone.wait(60, meanwhile=lambda: phone.heat(0))
    assert (now.thermal_status, notice) == (0, None)


def test_the_wait_ends_at_its_deadline_with_a_warning(phone):
    assert phone.wait(60, max_temperature=35, meanwhile=pytest.fail)[1] is None
    _, notice = phone.wait(0.05, max_temperature=30)
    assert notice.code == "still-hot"
    assert "35 °C, above 30 °C" in notice.message


def test_the_advice_is_a_temperature_that_the_device_reached(phone):
    def warm(millidegrees):
        sysfs.write(phone.rig.sys(), {"class/thermal/thermal_zone0/temp": millidegrees})

    def warm_up_again():
        warm(45_000)
        return nullcontext()

    settings = {"max_temperature": 40, "deadline": 0.05, "progress": SILENT}
    warm(43_200)
    _, notice = conditions.wait_until_cool(phone.sensors, **settings, rest=warm_up_again)
    assert "cpu-0-0, got no lower than 43.2 °C" in notice.message
    assert "--max-temperature 45," in notice.message
    assert phone.wait(60, max_temperature=45, meanwhile=pytest.fail)[1] is None
    phone.heat(2)
    assert "--max-temperature" not in phone.wait(0, max_temperature=40)[1].message


@pytest.mark.parametrize(
    ("screen", "power", "word", "codes"),
    [
        ("true", "  mWakefulness=Asleep", "Awake", []),  # the long dump is not asked for
        ("false", "  mWakefulnessChanging=false\n  mWakefulness=Dozing", "Dozing", ["screen-off"]),
        ("false", "  getWakefulnessLocked()=Asleep\nmWakefulness=0", "Asleep", ["screen-off"]),
        ("Unknown command", "  mWakefulness=Dreaming", "Dreaming", []),
        ("", "Permission Denial", None, []),
    ],
)
def test_wakefulness_is_read_and_a_dark_screen_is_warned_of(phone, screen, power, word, codes):
    sysfs.write(phone.rig.data() / "rig/dumpsys", {"deviceidle": screen, "power": power})
    now = phone.read()
    assert (now.wakefulness, now.battery_percent) == (word, 100)
    assert [notice.code for notice in conditions.preflight(phone.facts, now)] == codes


@pytest.mark.parametrize(
    ("words", "changed"),
    [
        (["Awake", "Awake", "Dozing"], True),
        (["Asleep", "Awake"], True),
        (["Asleep", "Dozing"], False),
        (["Asleep", None], False),
    ],
)
def test_only_a_screen_that_went_on_or_off_has_changed(words, changed):
    readings = [Conditions(wakefulness=word) for word in words]
    assert bool(conditions.screen_changed(readings)) == changed


@pytest.mark.parametrize(("longest", "status"), [(600, 3), (0, None)])
def test_a_reading_beside_other_work_counts_unless_that_took_long(
    phone, monkeypatch, longest, status
):
    monkeypatch.setattr(conditions, "_JUST_NOW_SECONDS", 600)
    monkeypatch.setattr(conditions, "_LONGEST_MEANWHILE_SECONDS", longest)
    phone.heat(3)
    with phone.sensors.reading_meanwhile():
        phone.rig.shell(0, ":")
    now = phone.sensors.just_read()
    assert (now and now.thermal_status) == status


def test_ctrl_c_ends_the_wait(phone):
    phone.heat(3)
    with interrupts.catching(), pytest.raises(interrupts.Interrupted):
        phone.wait(600, meanwhile=lambda: signal.raise_signal(signal.SIGTERM))


def test_a_fallen_limit_is_throttling_until_it_rises_or_has_been_waited_for(phone):
    phone.limit(1_800_000)
    assert phone.read().throttled is None
    phone.limit(1_200_000)
    phone.read()
    assert phone.read().throttled == "core 0's clock limit fell from 1800 to 1200 MHz"
    assert phone.wait(0)[1].code == "still-hot"
    assert phone.read().throttled is None


def test_a_temperature_limit_without_a_thermometer_is_a_warning():
    mac = Facts(target=Target("macos", "aarch64"))
    settings = {"max_temperature": 40, "deadline": 60, "progress": SILENT}
    _, notice = conditions.wait_until_cool(conditions.Sensors(None, mac), **settings)
    assert notice.code == "temperature-unknown"


@pytest.mark.parametrize(
    ("before", "after", "throttled"),
    [
        ({"cpu_khz": {0: 2_000_000}}, {"cpu_khz": {0: 300_000}}, False),
        ({"temperatures_c": {"cpu": 30}}, {"temperatures_c": {"cpu": 70}}, False),
        ({"cpu_limit_khz": {0: 1_000_000}}, {"cpu_limit_khz": {0: 1_000_000}}, False),
        ({"cpu_limit_khz": {0: 2_000_000}}, {"cpu_limit_khz": {0: 1_000_000}}, True),
        ({"cpu_limit_khz": {0: 2_000_000}}, {}, False),
        ({"throttle_counts": {"heat": 5}}, {"throttle_counts": {"heat": 5}}, False),
        ({"throttle_counts": {"heat": 5}}, {"throttle_counts": {"heat": 6}}, True),
        ({}, {"throttle_counts": {"heat": 6}}, False),
        ({"throttled": "hot"}, {}, True),
    ],
)
def test_only_evidence_of_throttling_counts(before, after, throttled):
    found = conditions.throttled_between(Conditions(**before), Conditions(**after))
    assert bool(found) == throttled


@pytest.mark.parametrize(
    ("facts", "now", "codes"),
    [
        (FACTS, Conditions(), []),
        (FACTS, Conditions(battery_percent=25, cpu_limit_khz={0: 2_000_000}), []),
        (FACTS, Conditions(battery_percent=0, charging=True), ["low-battery"]),
        (FACTS, Conditions(cpu_limit_khz={0: 1_200_000}), ["cpu-limited"]),
        (replace(FACTS, emulator=True), Conditions(), ["emulator"]),
    ],
)
def test_preflight_names_what_would_spoil_the_numbers(facts, now, codes):
    assert [notice.code for notice in conditions.preflight(facts, now)] == codes


def test_fixed_performance_is_on_only_inside_the_block(phone):
    with phone.fixed(False):
        assert phone.commands() == []
    with phone.fixed(True) as notices:
        assert (phone.commands(), phone.marker.exists()) == ([ON], True)
    assert (phone.commands(), phone.marker.exists(), notices) == ([ON, OFF], False, [])


def test_the_mode_is_left_while_cooling_and_its_other_limits_are_no_throttling(phone):
    def cool():
        assert phone.commands() == [ON, OFF]
        phone.heat(0)
        phone.limit(1_000_000)

    @contextmanager
    def rest():
        with phone.mode.paused():
            yield
        phone.limit(2_000_000)

    phone.limit(2_000_000)
    phone.heat(2)
    with phone.fixed(True):
        settings = {"max_temperature": None, "deadline": 60, "progress": Progress(), "rest": rest}
        settings["progress"].update = lambda *_: cool()
        now, notice = conditions.wait_until_cool(phone.sensors, **settings)
        assert (phone.commands(), notice, now.cpu_limit_khz[0]) == ([ON, OFF, ON], None, 2_000_000)


def test_a_pause_touches_only_a_mode_that_is_ours(phone):
    with phone.mode.paused():
        assert phone.commands() == []
    with phone.fixed(True), phone.mode.paused():
        phone.marker.unlink()  # as the next holder does, once we have lost the lease
    assert phone.commands() == [ON, OFF]


def test_fixed_performance_is_restored_after_ctrl_c(phone):
    def measure():
        with phone.fixed(True):
            signal.raise_signal(signal.SIGTERM)
            interrupts.check()

    with interrupts.catching(), pytest.raises(interrupts.Interrupted):
        measure()
    assert phone.commands() == [ON, OFF]


def test_the_next_run_restores_fixed_performance_after_a_kill(phone):
    program = (
        "import os, sys; from benchtasks.devices import adb, base, performance, probe\n"
        "device = adb.open(base.DeviceSpec(sys.argv[1]))\n"
        "with performance.FixedMode(device, probe.probe(device)).set(True): os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", program, phone.device.id])
    assert phone.commands() == [ON]
    with phone.fixed(False):
        assert (phone.commands(), phone.marker.exists()) == ([ON, OFF], False)


def test_an_unplugged_phone_keeps_its_marker_and_the_user_is_told(phone):
    with phone.fixed(True) as notices:
        phone.rig.unplug()
    assert [notice.code for notice in notices] == ["fixed-performance-left-on"]
    assert phone.marker.exists()


def test_a_mode_that_another_run_has_taken_over_is_left_on(phone):
    with phone.fixed(True):
        phone.marker.write_text("theirs\n")
    assert phone.commands() == [ON]


def test_the_mode_is_never_enabled_without_its_marker(phone):
    phone.marker.mkdir()
    with phone.fixed(True) as notices:
        assert [notice.code for notice in notices] == ["fixed-performance-unsupported"]
    assert ON not in phone.commands()


def test_an_old_android_gets_a_warning_and_no_command(phone):
    phone.mode = performance.FixedMode(phone.device, replace(phone.facts, api_level=29))
    with phone.fixed(True) as notices:
        assert [notice.code for notice in notices] == ["fixed-performance-unsupported"]
    assert phone.commands() == []


def test_a_gentle_reading_is_the_same_as_another(phone):
    phone.heat(2)
    phone.sensors.start_watching()
    assert phone.sensors.read_gently() == phone.read()
    assert phone.sensors.read_gently().thermal_status == 2
    phone.sensors.stop_watching()
