"""What all sinks share, and the rows."""

import csv
import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchtasks.errors import BenchError
from benchtasks.results import sinks
from benchtasks.results.merge import merge
from benchtasks.results.model import Process, Stats
from benchtasks.results.sinks import Sink
from tests.results.examples import AWKWARD, awkward, case, failed, pending, run

every_type = pytest.mark.parametrize("kind", sinks.TYPES)


@pytest.fixture
def rows(tmp_path):
    def write(result, **shape):
        sinks.write(Sink("json", tmp_path / "rows.json"), result, **shape)
        return json.loads((tmp_path / "rows.json").read_bytes())

    return write


@pytest.fixture
def cells(tmp_path):
    def write(result, **shape):
        sinks.write(Sink("csv", tmp_path / "rows.csv"), result, **shape)
        with (tmp_path / "rows.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return write


def modules_after(code):
    script = f"import sys\nfrom benchtasks.results import sinks\n{code}\nprint(*sys.modules)"
    root = Path(__file__).parents[2]
    return set(subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).split())


def test_importing_the_registry_imports_no_sink():
    loaded = modules_after("")
    assert not {name for name in loaded if name.startswith("benchtasks.results.sinks.")}
    assert not loaded & {"sqlite3", "csv", "tempfile"}


def test_no_sink_imports_plotly_or_numpy(tmp_path):
    write = f"sinks.write(sinks.Sink(t, {str(tmp_path)!r} + '/' + t), sinks.Result(run_id='r'))"
    assert not modules_after(f"for t in sinks.TYPES: {write}") & {"plotly", "numpy"}


@every_type
def test_check_leaves_nothing_and_write_makes_the_folders(kind, tmp_path):
    sink = Sink(kind, tmp_path / "new" / "deep" / AWKWARD[0])
    sinks.check(sink)
    assert list(tmp_path.iterdir()) == []

    sinks.write(sink, run(case(), failed(), pending()))
    written = sink.path.read_bytes()
    sinks.check(sink)
    assert list(sink.path.parent.iterdir()) == [sink.path]
    assert sink.path.read_bytes() == written != b""


@pytest.mark.parametrize(
    "name", ["folder", "slash/", "file/below", "file/far/below", "pipe", "loop", "new/" + "n" * 300]
)
@pytest.mark.parametrize("kind", ["csv", "sqlite"])
def test_an_unwritable_path_is_refused(kind, name, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "pipe")
    before = sorted(tmp_path.rglob("*"))
    sink = Sink(kind, f"{tmp_path}/{name}")

    with pytest.raises(BenchError, match="sink-unwritable"):
        sinks.check(sink)
    assert sorted(tmp_path.rglob("*")) == before
    with pytest.raises(BenchError, match="sink-unwritable"):
        sinks.write(sink, run(case()))


def test_a_read_only_file_is_refused_though_a_rename_could_replace_it(tmp_path, monkeypatch):
    (tmp_path / "kept").touch(0o444)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anything
    with pytest.raises(BenchError, match="read-only"):
        sinks.check(Sink("csv", tmp_path / "kept"))


def test_an_unknown_type_lists_the_known_ones(tmp_path):
    with pytest.raises(BenchError, match=r"sink-unknown.*json, csv, sqlite"):
        sinks.check(Sink("xls", tmp_path / "x"))


@every_type
def test_a_file_name_that_is_not_utf8_is_spelled_out(kind, tmp_path):
    name = os.fsdecode(b"caf\xe9.pte")
    result = run(case(name, params={"git_hash": name}), command=name, tags={name: name})
    sinks.write(Sink(kind, tmp_path / "out"), result)
    assert b"udce9.pte" in (tmp_path / "out").read_bytes()


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real")
    sinks.write(Sink("json", tmp_path / "link"), run())
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "[]\n"


@pytest.mark.parametrize("kind", [kind for kind in sinks.TYPES if kind != "sqlite"])
def test_a_disk_that_fills_up_leaves_the_old_file(kind, tmp_path, monkeypatch):
    def half(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(BenchError, match=r"sink-unwritable.*No space"):
        sinks.write(Sink(kind, tmp_path / "out"), run(case()))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_row_has_ovmobilebenchs_columns_beside_ours(rows):
    matrix = {"api": "async", "nireq": 2, "nstreams": "1", "infer_precision": "FP16", "threads": 4}
    params = matrix | {"iterations": 3, "ov_device": "CPU", "warmup": 1}
    process = Process(samples_ms=[1.0, 2.0, 6.0], throughput_fps=500.0, load_ms=7.0)
    one = case(params=params, processes=[process], effective={"threads": 2}, tags={"size": "s"})
    [row] = rows(run(one, tags={"experiment": "baseline"}))

    expected = matrix | {"model_name": "net.pte", "niter": 3, "device": "CPU", "repeat": None}
    expected |= {"latency_avg_ms": 3, "latency_med_ms": 2, "latency_min_ms": 1, "latency_max_ms": 6}
    expected |= {"throughput_fps": 500, "tags_experiment": "baseline", "tags_size": "s"}
    expected |= {"run_id": "run-1", "case_id": one.id, "device_id": "phone", "host": "lab"}
    expected |= {"effective_threads": 2, "param_warmup": 1, "load_ms": 7, "error": None}
    expected |= {"model_sha256": "a" * 64, "runner_sha256": "b" * 64, "latency_ci_low_ms": None}
    assert {key: row[key] for key in expected} == expected
    assert "samples_ms" not in row


def test_an_aggregate_row_covers_the_kept_processes(rows):
    one = case("a", [1.0, 1.0], [4.0, 4.0], discarded=[Process(samples_ms=[99.0], reason="hot")])
    [row] = rows(run(one), include_raw=True)
    assert (row["processes"], row["count"], row["latency_max_ms"]) == (2, 4, 4)
    assert row["latency_ci_low_ms"] < row["latency_typical_ms"] == 2 < row["latency_ci_high_ms"]
    assert (row["samples_ms"], row["warmup_ms"]) == ([1, 1, 4, 4], [9, 9])


def test_without_aggregate_each_repeat_has_its_own_numbers(rows):
    table = rows(run(case("a", [1.0, 3.0], [10.0, 30.0])), aggregate=False, include_raw=True)
    found = [(row["repeat"], row["latency_avg_ms"], row["samples_ms"]) for row in table]
    assert found == [(0, 2, [1, 3]), (1, 20, [10, 30])]


def test_samples_are_not_invented_for_a_tool_that_gives_none(rows):
    process = Process(reported=Stats(mean_ms=2.0, median_ms=1.5), throughput_fps=400.0)
    [row] = rows(run(case(processes=[process])), aggregate=False, include_raw=True)
    assert (row["latency_avg_ms"], row["latency_med_ms"], row["throughput_fps"]) == (2, 1.5, 400)
    assert row["samples_ms"] is row["latency_p90_ms"] is row["sample_kind"] is None


@pytest.mark.parametrize("aggregate", [True, False])
def test_failed_and_pending_cases_have_a_row_without_numbers(cells, aggregate):
    table = cells(run(failed(), pending()), aggregate=aggregate, include_raw=True)
    assert [(r["status"], r["error"]) for r in table] == [
        ("failed", "runner-crashed"),
        ("pending", ""),
    ]
    numbers = {row[key] for row in table for key in row if key.endswith(("_ms", "_fps", "count"))}
    assert numbers == {""}


def test_rows_never_mix_devices_or_hosts(rows):
    first = run(case("a", [1.0], device="x"), case("a", [2.0], device="local"), runner_label="l")
    second = run(case("a", [3.0], device="local", host="other"), run_id="run-2")
    keys = ("device_id", "host", "runner_label", "latency_avg_ms")
    assert [tuple(row[key] for key in keys) for row in rows(merge([first, second], "m"))] == [
        ("x", "lab", "l", 1),
        ("local", "lab", "l", 2),
        ("local", "other", None, 3),
    ]


def test_csv_holds_no_formula_and_loses_no_text(cells):
    table = cells(awkward())
    texts = [text for row in table for text in (*row, *row.values())]
    assert not [text for text in texts if text.lstrip()[:1] in tuple("=+-@") or text[:1] == "\t"]
    assert {row["model_name"].removeprefix("'") for row in table} == set(AWKWARD)


def test_csv_keeps_negative_numbers_and_spells_structures_as_json(cells):
    [row] = cells(run(case(params={"threads": -1, "defines": {"A": "ON"}})), include_raw=True)
    assert row["threads"] == "-1"
    assert json.loads(row["param_defines"]) == {"A": "ON"}
    assert json.loads(row["samples_ms"]) == [1, 2, 6]


def test_json_keeps_text_exactly(rows):
    assert {row["model_name"] for row in rows(awkward())} == set(AWKWARD)
