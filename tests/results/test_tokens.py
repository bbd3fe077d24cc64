"""A language model's metrics, verdicts and gate, from known times."""

import random

import pytest

from benchtasks.engine import racing
from benchtasks.engine.schedules import Round
from benchtasks.results import compare, metrics, tokens
from benchtasks.results.model import Generation, Process
from benchtasks.steps.lifecycle import gates
from tests.results.measured import case


def process(prefills, steps, pair=0):
    """A prompt of 10 tokens at depth 5, and a list of step times for each prefill."""
    done = Generation(
        prompt_tokens=10,
        new_tokens=len(steps[0]) + 1,
        depth=5,
        count=len(prefills),
        prefill_ms=sum(prefills),
        decode_ms=sum(map(sum, steps)),
        prefills_ms=prefills,
        steps_ms=steps,
    )
    samples = [sum(own) / len(own) for own in steps]
    return Process(samples_ms=samples, sample_kind="mean", generation=done, pair=pair)


def noisy(name, prefill, step):
    noise = random.Random(name).lognormvariate
    each = [process([prefill * noise(0, 0.005)], [[step * noise(0, 0.005)]], n) for n in range(20)]
    return case(*each, name=name)


def test_a_rate_is_no_mean_of_rates():
    one = case(process([1.0, 1.0, 98.0], [[1.0, 3.0], [1.0, 3.0], [40.0, 12.0]]))
    found = {name: own.value for name, own in metrics.of(one).items()}
    assert (found["prefill"], found["decode"], found["latency"]) == pytest.approx((300, 100, 10))
    assert tokens.steps_by_depth(one) == [(15, 14.0), (16, 6.0)]


@pytest.mark.parametrize(
    ("prefill", "step", "verdicts", "failure"),
    [
        (12, 1, ("worse", "equivalent"), "worse in prefill"),
        (8, 1.2, ("better", "worse"), "slower in 1 of 1"),
        (10, 0.8, ("equivalent", "better"), None),
    ],
)
def test_each_has_a_verdict_and_either_fails_the_gate(prefill, step, verdicts, failure):
    sides = noisy("old", 10, 1), noisy("new", prefill, step)
    (found,) = compare.interleaved([sides], 0.03, seed=0)
    assert (found.metrics["prefill"].verdict, found.metrics["decode"].verdict) == verdicts
    assert found.ratio == pytest.approx(step, rel=0.01)
    _, error = gates.of_comparisons([found])
    assert failure in error.message if failure else error is None


def test_stored_runs_of_unlike_work_get_no_verdict():
    (found,) = compare.interleaved([(case([1.0], [1.1]), noisy("new", 10, 1))], 0.03, seed=0)
    assert (found.error.code, found.ratio) == ("mixed-workloads", None)


def test_latency_is_the_inverse_of_decode_over_several_processes():
    one = case(process([1.0], [[1.0]]), process([1.0], [[4.0]]))
    found = metrics.of(one)
    assert (found["latency"].value, found["decode"].value) == (2.5, 400)
    assert found["latency"].ci == pytest.approx([1000 / end for end in found["decode"].ci[::-1]])
    assert (one.stats.p99_ms, one.stats.max_ms) == (None, None)


def test_stored_runs_say_where_their_tokens_part():
    old, new = noisy("old", 10, 1), noisy("new", 10, 1)
    old.processes[0].generation.tokens, new.processes[0].generation.tokens = [1, 2], [1, 3]
    assert "new token 2 of 2, with 3 instead of 2" in tokens.parting_of_stored(old, new).message


def test_a_race_goes_on_until_prefill_is_clear_too():
    def rounds(awaited):
        noise = random.Random(0).lognormvariate
        rule = racing.Rule(threshold=0.03, alpha=0.05, seconds=1, awaited=awaited)
        race = racing.Race({"old": [], "new": []}, rule, lambda: 0.0, seed=0)
        while isinstance(race.next(), Round):
            steps = {"old": 1.0, "new": 2.0}
            race.observe({k: process([noise(0, 0.04)], [[ms]]) for k, ms in steps.items()})
        return race.tally.rounds

    assert rounds([]) == racing.FEWEST_ROUNDS < rounds([(metrics.REGISTRY["prefill"], 0.03)])
