import pytest

from benchtasks.devices import telemetry
from benchtasks.devices.base import Cluster, Facts, Target
from benchtasks.results.model import Conditions
from tests.devices import sysfs
from tests.devices.sysfs import CPU

FACTS = Facts(target=Target("linux", "aarch64"), clusters=(Cluster((0,), 2_000_000),))

THERMAL = """\
IsStatusOverride: false
Thermal Status: 0
Cached temperatures:
\tTemperature{mValue=71.0, mType=0, mName=cpu, mStatus=2}
\tTemperature{mValue=50.0, mType=3, mName=stale, mStatus=0}
HAL Ready: true
HAL connection:
\tThermalHAL 2.0 connected: yes
Current temperatures from HAL:
\tTemperature{mValue=38.799999, mType=0, mName=cpu, mStatus=0}
\tTemperature{mValue=31.0, mType=3, mName=back cover, mStatus=0}
\tTemperature{mValue=0.0, mType=4, mName=port, mStatus=0}
\tTemperature{mValue=-40.0, mType=5, mName=amplifier, mStatus=0}
\tTemperature{mValue=NaN, mType=1, mName=gpu, mStatus=0}
\tTemperature{mValue=4.2, mType=6, mName=volts, mStatus=0}
\tTemperature{mValue=97.0, mType=8, mName=soc, mStatus=3}
\tTemperature{mValue=88.0, mType=-1, mName=pm-ibat-lvl0, mStatus=0}
Current cooling devices from HAL:
\tCoolingDevice{mValue=100, mType=0, mName=fan}
\tCoolingDevice{mValue=0, mType=2, mName=big}
Temperature static thresholds from HAL:
"""
BATTERY = """\
Current Battery Service state:
  AC powered: false
  USB powered: true
  status: 2
  present: true
  level: 102
  scale: 255
  temperature: 291
  technology: Li-poly
Vendor extras
  level: 3
"""


def parse(text):
    return telemetry.parse(text, FACTS)


@pytest.fixture
def board(tmp_path):
    return lambda files: parse(sysfs.run(telemetry.SCRIPT, tmp_path, files))


def folder(path, **files):
    return {f"{path}/{name}": value for name, value in files.items()}


def zone(number=0, **files):
    return folder(f"class/thermal/thermal_zone{number}", **{"type": "cpu-thermal"} | files)


def test_a_phone_at_rest_gives_only_its_real_current_readings():
    assert parse(THERMAL + BATTERY) == Conditions(
        thermal_status=0,
        temperatures_c={"cpu": 38.8, "back cover": 31.0},
        battery_percent=40.0,
        battery_c=29.1,
        charging=True,
    )


@pytest.mark.parametrize(
    "text",
    [
        "Can't find service: thermalservice",
        THERMAL.partition("HAL Ready")[0] + "HAL Ready: false",
        "IsStatusOverride: true\nThermal Status: 0\nCurrent temperatures from HAL:\n",
        BATTERY.replace("state:\n", "state:\n  (UPDATES STOPPED -- use 'reset' to restart)\n"),
        BATTERY.replace("present: true", "present: false"),
    ],
)
def test_absent_or_frozen_values_are_unknown(text):
    assert parse(text) == Conditions()


def test_a_battery_at_zero_degrees_or_without_a_scale_is_unknown():
    now = parse(BATTERY.replace("291", "0").replace("255", "0"))
    assert (now.battery_c, now.battery_percent) == (None, None)


def test_any_thermal_status_above_none_is_throttling():
    assert parse(THERMAL.replace("Status: 0", "Status: 1")).throttled == "thermal status 1 (light)"


def test_a_processor_past_its_threshold_is_throttling_whatever_the_overall_status():
    assert "cpu is at 38.8" in parse(THERMAL.replace("cpu, mStatus=0", "cpu, mStatus=3")).throttled


def test_the_hals_cooling_device_counts_only_with_a_lowered_limit():
    cooling, lowered = THERMAL.replace("mValue=0, ", "mValue=4, "), "@cpu|0|900000|1000000||\n"
    assert parse(cooling).throttled is None
    assert parse(THERMAL + lowered).throttled is None
    assert parse(cooling + lowered).throttled == "cooling device big is active"


def test_a_machine_that_tells_nothing_is_unknown(board):
    assert board({}) == Conditions()


def test_a_board_at_a_low_clock_with_its_fan_on_is_not_throttled(board):
    now = board(
        zone(temp=61250, trip_point_0_type="active", trip_point_0_temp=50000)
        | zone(trip_point_1_type="passive", trip_point_1_temp=80000)
        | zone(1, type="PMIC-Die", temp=100000)
        | zone(2, type="unreadable")
        | zone(3, type="gpu-thermal", temp=-256000)
        | zone(4, temp=40000, trip_point_0_type="passive", trip_point_0_temp=0)
        | folder("class/thermal/cooling_device0", type="pwm-fan", cur_state=3)
        | folder("class/thermal/cooling_device1", type="intel_powerclamp", cur_state=-1)
        | folder(f"{CPU}/cpu0/cpufreq", scaling_cur_freq=600000, scaling_max_freq=2000000)
        | folder(f"{CPU}/cpu1/cpufreq", scaling_cur_freq="<unknown>")
    )
    assert now == Conditions(
        temperatures_c={"cpu-thermal": 61.2}, cpu_khz={0: 600000}, cpu_limit_khz={0: 2000000}
    )


HOT = zone(temp=82000, trip_point_0_type="passive", trip_point_0_temp=80000)
PI = "devices/platform/soc/soc:firmware/get_throttled"


@pytest.mark.parametrize(
    ("files", "evidence"),
    [
        (HOT, "cpu-thermal is at 82 °C, past its 80 °C trip point"),
        (HOT | zone(mode="disabled"), None),
        (HOT | zone(policy="user_space"), None),
        (
            folder("class/thermal/cooling_device0", type="cpufreq-cpu4", cur_state=2),
            "cooling device cpufreq-cpu4 is active",
        ),
        ({PI: "50005"}, "the firmware reports under-voltage"),
        ({PI: "50000"}, None),
    ],
)
def test_a_boards_throttling_is_named(board, files, evidence):
    assert board(files).throttled == evidence


def test_a_raspberry_pi_is_asked_through_vcgencmd(board, tmp_path):
    sysfs.write(tmp_path, {"bin/vcgencmd": "#!/bin/sh\necho throttled=0x80008"})
    (tmp_path / "bin/vcgencmd").chmod(0o755)
    now = board({})
    assert "soft temperature limit" in now.throttled
    assert now.throttle_counts["the soft temperature limit"] == 1


def test_x86_throttle_events_are_counted_but_are_no_present_throttling(board):
    path = f"{CPU}/cpu0/thermal_throttle"
    now = board(folder(path, core_throttle_count=3, package_throttle_count=4))
    assert (now.throttle_counts, now.throttled) == ({"thermal throttling": 7}, None)


def test_a_laptops_battery_is_read_and_not_its_mouses(board):
    now = board(
        folder("class/power_supply/AC", type="Mains")
        | folder("class/power_supply/A-mouse", type="Battery", scope="Device", capacity=5)
        | folder("class/power_supply/BAT0", type="Battery", capacity=0, status="Discharging")
    )
    assert now == Conditions(battery_percent=0.0, charging=False)
