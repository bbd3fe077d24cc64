"""compare, and the device's conditions around each measured process."""

import shutil
import signal

import pytest

from tests.e2e import scripted
from tests.e2e.command import MODELS
from tests.standins import checkout

ADD, CONV = MODELS / "add.pte", MODELS / "conv_xnnpack.pte"
LOCAL = ("--device", "local")
THERMAL = "rig/dumpsys/thermalservice"
COOL = "Thermal Status: 0\nHAL Ready: true\n"
HEAT_UP = f"printf 'Thermal Status: 2\\nHAL Ready: true\\n' >/data/{THERMAL}"


def two_runners(folder, baseline, candidate, **how):
    first = scripted.runner(folder / "old", ms=baseline)
    return "--runner", first, "--runner", scripted.runner(folder / "new", ms=candidate, **how)


@pytest.mark.parametrize(
    ("candidate", "verdict", "status"),
    [("2.6", "slower", 1), ("1.0", "faster", 0), ("2.02", "equivalent", 0)],
)
def test_verdicts_gate_ci(bench, tmp_path, candidate, verdict, status):
    sides = two_runners(tmp_path, "2.0", candidate)
    ran = bench(ADD, *LOCAL, *sides, "--pairs=3", "--fail-on-regression", session="compare", nox=[])
    (comparison,) = ran.result["comparisons"]
    assert (comparison["verdict"], ran.status) == (verdict, status)
    assert comparison["ratio"] == pytest.approx(float(candidate) / 2)
    assert [comparison["baseline"], comparison["candidate"]] == [c["id"] for c in ran.cases]
    assert (comparison["pairs"], comparison["interleaved"]) == (3, True)
    assert f"--seed {comparison['seed']}" in ran.result["command"]


def test_inconclusive_passes_with_a_warning(bench, tmp_path):
    flag = tmp_path / "flag"
    erratic = f"if rm {flag} 2>/dev/null; then ms=1.0; else : >{flag}; ms=4.0; fi"
    sides = two_runners(tmp_path, "2.0", "2.0", before=erratic)
    ran = bench(ADD, *LOCAL, *sides, "--pairs=4", "--fail-on-regression", session="compare").ok()
    assert ran.result["comparisons"][0]["verdict"] == "inconclusive"
    assert "inconclusive" in ran.warnings


def test_a_failed_side_always_fails(bench, tmp_path):
    sides = two_runners(tmp_path, "2.0", "2.0", before="exit 3")
    ran = bench(ADD, *LOCAL, *sides, "--pairs=2", session="compare")
    (comparison,) = ran.result["comparisons"]
    assert (ran.status, comparison["ratio"], comparison["verdict"]) == (1, None, "inconclusive")


def test_pairs_run_back_to_back_in_the_seeds_order(bench):
    def order(seed):
        given = ("--seed", seed, "--pairs=8", "--no-turns")
        ran = bench(CONV, CONV, *LOCAL, *given, session="compare").ok()
        assert ran.result["comparisons"][0]["noise"] > 0
        starts = [
            (process["started"], process["pair"], side)
            for side, case in enumerate(ran.cases)
            for process in case["processes"]
        ]
        assert [pair for _, pair, _ in sorted(starts)] == sorted([*range(8)] * 2)
        return [side for _, _, side in sorted(starts)][::2]

    assert (first := order(1)) == order(1)
    assert set(first) == {0, 1}


def test_two_real_models_with_operators_and_differing_outputs(bench):
    ran = bench(CONV, MODELS / "conv_portable.pte", *LOCAL, "--etdump", session="compare", nox=[])
    (comparison,) = ran.ok().result["comparisons"]
    assert comparison["ratio"] > 1
    assert "convolution" in comparison["operators"][0]["name"]
    assert "outputs-differ" not in ran.warnings

    given = (CONV, MODELS / "conv_int8.pte", *LOCAL, "--pairs=2", "--rtol=0", "--atol=0")
    assert "outputs-differ" in bench(*given, session="compare").ok().warnings
    bench(*given, "--fail-on=outputs-differ", session="compare").refused("outputs-differ")


def test_did_my_change_slow_it_down(bench, tmp_path):
    top, env = checkout.make_checkout(tmp_path), checkout.environment(tmp_path)
    given = (CONV, *LOCAL, "--source", top, "--ref", "main", "--ref", "WORKTREE", "--pairs=2")
    assert "same-runner" in bench(*given, session="compare", env=env).ok().warnings

    checkout.set_work(top, 5_000_000)
    changed = bench(*given, session="compare", env=env).ok()
    assert changed.result["comparisons"][0]["ratio"] > 1
    assert [case["runner"]["build"]["dirty"] for case in changed.cases] == [False, True]
    assert checkout.git(top, "status", "--short") == "M kernels/kernel.h"


def test_one_model_on_two_devices(bench, rig, tmp_path):
    phones = rig(devices=2)
    devices = [word for serial in phones.serials for word in ("--device", serial)]
    given = (ADD, "--runner", scripted.runner(tmp_path), "--pairs=2")
    ran = bench(*given, *devices, session="compare").ok()
    assert [case["device"]["id"] for case in ran.cases] == phones.serials
    assert ran.result["comparisons"][0]["verdict"] == "equivalent"


def test_stored_runs_say_that_they_were_not_interleaved(bench, tmp_path):
    runs = [
        bench(ADD, *LOCAL, "--runner", scripted.runner(tmp_path, ms=ms), "--repeats=2", *more).ok()
        for ms, more in (("2.0", []), ("3.0", ["--warmup=2"]))
    ]
    ran = bench(runs[0].folder, runs[1].folder / "result.json", session="compare", nox=[]).ok()
    (comparison,) = ran.result["comparisons"]
    assert (comparison["ratio"], comparison["interleaved"]) == (pytest.approx(1.5), False)
    assert any("warmup" in difference for difference in comparison["differences"])
    assert ran.statuses["push"] == "skipped"


def test_a_device_that_heats_up_is_waited_for_and_the_pair_measured_again(bench, rig, tmp_path):
    phone = rig(android=True)
    once = f"[ -e /data/local/tmp/once ] || {{ : >/data/local/tmp/once; {HEAT_UP}; ms=9.0; }}"
    sides = two_runners(tmp_path, "2.0", "2.0", before=once)
    counts = ("--pairs=3", "--warmup=1", "--iterations=10")  # or a pilot would take the heat
    ran = bench.start(ADD, *sides, *counts, "--seed=1", session="compare").until("to cool")
    (phone.data() / THERMAL).write_text(COOL)

    ran.wait().ok()
    for case in ran.cases:
        assert (len(case["processes"]), case["stats"]["max_ms"]) == (3, 2)
        assert ["throttled" in process["reason"] for process in case["discarded"]] == [True]
        assert case["processes"][0]["after"]["battery_percent"] == 100
    assert ran.cases[1]["discarded"][0]["after"]["thermal_status"] == 2


def test_a_device_that_stays_hot_is_measured_with_a_warning(bench, rig, tmp_path):
    rig(android=True)
    given = (ADD, "--runner", scripted.runner(tmp_path, before=HEAT_UP), "--cool-timeout=0.2")
    ran = bench(*given, "--repeats=2").ok()
    assert ran.warnings >= {"still-hot", "throttled"}
    assert (len(ran.case["processes"]), len(ran.case["discarded"])) == (2, 1)
    assert bench(*given, "--fail-on=still-hot").refused("still-hot").statuses["warmup"] == "failed"


def test_low_battery_can_be_an_error(bench, rig, tmp_path):
    battery = rig(android=True).data() / "rig/dumpsys/battery"
    battery.write_text(battery.read_text().replace("level: 100", "level: 9"))
    given = (ADD, "--runner", scripted.runner(tmp_path), "--warmup=0")
    assert "low-battery" in bench(*given).ok().warnings
    bench(*given, "--fail-on", "emulator,low-battery").refused("low-battery")


def test_cpus_pins_the_runner(bench, tmp_path):
    runner = scripted.runner(tmp_path, before="grep Cpus_allowed_list /proc/$$/status")
    ran = bench(ADD, *LOCAL, "--runner", runner, "--cpus", "0x1").ok()
    assert ran.case["effective"]["cpus"] == [0]
    assert "Cpus_allowed_list:\t0\n" in (ran.folder / ran.case["processes"][0]["log"]).read_text()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_fixed_performance_mode_is_restored(bench, rig, tmp_path, ending):
    phone = rig(android=True)
    given = (shutil.copy(ADD, tmp_path), "--runner", scripted.hanging(tmp_path))

    def mode():
        return (phone.data() / "rig/cmd.log").read_text().split()[-1]

    ran = bench.start(*given, "--fixed-performance")
    ran.until((phone.data() / "local/tmp/started").exists)
    assert mode() == "true"
    ran.process.send_signal(ending)
    ran.wait()
    if ending == signal.SIGKILL:
        (phone.data() / "local/tmp/calm").touch()
        bench(*given).ok()
    assert mode() == "false"


def test_resuming_does_not_launder_a_throttled_process_or_a_doubt(bench, rig, tmp_path):
    phone = rig(android=True)
    once = f"[ -e /data/local/tmp/once ] || {{ : >/data/local/tmp/once; {HEAT_UP}; ms=9.0; }}"
    given = (ADD, "--runner", scripted.runner(tmp_path, before=once), "--remeasure=0")
    ran = bench(*given, "--fail-on=throttled").refused("throttled")
    (phone.data() / THERMAL).write_text(COOL)
    resumed = bench("--resume", ran.folder, folder=ran.folder).ok()
    assert (resumed.case["stats"]["max_ms"], len(resumed.case["discarded"])) == (2, 1)

    given = (CONV, MODELS / "conv_int8.pte", *LOCAL, "--pairs=2", "--rtol=0", "--atol=0")
    ran = bench(*given, session="compare").ok()
    assert (
        "outputs-differ"
        in bench("--resume", ran.folder, session="compare", folder=ran.folder).warnings
    )


def test_an_unreachable_temperature_does_not_switch_off_throttle_handling(bench, rig, tmp_path):
    phone = rig(android=True)
    once = f"[ -e /data/local/tmp/once ] || {{ : >/data/local/tmp/once; {HEAT_UP}; ms=9.0; }}"
    given = (ADD, "--runner", scripted.runner(tmp_path, before=once), "--max-temperature=5")
    ran = bench.start(*given, "--cool-timeout=3").until("measuring process 1 of 1 again")
    (phone.data() / THERMAL).write_text(COOL)
    assert ran.wait().ok().case["stats"]["max_ms"] == 2
    assert "still-hot" in ran.warnings
