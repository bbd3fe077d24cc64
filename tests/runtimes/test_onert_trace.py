"""ONE's trace, from what the real library wrote."""

import json
import shutil
from pathlib import Path

import pytest

from benchtasks.errors import BenchError
from benchtasks.runtimes.onert import trace

CAPTURE = Path(__file__).parents[1] / "data/captures/onert"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(CAPTURE, tmp_path / "case"))


def summary(folder):
    return json.loads((folder / "trace.json").read_text())


def test_the_profile_has_each_operator_with_its_backend(folder):
    profile = trace.profile(folder, skipped=0)
    assert [(op.name, op.kind, op.backend, op.calls) for op in profile.operators] == [
        ("@0 FullyConnected", "FullyConnected", "cpu", 1),
        ("@1 FullyConnected", "FullyConnected", "cpu", 1),
    ]
    assert (
        int(profile.total_ms * 1000)
        == summary(folder)["Execution_Data"]["runtime"]["Graph"]["Avg_Time"]
    )
    assert json.loads((folder / profile.trace).read_text())["traceEvents"]


def test_warm_up_is_taken_out_of_the_profile_and_the_summary(folder):
    runs = trace.profile(folder, skipped=0).runs
    timeline = folder / "trace.chrome.json"
    text = timeline.read_text()
    first_run = text[text.index("[") + 1 : text.index('"ph" : "B", "ts" : "568982962"')]
    slow_run = first_run.rpartition("\n")[0].replace("568982937", "1000")
    timeline.write_text(text.replace("[", "[" + slow_run, 1))
    (folder / "trace.json").write_text("{}")

    assert trace.profile(folder, skipped=1).runs == runs
    assert summary(folder) == summary(CAPTURE)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text('{"traceEvents": [')])
def test_a_missing_or_cut_trace_is_an_error(folder, damage):
    damage(folder / "trace.chrome.json")
    with pytest.raises(BenchError) as caught:
        trace.profile(folder, skipped=0)
    assert caught.value.code == "no-tracer"
