"""What a whole run records of a phone's state, and what it asks of the phone."""

import subprocess
import sys

import pytest

from benchtasks.devices import performance
from tests.e2e import scripted
from tests.e2e.command import MODELS, ROOT
from tests.standins import checkout

ADD, CONV = MODELS / "add.pte", MODELS / "conv_xnnpack.pte"
ON, OFF = (f"power set-fixed-performance-mode-enabled {on}" for on in ("true", "false"))
SCREEN = "/data/rig/dumpsys/deviceidle"

# Runs the command, and prints how many services it started on the device.
COUNTING = """
import atexit, runpy, adbutils
from benchtasks.devices import conditions
conditions._JUST_NOW_SECONDS = conditions._LONGEST_MEANWHILE_SECONDS = 600  # whatever the load
opened, original = [], adbutils.AdbDevice.open_transport
def counted(device, command=None):
    opened.append(command)
    return original(device, command)
adbutils.AdbDevice.open_transport = counted
atexit.register(lambda: print(opened.count(None)))
runpy.run_module("benchtasks", run_name="__main__")
"""


@pytest.fixture
def phone(rig):
    started = rig(android=True)
    started.shell(0, f"echo true >{SCREEN}; echo mWakefulness=Dozing >/data/rig/dumpsys/power")
    return started


def mode_switches(phone):
    return (phone.data() / "rig/cmd.log").read_text().splitlines()


def test_an_awake_phone_gets_no_warning_and_its_cpuset_is_recorded(bench, phone, tmp_path):
    ran = bench(ADD, "--runner", scripted.runner(tmp_path)).ok()
    (process,) = ran.case["processes"]
    assert (process["before"]["wakefulness"], process["after"]["wakefulness"]) == ("Awake", "Awake")
    assert not {"screen-off", "screen-changed"} & ran.warnings
    cpuset = phone.shell(0, "cat /proc/self/cpuset 2>/dev/null; :").strip()
    assert ran.case["effective"].get("cpuset", "") == cpuset


def test_a_screen_that_goes_off_and_one_that_stays_off_are_warned_of(bench, phone, tmp_path):
    runner = scripted.runner(tmp_path, before=f"echo false >{SCREEN}")
    ran = bench(ADD, "--runner", runner).ok()
    assert ran.case["processes"][0]["after"]["wakefulness"] == "Dozing"
    assert {"screen-off", "screen-changed"} & ran.warnings == {"screen-changed"}
    bench(ADD, "--runner", runner, "--fail-on", "screen-off").refused("screen-off")


def test_each_process_starts_from_the_conditions_that_the_one_before_left(bench, phone, tmp_path):
    battery, level = "/data/rig/dumpsys/battery", "/data/rig/level"
    drain = (
        f"read -r n <{level}; echo $((n -= 1)) >{level}; "
        f'printf "Current Battery Service state:\\n  level: $n\\n" >{battery}'
    )
    phone.shell(0, f"echo 100 >{level}")
    ran = bench(ADD, "--runner", scripted.runner(tmp_path, before=drain), "--repeats=3").ok()
    left = int(phone.shell(0, f"cat {level}"))
    assert [
        [process[when]["battery_percent"] - left for when in ("before", "after")]
        for process in ran.case["processes"]
    ] == [[3, 2], [2, 1], [1, 0]]


def test_the_mode_is_left_while_the_phone_cools_and_is_on_for_the_runner(bench, phone, tmp_path):
    runner = scripted.runner(tmp_path, before="echo measuring >>/data/rig/cmd.log")
    thermal = phone.data() / "rig/dumpsys/thermalservice"
    thermal.write_text("Thermal Status: 2\n")
    (phone.data() / "rig/cmd.log").touch()
    ran = bench.start(ADD, "--runner", runner, "--fixed-performance", "--warmup", 0)
    ran.until(lambda: mode_switches(phone) == [ON, OFF])
    thermal.write_text("Thermal Status: 0\n")
    ran.wait().ok()
    assert mode_switches(phone) == [ON, OFF, ON, "measuring", OFF]


def test_the_mode_is_left_during_a_cooldown(bench, phone, tmp_path):
    runner = scripted.runner(tmp_path, before="echo measuring >>/data/rig/cmd.log")
    (phone.data() / "rig/cmd.log").touch()
    words = ("--fixed-performance", "--warmup", 0, "--cooldown", 10_000)
    ran = bench.start(ADD, "--runner", runner, *words).until(lambda: OFF in mode_switches(phone))
    assert (mode_switches(phone), ran.process.poll()) == ([ON, OFF], None)


def test_a_mode_that_a_killed_run_left_on_is_switched_off(bench, phone, tmp_path):
    phone.shell(0, f"echo killed >{performance.MARKER}")
    bench(ADD, "--runner", scripted.runner(tmp_path)).ok()
    assert mode_switches(phone) == [OFF]


def test_a_supplied_runner_is_heard_through_logcat_in_few_round_trips(bench, rig, tmp_path):
    rig()
    runner = checkout.make_runner(checkout.make_checkout(tmp_path / "source"), static=False)
    ran = bench(CONV, "--runner", runner).ok()
    assert "ExecuTorch: Iteration 1 " in (ran.folder / ran.case["processes"][0]["log"]).read_text()

    words = ["bench", CONV, "--runner", runner, "--output", tmp_path / "warm"]
    printed = subprocess.check_output([sys.executable, "-c", COUNTING, *words], cwd=ROOT)
    # Each of the two processes takes one more if its last line is slow to come.
    assert 10 <= int(printed.split()[-1]) <= 12


def test_a_runner_that_we_built_is_heard_without_logcat(bench, rig, tmp_path):
    followed = rig().data() / "rig/followed"
    source = checkout.make_checkout(tmp_path)
    ran = bench(CONV, "--source", source, env=checkout.environment(tmp_path)).ok()
    assert (ran.case["stats"]["count"], list(followed.iterdir())) == (10, [])
