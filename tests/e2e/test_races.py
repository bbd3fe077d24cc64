"""Comparisons that size themselves, rankings, tune and --margin, on runners with scripted times."""

import csv
import shlex
import signal

import pytest

import benchtasks
from tests.e2e import scripted
from tests.e2e.command import MODELS

ADD = MODELS / "add.pte"
LOCAL = ("--device", "local")
# A busy test machine is no part of these tests, so what it disturbs isn't measured again.
CALM = (*LOCAL, "--remeasure=0")
BY_THREADS = 'case "$*" in *threads=1*) ms=4.0;; *threads=2*) ms=1.0;; esac'


def runners(folder, *times, **how):
    paths = [scripted.runner(folder / f"r{at}", ms, **how) for at, ms in enumerate(times)]
    return [word for path in paths for word in ("--runner", path)]


def erratic(folder):
    """Every other process of such runners takes four times as long."""
    return f"if rm {folder}/$ms 2>/dev/null; then ms=8.0; else : >{folder}/$ms; fi"


def test_without_counts_it_chooses_them_and_stops_at_a_clear_verdict(bench, tmp_path):
    sides, sink = runners(tmp_path, "2.0", "2.6"), tmp_path / "rows.csv"
    ran = bench(ADD, *CALM, *sides, "--sink", f"csv={sink}", session="compare", nox=[]).ok()
    (comparison,) = ran.result["comparisons"]
    assert (comparison["verdict"], comparison["pairs"]) == ("slower", 6)
    assert (comparison["open_ended"], comparison["turns"]) == (True, False)
    assert f"as whole processes since {comparison['no_turns']}" in ran.output
    for case, row in zip(ran.cases, csv.DictReader(sink.open()), strict=True):
        assert [case["params"][key] for key in ("warmup", "iterations", "pairs")] == [None] * 3
        counts = {len(process["samples_ms"]) for process in case["processes"]}
        assert counts == {case["effective"]["iterations"]} == {int(row["niter"])}
    assert [case["effective"]["iterations"] for case in ran.cases] == [12, 10]  # 24 ms each


def test_what_is_given_is_kept_and_so_are_case_ids(bench, tmp_path):
    given = (ADD, *CALM, *runners(tmp_path, "2.0", "2.6"))
    ran = bench(*given, "--iterations=7", "--warmup=3", "--pairs=2", session="compare").ok()
    counts = [(len(p["warmup_ms"]), len(p["samples_ms"])) for p in ran.cases[0]["processes"]]
    assert counts == [(3, 7)] * 2
    assert not ran.result["comparisons"][0]["open_ended"]
    ids = [
        [case["id"] for case in bench(*given, session=s).ok().cases] for s in ("bench", "compare")
    ]
    assert ids[0] == ids[1]


def test_when_the_time_is_up_it_says_so_after_six_pairs(bench, tmp_path):
    sides = [*runners(tmp_path, "2.0"), *runners(tmp_path / "b", "2.1", before=erratic(tmp_path))]
    ran = bench(ADD, *CALM, *sides, "--max-time=1ms", "--fail-on-regression", session="compare")
    (comparison,) = ran.ok().result["comparisons"]
    assert (comparison["verdict"], comparison["pairs"]) == ("inconclusive", 6)
    assert "Raise --max-time." in ran.output
    assert "would likely settle it" in ran.output


def test_several_variants_are_ranked_and_the_ranking_is_replayed(bench, tmp_path):
    sides = runners(tmp_path, "3.0", "2.0", "2.02", "9.0")
    ran = bench(ADD, *CALM, *sides, session="compare").ok()
    first, best, tied, last = (case["id"] for case in ran.cases)
    (ranking,) = ran.result["rankings"]
    assert (ranking["cases"], ranking["tied_with_best"]) == ([best, tied, first, last], [tied])
    assert [one["ratio"] for one in ranking["standings"]] == pytest.approx([1.01, 1.5, 4.5])
    assert [one["verdict"] for one in ran.result["comparisons"]] == ["faster", "faster", "slower"]
    assert "Ranking, fastest first" in ran.output
    again = bench("--replay", ran.folder, *LOCAL, *sides).ok()
    assert len(again.result["rankings"][0]["cases"]) == 4
    assert "replay-differs" not in again.warnings
    bench(ADD, *CALM, *sides, "--fail-on-regression", session="compare").refused("regression")


def test_a_variant_that_fails_leaves_the_others_ranked(bench, tmp_path):
    sides = [*runners(tmp_path, "2.0", "3.0"), *runners(tmp_path / "b", "1.0", before="exit 3")]
    ran = bench(ADD, *CALM, *sides, session="compare")
    assert (ran.status, [case["status"] for case in ran.cases]) == (1, ["ok", "ok", "failed"])
    assert ran.result["rankings"][0]["cases"] == [case["id"] for case in ran.cases[:2]]


def test_the_others_are_shown_ranked_when_the_baseline_fails(bench, tmp_path):
    sides = [*runners(tmp_path / "b", "1.0", before="exit 3"), *runners(tmp_path, "2.0", "3.0")]
    output = bench(ADD, *CALM, *sides, session="compare").output
    assert "Ranking, fastest first" in output
    assert "1.500" in output


def test_an_interrupted_race_has_no_verdict_and_starts_again(bench, tmp_path):
    count, calm = tmp_path / "count", tmp_path / "calm"
    hang = f"echo >>{count}; [ -e {calm} ] || [ $(wc -l <{count}) -lt 9 ] || sleep 987"
    ran = bench.start(ADD, *CALM, *runners(tmp_path, "2.0", "2.6", before=hang), session="compare")
    ran.until(lambda: count.exists() and count.stat().st_size == 9).process.send_signal(
        signal.SIGINT
    )
    assert ran.wait().result["comparisons"] == ran.result["rankings"] == []
    calm.touch()
    bench("--resume", ran.folder, session="tune", folder=ran.folder).refused("cannot-resume")
    done = bench("--resume", ran.folder, session="compare", folder=ran.folder).ok()
    assert done.result["comparisons"][0]["pairs"] == 6
    assert done.cases[0]["discarded"][-1]["reason"] == "the comparison was interrupted"


def test_tune_names_options_that_give_its_winner(bench, tmp_path):
    given = (ADD, *CALM, *runners(tmp_path, "2.0", before=BY_THREADS))
    ran = bench(*given, "--num-threads=1", "--num-threads=2", session="tune", nox=[]).ok()
    (tuned,), (gain,) = ran.result["tuned"], ran.result["comparisons"]
    assert tuned["use"]["options"] == ["--num-threads", "2"]
    assert (gain["baseline"], gain["candidate"]) == (tuned["default"], tuned["use"]["case"])
    assert (gain["ratio"], gain["pairs"]) == (pytest.approx(0.5), 6)
    assert "50.0% less time than the default, confirmed in 6 fresh rounds" in ran.output
    [line] = [line for line in ran.output.splitlines() if line.startswith("Use:")]
    assert bench(*given, *shlex.split(line)[1:]).ok().case["stats"]["median_ms"] == 1.0


def test_tune_keeps_a_default_that_nothing_beats(tmp_path):
    runner = scripted.runner(tmp_path)
    result = benchtasks.tune(ADD, device="local", runner=runner, output=tmp_path / "out")
    assert result.tuned[0].use.options == []
    assert result.tuned[0].use.case == result.tuned[0].default == result.cases[0].id
    assert "no further options (the default)" in str(result)


def test_a_margin_adds_processes_until_it_is_met_or_says_that_it_was_not(bench, tmp_path):
    ran = bench(ADD, *CALM, *runners(tmp_path, "2.0"), "--margin=2%").ok()
    assert (len(ran.case["processes"]), "margin-missed" in ran.warnings) == (6, False)
    noisy = runners(tmp_path, "2.0", before=erratic(tmp_path))
    ran = bench(ADD, *CALM, *noisy, "--margin=2", "--max-time=1ms", "--repeats=8").ok()
    assert (len(ran.case["processes"]), "margin-missed" in ran.warnings) == (8, True)


def test_bench_shows_each_case_against_the_fastest(bench, tmp_path):
    assert "Vs fastest: 1.50x" in bench(ADD, *CALM, *runners(tmp_path, "3.0", "2.0")).ok().output
    table = bench(ADD, *CALM, *runners(tmp_path, "3.0", "2.0", "4.0", "9.0")).ok().output
    assert all(ratio in table for ratio in ("Vs fastest", "1.50x", "1.00x", "2.00x", "4.50x"))


@pytest.mark.parametrize(
    ("session", "words"),
    [
        ("bench", ["--max-time=5"]),
        ("compare", ["--max-time=5", "--pairs=2"]),
        ("compare", ["--margin=2"]),
    ],
)
def test_an_option_that_has_no_part_is_named(bench, tmp_path, session, words):
    ran = bench(ADD, *CALM, *runners(tmp_path, "2.0", "3.0"), *words, session=session).ok()
    assert f"{words[0].partition('=')[0]} has no effect" in ran.output
