"""The main job, with the real runner: on this machine and on a real adbd."""

import contextlib
import hashlib
import json
import os
import pty
import re
import shutil
import signal
import statistics
import subprocess
import sys

import pytest

from tests.e2e import scripted
from tests.e2e.command import MODELS, ROOT

CONV = MODELS / "conv_xnnpack.pte"
LOCAL = ("--device", "local")
CHAIN = ["configure", "build-runner", "push", "warmup", "bench"]


def test_nox_measures_a_model_and_writes_the_contract(bench):
    ran = bench(CONV, *LOCAL, "--iterations=7", "--warmup", "2", "--tag", "a=b c", nox=[]).ok()

    case, result = ran.case, ran.result
    (process,) = case["processes"]
    assert (result["schema"], result["tags"], case["status"]) == (1, {"a": "b c"}, "ok")
    assert (len(process["warmup_ms"]), len(process["samples_ms"])) == (2, 7)
    assert case["stats"]["median_ms"] == pytest.approx(statistics.median(process["samples_ms"]))
    assert case["model"]["sha256"] == hashlib.sha256(CONV.read_bytes()).hexdigest()
    assert (case["runtime"], case["backends"]) == ("executorch", ["xnnpack"])
    assert (case["device"]["id"], case["device"]["kind"]) == ("local", "local")
    assert case["params"]["threads"] is None
    assert case["effective"]["threads"] >= 1
    assert case["runner"]["build"]["cmake_args"]
    assert result["command"].startswith("benchtasks bench ")
    assert list(ran.steps) == CHAIN
    for event in ran.events:
        assert event.keys() >= {"timestamp", "level", "run_id", "session", "event"}
        assert event["run_id"] == result["run_id"]
    for label in ("Model", "Device", "Warmup", "Load", "Benchmark", "Average", "Min", "Max"):
        assert f"\n{label}: " in ran.output
    assert "float32[1, 3, 32, 32]" in ran.output


def test_a_second_run_reruns_only_the_measurement(bench, rig, tmp_path):
    device = rig()
    model = shutil.copy(CONV, tmp_path / "m.pte")
    first = bench(model).ok()
    assert first.case["device"]["id"] == device.serials[0]
    assert first.steps["push"]["bytes_pushed"] > 10_000_000

    again = bench(model).ok()
    assert list(again.statuses.values()) == ["cached", "cached", "cached", "ran", "ran"]
    assert again.steps["push"]["bytes_pushed"] == 0
    assert again.case["id"] == first.case["id"]
    assert "--cleanup" in again.output

    shutil.copy(MODELS / "conv_int8.pte", model)
    assert bench(model).ok().steps["push"]["bytes_pushed"] == os.path.getsize(model)


def test_damage_on_the_device_is_noticed_and_replaced(bench, rig):
    store = rig().data() / "local/tmp/benchtasks"
    bench(CONV).ok()
    (model,) = store.glob("*/conv_xnnpack.pte")
    model.chmod(0o644)
    model.write_bytes(bytes(CONV.stat().st_size))
    next(store.glob("*/lib*.so")).unlink()

    ran = bench(CONV).ok()
    assert [task["status"] for task in ran.tasks("push")] == ["ran", "ran"]
    assert model.read_bytes() == CONV.read_bytes()
    assert bench(CONV, "--verify").ok().statuses["push"] == "cached"


def test_a_changed_definition_rebuilds_and_changing_back_does_not(bench):
    bench(*LOCAL, session="build-runner").ok()
    changed = bench(*LOCAL, "-DUNUSED=e2e", session="configure").ok()
    assert changed.statuses == {"configure": "ran"}
    assert "UNUSED" in changed.steps["configure"]["reason"]
    assert set(bench(*LOCAL, session="build-runner").ok().statuses.values()) == {"cached"}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("add", []),
        ("conv_portable", []),
        ("conv_int8", ["--atol", "2e-3"]),
        ("dynamic", []),
        ("external", ["--data", MODELS / "external.ptd"]),
        ("int_inputs", []),
        ("two_methods.encode", ["--method", "encode"]),
    ],
)
def test_models_match_their_expected_outputs(bench, name, options):
    inputs = [w for path in sorted(MODELS.glob(f"{name}.input*")) for w in ("--input", path)]
    model = MODELS / f"{name.partition('.')[0]}.pte"
    ran = bench(model, *LOCAL, *inputs, "--expect", MODELS / f"{name}.expected0.npy", *options)
    assert "outputs match" in ran.ok().case["checked"]


def test_a_wrong_output_fails_the_case_even_without_the_warmup_step(bench):
    wrong = (CONV, *LOCAL, "--warmup", "0", "--expect", MODELS / "conv_xnnpack.expected0.npy")
    for ran in (bench(*wrong), bench(*wrong, nox=["--no-dependencies"])):
        assert ran.refused("output-mismatch").case["stats"] is None
        assert ran.case["processes"] == []


def test_validate_gets_the_case_folder(bench, tmp_path):
    (tmp_path / "check.sh").write_text('test -s "$1/output-0.bin" && test -s "$1/check.log"')
    assert "--validate passed" in bench(CONV, *LOCAL, "--validate", "sh check.sh").case["checked"]
    assert "no good" in bench(CONV, *LOCAL, "--validate", "echo no good; false").output
    bench(CONV, *LOCAL, "--validate", "false").refused("validation-failed")


def test_warnings_can_be_made_errors(bench):
    model = MODELS / "nan.pte"
    assert bench(model, *LOCAL).ok().warnings >= {"non-finite-output", "no-delegate"}
    bench(model, *LOCAL, "--fail-on", "Non-Finite-Output").refused("non-finite-output")
    assert "low-battery" in bench(model, "--fail-on", "low-batery").refused("bad-value").output


def test_one_failed_case_leaves_the_others(bench):
    ran = bench(MODELS / "conv_vulkan.pte", CONV, *LOCAL, nox=[])
    assert ran.status == 1
    assert [case["status"] for case in ran.cases] == ["failed", "ok"]
    assert "vulkan" in ran.cases[0]["error"]["message"].lower()
    assert not any("vulkan" in task["task"] for task in ran.tasks("push"))


def test_cleanup_removes_models_and_inputs_but_keeps_the_runner(bench, rig):
    device = rig()
    given = (CONV, "--input", MODELS / "conv_xnnpack.input0.bin", "--cleanup")
    bench(*given).ok()
    bench(*given, "--validate", "false").refused("validation-failed")
    assert "benchtasks-executorch" in scripted.stored(device)
    assert not [name for name in scripted.stored(device) if "conv" in name or "output" in name]

    bench("--device", device.serials[0], session="clean").ok()
    assert scripted.stored(device) == []


def test_a_second_run_waits_and_names_the_holder(bench, rig, tmp_path):
    device = rig()
    given = (MODELS / "add.pte", "--runner", scripted.hanging(tmp_path))
    first = bench.start(*given).until((device.data() / "local/tmp/started").exists)
    second = bench.start(*given).until("Waiting for")
    assert first.result["run_id"] in second.output
    (device.data() / "local/tmp/calm").touch()
    first.process.kill()
    second.wait().ok()


def test_json_log_format_prints_only_events(bench):
    ran = bench(CONV, *LOCAL, "--log-format", "json").ok()
    assert [json.loads(line) for line in ran.output.splitlines()] == ran.events


def test_etdump_is_traced_apart_and_shown(bench):
    ran = bench(CONV, *LOCAL, "--etdump", nox=[]).ok()
    profile = ran.case["profile"]
    assert any("Convolution" in operator["name"] for operator in profile["operators"])
    assert len(ran.case["processes"]) == 1
    dump = ran.output.partition("ETDump:")[2].split()[0]
    assert dump.endswith("conv_xnnpack.etdump")

    alone = bench(dump, session="etdump-inspect", nox=[]).ok()
    assert alone.statuses == dict.fromkeys(CHAIN, "skipped") | {"etdump-inspect": "ran"}
    assert alone.case["profile"]["total_ms"] == pytest.approx(profile["total_ms"])


def test_an_earlier_run_in_the_output_folder_is_kept(bench, tmp_path):
    first = bench(CONV, *LOCAL, folder=tmp_path / "out").ok().result
    second = bench(CONV, *LOCAL, folder=tmp_path / "out").ok()
    (kept,) = second.folder.glob("earlier/*/result.json")
    assert json.loads(kept.read_text()) == first
    assert {event["run_id"] for event in second.events} == {second.result["run_id"]}


@pytest.mark.parametrize(
    "command",
    [
        'test -s "$BENCHTASKS_CASE_DIR/output-0.bin"',
        'if test -s "$1/check.log"; then true; else false; fi',
        "sh -c 'test -s \"$1/check.log\"' sh 2>&1",
        "true | cat;",
    ],
)
def test_validate_takes_any_shell_command(bench, command):
    assert "--validate passed" in bench(CONV, *LOCAL, "--validate", command).ok().case["checked"]


def test_a_failed_profile_leaves_the_latency(bench, tmp_path):
    ran = bench(MODELS / "add.pte", *LOCAL, "--runner", scripted.runner(tmp_path), "--etdump")
    assert (ran.status, ran.statuses["etdump-inspect"]) == (1, "failed")
    assert (ran.case["stats"]["median_ms"], ran.case["profile"]) == (2, None)
    assert "profile-failed" in ran.warnings
    assert ran.result["error"]["code"] in ran.output


def test_ctrl_c_does_not_wait_for_another_run_in_order_to_clean_up(bench, rig, tmp_path):
    device = rig()
    given = (MODELS / "add.pte", "--runner", scripted.hanging(tmp_path))
    holder = bench.start(*given).until((device.data() / "local/tmp/started").exists)
    waiter = bench.start(*given, "--cleanup").until("Waiting for")
    waiter.process.send_signal(signal.SIGINT)
    assert (waiter.wait().status, holder.process.poll()) == (130, None)


def test_a_terminal_gets_live_progress(tmp_path):
    leader, follower = pty.openpty()
    runner = scripted.runner(tmp_path, each="sleep 0.1")
    argv = [sys.executable, "-m", "benchtasks", "bench", MODELS / "add.pte", "--runner", runner]
    env = os.environ | {"PYTHONPATH": str(ROOT), "TERM": "xterm", "COLUMNS": "200", "LINES": "9"}
    with subprocess.Popen([*argv, *LOCAL], cwd=tmp_path, env=env, stdout=follower):
        os.close(follower)
        shown = b""
        with contextlib.suppress(OSError), open(leader, "rb", buffering=0) as screen:
            while chunk := screen.read(4096):
                shown += chunk
    assert re.search(rb"process 1 of 1, iteration \d+ of 11 \(.*\r\n\r\x1b\[1A", shown)
    assert b"Average:" in shown


def test_the_line_of_several_processes_gives_their_latency_and_not_a_median(bench):
    ran = bench(MODELS / "add.pte", "--device", "local", "--repeats", 3).ok()
    (said,) = re.findall(r"3 processes, latency (\S+) ms", ran.output)
    assert float(said) == pytest.approx(ran.case["metrics"]["latency"]["value"], rel=0.01)
