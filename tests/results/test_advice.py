import random

import pytest

from benchtasks.results.advice import advise
from benchtasks.results.model import Process, Stats
from tests.results.measured import case, samples


def said(*series, fast_cores=None, **fields):
    return {notice.code: notice.message for notice in advise(case(*series, **fields), fast_cores)}


def steady(centre=10.0, count=30, noise=0.03, seed=0):
    return samples(random.Random(seed), centre, count, noise)


def ramp(change, count=30):
    return [ms * (1 + change * i / count) for i, ms in enumerate(steady(count=count))]


@pytest.mark.parametrize(
    ("processes", "iterations"), [(1, 5), (1, 10), (1, 300), (5, 10), (10, 30)]
)
def test_a_steady_device_rarely_gets_a_warning(processes, iterations):
    generator, warned = random.Random(5), 0
    for _ in range(400):
        centres = [generator.lognormvariate(0, 0.02) for _ in range(processes)]
        warned += bool(said(*(samples(generator, centre, iterations) for centre in centres)))
    print(warned / 400)
    assert warned / 400 < 0.05


def test_too_little_data_is_no_evidence():
    assert said([50.0, 1.0]) == said([0.0] * 10) == said(Process(reported=Stats())) == said() == {}


def test_noisy_iterations_get_only_remedies_that_are_not_in_use():
    assert "--cpus" in said(steady(noise=0.3))["noisy"]
    assert "--repeats 5" in said(steady(noise=0.3))["noisy"]
    pinned = said(steady(noise=0.3), steady(noise=0.3), params={"cpus": "big"})["noisy"]
    assert "--cpus" not in pinned
    assert "more --iterations" in pinned


def test_a_compared_case_is_told_to_use_pairs():
    for series in ([ramp(0.4)], [steady(noise=0.3)], list(map(steady, (10, 12, 9, 11.5, 9.5)))):
        [message] = said(*series, params={"pairs": 5}).values()
        assert "--pairs" in message
        assert "--repeats" not in message


def test_a_list_is_spelled_as_it_is_typed():
    found = said(params={"backends": ("acl_cl", "cpu")}, effective={"backends": ["cpu"]})
    assert "backends acl_cl,cpu, but the runner used cpu," in found["setting-ignored"]


def test_noise_between_processes_is_seen_although_each_is_steady():
    assert "Processes differ" in said(*map(steady, (10, 12, 9, 11.5, 9.5)))["noisy"]


@pytest.mark.parametrize("count", [10, 30, 5000])
def test_latency_that_rises_within_a_process_is_drift(count):
    assert list(said(ramp(0.4, count))) == ["drift"]


def test_one_odd_process_is_not_drift():
    assert said(ramp(0.4), steady(12), steady(12)) == {}


def test_latency_that_rises_from_process_to_process_asks_for_a_longer_cooldown():
    heating = [steady(10 + step / 2) for step in range(6)]
    assert "--cooldown 30" in said(*heating)["drift"]
    assert "longer than 30 s" in said(*heating, params={"cooldown": 30.0})["drift"]
    assert "--cooldown" not in said(*heating[::-1])["drift"]


def test_slow_first_iterations_ask_for_enough_warmup():
    found = said([90.0, 40.0, 25.0, *steady(count=7)], params={"warmup": 2})
    assert list(found) == ["too-little-warmup"]
    assert "--warmup 10" in found["too-little-warmup"]


def test_a_slow_first_iteration_that_barely_moves_the_average_is_let_pass():
    assert said([30.0, *steady(count=1000)]) == {}


def test_latency_that_is_still_falling_is_too_little_warmup():
    assert "--warmup 31" in said(ramp(-0.3), params={"warmup": 1})["too-little-warmup"]


def test_threads_beyond_the_fast_cores():
    assert "--num-threads 4" in said(effective={"threads": 8}, fast_cores=4)["too-many-threads"]
    assert "too-many-threads" in said(params={"threads": 8}, fast_cores=4)
    assert said(effective={"threads": 4}, fast_cores=4) == said(effective={"threads": 8}) == {}


def test_threads_beyond_the_pinned_cores():
    found = said(params={"cpus": "prime"}, effective={"threads": 4, "cpus": [8]}, fast_cores=5)
    assert list(found) == ["too-many-threads"]
    assert "--cpus allows 1 core" in found["too-many-threads"]


@pytest.mark.parametrize(
    ("asked", "used", "ignored"),
    [
        (4, 2, True),
        ("FP16", "f32", True),
        ("bf16", "f16", True),
        ("INT8", "u8", True),
        ("FP16", "f16", False),
        ("f32", "float32", False),
        ("INT8", "i8", False),
        ("2", 2.0, False),
        (["CPU"], "cpu", False),
        ("AUTO", 4, False),
        (-1, 8, False),
        (None, 8, False),
        (4, None, False),
    ],
)
def test_a_setting_that_the_runner_did_not_follow_is_named(asked, used, ignored):
    found = said(params={"setting": asked}, effective={"setting": used, "other": 1})
    assert list(found) == ["setting-ignored"] * ignored
    assert all(f"setting {asked}, but the runner used {used}" in text for text in found.values())
