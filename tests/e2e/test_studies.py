"""Many cases on many devices."""

import csv
import shutil
import signal

from tests.e2e import scripted
from tests.e2e.command import MODELS, ROOT

ADD = MODELS / "add.pte"


def test_the_example_on_two_adb_devices_and_ssh_survives_an_unplugged_one(bench, rig, sshd):
    phones = rig(devices=2)
    devices = [w for name in (*phones.serials, sshd.url) for w in ("--device", name)]
    given = ("--config", ROOT / "examples/experiment.yaml", *devices, "--sink", "csv=rows.csv")
    ran = bench.start(*given, "--cooldown=0.1")
    ran.until(lambda: any(ran.folder.glob("cases/*/process-2.log")))
    phones.unplug(1)

    assert ran.wait().status == 1
    assert len(ran.cases) == 18
    lost = [case for case in ran.cases if case["status"] != "ok"]
    assert {(case["device"]["id"], case["error"]["code"]) for case in lost} == {
        (phones.serials[1], "device-lost")
    }
    assert "--resume" in ran.output

    finished = [case for case in ran.cases if case["status"] == "ok"]
    phones.replug(1)
    resumed = bench("--resume", ran.folder, folder=ran.folder).ok()
    assert all(case in resumed.cases for case in finished)
    assert {(case["status"], len(case["processes"])) for case in resumed.cases} == {("ok", 3)}
    with (bench.cwd / "rows.csv").open(encoding="utf-8-sig") as file:
        rows = [
            (row["device_id"], row["model_name"], row["threads"]) for row in csv.DictReader(file)
        ]
    assert len(set(rows)) == len(rows) == 18


def test_repeats_go_round_robin(bench):
    ran = bench(ADD, "--device=local", "--num-threads=1", "--num-threads=2", "--repeats=3").ok()
    starts = [(p["started"], c["params"]["threads"]) for c in ran.cases for p in c["processes"]]
    assert [threads for _, threads in sorted(starts)] == [1, 2] * 3
    assert all(case["stats"]["ci_ms"] for case in ran.cases)


def test_models_that_exceed_the_store_all_run_and_are_pushed_once(bench, rig, tmp_path):
    phone = rig()
    models = [tmp_path / f"m{n}.pte" for n in range(4)]
    for n, model in enumerate(models):
        model.write_bytes(ADD.read_bytes() + bytes([n]) * 400_000)
    given = (*models, "--runner", runner := scripted.runner(tmp_path), "--repeats=2")
    ran = bench(*given, "--push-dir", "/data/small/store").ok()
    pushed = sum(step.get("bytes_pushed", 0) for step in ran.steps.values())
    assert pushed == sum(path.stat().st_size for path in (*models, runner))

    bench(*given, "--store-cap", "100kB").ok()
    assert scripted.stored(phone) == ["m3.pte", "scripted_runner"]


def test_resume_after_a_kill_drops_what_was_measured_with_another_model(bench, rig, tmp_path):
    phone = rig()
    model = shutil.copy(ADD, tmp_path)
    wait = "{ : >started; sleep 987; }"
    second = f"cd /data/local/tmp; [ ! -e once ] || [ -e calm ] || {wait}; : >once"
    ran = bench.start(model, "--runner", scripted.runner(tmp_path, before=second), "--repeats=3")
    ran.until((phone.data() / "local/tmp/started").exists).process.send_signal(signal.SIGKILL)
    ran.wait()

    (phone.data() / "local/tmp/calm").touch()
    bench("--resume", ran.folder, "--repeats=9", folder=ran.folder).refused("cannot-resume")
    with open(model, "ab") as file:
        file.write(bytes(16))
    case = bench("--resume", ran.folder, folder=ran.folder).ok().case
    assert (len(case["processes"]), len(case["discarded"])) == (3, 1)


def test_sdb_by_bridge(bench, sdb, tmp_path):
    given = (ADD, "--runner", scripted.runner(tmp_path), "--push-dir", sdb.push_dir)
    assert bench(*given, "--bridge", "sdb").ok().case["device"]["id"] == sdb.url


def test_a_password_reaches_no_output(bench, sshd, tmp_path):
    sshd.configure("PubkeyAuthentication no")
    given = (ADD, "--runner", scripted.runner(tmp_path), "--device", sshd.url)
    ran = bench(*given, env={"BENCHTASKS_SSH_PASSWORD": sshd.password}).ok()
    written = [path.read_text(errors="replace") for path in ran.folder.rglob("*") if path.is_file()]
    assert not any("ecret" in text for text in (ran.output, *written))
