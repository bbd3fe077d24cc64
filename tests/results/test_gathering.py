"""Which results `report` and `load` read, and where `report` leaves its own."""

import csv
import os
import shutil
from pathlib import Path

import pytest

import benchtasks
from benchtasks import cli
from benchtasks.results import journal
from tests.results.examples import case, run

HOME = Path("bench-results")


@pytest.fixture
def report(tmp_path, monkeypatch, capfd):
    """Runs the command, and returns the runs in its rows. `report.said` is its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)

    def command(*words):
        capfd.readouterr()
        status = cli.main(["report", *map(str, words), "--sink=csv=rows.csv"])
        command.said = "".join(capfd.readouterr())
        assert status == 0, command.said
        with open("rows.csv") as rows:
            return sorted(row["run_id"] for row in csv.DictReader(rows))

    return command


def night(day, parent=HOME):
    folder = Path(parent, f"202603{day:02}-100000-abcdef")
    journal.Recorder(folder, run(case("a", [1.0], [1.1]), run_id=f"r{day}", day=day))
    return folder


@pytest.mark.parametrize("output", [None, "site", "{}/nightly"])
@pytest.mark.parametrize("pattern", ["", "*", "*/result.json", "2026*"])
@pytest.mark.parametrize("parent", [HOME, Path("runs")], ids=str)
def test_nightly_reports_keep_no_deleted_run_and_one_copy(report, parent, pattern, output):
    folders = [night(1, parent)]
    for day in (2, 3, 4, 5):
        folders.append(night(day, parent))
        if day > 3:
            shutil.rmtree(folders.pop(0))
        given = sorted(parent.glob(pattern)) if pattern else [parent]
        found = report(*given, *([f"--output={output.format(parent)}"] if output else []))
    assert found == ["r3", "r4", "r5"]
    assert len(list(Path().rglob("result.json"))) == 4
    assert [row["run_id"] for row in benchtasks.load(parent).rows()] == found


def test_a_report_among_the_runs_is_named_and_can_be_included(report):
    first, second, _ = night(1), night(2), night(3)
    report(first, second)
    [earlier] = (path for path in HOME.iterdir() if journal.load(path).runs)
    shutil.rmtree(first)

    assert report(*HOME.iterdir()) == ["r2", "r3"]
    assert f"with 1 run found nowhere else: {earlier.absolute()}. To include" in report.said
    assert [notice.code for notice in benchtasks.load(*HOME.iterdir()).warnings] == ["left-out"]
    assert report(*HOME.iterdir(), earlier) == report(HOME, earlier) == ["r1", "r2", "r3"]
    assert report(HOME, HOME / "report") == ["r1", "r2", "r3"]
    assert report(earlier) == ["r1", "r2"]


def test_a_merged_result_can_be_merged_again(report):
    parts = night(1, "."), night(2, ".")
    report(*parts, "--output=labs/one")
    report(*parts, "--output=merged")
    for part in parts:
        shutil.rmtree(part)
    assert report("merged", night(3, "."), "--output=labs/two") == ["r1", "r2", "r3"]
    assert report("labs") == report(*Path("labs").iterdir()) == ["r1", "r2", "r3"]


def test_a_report_of_other_runs_is_set_aside(report):
    report(night(1), "--output=merged")
    report(night(2), "--output=merged")
    assert report("merged/earlier") == ["r1"]


def test_a_comparison_counts_while_it_and_its_runs_are_there(report):
    old, new, _ = night(1), night(2), night(3)
    for gone, left in ((HOME / "verdict", 3), (old, 2)):
        assert cli.main(["compare", str(old), str(new), f"--output={HOME}/verdict"]) == 0
        report(HOME)
        assert len(journal.load(HOME / "report").comparisons) == 1
        shutil.rmtree(gone)
        assert len(report(*HOME.iterdir())) == left
        assert not journal.load(HOME / "report").comparisons
    assert "verdict" in report.said


def test_runs_are_found_at_any_depth_and_the_rest_is_mentioned(report):
    top = night(1, "all/a/b/c/d")
    night(2, top / "inner"), night(3, top / "earlier"), night(4, "elsewhere")
    os.symlink("../elsewhere", "all/link"), os.symlink("..", "all/a/loop")
    Path("all/begun").mkdir(), Path("all/begun/events.jsonl").touch()
    assert report("all") == ["r1", "r2", "r4"]
    assert "/earlier. Name one" in report.said
    assert "begun, which has no result.json" in report.said


def test_the_last_report_leaves_no_stale_page_and_may_be_damaged(report):
    night(1), report(HOME)
    (HOME / "report/report.html").touch()
    (HOME / "report/result.json").write_text("{")
    assert report(*HOME.iterdir()) == ["r1"]
    assert os.listdir(HOME / "report") == ["result.json"]


def test_a_result_keeps_its_mode_and_its_link(report):
    report(night(1), "--output=merged")
    Path("merged/result.json").rename("kept.json"), Path("kept.json").chmod(0o600)
    Path("merged/result.json").symlink_to("../kept.json")
    report(night(2), "--output=merged")
    assert Path("merged/result.json").is_symlink()
    assert Path("kept.json").stat().st_mode & 0o777 == 0o600
    assert (report("kept.json"), report("merged/earlier")) == (["r2"], ["r1"])


def test_what_a_star_brings_along_is_left_out_with_a_note(report):
    night(1), night(2)
    report(HOME, f"--sink=sqlite={HOME}/h.db", f"--sink=json={HOME}/rows.json")
    (HOME / "empty").mkdir()
    assert report(*sorted(HOME.glob("*"))) == ["r1", "r2"]
    assert f"holds no run: {HOME.resolve()}/empty, " in report.said
    assert "h.db, as it lies among the runs. To include it, name it twice." in report.said
    shutil.rmtree(night(2))
    assert report(*sorted(HOME.glob("*"))) == ["r1"]
    assert report(*sorted(HOME.glob("*")), HOME / "h.db") == ["r1", "r2"]
    assert cli.main(["report", str(night(3)), str(HOME / "misspelt")]) == 1


def test_a_report_beside_its_runs_can_be_made_again_once_they_are_all_new(report):
    for days in ((1, 2), (3, 4)):
        folders = [night(day, "runs") for day in days]
        found = report(*sorted(Path("runs").glob("*")), "--output=runs/all")
        assert found == [f"r{day}" for day in days]
        for folder in folders:
            shutil.rmtree(folder)
