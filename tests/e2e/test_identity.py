"""A device is known by what it is, whatever address leads to it; and a silent one is given up."""

import csv
import json
import os
import signal
import sys

import pytest

from benchtasks.devices import identity
from benchtasks.results import merge, naming
from tests.e2e import scripted
from tests.e2e.command import MODELS, ROOT, Ran

ADD = MODELS / "add.pte"


def interrupted(bench, *words):
    """A run of four processes, stopped in the pause after its first."""
    ran = bench.start(ADD, "--repeats=4", "--cooldown=1", "--warmup=0", *words)
    journal = ran.folder / "journal.jsonl"
    ran.until(lambda: journal.exists() and '"process":' in journal.read_text())
    ran.process.send_signal(signal.SIGINT)
    return ran.wait().refused("interrupted")


def test_resuming_on_another_device_is_refused_and_changes_nothing(bench, rig):
    phones = rig()
    ran = interrupted(bench)
    before = (ran.folder / "result.json").read_bytes()
    phones.swap(0, now=1)
    refused = bench("--resume", ran.folder, folder=ran.folder).refused("cannot-resume")
    soc = ran.case["device"]["facts"].get("soc")  # the host's, where it has a name
    chip = f"{soc}, " if soc else ""
    assert f"Rig 2 ({chip}RIG0002), not Rig 1 ({chip}RIG0001)" in refused.output
    assert (ran.folder / "result.json").read_bytes() == before
    phones.swap(0, now=0)
    assert len(bench("--resume", ran.folder, folder=ran.folder).ok().case["processes"]) == 4


def test_resuming_finds_the_device_at_a_new_address(bench, rig):
    phones = rig(devices=2)
    ran = interrupted(bench, "--device", phones.serials[0])
    first = ran.case
    phones.swap(0, now=2)
    phones.swap(1, now=0)
    resumed = bench("--resume", ran.folder, folder=ran.folder).ok()
    assert f"{phones.serials[0]} is now attached as {phones.serials[1]}" in resumed.output
    assert (resumed.case["id"], resumed.case["device"]) == (first["id"], first["device"])
    assert resumed.case["processes"][0] == first["processes"][0]
    assert not list(phones.data(2).rglob("*.pte"))


def test_a_history_follows_the_device_and_not_the_address(bench, rig):
    phones = rig()
    runs = [bench(ADD).ok(), bench(ADD, "--device", phones.connect_again()).ok()]
    phones.swap(0, now=1)
    runs.append(bench(ADD, "--device", phones.serials[0]).ok())
    # The first again, as a release that knew no identities would have stored it.
    old = json.loads(json.dumps(runs[0].result).replace(runs[0].result["run_id"], "old"))
    old["started"] = "2020-01-01T00:00:00+00:00"
    del old["cases"][0]["series_id"], old["cases"][0]["device"]["identity"]
    (bench.cwd / "old.json").write_text(json.dumps(old))

    merged = merge.load([*(ran.folder for ran in runs), bench.cwd / "old.json"], "all")
    series = {name.split()[-2]: own for name, own in naming.histories(merged).items()}
    assert series == {"RIG0001": [3, 0, 1], "RIG0002": [2]}
    bench(*(ran.folder for ran in runs), "--sink=csv=rows.csv", session="report").ok()
    rows = list(csv.DictReader((bench.cwd / "rows.csv").read_text("utf-8-sig").splitlines()))
    assert [row["device_identity"] for row in rows] == ["RIG0001", "RIG0001", "RIG0002"]
    assert rows[0]["series_id"] == rows[1]["series_id"] != rows[2]["series_id"]


def test_a_device_that_is_listed_twice_is_one(bench, rig):
    phones = rig()
    again = phones.connect_again()
    assert len(bench(ADD, "--device=all").ok().cases) == len(bench(ADD).ok().cases) == 1
    assert bench(ADD, "--device=all", "--device", again).ok().case["device"]["id"] == again
    assert bench(session="devices").ok().output.count("again; --device all takes it once") == 1
    bench(ADD, "--device=all", session="compare").refused("nothing-to-compare")
    for session in ("bench", "compare"):
        both = ("--device", phones.serials[0], "--device", again)
        assert again in bench(ADD, *both, session=session).refused("same-device").output


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("serial R58M123", "R58M123"),
        ("serial 0123456789ABCDEF", None),
        ("serial ", None),
        ("machine ", None),
        ("machine uninitialized", None),
    ],
)
def test_a_placeholder_is_no_identity(said, expected):
    assert identity.of(f"@uname Linux\n@identity {said}\n@instance a/b/\n") == expected


def test_a_machine_id_is_not_given_away():
    assert identity.of("@identity machine 4c4c4544") not in (None, "4c4c4544")


@pytest.mark.parametrize(
    ("short", "stop"), [("PATIENCE_SECONDS", False), ("LEAVING_SECONDS", True)]
)
def test_a_frozen_device_is_waited_for_only_once(short, stop, rig, tmp_path):
    """One limit is made short and the others endless, so any further wait would hang."""
    phones = rig()
    program = (
        "import sys\n"
        "from benchtasks.devices import lease\n"
        "lease.BEAT_SECONDS, lease.PATIENCE_SECONDS, lease.LEAVING_SECONDS = 0.2, 9999, 9999\n"
        "from benchtasks.devices import adb_link\n"
        f"adb_link.SILENCE_SECONDS, lease.{short} = 9999, 5\n"
        "from benchtasks import cli\n"
        "sys.exit(cli.main())"
    )
    words = ["bench", ADD, "--runner", scripted.hanging(tmp_path), "--cleanup", "--output=run"]
    argv = [sys.executable, "-c", program, *map(str, words), "--fixed-performance"]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    ran = Ran(argv, tmp_path, tmp_path / "run", env, tmp_path / "log")
    ran.until((phones.data() / "local/tmp/started").exists)
    phones.send_signal(0, signal.SIGSTOP)
    if stop:
        ran.process.send_signal(signal.SIGINT)
    ran.wait().refused("interrupted" if stop else "device-lost")
    assert {"cleanup-failed", "fixed-performance-left-on"} <= ran.warnings
