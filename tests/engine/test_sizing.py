"""Choosing a compared process's counts from a pilot, and judging the kernel's counts."""

import pytest

from benchtasks.engine import disturbance, sizing
from benchtasks.engine.sizing import Size
from benchtasks.results.model import Process, Usage


def pilot(*samples, load_ms=1.0):
    return Process(samples_ms=list(samples), load_ms=load_ms)


def test_the_warm_up_outlasts_a_slow_start():
    assert sizing.warmup(pilot(*[1.0] * 90)) == 1
    assert 20 <= sizing.warmup(pilot(*[3.0] * 20, *[1.0] * 70)) <= 30


def test_a_spike_after_the_start_is_no_reason_to_warm_up():
    assert sizing.warmup(pilot(*[1.0] * 40, 50.0, *[1.0] * 49)) == 1


def test_a_pilot_that_is_still_getting_faster_is_followed_by_a_longer_one():
    falling = pilot(*(10 - step / 10 for step in range(60)))
    assert sizing.next_pilot(falling, 60) == 180
    assert sizing.next_pilot(pilot(*[5.0] * 60), 60) is None


def test_a_pilot_that_a_slow_first_run_made_too_short_is_repeated():
    assert sizing.next_pilot(pilot(*[1.0] * 4), 4) == 50


@pytest.mark.parametrize(
    ("latency", "load", "iterations"),
    [(1, 1, 24), (0.001, 1, 500), (500, 1, 6), (10, 490, 50), (10, 60_000, 100)],
)
def test_a_process_is_sized_by_time_and_by_what_starting_it_costs(latency, load, iterations):
    assert sizing.iterations(pilot(*[latency] * 9, load_ms=load), 1, 10) == iterations


def test_no_turn_is_short_and_each_but_a_long_one_has_a_lead_in():
    small, large = Size(1, 128, latency_ms=0.5), Size(1, 6, latency_ms=300)
    assert [sizing.turns(sizes) for sizes in ([small, small], [small, large])] == [8, 3]
    assert sizing.turns([Size(1, 1, latency_ms=0.5), small]) == 1
    assert sizing.turns([Size(1, 500, latency_ms=0.001), small]) == 8
    assert [sizing.lead_in(size) for size in (small, large)] == [2, 0]


@pytest.mark.parametrize(
    ("usage", "cores", "on_cpu", "said"),
    [
        ({"cpu_ms": 199, "waiting_ms": 1}, 2, True, None),
        ({"cpu_ms": 50, "waiting_ms": 50}, 1, True, "waited for a core 50%"),
        ({"cpu_ms": 100, "waiting_ms": 300}, 1, True, None),  # four threads on one core
        ({"cpu_ms": 20, "waiting_ms": 0}, 1, True, "neither ran nor waited"),
        ({"cpu_ms": 20, "waiting_ms": 0}, 1, False, None),  # it waited for a GPU
        ({"cpu_ms": 20}, 1, True, None),  # the kernel keeps no such figure
        ({"cpu_ms": 99, "stopped": True}, 1, True, "a signal stopped it"),
    ],
)
def test_disturbance_is_named_from_the_kernels_counts(usage, cores, on_cpu, said):
    found = disturbance.evidence(Usage(wall_ms=100, **usage), cores, on_cpu)
    assert said in found if said else found is None
