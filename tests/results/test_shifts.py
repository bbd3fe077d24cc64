import math
import random

import pytest

from benchtasks.results import changepoints, rows, series, shifts
from benchtasks.results import model as m
from benchtasks.results.merge import merge
from tests.results import examples, nights

THRESHOLD = 0.03


def every(runs, **shape):
    return series.of(rows.build(merge(runs, "merged"), rows.Shape(**shape))[1])


def steps(runs, metric="latency"):
    found = shifts.lasting(every(runs), THRESHOLD, {})
    return [one.shift for one in found if one.shift.metric == metric]


def starts(values):
    found = changepoints.find(values, math.log1p(THRESHOLD), 0.025)
    return [level.first for level in found.levels[1:]]


def gate(runs, **gated):
    worse, judged, too_new = shifts.of_newest(every(runs), {runs[-1].run_id}, THRESHOLD, gated)
    return [one.shift.metric for one in worse], judged, too_new


def test_at_most_one_flat_history_in_twenty_shows_a_step_in_any_metric():
    alarms = [
        bool(shifts.lasting([nights.as_rows(seed, (100, 10))], THRESHOLD, {}))
        for seed in range(400)
    ]
    assert sum(alarms) <= 0.05 * len(alarms)


def test_nine_steps_of_ten_percent_in_ten_are_placed_within_a_night():
    right = 0
    for seed in range(400):
        at = random.Random(seed).randrange(2, 99)
        found = shifts.lasting([nights.as_rows(seed, (at, 10), (100 - at, 11))], THRESHOLD, {})
        places = [one.after["run_id"] for one in found if one.shift.metric == "latency"]
        right += len(places) == 1 and abs(places[0] - at) <= 1
    assert right >= 0.9 * 400


def test_the_interval_holds_the_true_size():
    covered = []
    for seed in range(300):
        found = changepoints.find(nights.logs(seed, (20, 10), (20, 12)), 0.03, 0.025)
        low, high = found.step(found.levels[0], found.levels[-1]).exp_interval(0.05)
        covered.append(low < 1.2 < high)
    assert 0.92 <= sum(covered) / 300 <= 0.98


@pytest.mark.parametrize("at", [0, 1, 15, 28, 29])
@pytest.mark.parametrize("size", [0.2, 1.3, 50])
def test_a_lone_spike_is_no_step(at, size):
    assert starts(nights.logs(3, (at, 10), (1, 10 * size), (29 - at, 10))) == []


@pytest.mark.parametrize("new", [(20, 22), (0.6, 0.5), (20, 24, 22, 10, 10, 10)])
def test_a_new_level_may_be_noisier_than_the_old(new):
    assert starts(nights.logs(1, (8, 10), noise=0.005) + list(map(math.log, new)))[0] == 8


def test_a_step_that_was_undone_is_two_steps():
    assert starts(nights.logs(1, (50, 10), (5, 12), (45, 10))) == [50, 55]


def test_a_change_below_the_threshold_is_no_step_however_clear():
    assert starts(nights.logs(1, (50, 10), (50, 10.2), noise=0.001)) == []
    assert starts(nights.logs(1, (50, 10), (50, 10.4), noise=0)) == [50]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_runs_show_no_step(count):
    assert starts(nights.logs(1, (1, 10), (count - 1, 20))) == []


def test_a_step_names_its_runs_its_size_and_its_direction():
    better, worse = steps(nights.of(1, (6, 10), (4, 12), (5, 9)))
    assert (worse.before_run, worse.after_run, worse.runs) == ("night-6", "night-7", (6, 4))
    assert (worse.verdict, better.verdict, better.after_run) == ("worse", "better", "night-11")
    assert worse.ci[0] < 1.2 < worse.ci[1]
    assert worse.ratio == pytest.approx(worse.after / worse.before)


def test_a_step_says_what_differed():
    def night(number):
        late = number > 5
        case = nights.case(
            12 if late else 10,
            model=m.ModelInfo(name="net.pte", sha256="ac"[late] * 64),
            runner=m.RunnerInfo(sha256="bd"[late] * 64, build={"commit": "12"[late] * 40}),
            effective={"threads": 4 + late},
        )
        case.device = m.DeviceInfo(id="phone", facts={"fingerprint": f"android-{14 + late}"})
        return nights.night(number, case, tags={"room": "warm"} if late else {})

    (step,) = steps([night(number) for number in range(1, 11)])
    assert step.differences == [
        "the runtime's commit: 111111111111 -> 222222222222",
        "model: aaaaaaaaaaaa -> cccccccccccc",
        "runner: bbbbbbbbbbbb -> dddddddddddd",
        "the device's build: android-14 -> android-15",
        "effective threads: 4 -> 5",
        "tag room: none -> warm",
    ]


def test_a_failed_night_is_left_out():
    runs = nights.of(1, (10, 10))
    runs[4:7] = [nights.night(number, examples.failed("net.pte")) for number in (5, 6, 7)]
    assert [len(one) for one in every(runs)] == [7]
    assert steps(runs) == []


def test_a_row_for_each_process_is_still_one_observation_a_night():
    runs = [nights.night(number, examples.case("net.pte", [9], [10], [14])) for number in (1, 2)]
    (own,) = every(runs, aggregate=False)
    assert [(row["latency"], row["processes"]) for row in own] == [(10, 3), (10, 3)]


def test_a_changed_setting_starts_a_new_series_and_that_is_said():
    runs = [
        nights.night(number, nights.case(ms, params={"iterations": count}))
        for number, (ms, count) in enumerate([(10, 10)] * 5 + [(20, 50)] * 5, 1)
    ]
    (notice,) = series.restarts(every(runs))
    assert "at run night-6, as a setting changed (iterations: 10 -> 50)" in notice.message
    assert steps(runs) == []


def test_cases_that_run_side_by_side_start_no_new_series():
    cases = [nights.case(10, params={"threads": count}) for count in (1, 2)]
    assert not list(series.restarts(every([nights.night(n, *cases) for n in (1, 2, 3)])))


def test_the_gate_sets_the_newest_run_against_the_level_before_it():
    assert gate(nights.of(1, (10, 10), (1, 12))) == (["latency"], 1, 0)
    assert gate(nights.of(1, (10, 10), (1, 8))) == ([], 1, 0)
    assert gate(nights.of(1, (10, 10), (5, 12))) == ([], 1, 0)
    assert gate(nights.of(1, (10, 12), (5, 10), (1, 12))) == (["latency"], 1, 0)
    assert gate(nights.of(1, (2, 10), (1, 20))) == ([], 0, 1)


def test_the_gate_takes_a_metric_s_own_threshold():
    runs = nights.of(1, (10, 10), (1, 12))
    assert gate(runs, p99=0.5)[0] == ["latency"]
    assert gate(runs, p99=None, latency=0.5)[0] == ["p99"]


def test_the_gate_seldom_fails_a_flat_history():
    def fails(seed):
        return bool(shifts.of_newest([nights.as_rows(seed, (11, 10))], {10}, THRESHOLD, {})[0])

    assert sum(map(fails, range(400))) <= 0.05 * 400


def test_gating_a_metric_without_noise_hides_no_slowdown():
    def caught(ms, **gated):
        cases = [nights.case(one) for one in (10, 10.3, 9.7, 10, ms)]
        for one in cases:
            one.model.bytes = 1000
        worse, judged, _ = gate([nights.night(*own) for own in enumerate(cases, 1)], **gated)
        assert judged == 1 + len(gated)
        return worse

    times = [10.5 + tenths / 10 for tenths in range(15)]
    alone = [caught(ms) for ms in times]
    assert (alone[0], alone[-1]) == ([], ["latency"])
    assert [caught(ms, size=None) for ms in times] == alone
