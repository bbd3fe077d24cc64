"""Whatever a stored file holds, it is either read or refused with a cause and a remedy."""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

import benchtasks
from benchtasks import cli
from benchtasks.results import compare, journal, merge, sinks, summary
from tests.e2e import scripted
from tests.e2e.command import MODELS
from tests.mutations import ODD, changed, damaged, trials, works_or_is_refused
from tests.results import examples

MADE = Path(__file__).parents[1] / "released/1b160e9"


def dump(document):
    return json.dumps(document).replace("Infinity", "1e999")


def use(folder, original):
    """Everything that is done with a result that has been read."""
    result = journal.load(folder)
    str(loaded := benchtasks.load(folder)), loaded.rows()
    merged = merge.merge([result, original], "merged")
    for sides in ((result, original), (original, result)):
        with works_or_is_refused("compare"):
            merged.comparisons += compare.stored(*sides, 0.03)
    summary.render(merged, None).encode(errors="surrogateescape")
    journal.encode(merged)
    for kind in sinks.TYPES:
        with works_or_is_refused(kind):
            sinks.write(sinks.Sink(kind, folder / kind), merged, kind == "json", include_raw=True)


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    monkeypatch.setattr("benchtasks.results.report.page._plotly", lambda: "")
    monkeypatch.chdir(tmp_path)


def original(name):
    if name != "study":
        return journal.load(MADE / name)
    study = examples.study()
    study.cases = [study.cases[index] for index in (0, 12, 13, -2)]
    return study


@pytest.mark.parametrize("name", ["bench", "compare", "openvino", "iree", "study"])
def test_a_result_with_any_value_anywhere(name, tmp_path):
    whole = original(name)
    document = json.loads(journal.encode(whole))
    other = json.loads(json.dumps(document).replace(whole.cases[0].run_id, "other"))
    other = msgspec.convert(other, type(whole), str_keys=True)
    for chance in trials(60):
        mutant, what = changed(document, chance)
        (tmp_path / "result.json").write_text(dump(mutant))
        (tmp_path / "sqlite").unlink(missing_ok=True)
        with works_or_is_refused(what):
            use(tmp_path, other)


def test_a_result_with_any_bytes(tmp_path):
    data = (MADE / "compare/result.json").read_bytes()
    for chance in trials(200):
        (tmp_path / "result.json").write_bytes(damaged(data, chance))
        with works_or_is_refused("bytes"):
            str(benchtasks.load(tmp_path))


def test_a_journal_with_any_bytes_or_values(tmp_path):
    folder, whole = shutil.copytree(MADE / "killed", tmp_path / "run"), original("killed")
    stored = json.loads((folder / "result.json").read_text())
    (folder / "result.json").write_text(json.dumps(stored | {"journal_bytes": 0}))
    lines = (folder / "journal.jsonl").read_bytes().splitlines(keepends=True)
    for chance in trials(40):
        entry = json.loads(chance.choice(lines))
        del entry["crc32"]
        entry, what = changed(entry, chance)
        fields = dump(entry)[1:].encode()
        line = b'{"crc32":"%08x",%s\n' % (zlib.crc32(fields), fields)
        (folder / "journal.jsonl").write_bytes(damaged(b"".join(lines), chance) + b"\n" + line)
        with works_or_is_refused(what):
            use(folder, whole)


def test_a_history_with_any_bytes_or_cells(tmp_path):
    path, result = Path(shutil.copy(MADE / "history.db", tmp_path)), original("compare")
    sinks.write(sinks.Sink("sqlite", path), result)
    data = path.read_bytes()
    cells = [odd for odd in ODD if odd in (None, 0, -1, 1e300, "", "[", "\0")] + [
        b"\xff",
        "[" * 9999,
    ]
    for chance in trials(100):
        path.write_bytes(damaged(data, chance) if (raw := chance.random() < 0.5) else data)
        what = "bytes"
        if not raw:
            with closing(sqlite3.connect(path, isolation_level=None)) as db:
                table = chance.choice(["results", "results", "runs", "comparisons", "progress"])
                column = chance.choice(db.execute(f"PRAGMA table_info({table})").fetchall())[1]
                what = f'UPDATE OR REPLACE {table} SET "{column}" = ?'
                db.execute(what, [chance.choice(cells)])
        with works_or_is_refused(what):
            benchtasks.load(path).rows()
        with works_or_is_refused(what):
            sinks.write(sinks.Sink("sqlite", path), result)


@pytest.mark.parametrize("session", ["bench", "compare"])
def test_commands_on_a_run_with_any_value_anywhere(session, tmp_path, capfd):
    model = shutil.copy(MODELS / "add.pte", tmp_path)
    sides = ["--pairs=2", "--num-threads=1", "--num-threads=2"] if session == "compare" else []
    runner = f"--runner={scripted.runner(tmp_path)}"
    words = [model, runner, "--device=local", "--iterations=2", *sides, "--output=whole"]
    assert cli.main([session, *words]) == 0
    document = json.loads(Path("whole/result.json").read_text())
    for chance in trials(15):
        start = json.loads(json.dumps(document))
        start["cases"][0]["status"] = chance.choice(["ok", "pending"])
        parts = [(), ("request",), ("request",), ("cases", 0), ("cases", 0, "params")]
        mutant, what = changed(start, chance, chance.choice(parts))
        shutil.rmtree("run", ignore_errors=True)
        Path("run").mkdir()
        Path("run/result.json").write_text(dump(mutant))
        with works_or_is_refused(what):
            cli.main(["compare", "whole", "run"])
            cli.main(["plan", "--replay=run", runner, "--device=local"])
            cli.main(["plan", "--resume=run", "--trust"])
            # A mutant may ask for a run without end, which is no fault of its reader.
            if "= 9" not in what and "= 1" not in what and "= [1" not in what:
                cli.main([session, "--replay=run", runner, "--device=local"])
                cli.main([session, "--resume=run", "--trust"])
        capfd.readouterr()
