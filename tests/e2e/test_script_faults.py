"""The ten faults of benchmark_android.sh, none of which benchtasks has."""

import csv
import os
import shutil
import signal

import pytest
from markdown_it import MarkdownIt

from tests.e2e import scripted
from tests.e2e.command import MODELS
from tests.standins import checkout

ADD, CONV = MODELS / "add.pte", MODELS / "conv_xnnpack.pte"


@pytest.fixture(scope="module")
def logcat_runner(tmp_path_factory):
    """Named executor_runner, so the rig sends its log to logcat as Android does."""
    top = checkout.make_checkout(tmp_path_factory.mktemp("checkout"))
    return checkout.make_runner(top, static=False)


def test_1_runs_at_once_keep_their_own_results(bench, rig, logcat_runner):
    rig()
    counts = (20, 30, 40, 50)
    runs = [bench.start(CONV, "--runner", logcat_runner, "--iterations", n) for n in counts]
    for ran, count in zip(runs, counts, strict=True):
        (process,) = ran.wait().ok().case["processes"]
        log = (ran.folder / process["log"]).read_text()
        assert len(process["samples_ms"]) == count
        assert log.count("Iteration ") == log.count(f" of {count + 1}: ") == count + 1


def test_2_an_edited_source_is_rebuilt(bench, rig, tmp_path):
    rig(android=True)
    top, env = checkout.make_checkout(tmp_path), checkout.environment(tmp_path)
    first = bench(CONV, "--source", top, env=env).ok()
    checkout.set_work(top, 200_000)
    second = bench(CONV, "--source", top, env=env).ok()
    assert "kernel.h" in second.steps["build-runner"]["reason"]
    assert second.case["runner"]["sha256"] != first.case["runner"]["sha256"]


def test_3_a_changed_model_with_the_same_size_and_mtime_is_pushed(bench, rig, tmp_path):
    store = rig().data() / "local/tmp/benchtasks"
    model = tmp_path / "m.pte"
    model.write_bytes(CONV.read_bytes())
    bench(model).ok()
    before = model.stat()
    changed = CONV.read_bytes()[:-1] + bytes([CONV.read_bytes()[-1] ^ 1])
    model.write_bytes(changed)
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert bench(model).ok().steps["push"]["bytes_pushed"] == before.st_size
    assert changed in [path.read_bytes() for path in store.glob("*/m.pte")]


def test_4_warmup_happens_in_the_measured_process(bench, tmp_path):
    cold_start = "ms=2.0; [ $i != 1 ] || ms=50.0"
    ran = bench(ADD, "--device", "local", "--runner", scripted.runner(tmp_path, each=cold_start))
    assert ran.ok().case["processes"][0]["warmup_ms"] == [50]
    assert ran.case["stats"]["max_ms"] == 2


def test_5_relative_paths_start_where_the_user_is(bench, tmp_path):
    (tmp_path / "sub").mkdir()
    shutil.copy(ADD, tmp_path / "sub/here.pte")
    given = ("here.pte", "--device", "local", "--sink", "csv=rows.csv")
    bench(*given, nox=[], cwd=tmp_path / "sub").ok()
    assert (tmp_path / "sub/rows.csv").exists()


def test_6_no_timings_is_a_failure(bench, tmp_path):
    ran = bench(ADD, "--device", "local", "--runner", scripted.runner(tmp_path, before="exit 0"))
    assert ran.status == 1
    assert (ran.case["status"], ran.case["stats"]) == ("failed", None)


def test_7_zero_iterations_is_refused(bench):
    bench(ADD, "--device", "local", "--iterations", "0").refused("bad-value")


def test_8_thousands_of_iterations_all_arrive_through_logcat(bench, rig, logcat_runner):
    device = rig()
    ran = bench(CONV, "--runner", logcat_runner, "--iterations", "5000").ok()
    assert "Iteration 5001 of 5001" in (device.data() / "rig/log").read_text()
    assert ran.case["stats"]["count"] == 5000


@pytest.mark.parametrize("name", ["a b'(c); touch pwned.pte", "=1+1 <b>'x\";.pte", "$(id)\n`é.pte"])
def test_9_a_name_stays_text(bench, rig, tmp_path, name):
    device = rig()
    shutil.copy(CONV, tmp_path / name)
    sinks = ("--sink", "csv=o.csv", "--sink", "html=o.html", "--sink", "markdown=o.md")
    assert bench(name, "--etdump", *sinks).ok().case["model"]["name"] == name
    assert name in scripted.stored(device)
    assert not list(device.data().rglob("pwned*"))
    with (tmp_path / "o.csv").open(encoding="utf-8-sig", newline="") as rows:
        assert next(csv.DictReader(rows))["model_name"] == "'" * name.startswith("=") + name
    rendered = MarkdownIt("gfm-like", {"linkify": False}).render((tmp_path / "o.md").read_text())
    assert "<b>'x" not in (tmp_path / "o.html").read_text() + rendered


@pytest.mark.parametrize("nox", [None, []])
def test_10_ctrl_c_cleans_up_and_logcat_is_left_alone(bench, rig, tmp_path, nox):
    device = rig(android=True)
    (device.data() / "rig/log").write_text(theirs := "1.000 1 I Other someone else's line\n")
    (temporary := tmp_path / "tmp").mkdir()
    given = (ADD, "--runner", scripted.hanging(tmp_path), "--cleanup")
    ran = bench.start(*given, nox=nox, env={"TMPDIR": str(temporary)})
    ran.until((device.data() / "local/tmp/started").exists).process.send_signal(signal.SIGINT)

    assert ran.wait().status == 130
    assert (ran.result["error"]["code"], ran.case["status"]) == ("interrupted", "pending")
    scripted.all_gone(device)
    assert scripted.stored(device) == ["scripted_runner"]
    assert not list(temporary.iterdir())
    assert (device.data() / "rig/log").read_text().startswith(theirs)
