"""Result files on a real disk: their modes, their safety and their size."""

import errno
import json
import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchtasks import atomic
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.results import history, journal, limits, rows, sinks
from benchtasks.results.model import FileInfo, ModelInfo, Process, TensorSpec
from tests.results.examples import case, pending, run


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("kind", sinks.TYPES)
def test_a_sink_keeps_its_mode_and_its_link(kind, tmp_path):
    name = "{serial}" if kind == "mako" else "phone"
    (tmp_path / "phone").symlink_to(real := tmp_path / "real")
    for wanted in (0o600, 0o664):
        real.touch(), real.chmod(wanted)
        sinks.write(sinks.Sink(kind, tmp_path / name), run(case()))
        assert (mode(real), (tmp_path / "phone").is_symlink()) == (wanted, True)
        assert real.stat().st_size


def test_a_private_file_s_draft_is_private_before_it_holds_anything(tmp_path, monkeypatch):
    (tmp_path / "file").touch(0o600)
    modes = []
    monkeypatch.setattr(Path, "write_bytes", lambda draft, data: modes.append(mode(draft)))
    atomic.write(tmp_path / "file", b"secret")
    assert modes == [0o600]


def test_a_resumed_run_s_journal_is_as_private_as_its_result(tmp_path):
    result = run(pending(), finished=None)
    journal.Recorder(tmp_path, result)
    (tmp_path / "result.json").chmod(0o600)
    journal.Recorder(tmp_path, result).process(result.cases[0], Process())
    assert [mode(path) for path in tmp_path.iterdir()] == [0o600] * 2


def test_a_finished_result_and_the_history_are_synced_and_appends_are_not(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    recorder = journal.Recorder(folder := tmp_path / "run", run(pending(), finished=None))
    recorder.process(recorder.result.cases[0], Process())
    assert not synced
    recorder.result.finished = "2026-03-01T11:00:00Z"
    recorder.save()
    assert synced[:3] == [p.stat().st_ino for p in (folder / "result.json", folder, tmp_path)]
    synced.clear()
    sinks.write(sinks.Sink("sqlite", folder / "h.db"), recorder.result)  # SQLite syncs the file
    assert synced[0] == folder.stat().st_ino


class FillingUp:
    def __init__(self, file, room):
        self.file, self.room = file, room

    def write(self, data):
        if not self.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        self.room -= (written := self.file.write(data[: self.room]))
        return written


def test_a_torn_event_spoils_no_later_one(tmp_path):
    (path := tmp_path / "events.jsonl").write_text('{"event": "kil')
    log = Log("run", [])
    log.open(path)
    log.logger.info("first")
    file, log._file = log._file, FillingUp(log._file, 10)
    log.logger.info("torn"), log.logger.info("lost")
    assert log.write_error
    log._file = file
    log.logger.info("second"), log.close()
    assert [json.loads(line)["event"] for line in path.read_text().splitlines()[1::2]] == [
        "first",
        "second",
    ]


@pytest.mark.parametrize("name", ["result.json", "journal.jsonl"])
def test_a_file_past_the_limit_is_refused_unread(tmp_path, name):
    journal.Recorder(tmp_path, run(case()))
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, 540_000_000)
    with pytest.raises(BenchError, match=rf"too-large.*{name} holds 540.0 MB; the limit is 200.0"):
        journal.load(tmp_path)


def test_a_large_result_is_written_tightly_or_else_with_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv(limits.VARIABLE, "1")
    journal.Recorder(tmp_path, run(case("a", [1.5] * 100_000)))
    assert not journal.load(tmp_path).warnings

    recorder = journal.Recorder(tmp_path, run(case("a", [1.5] * 300_000)))
    recorder.save()
    [notice] = recorder.result.warnings
    assert notice.message.endswith(f"set {limits.VARIABLE}=2.")
    monkeypatch.setenv(limits.VARIABLE, "2")
    assert journal.load(tmp_path).warnings == [notice]


def test_a_number_that_would_be_refused_is_not_written_in_silence(tmp_path):
    result = run(case(processes=[Process(samples_ms=[1e30])]))
    journal.Recorder(tmp_path, result)
    assert [notice.code for notice in result.warnings] == ["result-unreadable"]
    with pytest.raises(BenchError, match=r"result-damaged.*samples_ms"):
        journal.load(tmp_path)


def test_a_vast_setting_is_kept_as_text_in_the_history(tmp_path):
    journal.Recorder(tmp_path, run(case(params={"threads": 10**30})))
    sinks.write(sinks.Sink("sqlite", tmp_path / "h.db"), journal.load(tmp_path))
    assert history.read(tmp_path / "h.db")[0]["threads"] == str(10**30)


def test_rows_tell_inputs_apart(tmp_path):
    def given(role, path, sha256):
        return case(files={role: [FileInfo(name="x.bin", path=path, sha256=sha256)]})

    shaped = ModelInfo(name="net.pte", inputs=[TensorSpec("float32", (1, 3))] * 2)
    cases = given("inputs", "/w/a/x.bin", "1"), given("data", "/b/x.bin", "2"), case(model=shaped)
    result = run(*(replace(c, id=str(i)) for i, c in enumerate(cases)), request={"cwd": "/w"})
    sinks.write(sinks.Sink("sqlite", tmp_path / "h.db"), result)
    for table in (rows.of(result), history.read(tmp_path / "h.db")):
        assert [{key: row[key] for key in rows.LATER[2:] if row[key]} for row in table] == [
            {"input_files": "a/x.bin", "input_sha256": "1"},
            {"data_files": "/b/x.bin", "data_sha256": "2"},
            {"input_shapes": "float32[1, 3]; float32[1, 3]"},
        ]
