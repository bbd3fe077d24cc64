"""A failed gate heads every report that is made of it, until its cases have run again."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchtasks import cli
from benchtasks.results import history, journal, restoring, rows, summary
from benchtasks.results import model as m
from benchtasks.results.merge import merge
from benchtasks.results.sinks import markdown
from tests.results import examples, nights
from tests.results.test_answer import said

OVER = m.Budget(metric="p99", limit=33, value=41, met=False, unit="ms")


def failure(code):
    return m.Failure(code=code, message="It failed.", hint="")


def over_budget(name="net.pte"):
    case = nights.case(10, name)
    case.budgets = [OVER]
    return case


def headings(result):
    return [heading for heading, _ in said(result)]


@pytest.fixture
def older(tmp_path):
    """Reads runs back from a history that is from before its table of details."""

    def restored(*runs, without=("details",)):
        for one in runs:
            history.write(path := tmp_path / "history.db", one, rows.Shape())
        with closing(sqlite3.connect(path)) as db, db:
            for table in without:
                db.execute(f"DROP TABLE {table}")
        return merge(restoring.results(path), "m")

    return restored


def test_an_older_history_tells_a_broken_budget_and_a_worse_metric(older):
    result = examples.gated()
    result.error = failure("over-budget")
    assert headings(result)[:2] == ["Budget", "Trade-off"]
    assert said(older(result))[:2] == said(result)[:2]


def test_an_older_history_tells_a_trade_off_that_failed_its_gate(older):
    result = examples.gated()
    result.cases[1].budgets, result.error = [], failure("regression")
    assert headings(older(result))[:2] == ["Worse", "Trade-off"]


def test_an_older_budget_that_failed_no_run_raises_no_alarm(older):
    assert headings(older(nights.night(1, over_budget()))) == ["Passed"]


def test_an_older_history_and_its_copy_tell_only_the_budgets_that_broke(older, tmp_path):
    case = over_budget()
    case.budgets = [replace(OVER, metric="p90", value=1, met=True), OVER]
    result = nights.night(1, case, error=failure("over-budget"))
    history.write(copy := tmp_path / "copy.db", restored := older(result), rows.Shape())
    assert said(merge(restoring.results(copy), "m")) == said(restored) == said(result)


def test_the_terminal_tells_it_of_a_single_case_too(older):
    result = older(nights.night(1, over_budget(), error=failure("over-budget")))
    assert "Budget:     net.pte: p99 is 41" in summary.render(result, None)


def test_a_budget_without_a_table_of_its_own_links_to_the_results(older, show):
    page = show(older(nights.night(1, over_budget(), error=failure("over-budget"))))
    assert page.each("#answer a", "node.text + node.hash") == ["Budget#results"]


def test_the_answer_of_a_report_without_cases_links_to_what_it_has(show):
    page = show(nights.night(1, error=failure("regression")))
    assert page.each("#answer a", "node.text + node.hash") == ["Worse#failures"]


def test_a_broken_budget_is_past_once_that_case_meets_it(older):
    first = nights.night(1, over_budget(), nights.case(5, "b.pte"), error=failure("over-budget"))
    found = headings(older(first, nights.night(2, nights.case(10))))
    assert (found[0], found[-1]) == ("Passed", "Earlier")


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("over-budget", ("Budget", "Run night-1 broke a budget.")),
        ("budget-not-measured", ("Budget", "Run night-1 could not judge a budget.")),
        ("regression", ("Worse", "Run night-1 found a regression.")),
        ("metric-not-measured", ("Failed", "Run night-1 [metric-not-measured].")),
    ],
)
def test_a_run_s_error_counts_without_its_figures_until_its_cases_run_again(code, line, older):
    first = nights.night(1, nights.case(10), error=failure(code))
    [(heading, text)] = said(older(first, without=("details", "comparison_metrics")))
    assert (heading, text[: len(line[1])]) == line
    assert headings(older(first, nights.night(2, nights.case(10)))) == ["Passed"]
    assert headings(merge([nights.night(1, error=failure(code))], "m")) == [heading]


@pytest.mark.parametrize("code", ["over-budget", "regression"])
def test_a_failed_gate_is_told_once_where_its_figures_are_kept(code):
    result = examples.gated()
    changes = result.comparisons[0].metrics
    changes["cosine"] = replace(changes["cosine"], gated=True)
    without_the_error = said(result)
    result.error = failure(code)
    assert said(result) == said(merge([result], "m")) == without_the_error


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command, and gives its exit status and the headings of the result that it wrote."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)

    def ran(*words, output):
        return cli.main([*words, f"--output={output}"]), headings(journal.load(Path(output)))

    return ran


def store(number, *cases, **fields):
    journal.Recorder(Path(f"runs/{number}"), nights.night(number, *cases, **fields))


def measured(name="net.pte", ms=10):
    return examples.case(name, *([ms + at / 100] * 3 for at in range(5)))


@pytest.mark.parametrize(
    ("option", "heading"), [("--budget=latency=1ms", "Budget"), ("--metric=prefill", "Failed")]
)
def test_a_comparison_of_stored_runs_takes_its_error_into_reports(option, heading, command):
    store(1, measured()), store(2, measured())
    compare = ("compare", "runs/1", "runs/2", option, "--sink=sqlite=history.db")
    outcomes = [command(*compare, output="runs/c")]
    for at, source in enumerate(("runs", "runs/c", "history.db", "report-0")):
        outcomes.append(command("report", source, output=f"report-{at}"))
    assert [status for status, _ in outcomes] == [1, 0, 0, 0, 0]
    for _, found in outcomes:
        assert (found[0], found.count(heading)) == (heading, 1)
    command("report", "runs", "--sink=markdown=report.md", output="with-markdown")
    assert "**1 failed a gate**" in Path("report.md").read_text()
    store(3, measured())
    assert command("report", "runs", output="later")[1][0] == "Passed"


@pytest.mark.parametrize(
    ("limits", "heading"), [(("1s", "1ms"), "Budget"), (("1ms", "1s"), "Passed")]
)
def test_the_latest_comparison_of_two_runs_counts(limits, heading, command, monkeypatch):
    store(1, measured()), store(2, measured())
    for at, limit in enumerate(limits):
        monkeypatch.setattr("benchtasks.units.now", lambda at=at: f"2026-02-0{at + 1}T00:00:00Z")
        command("compare", "runs/1", "runs/2", f"--budget=latency={limit}", output=f"runs/c{at}")
    assert command("report", "runs", "--sink=sqlite=h.db", output="report")[1][0] == heading
    assert command("report", "h.db", output="again")[1][0] == heading


def test_a_comparison_s_error_is_past_once_the_case_that_caused_it_is_mended(command):
    for number in (1, 2):
        store(number, measured("a.pte"), measured("b.pte", 50))
    assert command("compare", "runs/1", "runs/2", "--budget=latency=20ms", output="runs/c")[0] == 1
    store(3, measured("b.pte"))
    assert "Budget" not in command("report", "runs", output="report")[1]


def test_a_run_that_broke_its_budget_is_not_excused_by_becoming_a_baseline(command):
    old = measured("old.pte")
    old.budgets = [OVER]
    store(1, old, error=failure("over-budget")), store(2, measured())
    status, found = command("compare", "runs/1", "runs/2", output="runs/c")
    assert (status, found[0]) == (0, "Passed")
    assert command("report", "runs", output="report")[1][0] == "Budget"


def test_the_report_of_a_failed_history_check_does_not_pass(command):
    for number, ms in enumerate((10, 10.1, 9.9, 10, 20), 1):
        store(number, nights.case(ms))
    assert command("history", "runs", "--fail-on-regression", output="check")[0] == 1
    assert command("report", "check", output="alone") == (0, ["Undecided"])
    assert command("report", "check", "runs", output="both") == (0, ["Worse"])


SQLITE = "--sink=sqlite=history.db"


def reports(command, name):
    """The headings of the reports of the run folders and of the history."""
    return [command("report", one, output=f"{name}-{one}")[1] for one in ("runs", "history.db")]


@pytest.mark.parametrize("gate", ["--budget=latency=15ms", "--fail-on-regression"])
def test_a_mended_candidate_passes_against_the_same_baseline(gate, command):
    store(1, measured("a.pte")), store(2, measured("b.pte", 20))
    assert command("compare", "runs/1", "runs/2", gate, SQLITE, output="runs/c")[0] == 1
    store(3, measured("b.pte"))
    assert command("compare", "runs/1", "runs/3", gate, SQLITE, output="runs/d")[0] == 0
    assert reports(command, "report") == [["Passed", "Equivalent", "Earlier"]] * 2


def test_a_comparison_with_another_baseline_clears_nothing(command):
    store(1, measured()), store(2, measured(ms=20)), store(3, measured(ms=20))
    for baseline, status in (("1", 1), ("2", 0)):
        words = ("compare", f"runs/{baseline}", "runs/3", "--fail-on-regression", SQLITE)
        assert command(*words, output=f"runs/c{baseline}")[0] == status
    assert [found[0] for found in reports(command, "report")] == ["Worse", "Worse"]


@pytest.mark.parametrize("gate", ["--metric=prefill", "--fail-on-regression"])
def test_the_latest_comparison_counts_whatever_its_threshold(gate, command, monkeypatch):
    store(1, measured("a.pte")), store(2, measured("b.pte", 13))
    for status, option in ((1, gate), (0, "--threshold=80")):
        monkeypatch.setattr("benchtasks.units.now", lambda at=2 - status: f"2026-02-0{at}T00:00Z")
        words = ("compare", "runs/1", "runs/2", option, SQLITE)
        assert command(*words, output=f"runs/c{status}")[0] == status
    assert [found[0] for found in reports(command, "report")] == ["Passed", "Passed"]


def test_a_candidate_that_broke_a_budget_is_not_excused_by_becoming_a_baseline(command):
    store(1, measured("a.pte")), store(2, measured("b.pte", 20)), store(3, measured("c.pte"))
    for old, status in ((1, 1), (2, 0)):
        words = (f"runs/{old}", f"runs/{old + 1}", "--budget=latency=15ms", "--threshold=200")
        assert command("compare", *words, SQLITE, output=f"runs/c{old}")[0] == status
    for found in reports(command, "report"):
        assert (found[0], found.count("Budget")) == ("Budget", 1)
        assert "Aside" not in found


def test_what_failed_a_history_check_counts_until_the_case_runs_again(command):
    for number, load_ms in enumerate((5, 5.05, 4.95, 5, 10), 1):
        process = m.Process(load_ms=load_ms, samples_ms=[10, 10, 10])
        store(number, examples.case(processes=[process]))
    assert command("report", "runs", SQLITE, output="unchecked")[1] == ["Passed"]
    assert command("history", "history.db", "--metric=load", output="runs/check")[0] == 1
    for at, sources in enumerate((["runs"], ["history.db", "runs/check"], ["report-0"])):
        assert command("report", *sources, output=f"report-{at}") == (0, ["Worse"])
    assert "Worse:      net.pte, in its latest" in summary.render(
        journal.load(Path("report-0")), None
    )
    store(6, nights.case(10))
    assert command("report", "runs", output="later")[1] == ["Passed"]


def test_a_report_tells_a_model_that_grew_in_its_last_run():
    each = [nights.night(number, nights.case(10)) for number in range(1, 6)]
    for one, size in zip(each, (100, 100, 100, 100, 130), strict=True):
        one.cases[0].model = replace(one.cases[0].model, bytes=size)
    [(heading, text)] = said(merge(each, "m"))
    assert (heading, "size" in text) == ("Worse", True)


def test_markdown_tells_how_cases_that_ran_again_stand_now():
    first = nights.night(1, over_budget(), error=failure("over-budget"))
    assert "newest run" not in markdown.render(merge([first], "m"))
    mended = merge([first, nights.night(2, nights.case(10))], "m")
    assert "newest run:\n\n- **Passed:** Nothing failed" in markdown.render(mended)
    each = [nights.night(at, nights.case(ms)) for at, ms in enumerate((10, 10.1, 9.9, 10, 20), 1)]
    assert "- **Worse:** net.pte, in its latest run night-5" in markdown.render(merge(each, "m"))


def test_the_terminal_gives_the_message_of_an_error_that_a_report_carries():
    result = merge([nights.night(1, nights.case(10), error=failure("metric-not-measured"))], "m")
    assert "[metric-not-measured]. It failed." in summary.render(result, None)
