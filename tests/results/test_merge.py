import msgspec
import pytest
from msgspec.structs import replace

from benchtasks.results import naming
from benchtasks.results.merge import merge
from benchtasks.results.model import Notice, Result
from tests.results.examples import BROKEN, case, comparison, failed, pending, run, study


def shard(index, count, label=None):
    run_id = f"{label}-{index}"
    return run(case(f"{index}.pte"), run_id=run_id, shard=(index, count), runner_label=label)


def missing(result):
    return [notice.message for notice in result.warnings if notice.code == "missing-shard"]


def test_cases_keep_their_run_and_runs_keep_their_metadata():
    late = run(case(), run_id="late", day=5, command="again", error=BROKEN)
    early = run(case(), run_id="early", day=2, provenance={"commit": "abc"})
    merged = merge([late, early], "both")

    assert merged.run_id == "both"
    assert [one.run_id for one in merged.cases] == ["late", "early"]
    assert merged.runs == [replace(early, cases=[]), replace(late, cases=[])]
    assert (merged.started, merged.finished) == (early.started, late.finished)


def test_runs_are_ordered_by_time_whatever_their_time_zones():
    east = run(run_id="east", started="2026-03-01T12:00:00+09:00")
    west = run(run_id="west", started="2026-03-01T04:00:00Z")
    assert [one.run_id for one in merge([west, east], "m").runs] == ["east", "west"]


def test_a_run_given_twice_counts_once():
    a, b = case("a"), case("b")
    once = run(a, b, comparisons=[comparison(a, b)])
    assert merge([once, once], "m") == merge([once], "m")


@pytest.mark.parametrize("order", [1, -1])
def test_the_resumed_copy_of_a_run_wins(order):
    stopped = run(case("a"), pending("b"), failed("c"), error=BROKEN)
    resumed = run(case("a"), case("b"), case("c"))
    merged = merge([stopped, resumed][::order], "m")
    assert [one.status for one in merged.cases] == ["ok"] * 3
    assert [one.error for one in merged.runs] == [None]


def test_merging_in_stages_gives_what_merging_at_once_does():
    parts = [shard(index, 3) for index in (1, 2, 3)]
    stages = [merge(parts[:2], "x"), merge(parts[1:], "y")]
    assert all(map(missing, stages))
    assert merge(stages, "m") == merge(parts, "m")
    assert missing(merge(parts, "m")) == []


def test_a_merged_result_survives_its_file_and_another_merge():
    merged = study()
    stored = msgspec.json.decode(msgspec.json.encode(merged), type=Result)
    assert merge([stored], merged.run_id) == merged


def test_missing_shards_are_named_for_each_runner_label():
    runs = [shard(1, 2, "pixel"), shard(2, 2, "pixel"), shard(2, 3, "pi")]
    assert missing(merge(runs, "m")) == [
        "Shard 1/3 on pi left no result, so its cases are missing.",
        "Shard 3/3 on pi left no result, so its cases are missing.",
    ]


def test_each_list_of_cases_needs_all_its_shards():
    def dealt(index, digest):
        return replace(shard(index, 2, "pi"), run_id=f"{digest}{index}", shard_of=digest)

    (said,) = missing(merge([dealt(1, "a"), dealt(2, "b")], "m"))
    assert "on pi were dealt from different lists" in said
    assert missing(merge([dealt(i, night) for night in "ab" for i in (1, 2)], "m")) == []


def test_one_labels_shard_does_not_stand_in_for_anothers():
    assert len(missing(merge([shard(1, 2, "pixel"), shard(2, 2, "pi")], "m"))) == 2


def test_a_merged_results_other_warnings_are_kept():
    first = merge([run(case())], "x")
    first.warnings.append(Notice("odd", "Something."))
    assert merge([first, first], "m").warnings == [Notice("odd", "Something.")]


def test_comparisons_are_kept_and_point_at_their_own_run():
    a, b = case("a"), case("b")
    runs = [run(a, b, run_id=name, comparisons=[comparison(a, b)]) for name in "xy"]
    sides = [(one.baseline_run, one.candidate_run) for one in merge(runs, "m").comparisons]
    assert sides == [("x", "x"), ("y", "y")]


def test_tags_stay_with_their_cases_and_the_sources_are_untouched():
    first = run(case(tags={"size": "s"}), run_id="x", tags={"lab": "a", "os": "14", "size": "?"})
    second = run(case(), run_id="y", tags={"lab": "a", "os": "15"})
    merged = merge([first, second], "m")

    assert merged.tags == {"lab": "a"}
    assert [one.tags for one in merged.cases] == [
        {"lab": "a", "os": "14", "size": "s"},
        {"lab": "a", "os": "15"},
    ]
    assert first.cases[0].tags == {"size": "s"}


def test_labels_tell_merged_cases_apart():
    runs = [run(case(device="local", host=host), run_id=host) for host in ("x", "y")]
    labels = [one.label for one in merge(runs, "m").cases]
    assert labels == ["net.pte · local@x", "net.pte · local@y"]


def test_labels_hold_only_what_differs():
    cases = [case("a", params={"threads": n, "warmup": 1}) for n in (1, 2)] + [case("b")]
    assert naming.labels(cases) == ["a · threads=1", "a · threads=2", "b"]


def test_labels_fall_back_on_the_case_id_and_then_the_run():
    cases = [case(id="p", run_id="1"), case(id="q", run_id="1"), case(id="q", run_id="2")]
    assert naming.labels(cases) == ["net.pte · p", "net.pte · q · 1", "net.pte · q · 2"]
