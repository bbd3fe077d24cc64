"""Open-ended schedules, followed in a simulation: seeded noise, and a clock that counts rounds."""

import math
import random
from collections import Counter

import pytest

from benchtasks.engine import racing
from benchtasks.engine.racing import Race, Rule, Tuning, UntilPrecise
from benchtasks.engine.schedules import Conclusion
from benchtasks.results import compare, distributions, pairs, ranking, stats
from benchtasks.results.model import CaseResult, DeviceInfo, ModelInfo, Process, RunnerInfo

NOISE, THRESHOLD = 0.075, 0.03
PROCESS_SECONDS = 0.15  # so a minute holds 200 pairs


def steady(draw, now):
    return draw.gauss(0, NOISE)


def drifting(draw, now):
    """Latency doubles within the minute, as on a phone that heats up."""
    return steady(draw, now) + math.log(2) * now / 60


def heavy_tailed(draw, now):
    """Student's t with three degrees of freedom, at the same deviation."""
    return NOISE * draw.gauss(0, 1) / math.sqrt(draw.gammavariate(1.5, 2))


class Device:
    """Runs what a schedule asks for. `truth` is each member's latency."""

    def __init__(self, truth, seed, noise=steady, fails=lambda member, index: False):
        self.truth, self.noise, self.fails = truth, noise, fails
        self.draw, self.now = random.Random(seed), 0.0
        self.processes = {member: [] for member in truth}
        self.concluded = []

    def clock(self):
        return self.now

    def rule(self, **changes):
        alpha = pairs.level([len(self.truth)])
        return Rule(**{"threshold": THRESHOLD, "alpha": alpha, "seconds": 60} | changes)

    def race(self, **changes):
        return self.follow(Race(self.processes, self.rule(**changes), self.clock, seed=1))

    def follow(self, schedule):
        while step := schedule.next():
            if isinstance(step, Conclusion):
                self.concluded += step.members
                continue
            working = [member for member in step.members if not self.fails(member, step.index)]
            schedule.observe({member: self.run(member, step) for member in working})
        return self

    def run(self, member, step):
        self.now += PROCESS_SECONDS
        ms = self.truth[member] * math.exp(self.noise(self.draw, self.now))
        self.processes[member].append(
            Process(samples_ms=[ms], pair=step.index, confirms=step.confirms)
        )
        return self.processes[member][-1]

    def cases(self):
        return [
            CaseResult(
                id=member,
                run_id="run",
                status="ok" if member in self.concluded else "failed",
                model=ModelInfo(name=member),
                runner=RunnerInfo(),
                device=DeviceInfo(id="simulated"),
                params={"pairs": None},
                processes=own,
            )
            for member, own in self.processes.items()
        ]

    def comparison(self):
        return compare.interleaved([tuple(self.cases())], THRESHOLD, seed=1)[0]

    def ranking(self):
        return ranking.rank(self.cases(), THRESHOLD, self.rule().alpha)

    @property
    def counts(self):
        return {member: len(own) for member, own in self.processes.items()}


def verdicts(ratio, noise, trials):
    devices = (Device({"a": 1, "b": ratio}, seed, noise) for seed in range(trials))
    return Counter(device.race().comparison().verdict for device in devices)


@pytest.mark.parametrize("noise", [steady, drifting, heavy_tailed])
def test_identical_variants_are_rarely_called_slower(noise):
    found = verdicts(1, noise, trials=400)
    assert found["slower"] <= 0.025 * 400
    assert found["faster"] <= 0.025 * 400


@pytest.mark.parametrize("noise", [steady, drifting, heavy_tailed])
def test_five_per_cent_is_found_nine_times_in_ten(noise):
    assert verdicts(1.05, noise, trials=300)["slower"] >= 0.9 * 300


def test_a_change_under_the_threshold_is_not_failed_by_stopping_at_an_unlucky_moment():
    def quiet(draw, now):
        return draw.gauss(0, 0.03)

    assert verdicts(1.02, quiet, trials=200)["slower"] <= 0.05 * 200


def test_of_eight_identical_variants_one_is_rarely_called_better_than_another():
    def any_difference(seed):
        device = Device(dict.fromkeys("abcdefgh", 1), seed).race()
        tally = pairs.Tally(device.processes, THRESHOLD, device.rule().alpha, any_time=True)
        found = {tally.verdict(a, b) for a in device.truth for b in device.truth if a < b}
        return bool(found & {"slower", "faster"})

    assert sum(map(any_difference, range(100))) <= 5


def test_the_interval_holds_the_truth_although_it_decided_when_to_stop():
    intervals = [Device({"a": 1, "b": 1.1}, seed).race().comparison().ci for seed in range(300)]
    assert sum(low <= 1.1 <= high for low, high in intervals) >= 0.95 * 300


def test_an_interval_for_any_time_is_wider_than_one_for_a_fixed_number():
    for df in (5, 20, 200, 999):
        assert distributions.critical(0.05, df, True) > distributions.critical(0.05, df)


@pytest.mark.parametrize("seconds", [60, 0.001])
def test_there_are_six_pairs_however_clear_the_verdict_or_short_the_time(seconds):
    device = Device({"a": 1, "b": 5}, seed=0).race(seconds=seconds)
    assert device.counts == {"a": 6, "b": 6}
    assert device.comparison().verdict == "slower"


def test_a_race_keeps_within_its_time():
    device = Device({"a": 1, "b": 1}, seed=1).race(seconds=5, threshold=0)
    assert 5 - 2 * PROCESS_SECONDS <= device.now <= 5
    assert device.comparison().verdict == "inconclusive"


def test_a_race_has_a_limit_in_rounds_too():
    device = Device({"a": 1, "b": 1}, seed=1).race(seconds=1e6, threshold=0)
    assert device.counts["a"] == racing.MOST_ROUNDS


def test_clear_losers_are_dropped_and_the_ranking_names_who_is_tied():
    device = Device({"slow": 3, "best": 1, "twin": 1.001, "close": 1.15}, seed=2).race(seconds=300)
    found, counts = device.ranking(), device.counts
    assert set(found.cases[:2]) == {"best", "twin"}
    assert found.cases[2:] == ["close", "slow"]
    assert found.tied_with_best == [found.cases[1]]
    assert counts["slow"] < counts["close"] < counts["best"] == counts["twin"]
    assert found.standings[-1].ci[0] < 3 < found.standings[-1].ci[1]
    assert found.confidence == pytest.approx(1 - 0.05 / 6)


def test_a_gate_keeps_a_loser_in_until_it_has_a_verdict_against_the_baseline():
    truth = {"baseline": 2, "candidate": 2.15, "best": 1}
    device = Device(truth, seed=0).race(gated=True)
    baseline, candidate, _ = device.cases()
    [found] = compare.interleaved([(baseline, candidate)], THRESHOLD, 1, alpha=device.rule().alpha)
    assert found.verdict == "slower"
    assert Device(truth, seed=0).race().counts["candidate"] < device.counts["candidate"]


def test_a_race_goes_on_without_a_member_that_fails_but_not_with_one_alone():
    def fails(member, index):
        return (member, index) == ("b", 2)

    assert Device({"a": 1, "b": 1, "c": 2}, 0, fails=fails).race().ranking().cases == ["a", "c"]
    alone = Device({"a": 1, "b": 1}, 0, fails=fails).race()
    assert (alone.concluded, alone.counts["a"]) == ([], 3)


def test_a_race_that_lost_its_lease_goes_on_with_the_next_round():
    device = Device({"a": 1, "b": 1.05}, seed=0).race(seconds=3).race()
    assert [one.pair for one in device.processes["b"]] == list(range(device.counts["b"]))
    assert device.comparison().verdict == "slower"


def tuned(truth, seed=0):
    device = Device(truth, seed)
    rules = device.rule(seconds=40), device.rule(seconds=20, alpha=0.05)
    device.follow(Tuning(device.processes, *rules, device.clock, seed))
    fresh = {name: sum(p.confirms for p in own) for name, own in device.processes.items()}
    return device, fresh


def test_tuning_confirms_its_winner_against_the_default_in_rounds_of_their_own():
    device, fresh = tuned({"default": 2, "other": 1.5, "winner": 1})
    assert fresh["default"] == fresh["winner"] >= 6
    assert fresh["other"] == 0
    assert sorted(device.concluded) == ["default", "other", "winner"]
    assert device.ranking().standings[-1].pairs == device.counts["default"] - fresh["default"]


def test_a_default_that_wins_needs_no_confirming():
    assert not any(tuned({"default": 1, "other": 2})[1].values())


def test_measuring_goes_on_until_the_margin_is_met_or_the_time_is_up():
    def margin_after(seconds):
        device = Device({"a": 1, "b": 2}, seed=0)
        device.follow(UntilPrecise(device.processes, 0.03, 1, seconds, device.clock))
        assert device.concluded in (["a", "b"], ["b", "a"])
        logs = stats.log_centres(device.processes["a"])
        return stats.margin(stats.estimate_mean(logs, any_time=True)), device.now

    margin, took = margin_after(60)
    assert 0.025 < margin <= 0.03
    assert took < 60
    margin, took = margin_after(2)
    assert margin > 0.03
    assert took <= 2 * 2
