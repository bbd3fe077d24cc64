"""The Python API, with the real runner."""

import os
import pickle
import re
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pandas
import pytest

import benchtasks
from benchtasks import cli
from benchtasks.engine.held import Held
from benchtasks.request import keywords
from tests.e2e import scripted
from tests.e2e.command import MODELS, ROOT, Ran

ADD = MODELS / "add.pte"
EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text())


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("conv.pte", "conv_portable.pte"):
        shutil.copy(ROOT / "examples" / name, tmp_path)


def test_importing_the_package_imports_nothing_of_the_api():
    program = "import sys, benchtasks; print(*(m for m in sys.modules if 'benchtasks.' in m))"
    imported = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT)
    assert imported == b"benchtasks.version\n"
    assert all(hasattr(benchtasks, name) for name in benchtasks.__all__)


def test_it_is_silent_and_leaves_signals_alone(capfd, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setattr(signal, "signal", lambda *_: pytest.fail("a handler was installed"))
    result = benchtasks.bench(ADD, "conv.pte", device="local", threads=[1, 2], output="run")
    assert capfd.readouterr() == ("", "")
    assert isinstance(result, benchtasks.Result)
    assert [case.params["threads"] for case in result.cases] == [1, 2, 1, 2]
    assert result == benchtasks.load("run")
    assert result.folder == Path("run").absolute()


def test_verbose_prints_the_steps_and_the_summary(capfd):
    result = benchtasks.bench(ADD, device="local", verbose=True)
    printed = capfd.readouterr().out
    assert "warmup" in printed
    assert str(result).strip() in printed


def test_it_works_twice_at_once_off_the_main_thread():
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(benchtasks.bench, ADD, device="local", iterations=n) for n in (3, 4)]
    assert [run.result().cases[0].stats.count for run in runs] == [3, 4]
    assert len(benchtasks.load("bench-results").rows()) == 2


def test_a_second_call_sees_a_changed_model():
    first = benchtasks.bench("conv.pte", device="local").cases[0]
    shutil.copy(ADD, "conv.pte")
    assert benchtasks.bench("conv.pte", device="local").cases[0].model.sha256 != first.model.sha256


def test_its_command_repeats_the_same_cases():
    given = {"threads": [1, 2], "tags": {"a": "b c"}, "cleanup": False, "rtol": 1e-5}
    result = benchtasks.bench(ADD, device="local", **given)
    assert cli.main([*shlex.split(result.command)[1:], "--output", "again"]) == 0
    again = benchtasks.load("again")
    assert [(c.id, c.params) for c in again.cases] == [(c.id, c.params) for c in result.cases]
    assert again.tags == {"a": "b c"}


def test_any_setting_of_a_case_can_be_swept_and_the_run_resumed():
    result = benchtasks.bench(ADD, device="local", iterations=[2, 3], output="run")
    assert [case.stats.count for case in result.cases] == [2, 3]
    assert result.command is None
    assert benchtasks.bench(resume="run").cases == result.cases


def test_compare_gives_a_verdict_and_its_gate_raises(tmp_path):
    runners = []
    for ms in ("2.000000", "4.000000"):
        (tmp_path / ms).mkdir()
        runners.append(scripted.runner(tmp_path / ms, ms))
    given = {"device": "local", "runner": runners, "pairs": 2}
    (comparison,) = benchtasks.compare(ADD, **given).comparisons
    assert (comparison.verdict, comparison.ratio) == ("slower", pytest.approx(2))
    with pytest.raises(benchtasks.BenchError) as raised:
        benchtasks.compare(ADD, **given, fail_on_regression=True, output="gated")
    assert raised.value.code == "regression"
    assert benchtasks.load("gated").comparisons[0].verdict == "slower"


@pytest.mark.parametrize(
    ("models", "options", "code", "said"),
    [
        ((), {}, "no-model", "No model"),
        (("missing.pte",), {}, "model-not-found", "missing.pte"),
        (([ADD],), {}, "bad-value", "not a list"),
        ((ADD,), {"thread": 2}, "unknown-option", "did you mean threads"),
        ((ADD,), {"threads": "many"}, "bad-value", "threads must be a whole number"),
        ((ADD,), {"threads": []}, "bad-value", "one or more"),
        ((ADD,), {"iterations": True}, "bad-value", "iterations must be"),
        ((ADD,), {"repeats": [1, 2]}, "bad-value", "repeats must be one value"),
        ((ADD,), {"inputs": [["a"], ["b"]]}, "bad-value", "inputs must be"),
        ((ADD,), {"devices": "local"}, "options-clash", "twice"),
        ((ADD,), {"fail_on_regression": True}, "options-clash", "no verdict"),
        ((ADD,), {"output": "conv.pte"}, "bad-output", "conv.pte"),
    ],
)
def test_a_bad_request_raises(models, options, code, said):
    with pytest.raises(benchtasks.BenchError, match=said) as raised:
        benchtasks.bench(*models, device="local", **options)
    assert raised.value.code == code


@pytest.mark.parametrize("paths", [(), ("nowhere",), ("conv.pte",), (3,)])
def test_loading_what_is_no_result_raises(paths):
    with pytest.raises(benchtasks.BenchError):
        benchtasks.load(*paths)


def test_one_failed_case_leaves_the_others_their_numbers():
    good, bad = benchtasks.bench(ADD, "missing.pte", device="local").cases
    assert good.metrics["latency"].value > 0
    assert (bad.status, bad.error.code, bad.metrics) == ("failed", "model-not-found", {})


def test_runs_and_a_history_make_the_same_frame():
    for name in ("a", "b"):
        sinks = [{"type": "sqlite", "path": "history.db"}]
        benchtasks.bench(ADD, device="local", repeats=2, output=name, sinks=sinks)
    runs, history = (pandas.DataFrame(benchtasks.load(*p).rows()) for p in ("ab", ["history.db"]))
    columns = ["run_id", "case_id", "latency", "memory"]
    assert len(runs) == 2
    assert runs[columns].equals(history[columns])
    assert len(benchtasks.load("a", "b").rows(aggregate=False)) == 4


@pytest.mark.parametrize("devices", [1, 2])
def test_ctrl_c_stops_the_runners_and_keeps_the_run(devices, rig, tmp_path):
    phones = rig(devices)
    call = f"benchtasks.bench({str(ADD)!r}, device='all', runner=sys.argv[1], output='run')"
    program = (
        "import signal, sys, benchtasks\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"try: {call}\n"
        "except KeyboardInterrupt: print('stopped')"
    )
    argv = [sys.executable, "-c", program, scripted.hanging(tmp_path)]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    ran = Ran(argv, tmp_path, tmp_path / "run", env, tmp_path / "log")
    ran.until(lambda: len(list(tmp_path.glob("run/cases/*/check.log"))) == devices)
    ran.process.send_signal(signal.SIGINT)
    assert ran.wait().ok().output == "stopped\n"
    assert ran.result["error"]["code"] == "interrupted"
    scripted.all_gone(phones)


def test_the_docs_first_example_works(capsys):
    exec(EXAMPLES[0], names := {})
    assert "conv.pte threads=2 " in capsys.readouterr().out
    assert names["verdict"] in ("slower", "faster", "equivalent", "inconclusive")


@pytest.mark.parametrize(("frame_ms", "passes"), [("1e9", True), ("0", False)])
def test_the_docs_budget_check_passes_or_fails_with_the_summary(frame_ms, passes, tmp_path):
    (tmp_path / "test_budget.py").write_text(EXAMPLES[1].replace("< 33", f"< {frame_ms}"))
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-m", "pytest"], env=env, capture_output=True, text=True)
    assert done.returncode == (0 if passes else 1), done.stdout
    assert ("Benchmark Results" in done.stdout) != passes


def test_the_docs_frame_has_a_latency_for_each_thread_count():
    exec(EXAMPLES[2], names := {})
    assert list(names["frame"]["threads"]) == [1, 2]
    assert (names["frame"]["latency"] > 0).all()


def test_this_machine_never_stands_in_for_a_phone(rig):
    rig(devices=0)
    with pytest.raises(benchtasks.BenchError, match="no-device"):
        benchtasks.bench(ADD)


def test_compare_never_returns_a_verdict_on_something_else_or_on_nothing():
    with pytest.raises(benchtasks.BenchError, match="models and threads vary"):
        benchtasks.compare(ADD, "conv.pte", device="local", threads=[1, 2])
    with pytest.raises(benchtasks.BenchError, match="model-not-found") as raised:
        benchtasks.compare(ADD, "a.pte", "b.pte", device="local", threads=[1, 2], pairs=2)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert str(copy) == str(raised.value)
    assert len(benchtasks.load(copy.folder).comparisons) == 3


def test_keywords_mean_what_they_seem_to():
    tags = {"type": "int8", "path": "x"}
    result = benchtasks.bench(
        model=ADD, device="local", tags=tags, name="study", threads=range(1, 3)
    )
    assert (result.tags, result.name, len(result.cases)) == (tags, "study", 2)
    assert keywords.texts((), {"cpus": [0, 1]}, Path()) == {"cpus": ["0-0,1-1"]}
    for unfit in ({"inputs": [numpy.ones(4)]}, {"validate": lambda: 0}, {"threads": {1, 2}}):
        with pytest.raises(benchtasks.BenchError, match="bad-value"):
            benchtasks.bench(ADD, device="local", **unfit)


def test_a_run_that_the_caller_ends_is_not_recorded_as_a_success(monkeypatch):
    monkeypatch.setattr(Held, "measure", lambda *_: sys.exit(3))
    with pytest.raises(SystemExit):
        benchtasks.bench(ADD, device="local", output="run")
    assert benchtasks.load("run").error.message == "Stopped by SystemExit."


def test_a_row_is_loaded_once():
    benchtasks.bench(ADD, device="local", output="run", sinks={"sqlite": "h.db"})
    assert (
        len(benchtasks.load("h.db", "h.db").rows())
        == len(benchtasks.load("h.db", "run").rows())
        == 1
    )
