"""Rankings and tune's advice, as the pages show them."""

from benchtasks.results import ranking, summary
from benchtasks.results.merge import merge
from benchtasks.results.sinks import markdown
from tests.results.examples import case, ranked, run, tuned


def test_markdown_ranks_the_fastest_first():
    section = markdown.render(ranked()).split("### ")[1]
    rows = [line.split(" | ") for line in section.splitlines() if ".pte" in line]
    assert [(row[0], row[2], row[-1]) for row in rows] == [
        ("| `best.pte`", "1", "fastest |"),
        ("| `twin.pte`", "1.005", "tied |"),
        ("| `slow.pte`", "2.000", "slower |"),
    ]


def test_joint_confidence_is_spoken_of_only_where_there_are_several_intervals():
    several = "Intervals are at 98.33%, so that all hold together at 95%; threshold 3%."
    assert several in summary.render(ranked(), None)
    two = ranked()
    two.rankings = [ranking.rank(two.cases[:2], 0.03, 0.05)]
    assert "Intervals are at 95%; threshold 3%." in summary.render(two, None)


def test_the_gain_is_that_of_the_fresh_rounds_and_not_the_race_s():
    text = summary.render(tuned("faster"), None)
    assert "Use:        --cpus 4-7" in text
    assert "40.0% less time than the default, confirmed in 10 fresh rounds" in text
    assert "Least CPU:  --num-threads 1," in text


def test_a_winner_that_fresh_rounds_do_not_confirm_is_not_advised():
    text = summary.render(tuned("inconclusive"), None)
    assert "Use:        no further options (the default)" in text
    assert "none confirmed" in text


def test_merging_keeps_each_run_s_ranking_once():
    merged = merge([ranked("run-1"), ranked("run-2"), ranked("run-1")], "both")
    assert [one.run_id for one in merged.rankings] == ["run-1", "run-2"]
    assert summary.render(merged, None).count("Ranking, fastest first") == 2


def test_markdown_sets_cases_against_the_fastest_unless_they_were_compared():
    assert "| 1.50x |" in markdown.render(run(case("a", [3.0]), case("b", [2.0])))
    assert "Vs fastest" not in markdown.render(ranked())
    assert "Vs fastest" not in markdown.render(run(case()))


def test_a_ranking_s_latency_leaves_out_the_confirming_rounds():
    confirmed = case("a", [2.0], [2.0], [1.0], [1.0], [1.0])
    for process in confirmed.processes[2:]:
        process.confirms = True
    assert ranking.as_raced(confirmed).stats.median_ms == 2.0
