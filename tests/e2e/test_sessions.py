"""The two front ends, and the sessions that stand alone."""

import json
import os
import re
import subprocess
import sys
import tomllib

import nox
import pytest

from benchtasks.devices.keeper import LINGER_SECONDS
from tests.e2e.command import MODELS, ROOT

CONV = MODELS / "conv_xnnpack.pte"
LOCAL = ("--device", "local")


def snapshot(*folders):
    return {path: path.stat().st_mtime_ns for top in folders for path in top.rglob("*")}


def test_the_script_header_repeats_the_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert nox.project.load_toml(ROOT / "noxfile.py")["dependencies"] == project["dependencies"]


def test_bare_nox_selects_no_benchmark():
    argv = [sys.executable, "-m", "nox", "--list"]
    listed = subprocess.check_output(argv, cwd=ROOT, text=True).splitlines()
    assert {line.split()[1] for line in listed if line[:2] == "* "} == {
        "lint",
        "typecheck",
        "tests",
    }
    assert any(line.startswith("- build-runner(xnnpack+vulkan)") for line in listed)


@pytest.mark.parametrize("nox", [None, []])
def test_help_prints_the_options_once_and_runs_nothing(bench, cache_dir, nox):
    ran = bench(CONV, "--help", nox=nox).ok()
    assert ran.output.count("--num-threads N") == 1
    assert not ran.folder.exists()
    assert not list(cache_dir.iterdir())


def test_any_backend_set_prebuilds_without_a_model(bench):
    ran = bench(*LOCAL, session="build-runner(XNNPACK+portable)", nox=[]).ok()
    assert list(ran.steps) == ["configure", "build-runner"]
    assert bench(CONV, *LOCAL).ok().statuses["build-runner"] == "cached"
    bench(*LOCAL, session="build-runner(vulkan)", nox=[]).refused("missing-backend")


@pytest.mark.parametrize("options", [["-j2"], ["-j2", "--allow-parallel"]])
def test_parallel_nox_is_refused(bench, options):
    bench(CONV, *LOCAL, nox=options).refused("parallel-nox")


def test_a_session_run_alone_says_what_is_missing(bench, cache_dir):
    bench(CONV, *LOCAL, nox=["--no-dependencies"]).refused("not-built")
    bench(CONV, *LOCAL, session="build-runner", nox=["--no-dependencies"]).refused("not-configured")


def test_bench_alone_pushes_what_is_gone(bench, rig):
    rig()
    bench(CONV, session="build-runner").ok()
    ran = bench(CONV, nox=["--no-dependencies"]).ok()
    assert ran.steps["bench"]["bytes_pushed"] > CONV.stat().st_size


def test_plan_changes_nothing_and_says_why(bench, rig, cache_dir):
    device = rig()
    before = snapshot(cache_dir, device.data() / "local")
    given = (MODELS / "dynamic.pte", "--input", MODELS / "dynamic.input0.npy", "gone.pte")
    ran = bench(*given, "--num-threads=1", "--num-threads=2", session="plan").ok()
    assert snapshot(cache_dir, device.data() / "local") == before
    assert not ran.folder.exists()
    for text in ("4 cases", "would run", "first build", "not on the device", "model-not-found"):
        assert text in ran.output


def test_plan_agrees_with_the_run(bench):
    ran = bench(CONV, *LOCAL).ok()
    printed = bench(CONV, *LOCAL, "--log-format=json", session="plan").ok().output
    events = [json.loads(line) for line in printed.splitlines()]
    assert [e["case"] for e in events if e["event"] == "plan.case"] == [ran.case["id"]]
    statuses = {e["step"]: e["status"] for e in events if e["event"] == "plan.task"}
    assert statuses == bench(CONV, *LOCAL).ok().statuses


def test_devices_lists_targets_and_what_is_missing(bench, rig):
    device = rig(android=True)
    ran = bench(session="devices").ok()
    rows = {line.split()[0]: line for line in ran.output.splitlines() if line.strip()}
    assert "android-" in rows[device.serials[0]]
    assert "ready" in rows["local"]
    assert "NDK" in ran.output


def test_clean_empties_the_cache(bench, cache_dir):
    bench(CONV, *LOCAL, session="configure").ok()
    assert "freed" in bench(session="clean").ok().output
    assert not list(cache_dir.rglob("*.so"))


def test_report_merges_runs_without_a_device(bench, tmp_path):
    runs = [bench(CONV, *LOCAL, folder=tmp_path / "all" / name).ok() for name in "ab"]
    ran = bench(tmp_path / "all", "--sink", "csv=all.csv", session="report").ok()
    assert [case["run_id"] for case in ran.cases] == [run.result["run_id"] for run in runs]
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 3
    assert (bench(runs[0].folder, session="report").ok().folder / "report.html").exists()
    bench(tmp_path / "none", session="report").refused("result-not-found")


def test_sessions_outside_the_chain_stand_and_fail_by_themselves(bench):
    first = ["-s", "build-runner(vulkan)", "build-runner(xnnpack)"]
    argv = [sys.executable, "-m", "nox", "-f", ROOT / "noxfile.py", *first, "bench", "--"]
    given = [CONV, *LOCAL, "--output", "out"]
    done = subprocess.run([*argv, *given], cwd=bench.cwd, capture_output=True, text=True)
    outcomes = dict(re.findall(r"\* (\S+): (\w+)", done.stderr))
    assert {name for name, outcome in outcomes.items() if outcome != "success"} == {first[1]}
    assert json.loads((bench.cwd / "out/result.json").read_text())["cases"][0]["status"] == "ok"
    bench(session="build-runner()").refused("unknown-command")


WIPING = """\
import pathlib, time, nox
from benchtasks.sessions import register
register()

@nox.session(python=False)
def wipe(session):
    (model,) = pathlib.Path("store").glob("*/*.pte")
    model.unlink()
    time.sleep({})
"""


@pytest.mark.parametrize("seconds", [0, 2 * LINGER_SECONDS], ids=["lease kept", "lease ended"])
def test_what_another_session_removes_between_two_steps_is_pushed_again(bench, seconds):
    given = [CONV, *LOCAL, "--push-dir", bench.cwd / "store"]
    bench(*given, session="push").ok()
    (bench.cwd / "noxfile.py").write_text(WIPING.format(seconds))
    argv = [sys.executable, "-m", "nox", "-s", "push", "wipe", "bench", "--", *given]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(argv, cwd=bench.cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "a file was deleted on the device" in " ".join(done.stdout.split())
