"""The HTML report: its numbers, and the page in headless Chromium."""

import random
import sqlite3
from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace

from benchtasks.results import metrics, restoring, sinks
from benchtasks.results.escaping import printable
from benchtasks.results.merge import merge
from benchtasks.results.model import Conditions, Failure, Notice, Operator, Process, Profile, Stats
from benchtasks.results.report import data, samples, studies
from tests.results import examples, measured, test_tokens
from tests.results.examples import AWKWARD, BROKEN, case, comparison, failed, run

LATENCIES = "#results tbody td strong"
BARE = ["Results", "Provenance"]


def long_case(iterations):
    rng = random.Random(0)
    values = [rng.uniform(1, 2) for _ in range(iterations)]
    values[iterations // 3] = 50.0
    return case("long.pte", values)


def many_cases(count):
    return [case(f"{n // 4}.pte", [n + 1.0] * 20, params={"threads": n % 4}) for n in range(count)]


def size(*cases):
    return len(msgspec.json.encode(data.build(run(*cases))))


def test_thinning_keeps_both_extremes_in_order():
    points = [(x, {777: 9.0, 4321: 0.0}.get(x, 1.0)) for x in range(10_000)]
    thinned = samples.thin(points, 100)
    assert len(thinned) <= 100
    assert {(777, 9), (4321, 0)} < set(thinned) < set(points)
    assert thinned == sorted(thinned)


def test_the_distribution_counts_every_sample():
    spread = samples.distribution(case("a", map(float, range(1, 1002))))
    assert spread["box"] == [11, 251, 501, 751, 991]
    assert (sum(spread["counts"]), spread["beyond"]) == (991, 10)
    assert samples.distribution(case("a", [2.0, 2.0]))["counts"] == [2]


def test_size_is_linear_in_cases_and_bounded_in_iterations():
    assert size(*many_cases(1000)) < 10.5 * size(*many_cases(100))
    assert size(long_case(100_000)) < 1.2 * size(long_case(10_000)) < 60_000


def test_a_sweep_joins_cases_that_differ_in_its_axis_alone():
    cases = [case(device=name, params={"threads": n}) for name in "xy" for n in (1, 2)]
    cases += [
        case("other", params={"threads": 4}),
        failed("net.pte", device="x", params={"threads": 8}),
    ]
    threads, devices = studies.sweeps(result := run(*cases), result)
    assert (threads["axis"], devices["axis"]) == ("threads", "device")
    assert threads["lines"] == [
        {"name": "net.pte · x", "points": [("1", 0), ("2", 1)]},
        {"name": "net.pte · y", "points": [("1", 2), ("2", 3)]},
    ]


def test_trends_follow_a_case_through_time_and_put_movers_first():
    runs = [
        run(
            case("steady", [1.0]),
            case("moving", [ms]),
            case(f"only-{day}"),
            run_id=f"{day}",
            day=day,
        )
        for day, ms in ((2, 3.0), (1, 2.0))
    ]
    lines = studies.trends(merged := merge(runs, "m"), [], merged)
    found = [(line["name"], [index for _, index, _ in line["points"]]) for line in lines]
    assert found == [("moving", [4, 1]), ("steady", [3, 0])]


def test_a_history_s_report_names_devices_by_their_model_and_knows_which_lack_sensors(tmp_path):
    def on(serial, model, state):
        one = case(device=serial)
        device = replace(one.device, facts={"model": model})
        processes = [replace(process, before=state, after=state) for process in one.processes]
        return replace(one, device=device, processes=processes)

    cases = on("A1", "Bare 1", Conditions()), on("B2", "Pixel 8", Conditions(thermal_status=0))
    sinks.write(sinks.Sink("sqlite", path := tmp_path / "history.db"), run(*cases))
    page = data.build(*restoring.results(path))
    assert [device["name"] for device in page["devices"]] == ["Bare 1", "Pixel 8"]
    assert page["withoutSensors"] == ["Bare 1"]


def test_an_older_history_names_a_device_without_sensors_only_if_a_warning_told(tmp_path):
    warned = case(device="bare", warnings=[Notice("temperature-unknown", "No temperature.")])
    sinks.write(sinks.Sink("sqlite", path := tmp_path / "history.db"), run(warned, case()))
    with closing(sqlite3.connect(path)) as db:
        db.execute("ALTER TABLE results DROP COLUMN has_sensors")
    (restored,) = restoring.results(path)
    assert studies.without_sensors(restored) == ["bare"]


def test_a_study_draws_every_section(show):
    page = show(examples.study())
    assert page.each("h2") == [
        *("Failures", "Comparisons", "Results", "Metrics", "Distributions", "Iterations"),
        *("Sweeps", "Operators", "Trends", "Conditions", "Warnings", "Provenance"),
    ]
    marks = {
        "#comparisons .scatterlayer .point": 4,
        "#comparisons .xerror": 4,
        "#comparisons .shapelayer path": 4,
        "#distributions path.box": 23,
        "#iterations .scatterlayer .point": 5 * 53,
        "#sweeps .scatterlayer .point": 12,
        "#operators .barlayer .point": 5,
        "#trends .scatterlayer .point": 16,
        "#conditions .scatterlayer .point": 2 * (2 * 12 * 4 + 2),
    }
    assert {selector: len(page.each(selector)) for selector in marks} == marks
    assert page.each("#iterations .legendtext")[:3] == ["Warm-up", "Measured", "Discarded"]
    assert page.each("#comparisons tbody .chip") == [
        "slower",
        "faster",
        "inconclusive",
        "equivalent",
    ]
    assert page.each("#conditions .legendtext") == [
        f"{device} · run-{day}" for day in (1, 2) for device in ("phone", "ssh://pi@board")
    ]
    assert "Shard 2/2" in page.each("#failures")[0]

    page.click("#sweeps button", "device")
    assert page.each("#sweeps .xtick") == ["phone", "ssh://pi@board"]
    for view in ("Throughput", "Change", "Memory", "Value"):
        page.click("#sweeps button", view)
        assert len(page.each("#sweeps .scatterlayer .point")) == 12


def test_the_table_sorts_by_value_filters_and_leads_to_a_case(show):
    page = show(run(case("b", [10.0] * 2), failed(), case("c", [9.0] * 2), case("a", [100.0] * 2)))
    assert "777" not in page.each("#results")[0]

    page.click("#results th button", "Latency")
    assert page.each(LATENCIES) == ["9.000", "10.000", "100.000"]
    assert page.each("#distributions .ytick") == ["c", "b", "a"]
    page.click("#results th button", "Latency")
    assert page.each("#results button.name") == ["a", "b", "c", "bad.pte"]

    page.click("#results button.name", "c")
    assert "a" * 64 in page.each("tr.opened")[0]
    page.click("tr.opened button", "Iterations")
    assert page.each("#iterations select", "node.value") == ["c"]
    assert page.each("#iterations .plot", "node.data[1]?.y ?? null")[0] == [9, 9]


def test_a_ranking_comes_first_with_tune_s_advice_and_its_names_as_text(show):
    page = show(examples.tuned("faster", slow=AWKWARD[1]))
    assert page.each("h2")[0] == "Rankings"
    assert page.each("#rankings tbody .name") == ["best.pte", "twin.pte", AWKWARD[1]]
    assert "Use: --cpus 4-7" in page.each("#rankings p")


def test_a_huge_change_leaves_the_threshold_visible_and_long_names_whole(show):
    names = [f"{'long-' * 8}{middle}{'-name' * 8}.pte" for middle in "abc"]
    a, b, c = map(case, names)
    changes = [comparison(a, b, ratio=9, ci=(5, 26)), comparison(a, c, "faster", 1 / 9)]
    page = show(run(a, b, c, comparisons=changes))
    assert min(page.each("#comparisons .shapelayer path", "node.getBBox().width")) > 5
    [[slower, faster]] = page.each("#comparisons .plot", "node.data.map(own => own.x[0])")
    assert slower == pytest.approx(-faster)
    assert {"0%", "+100%", "\N{MINUS SIGN}50%"} < set(page.each("#comparisons .xtick"))
    assert page.each("#comparisons td strong") == ["9.0 times", "\N{MINUS SIGN}88.9%"]
    assert "5.0 to 26.0 times" in page.each("#comparisons tbody")[0]
    assert page.each("#distributions .ytick") == names


def test_a_full_table_fits_a_laptop_and_a_failed_profile_costs_no_latency(show):
    lost = [Notice("profile-failed", "No trace."), Notice("too-little-warmup", "Cold.")]
    processes = [Process(samples_ms=[ms] * 2, throughput_fps=5e6) for ms in (0.00017, 0.00018)]
    cases = [
        case(device=device, backends=[device[:3]], processes=processes, warnings=lost)
        for device in ("127.0.0.1:6001", "ssh://someone@board.example.invalid:2222")
    ]
    page = show(run(*cases, error=Failure("profile-failed", "No profile.", "Retry.")), width=1300)
    assert page.each("#results .scroll", "node.scrollWidth - node.clientWidth") == [0]
    assert page.each(LATENCIES) == ["0.000175"] * 2
    assert page.each("#answer p") == ["The run [profile-failed]. No profile."]
    assert page.each("#results td .chip") == []
    assert "On every case: profile-failed, too-little-warmup" in page.each("#results")[0]


def test_a_new_metric_is_in_the_table_and_the_sweeps(show, monkeypatch):
    monkeypatch.setitem(metrics.REGISTRY, "charm", metrics.Metric("charm", "<b>", "higher"))
    processes = [Process(samples_ms=[2.0], metrics={"charm": n}) for n in (10.5, 9.5, None)]
    cases = [case(params={"threads": n}, processes=[one]) for n, one in enumerate(processes, 1)]
    page = show(run(*cases))
    page.click("#metrics th button", "Charm")
    assert page.each("#metrics td:last-child") == ["9.5 <b>", "10.5 <b>", "\N{EN DASH}"]
    page.click("#sweeps button", "Charm")
    assert page.each("#sweeps .ytitle") == ["Charm in <b> (higher is better)"]
    assert page.each("#sweeps .plot", "node.data[0].y") == [[10.5, 9.5, None]]


def test_a_sweep_offers_no_metric_that_its_cases_lack(show):
    rated = case("other", processes=[Process(samples_ms=[2.0], throughput_fps=500)])
    page = show(run(rated, *(case(params={"threads": n}) for n in (1, 2))))
    assert "Latency" in page.each("#sweeps button")
    assert "Throughput" not in page.each("#sweeps button")


def test_operators_add_up_by_kind(show):
    operators = [
        Operator(name=name, kind=name.split()[0], backend="x", calls=1, mean_ms=ms, share=ms / 10)
        for name, ms in (("Add", 4.0), ("Conv #1", 3.5), ("Conv #2", 2.5))
    ]
    page = show(run(case(profile=Profile(operators=operators))))
    assert page.each("#operators .ytick") == ["Add", "Conv #1", "Conv #2"]
    page.click("#operators button", "By kind")
    assert page.each("#operators .ytick") == ["Conv", "Add"]
    assert page.each("#operators .bartext") == ["60.0%", "40.0%"]


def test_sections_without_data_are_absent(show):
    summary_only = case(processes=[Process(reported=Stats(mean_ms=2.0))])
    page = show(run(summary_only))
    assert page.each("h2") == page.each("nav a") == ["Results", "Metrics", "Provenance"]
    assert page.each("#results tbody td") == ["net.pte", "mean 2.000"]


def test_a_run_in_which_nothing_worked_still_has_a_page(show):
    a, b = (failed(name, processes=[Process()]) for name in "ab")
    broken = comparison(a, b, "inconclusive", None, error=BROKEN, pairs=None)
    page = show(run(a, b, comparisons=[broken], error=BROKEN, started=None))
    assert page.each("h2") == ["Failures", "Comparisons", *BARE]
    assert page.each("#comparisons .chip") == ["failed"]


def test_users_text_stays_text_in_the_page_its_plots_and_their_hovers(show):
    page = show(examples.awkward())
    page.js("document.querySelectorAll('details').forEach(n => n.open = true)")
    page.click("#results button.name", AWKWARD[0])
    assert set(page.each("#results tbody td div.muted")) >= set(map(printable, AWKWARD[:8]))
    assert page.each("title, h1")[:2] == [printable(" ".join(AWKWARD))] * 2
    assert AWKWARD[0] in page.each("#distributions .ytick")[0]
    assert page.each("#operators .ytick") == [AWKWARD[0]]
    assert AWKWARD[0] in page.each("#sweeps .legendtext")[0]

    hovers = page.js("""
        [...document.querySelectorAll('.plot')].flatMap(plot =>
         plot.data.flatMap((own, curveNumber) =>
          (own.hoverinfo === 'skip' ? [] : own.x).slice(0, 25).map((_, pointNumber) => {
            Plotly.Fx.unhover(plot);
            Plotly.Fx.hover(plot, [{curveNumber, pointNumber}]);
            return plot.querySelector('.hovertext')?.textContent ?? '';
          })))""")
    assert [text for text in AWKWARD if not any(printable(text) in one for one in hovers)] == []
    assert page.each("img, b, br, main a[href], svg a, tspan[style*=bold]") == []
    assert len(page.each("script")) == 3
    assert page.js("window.injected") is None


def test_a_thousand_cases_are_paged_sorted_and_filtered(show):
    page = show(run(*many_cases(1000)))
    assert len(page.each(LATENCIES)) == len(page.each("#distributions path.box")) == 25
    page.click("#results .pager button", "Next")
    assert page.each(LATENCIES)[0] == "26.000"
    for _ in range(2):
        page.click("#results th button", "Latency")
    assert page.each(LATENCIES)[0] == "1000.000"

    for text, expected in (("249.pte THREADS=2", ["999.000"]), ("no such case", [])):
        page.each(
            "#results input", f"(node.value = {text!r}, node.dispatchEvent(new Event('input')))"
        )
        assert page.each(LATENCIES) == expected


def test_a_hundred_thousand_iterations_are_thinned_and_the_page_says_so(show):
    page = show(run(long_case(100_000)))
    assert "Thinned to 2,001 of 100,001 iterations" in page.each("#iterations")[0]
    assert max(page.each("#iterations .plot", "node.data[1]?.y ?? null")[0]) == 50


def test_the_theme_follows_the_system_and_can_be_switched(show):
    page = show(run(case()), scheme="dark", width=400)
    assert page.js("document.documentElement.scrollWidth <= innerWidth")
    assert set(page.each(".plot", "node.layout.paper_bgcolor")) == {"#171c25"}
    page.click("nav button", "Light")
    assert set(page.each(".plot", "node.layout.paper_bgcolor")) == {"#fff"}


def test_decode_steps_are_drawn_by_depth(show):
    ours = test_tokens.process([1.0], [[1.0, 3.0, 4.0]])
    theirs = test_tokens.process([1.0], [[1.0, 3.0, 5.0]])
    theirs.generation.steps_ms = []
    cases = [measured.case(ours, name="a.pte"), measured.case(theirs, name="b.gguf")]
    page = show(run(*cases))
    (lines,) = page.each("#decode-by-depth .plot", "node.data.map(one => [one.x, one.y])")
    assert lines == [[[15, 16, 17], [1, 3, 4]], [[16], [3]]]
