import math
import random

import pytest

from benchtasks.engine.bisecting import Placing, Search
from benchtasks.engine.schedules import Conclusion
from benchtasks.results import stats
from benchtasks.results.model import Process


def line(count):
    """Commits 1 to `count`, after the good one, 0."""
    return {str(number): [str(number - 1)] for number in range(1, count + 1)}


def with_merges(draw, count):
    parents, tips = {}, ["0"]
    for name in map(str, range(1, count)):
        parents[name] = [draw.choice(tips)]
        if draw.random() < 0.25:
            parents[name] = draw.sample(tips, min(2, len(tips)))
        if draw.random() < 0.7:
            tips = [tip for tip in tips if tip not in parents[name]]
        tips.append(name)
    return parents | {str(count): tips}


def has(parents, commit, ancestor):
    seen, waiting = set(), [commit]
    while waiting:
        seen.add(one := waiting.pop())
        waiting += set(parents.get(one, ())) - seen
    return ancestor in seen


def searched(parents, side):
    search, tried = Search(parents, "0"), []
    while commit := search.next():
        assert commit not in tried
        tried.append(commit)
        search.observe(commit, side(commit))
    return search, tried


@pytest.mark.parametrize("culprit", [1, 2, 33, 63, 64])
def test_one_commit_among_64_takes_six_trials(culprit):
    search, tried = searched(line(64), lambda one: "bad" if int(one) >= culprit else "good")
    assert (search.suspects, search.good, len(tried)) == ([str(culprit)], str(culprit - 1), 6)


@pytest.mark.parametrize("seed", range(40))
def test_it_finds_the_commit_across_merges(seed):
    parents = with_merges(draw := random.Random(seed), 60)
    culprit = draw.choice(list(parents))
    search, _ = searched(parents, lambda one: "bad" if has(parents, one, culprit) else "good")
    assert search.suspects == [culprit]


@pytest.mark.parametrize("seed", range(40))
def test_commits_that_do_not_build_widen_the_answer_only_beside_the_culprit(seed):
    parents = line(40) if seed % 2 else with_merges(random.Random(seed), 40)
    culprit, *broken = random.Random(seed).choices(list(parents), k=12)

    def side(one):
        return "skipped" if one in broken else "bad" if has(parents, one, culprit) else "good"

    search, _ = searched(parents, side)
    assert culprit in search.suspects
    assert set(search.suspects[:-1]) <= set(broken)


def test_a_branch_from_before_the_good_end_does_not_mislead():
    side = {f"s{at}": [f"s{at - 1}"] for at in range(1, 9)}  # all slow, as their old base was
    parents = side | line(3) | {"merge": ["3", "s8"]}
    search, _ = searched(parents, lambda one: "good" if one == "1" else "bad")
    assert search.suspects == ["2"]


def test_a_change_that_is_spread_out_ends_in_a_range_that_holds_it():
    search, tried = searched(
        line(64), lambda one: "good" if int(one) < 20 else "bad" if int(one) > 44 else "between"
    )
    assert set(map(str, range(20, 46))) <= set(search.suspects)
    assert (set(search.obstacles), len(tried) < 10) == ({"between"}, True)


def placed(seed, own, bad=1.1, noise=0.02, seconds=60):
    """Each round takes a second, and all its processes share a drift."""
    draw, now = random.Random(seed).gauss, [1.0]
    ms = {"good": 1.0, "own": own, "bad": bad}
    placing = Placing(tuple(ms), stats.log_centres, seconds, lambda: now[0], seed)
    while not isinstance(placing.next(), Conclusion):
        now[0] += 1
        drift = draw(0, 0.2)
        times = {name: each * math.exp(drift + draw(0, noise)) for name, each in ms.items()}
        placing.observe({name: Process(samples_ms=[each]) for name, each in times.items()})
    return placing


@pytest.mark.parametrize(
    ("own", "side"), [(1.0, "good"), (1.1, "bad"), (1.05, "between"), (1.5, "beyond")]
)
def test_a_commit_is_placed_despite_drift(own, side):
    sides = [placed(seed, own).side for seed in range(200)]
    assert sides.count(side) >= 196


def test_a_commit_is_left_unplaced_when_time_runs_out():
    found = placed(1, 1.0, noise=0.5, seconds=10)
    assert (found.side, found.rounds) == ("unclear", 10)


def test_it_works_for_a_figure_that_fell():
    assert [placed(1, own, bad=0.8).side for own in (1.0, 0.8)] == ["good", "bad"]
