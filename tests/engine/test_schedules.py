"""Schedules, followed without a device."""

import random
from collections import Counter

from benchtasks.engine.schedules import Conclusion, Fixed, Round, random_orders
from benchtasks.results.model import Process


def followed(schedule, fails=lambda member, index: False):
    """What it asks for, such as "ab" for a round and "AB" for a conclusion."""
    steps = []
    while step := schedule.next():
        if isinstance(step, Conclusion):
            steps.append("".join(step.members).upper())
        else:
            steps.append("".join(step.members))
            schedule.observe({m: Process() for m in step.members if not fails(m, step.index)})
    return steps


def test_cases_take_turns_and_each_is_concluded_after_its_last_process():
    schedule = Fixed([("a",), ("b",)], 2, {"a": 0, "b": 0})
    assert followed(schedule) == ["a", "b", "a", "A", "b", "B"]


def test_a_round_says_where_it_stands():
    assert Fixed([("a",)], 3, {"a": 1}).next() == Round(("a",), 1, 3, interleaved=False)


def test_processes_that_a_case_brings_along_count():
    schedule = Fixed([("a",), ("b",), ("c",)], 2, {"a": 2, "b": 1, "c": 0})
    assert followed(schedule) == ["c", "A", "b", "B", "c", "C"]


def test_a_member_that_failed_is_neither_measured_again_nor_concluded():
    schedule = Fixed([("a",), ("b",), ("c",)], 3, {"a": 0, "b": 0})
    steps = followed(schedule, fails=lambda member, index: (member, index) == ("a", 1))
    assert steps == ["a", "b", "a", "b", "b", "B"]


def test_a_group_of_any_size_is_interleaved_in_its_orders():
    group = ("a", "b", "c")
    orders = {group: [tuple("cab"), tuple("bca")]}
    assert Fixed([group], 2, dict.fromkeys(group, 0), orders).next().interleaved
    assert followed(Fixed([group], 2, dict.fromkeys(group, 0), orders)) == ["cab", "bca", "ABC"]


def test_every_order_is_as_likely_and_a_seed_repeats_them():
    group = ("a", "b", "c")
    orders = random_orders([group], 6000, seed=1)
    assert orders == random_orders([group], 6000, 1) != random_orders([group], 6000, 2)
    counts = Counter(orders[group])
    assert len(counts) == 6
    assert all(900 < count < 1100 for count in counts.values())


def test_a_recorded_seed_gives_pairs_the_order_that_it_always_has():
    groups, draws = [("a", "b"), ("c", "d")], random.Random(7)
    expected = {g: [g[::-1] if draws.random() < 0.5 else g for _ in range(20)] for g in groups}
    assert random_orders(groups, 20, seed=7) == expected


def test_an_interleaved_group_ends_with_its_first_failure_and_the_others_go_on():
    groups = [("a", "b"), ("c", "d")]
    orders = {group: [group] * 2 for group in groups}
    schedule = Fixed(groups, 2, dict.fromkeys("abcd", 0), orders)
    assert followed(schedule, fails=lambda member, _: member == "b") == ["ab", "cd", "cd", "CD"]
