import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchtasks import atomic
from benchtasks.errors import BenchError
from benchtasks.results import journal
from benchtasks.results.model import Conditions, Process, Result, Stats
from tests.results.measured import case


def pending(count=1, run_id="run"):
    cases = [case(name=f"m{i}", status="pending", stats=None) for i in range(count)]
    return Result(run_id=run_id, cases=cases)


def process(ms=1.0):
    return Process(samples_ms=[ms], before=Conditions(cpu_khz={0: 1000}))


@pytest.fixture
def lazily(monkeypatch):
    """Nothing is saved unasked, so only the journal has what came later."""
    monkeypatch.setattr(journal, "_PATIENCE", 1e12)


@pytest.fixture
def recorder(tmp_path, lazily):
    return journal.Recorder(tmp_path, pending())


def test_the_journal_adds_to_the_saved_result_exactly_once(recorder, tmp_path):
    [one] = recorder.result.cases
    recorder.process(one, process(1))
    recorder.save()
    recorder.process(one, process(2), discarded=True)
    one.status, one.stats = "ok", Stats(count=1)
    recorder.case(one)
    recorder.process(one, process(3))
    assert len(json.loads((tmp_path / "result.json").read_text())["cases"][0]["processes"]) == 1
    assert journal.load(tmp_path) == journal.load(tmp_path / "result.json") == recorder.result


def test_a_journal_cut_at_any_byte_gives_its_whole_lines(recorder, tmp_path):
    for ms in (1, 2):
        recorder.process(recorder.result.cases[0], Process(samples_ms=[ms]))
    data = (tmp_path / "journal.jsonl").read_bytes()
    for size in range(len(data)):
        (tmp_path / "journal.jsonl").write_bytes(data[:size])
        loaded = journal.load(tmp_path)
        assert len(loaded.cases[0].processes) == data[: size + 1].count(b"\n")
        assert not loaded.warnings


def test_a_damaged_line_costs_only_itself_and_is_reported(recorder, tmp_path):
    for ms in (1, 2):
        recorder.process(recorder.result.cases[0], process(ms))
    with (tmp_path / "journal.jsonl").open("r+b") as file:
        file.write(b"\xff\0\0\0")
    loaded = journal.load(tmp_path)
    assert loaded.cases[0].processes == [process(2)]
    assert [notice.code for notice in loaded.warnings] == ["journal-damaged"]


def test_a_flipped_digit_is_damage_and_not_a_sample(recorder, tmp_path):
    recorder.process(recorder.result.cases[0], process(12.5))
    path = tmp_path / "journal.jsonl"
    path.write_bytes(path.read_bytes().replace(b"12.5", b"13.5"))
    loaded = journal.load(tmp_path)
    assert loaded.cases[0].processes == []
    assert [notice.code for notice in loaded.warnings] == ["journal-damaged"]


def test_half_a_line_from_a_full_disk_does_not_spoil_the_next(recorder, tmp_path):
    (tmp_path / "journal.jsonl").write_bytes(b'{"run_id": "ru')
    recorder.process(recorder.result.cases[0], process())
    assert journal.load(tmp_path) == recorder.result


WRITER = """
import itertools, pathlib, sys
from benchtasks.results import journal
from benchtasks.results.model import Process
folder = pathlib.Path(sys.argv[1])
recorder = journal.Recorder(folder, journal.load(folder))
case = recorder.result.cases[0]
for number in itertools.count(len(case.processes)):
    recorder.process(case, Process(pair=number))
    print(number, flush=True)
    if number % 7 == 0:
        recorder.save()
"""


def test_a_kill_loses_no_finished_process_and_the_run_can_resume(recorder, tmp_path):
    for lines in (1, 13, 60):
        command = [sys.executable, "-c", WRITER, tmp_path]
        root = Path(journal.__file__).parents[2]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root) as writer:
            confirmed = [int(writer.stdout.readline()) for _ in range(lines)]
            writer.send_signal(signal.SIGKILL)
        numbers = [one.pair for one in journal.load(tmp_path).cases[0].processes]
        assert numbers == list(range(len(numbers)))
        assert len(numbers) > confirmed[-1]


def test_a_new_run_in_an_old_folder_inherits_nothing(recorder, tmp_path):
    recorder.process(recorder.result.cases[0], process())
    fresh = journal.Recorder(tmp_path, pending(run_id="next"))
    assert journal.load(tmp_path) == pending(run_id="next")
    fresh.process(fresh.result.cases[0], process(2))
    assert journal.load(tmp_path) == fresh.result


def test_cases_may_be_added_or_replaced_later_and_may_share_an_id(recorder, tmp_path):
    recorder.result.cases = [*pending().cases, *recorder.result.cases]
    recorder.process(recorder.result.cases[1], process(1))
    recorder.process(recorder.result.cases[0], process(2))
    assert journal.load(tmp_path) == recorder.result


def test_threads_record_side_by_side(tmp_path):
    recorder = journal.Recorder(tmp_path, pending(8))

    def work(one):
        for ms in range(50):
            recorder.process(one, process(ms))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, recorder.result.cases))
    assert [one.processes for one in journal.load(tmp_path).cases] == [
        list(map(process, range(50)))
    ] * 8


def test_saving_takes_a_fixed_share_of_a_run_of_any_size(tmp_path, monkeypatch):
    """On a clock where a case takes 50 ms and the disk writes 10 MB a second."""
    clock = SimpleNamespace(now=0.0, saves=0, saving=0.0)

    def write(path, data, sync=False):
        clock.saves += 1
        clock.saving += len(data) / 1e7
        clock.now += len(data) / 1e7

    monkeypatch.setattr(journal, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(atomic, "write", write)
    recorder = journal.Recorder(tmp_path, pending(1000))
    for one in recorder.result.cases:
        clock.now += 0.05
        recorder.process(one, process())
    assert clock.saves > 3
    assert clock.saving < 0.03 * clock.now


def test_a_case_that_is_not_ok_has_no_stats(tmp_path):
    result = Result(run_id="run", cases=[case([1.0], status="failed"), case([1.0])])
    journal.Recorder(tmp_path, result)
    cases = json.loads((tmp_path / "result.json").read_text())["cases"]
    assert [one["stats"] is None for one in cases] == [True, False]


def test_a_name_that_is_not_utf8_comes_back_as_the_same_bytes(tmp_path, lazily):
    name = os.fsdecode(b"caf\xe9 \xe2\x82\xac\n.pte")
    result = Result(run_id="run", cases=[case(process(), name=name)], request={"models": [name]})
    journal.Recorder(tmp_path, result).case(result.cases[0])
    assert journal.load(tmp_path) == result
    assert json.loads((tmp_path / "result.json").read_text("utf-8"))["request"]["models"] == [name]


def test_unknown_fields_and_a_byte_order_mark_are_tolerated(tmp_path):
    document = json.loads(journal.encode(pending()))
    document["later"] = document["cases"][0]["later"] = {"a": 1}
    (tmp_path / "copy.json").write_text(json.dumps(document), "utf-8-sig")
    assert journal.load(tmp_path / "copy.json") == pending()


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("result.json", None, "result-not-found"),
        ("result.json", b"", "result-damaged"),
        ("result.json", b'{"schema": 1, "run_id": "r", "cases": [{"id"', "result-damaged"),
        ("result.json", b'{"schema": 1, "run_id": "r", "cases": [{"id": 3}]}', "result-damaged"),
        ("result.json", b'{"schema": 1, "run_id": "r", "tags": NaN}', "result-damaged"),
        ("result.json", b'{"schema": "\\udcff", "run_id": "r"}', "result-damaged"),
        ("result.json", b'{"schema": 1, "run_id": ' + b"[" * 100_000, "result-damaged"),
        ("result.json", b'{"schema": 2, "run_id": "r", "cases": 7}', "result-too-new"),
        ("result.json", b'{"benchmarks": []}', "result-foreign"),
        ("list.json", b"[{}]", "result-foreign"),
        ("events.jsonl", b'{"event": 1}\n{"event": 2}\n', "result-foreign"),
        ("model.pte", b"\x1c\0\0\0ET12\xff", "result-foreign"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_result_is_refused_by_name(tmp_path, name, content, code):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(BenchError) as raised:
        journal.load(tmp_path / name)
    assert raised.value.code == code
    assert name in raised.value.message
