"""github-action-benchmark, Bencher and Mako."""

import json
import re
from pathlib import Path

import pytest

from benchtasks.errors import BenchError
from benchtasks.results import sinks
from benchtasks.results.merge import merge
from benchtasks.results.model import Process, Stats
from tests.results.examples import AWKWARD, awkward, case, failed, pending, run

CAPTURE = Path(__file__).parents[1] / "data/captures/iree/mako-SERIAL-abc.log"


def written(kind, result, folder):
    sinks.write(sinks.Sink(kind, folder / "out"), result)
    return (folder / "out").read_text()


@pytest.fixture(params=["github-action-benchmark", "bencher"])
def board(request, tmp_path):
    """Latencies in milliseconds, by name."""

    def write(result):
        document = json.loads(written(request.param, result, tmp_path))
        if request.param == "bencher":
            return {name: own["latency"]["value"] / 1e6 for name, own in document.items()}
        assert len({entry["name"] for entry in document}) == len(document)
        return {entry["name"]: entry["value"] for entry in document if entry["name"][-1] == "]"}

    return write


def test_github_action_benchmark_gets_milliseconds_and_a_range_as_text(tmp_path):
    one = case("a.pte", [2.0], [2.0], id="a-1", params={"threads": 2, "iterations": 1})
    latency, *others = json.loads(written("github-action-benchmark", run(one), tmp_path))
    assert latency == {
        "name": "a.pte executorch xnnpack threads=2 on phone [a-1]",
        "unit": "ms",
        "value": 2.0,
        "range": "2.000 to 2.000",
        "extra": "median, from 2 processes\nrun run-1 on phone",
    }
    values = {entry["name"].removeprefix(latency["name"]): entry["value"] for entry in others}
    assert (values[" p99"], values[" cold_start"]) == (2, 14)


def test_only_bencher_can_hold_a_metric_of_which_more_is_better(tmp_path):
    result = run(case(processes=[Process(samples_ms=[2.0], throughput_fps=500, peak_rss_bytes=7)]))
    [measures] = json.loads(written("bencher", result, tmp_path)).values()
    assert (measures["throughput"], measures["memory"]) == ({"value": 500}, {"value": 7})
    entries = json.loads(written("github-action-benchmark", result, tmp_path))
    assert {entry["unit"] for entry in entries} == {"ms", "bytes"}


def test_bencher_gets_nanoseconds_and_bounds_only_with_an_interval(tmp_path):
    result = run(case("a", [1.0, 2.0, 6.0]), case("b", [1.9], [2.0], [2.1]))
    single, several = json.loads(written("bencher", result, tmp_path)).values()
    assert (single["latency"], single["load"]) == ({"value": 2_000_000}, {"value": 5_000_000})
    bounds = [several["latency"][key] for key in ("lower_value", "value", "upper_value")]
    assert bounds == pytest.approx([1.7646e6, 1.9983e6, 2.2630e6], rel=1e-3)


def test_failed_and_pending_cases_are_never_a_value(board):
    assert list(board(run(failed(), case(), pending())).values()) == [2]


def test_a_tool_that_gives_only_a_mean_still_has_a_value(board):
    assert list(board(run(case(processes=[Process(reported=Stats(mean_ms=4.0))]))).values()) == [4]


def test_a_name_does_not_depend_on_the_rest_of_the_run(board):
    one = case(params={"threads": 1})
    others = [case(params={"threads": 2}), case("other"), case(device="tablet")]
    names = board(run(*others, one, run_id="later", day=9, tags={"a": "b"}))
    assert len(names) == 4
    assert board(run(one)).keys() < names.keys()


def test_a_name_spells_out_even_a_harmless_space_as_it_always_has(board):
    [name] = board(run(case("a\xa0b.pte", id="a-1")))
    assert name == r"a\xa0b.pte executorch xnnpack on phone [a-1]"


def test_a_name_survives_new_commits_workspaces_and_hosts(board):
    def names(n):
        params = {"ref": f"c{n}", "git_hash": f"c{n}", "flagfile": f"/work{n}/f", "etdump": n > 1}
        return board(run(case(id="same", params=params, host=f"host{n}"))).keys()

    assert names(1) == names(2)


def test_two_machines_are_two_series_unless_a_label_says_that_they_are_alike(board):
    def names(**fields):
        runs = [run(case(device="local", host=name), run_id=name, **fields) for name in "xy"]
        return board(merge(runs, "m"))

    assert (len(names()), len(names(runner_label="arm"))) == (2, 1)


def test_of_several_runs_the_newest_counts_even_if_it_failed(board):
    old = run(case("a", [1.0]), case("b", [1.0]), run_id="old", day=1)
    new = run(case("a", [5.0]), failed("b"), run_id="new", day=2)
    assert list(board(merge([new, old], "m")).values()) == [5]


def test_names_are_single_lines_within_benchers_limit(board):
    names = [*board(awkward()), *board(run(*(case("模" * 2000 + end) for end in "ab")))]
    assert len(set(names)) == 2 * len(AWKWARD) + 2
    assert all(name.isprintable() and len(name.encode()) <= 1024 for name in names)


def iree(target, *samples, kind="mean", **fields):
    processes = [Process(samples_ms=own, sample_kind=kind) for own in samples]
    fields.setdefault("params", {"git_hash": "abc", "benchmark_key": "123"})
    return case(
        f"m-{target}.vmfb", runtime="iree", backends=[target], processes=processes, **fields
    )


def samples(log):
    return [(float(ms), tag) for ms, tag in re.findall(r'time: (.*)\n  target: "(.*)"', log)]


def test_mako_writes_the_scripts_log_byte_for_byte(tmp_path):
    result = run(iree("llvm-cpu", [0.071, 0.063, 0.136]), started="2026-12-25T11:26:56.700Z")
    assert written("mako", result, tmp_path) == CAPTURE.read_text()


def test_mako_tags_targets_averages_single_calls_and_skips_failures(tmp_path):
    result = run(
        iree("vulkan-spirv", [1.0, 2.0]),
        iree("vmvx", [1.0, 2.0, 6.0], [4.0, 4.0], kind="call"),
        iree("llvm-cpu", [7.0], status="failed"),
    )
    log = written("mako", result, tmp_path)
    assert samples(log) == [(1, "vlk"), (2, "vlk"), (3, "vmla"), (4, "vmla")]


def test_mako_without_a_hash_says_unknown(tmp_path):
    assert 'git_hash: "UNKNOWN"' in written("mako", run(iree("vmvx", [1.0], params={})), tmp_path)


def test_mako_writes_a_file_for_each_device(tmp_path):
    result = run(iree("vmvx", [1.0], device="R58M"), iree("vmvx", [2.0], device="ssh://pi@board"))
    sink = sinks.Sink("mako", tmp_path / "mako-{serial}-abc.log")
    sinks.check(sink)
    sinks.write(sink, result)
    assert {path.name: samples(path.read_text()) for path in tmp_path.iterdir()} == {
        "mako-R58M-abc.log": [(1, "vmla")],
        "mako-ssh:__pi@board-abc.log": [(2, "vmla")],
    }


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (iree("llvm-cpu", [1.0], device="tablet"), "several devices"),
        (iree("llvm-cpu", [1.0], params={"git_hash": "def"}), "several git hashes"),
        (iree("vmvx", [1.0], id="other"), "several cases of one target"),
    ],
)
def test_mako_refuses_samples_that_its_log_could_not_tell_apart(other, cause, tmp_path):
    with pytest.raises(BenchError, match=f"sink-mixed.*{cause}"):
        written("mako", run(iree("vmvx", [1.0]), other), tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("text", AWKWARD)
def test_mako_keeps_text_inside_its_quotes(text, tmp_path):
    params = {"git_hash": text, "benchmark_key": text}
    log = written("mako", run(iree(text, [1.0], params=params)), tmp_path)
    quoted = re.findall(r'^  \w+: "([^"\n]*)"$', log, re.MULTILINE)
    decoded = [one.encode().decode("unicode_escape").encode("latin-1").decode() for one in quoted]
    assert (decoded, log.count("\n")) == ([text] * 3, 9)
