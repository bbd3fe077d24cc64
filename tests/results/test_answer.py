"""What a result says first, and the report as someone on a phone or at a keyboard meets it."""

import sqlite3
from contextlib import closing

import pytest

from benchtasks.errors import BenchError
from benchtasks.results import answer, history, movements, restoring, rows, sinks
from benchtasks.results import model as m
from benchtasks.results.merge import merge
from tests.devices.watching import eventually
from tests.results import examples, nights
from tests.results.examples import case, comparison, failed, run

IS_IN_SIGHT = "(box => box.left >= 0 && box.right <= innerWidth)(node.getBoundingClientRect())"


def said(result):
    return [(one.heading, one.text) for one in answer.of(result, movements.of(result))]


def test_when_nothing_is_wrong_that_is_said():
    old, new = case("old"), case("new")
    new.budgets = [m.Budget(metric="p99", limit=33, value=3, met=True, unit="ms")]
    assert said(run(old, new, comparisons=[comparison(old, new, "equivalent", 1.0)])) == [
        ("Passed", "Nothing failed, every budget is met and nothing was shown to be worse."),
        ("Equivalent", "new against old: latency +0.0% (-2.0% to +2.0%)."),
    ]


def test_a_gain_that_costs_something_is_a_trade_off():
    old, new = case("old"), case("new")
    memory = m.MetricChange(
        verdict="worse", ratio=2, ci=None, baseline=1e6, candidate=2e6, unit="bytes", threshold=0.03
    )
    gain = comparison(old, new, "faster", 0.5, metrics={"memory": memory})
    ((heading, text),) = said(run(old, new, comparisons=[gain]))
    assert heading == "Trade-off"
    assert text.endswith("-48.0%), but worse in memory (1.0 MB to 2.0 MB).")


def test_a_trade_off_names_its_gain_and_a_doubt_names_the_baseline():
    found = dict(said(examples.gated()))
    assert found["Trade-off"].startswith(
        "int8.pte is faster than fp32.pte, taking 38.5% less time (interval -46.8% to -29.0%), but"
    )
    assert found["In doubt"] == "int8.pte gave other outputs than the baseline, fp32.pte."


@pytest.mark.parametrize(
    ("ratio", "ci", "words"),
    [
        (1.1, None, "10.0% more time"),
        (1.9, (1.7, 2.1), "90.0% more time (interval 1.7 to 2.1 times)"),
        (190.46, (180, 1e99), "190 times as long (interval 180 to over 10,000 times)"),
    ],
)
def test_a_large_slowdown_is_told_in_times(ratio, ci, words):
    old, new = case("old"), case("new")
    result = run(old, new, comparisons=[comparison(old, new, ratio=ratio, ci=ci)])
    assert said(result) == [("Worse", f"new is slower than old, taking {words}.")]


def test_the_fastest_comes_with_its_ties():
    assert said(examples.ranked())[1] == ("Fastest", "best.pte, with 2.000 ms; tied with twin.pte.")


@pytest.mark.parametrize("key", ["shape", "depth", "prompt_tokens"])
def test_cases_that_do_other_work_are_not_ranked_together(key):
    cases = [case(params={key: size}) for size in (8, 64)]
    assert said(run(*cases)) == [("Passed", "Nothing failed.")]


def test_an_earlier_night_s_failure_is_no_news_but_is_not_hidden():
    runs = [run(failed("net.pte"), run_id="a", day=1), run(case("net.pte"), run_id="b", day=2)]
    assert said(merge(runs, "m"))[1:] == [("Earlier", "In earlier runs, 1 case failed.")]


def over_nights(*stretches):
    return said(merge(nights.of(1, *stretches, noise=0.01), "m"))


def test_a_last_run_that_is_far_slower_is_never_passed():
    ((heading, text),) = over_nights((4, 10), (1, 200))
    assert (heading, text.partition(":")[0]) == ("Worse", "net.pte, in its latest run night-5")
    assert " times as long" in text
    assert [heading for heading, _ in over_nights((1, 10), (1, 200))] == ["Slower?"]
    assert [heading for heading, _ in over_nights((6, 10), (2, 200))] == ["Worse"]


def test_a_step_that_was_mended_is_past():
    found = over_nights((4, 10), (4, 200), (3, 10))
    assert [heading for heading, _ in found] == ["Passed", "Better", "Earlier"]
    assert found[2][1].startswith("net.pte, from run night-5 until night-9")


def test_a_model_that_went_to_another_backend_is_still_one_case():
    old, new = failed("net.pte", backends=["portable"], id="net-1"), case("net.pte", id="net-1")
    runs = [run(old, run_id="a", day=1), run(new, run_id="b", day=2)]
    assert [heading for heading, _ in said(merge(runs, "m"))] == ["Passed", "Earlier"]


def test_missed_deadlines_are_told_without_a_budget():
    late = case(metrics={"missed": m.Measurement(0.5, "share", "lower")})
    assert said(run(late)) == [("Late", "net.pte missed 50% of its deadlines.")]


def test_a_baseline_s_budget_fails_nothing():
    old, new = case("old"), case("new")
    old.budgets = [m.Budget(metric="p99", limit=1, value=3, met=False, unit="ms")]
    found = said(run(old, new, comparisons=[comparison(old, new, "faster", 0.5)]))
    assert [heading for heading, _ in found] == ["Passed", "Faster", "Aside"]


def test_many_of_a_kind_are_cut_short():
    pairs = [(case(f"old{at}"), case(f"new{at}")) for at in range(9)]
    result = run(*sum(pairs, ()), comparisons=[comparison(*pair) for pair in pairs])
    assert said(result)[3:] == [("Worse", "And 6 more.")]


def test_the_largest_change_is_never_cut():
    pairs = [(case(f"old{at}"), case(f"new{at}")) for at in range(9)]
    compared = [comparison(*pair, ratio=3 if pair is pairs[-1] else 1.2) for pair in pairs]
    assert said(run(*sum(pairs, ()), comparisons=compared))[1][1].startswith("new8 is slower")

    def night(number):
        factors = dict.fromkeys("abcde", 1.2) | {"z": 3}
        ms = {name: 10 * factor ** (number > 5) + number / 100 for name, factor in factors.items()}
        return nights.night(number, *(nights.case(own, name) for name, own in ms.items()))

    found = said(merge([night(number) for number in range(1, 11)], "m"))
    assert [text[0] for heading, text in found if heading == "Worse"].count("z") == 1


@pytest.mark.parametrize("is_budgeted", [False, True])
def test_the_case_that_missed_most_deadlines_is_never_cut(is_budgeted):
    cases = []
    for at, share in enumerate([0.1, 0.2, 0.1, 0.3, 1.0, 0.1]):
        cases.append(case(f"c{at}", metrics={"missed": m.Measurement(share, "share", "lower")}))
        if is_budgeted:
            cases[-1].budgets = [
                m.Budget(metric="missed", limit=0, value=share, met=False, unit="share")
            ]
    assert [text[:2] for _, text in said(run(*cases))[:4]] == ["c0", "c4", "c3", "An"]


def test_a_comparison_that_is_no_longer_made_says_when_it_was():
    old, new = case("old"), case("new")
    runs = [nights.night(1, old, new, comparisons=[comparison(old, new)])]
    runs += [nights.night(number, case()) for number in (2, 3)]
    assert said(merge(runs, "m"))[0][1].startswith("new is slower than old (last run in night-1),")


def test_a_case_that_is_no_longer_run_says_when_it_was():
    runs = [nights.night(1, failed("gone.pte"), case())]
    runs += [nights.night(number, case()) for number in (2, 3)]
    assert said(merge(runs, "m"))[0][1].startswith("gone.pte (last run in night-1) [")
    assert said(merge(runs[:2], "m"))[0][1].startswith("gone.pte [")  # it may be another job's


def with_chosen_counts():
    old, new = (
        case(name, params={"iterations": None, "pairs": None}, effective={"iterations": count})
        for name, count in (("old", 495), ("new", 6))
    )
    old.group = new.group = old.id
    return run(old, new, comparisons=[comparison(old, new)])


def with_two_inputs():
    def given(name, ms):
        files = {"inputs": [m.FileInfo(name=name, path=f"/in/{name}", sha256=name)]}
        return case("net.pte", [ms], [ms * 1.3], [ms * 1.4], id=name, files=files)

    return run(given("a.npy", 1.0), given("b.npy", 1.2))


@pytest.mark.parametrize("aggregate", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        examples.troubled,
        examples.gated,
        examples.ranked,
        lambda: examples.tuned("faster"),
        with_chosen_counts,
        with_two_inputs,
    ],
)
def test_a_history_gives_the_answer_that_its_runs_gave(make, aggregate, tmp_path):
    result = make()
    history.write(path := tmp_path / "history.db", result, rows.Shape(aggregate))
    assert said(merge(restoring.results(path), "m")) == said(result)


def test_a_finished_case_is_not_hidden_by_the_details_of_its_unfinished_copy(tmp_path):
    unfinished = run(examples.pending("net.pte", id="net"))
    history.write(path := tmp_path / "history.db", unfinished, rows.Shape(aggregate=False))
    history.write(path, run(case("net.pte", [2.0], id="net")), rows.Shape())
    (restored,) = restoring.results(path)
    assert restored.cases[0].metrics["latency"].value == 2.0


@pytest.mark.parametrize("fields", ["{", "[]", '{"budgets": 1}', b"\xff"])
def test_damaged_details_are_refused_and_not_passed(fields, tmp_path):
    sinks.write(sinks.Sink("sqlite", path := tmp_path / "history.db"), examples.gated())
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE details SET fields = ?", [fields])
    with pytest.raises(BenchError, match="result-damaged"):
        restoring.results(path)


def test_a_comparison_s_latencies_are_those_of_its_ratio(show):
    assert show(examples.gated()).each("#comparisons td.number")[0] == (
        "\N{MINUS SIGN}38.5%2.000 → 1.230 ms"
    )


def test_a_line_in_another_tone_keeps_its_chip(show):
    cases = [case(name, device=device) for device in "AB" for name in ("a", "b")]
    for one in cases[2:]:
        one.warnings = [m.Notice("disturbed", "It was disturbed.")]
    shown = show(run(*cases)).each("#answer .chip:not([hidden])", "node.className + node.text")
    assert shown[-2:] == ["chip goodFastest", "chip warnFastest"]


def test_a_comparison_s_names_show_what_differs_between_its_sides_alone(show):
    old, new = (case(name, params={"warmup": 5, "threads": 2}) for name in ("old", "new"))
    others = (
        case("old", params={"warmup": 1, "threads": 2}),
        case("new", params={"warmup": 5, "threads": 4}),
    )
    page = show(
        run(old, new, *others, comparisons=[comparison(old, new), comparison(new, others[1])])
    )
    assert page.each("#comparisons td .name") == ["old → new", "threads=2 → threads=4"]


@pytest.mark.parametrize("width", [390, 1280])
def test_the_first_screen_tells_all_that_went_wrong(show, width):
    page = show(examples.troubled(), width=width)
    assert page.each("#answer", "node.getBoundingClientRect().bottom < innerHeight") == [True]
    crashed, budget, step, outputs, heat, best, faster = page.each("#answer li")
    assert crashed == "Failedbad.pte · Galaxy S24 [runner-crashed]. The runner crashed."
    assert "net_fp32.pte · Pixel 8: p99 is 41.000 ms against a budget of 33.000 ms" in budget
    assert "net_fp32.pte · Pixel 8, lasting since run night-7" in step
    assert "+30.0%" in step
    assert "What differed: the runtime's commit" in step
    assert "give different outputs" in outputs
    assert "ran on a throttled device" in heat
    assert best.startswith("Fastestnet_int8.pte · Pixel 8")
    assert "but with other outputs" in faster
    assert page.each("#comparisons td .chip", "node.className") == ["chip warn"] * 2
    assert "No temperature sensor could be read on Galaxy S24," in page.each("header")[0]
    assert "R58M123" not in page.js("document.body.innerText")


def test_two_phones_of_one_model_keep_their_serials(show):
    cases = [case(device=serial) for serial in "AB"]
    for one in cases:
        one.device.facts = {"model": "Pixel 8"}
    assert show(run(*cases)).each("#results td div.muted") == ["Pixel 8 (A)", "Pixel 8 (B)"]


def test_results_has_what_decides_and_marks_the_best_and_its_ties(show):
    result = examples.ranked()
    for one in result.cases:
        one.model.bytes = 5_000_000
        one.metrics["cosine"] = m.Measurement(0.99, "1", "higher")
        for process in one.processes:
            process.load_ms, process.warmup_ms, process.peak_rss_bytes = 1.0, [5.0], 9_000_000
    page = show(result)
    assert page.each("#results th")[-4:] == ["Memory", "Cold start", "Size", "Cosine"]
    assert page.each("#results td:first-child") == ["slow.pte", "best.ptefastest", "twin.ptetied"]


def test_trends_mark_the_step_and_have_commits_on_their_axis(show):
    page = show(examples.troubled())
    assert page.each("#trends .annotation-text") == ["+30.0%"]
    assert "9d6cdf72026-03-07" in page.each("#trends .xtick")
    (story,) = page.each("#trends .finding")
    assert "b1c2a1a3b1c2 -> 9d6cdf7e9d6c" in story


def test_sweeps_and_the_filter_take_shapes_and_tags(show):
    cases = [
        case(f"{bits}.pte", [ms * size], params={"shape": f"1x{size}"}, tags={"bits": bits})
        for bits, ms in (("eight", 1.0), ("sixteen", 2.0))
        for size in (16, 64)
    ]
    page = show(run(*cases))
    assert page.each("#sweeps .xtick") == ["1x16", "1x64"]
    page.click("#sweeps button", "tag bits")
    assert page.each("#sweeps .plot", "node.data.map(one => one.y)") == [[[16, 32], [64, 128]]]
    page = show(run(*cases, case("other"), case("another")))
    typed = "(node.value = 'bits=eight 1x64', node.dispatchEvent(new Event('input')))"
    page.each("#results input", typed)
    assert page.each("#results td strong") == ["64.000"]


def test_only_one_figure_of_a_case_is_called_the_median(show):
    page = show(run(case("net.pte", [1.0, 2.0, 9.0], [3.0, 4.0, 5.0])))
    page.click("#distributions button", "Milliseconds")
    text = page.js("document.body.innerText").replace("Relative to the median", "")
    assert "median" not in text.lower()


def test_on_a_phone_a_name_and_its_number_are_in_sight_together(show):
    page = show(examples.troubled(), width=390, touch=True)
    assert page.js("document.documentElement.scrollWidth <= innerWidth")
    assert all(page.each("#results td strong, #comparisons td strong, td .name", IS_IN_SIGHT))
    assert all(page.each("#iterations td", IS_IN_SIGHT))
    page.each(".scroll", "node.scrollLeft = 9999")
    assert all(page.each("td:first-child", IS_IN_SIGHT))


@pytest.mark.parametrize("width", [390, 1280])
def test_verdicts_are_in_sight_with_their_numbers(show, width):
    page = show(examples.gated(), width=width)
    tables = "#comparisons, #against-the-baseline, #budgets"
    assert page.each(f":is({tables}) .scroll", "node.scrollWidth - node.clientWidth") == [0] * 3
    assert all(page.each("td .chip, .xtitle", IS_IN_SIGHT))
    (shown,) = page.each("#against-the-baseline", "node.innerText")
    assert shown.count("int8.pte") == (1 if width == 390 else 3)
    assert all(part in shown for part in ("-38.5%", "190 times", "WORSE", "typical process"))
    assert "5.000 ms" in page.each("#budgets", "node.innerText")[0]
    assert "\N{MINUS SIGN}40%" in page.each("#comparisons .xtick")
    assert "102.3 kB" in page.each("#results .quantity")
    assert set(page.each(".quantity", "getComputedStyle(node).whiteSpace")) == {"nowrap"}


def test_a_swipe_over_a_chart_scrolls_the_page(show):
    page = show(examples.troubled(), width=390, touch=True)
    page.each("#trends .plot", "node.scrollIntoView({block: 'center'})")
    before, ranges = page.js("scrollY"), page.each("#trends .plot", "node.layout.yaxis.range")
    assert page.js("!!document.elementFromPoint(220, 560).closest('#trends .plot')")
    for kind, y in [("touchStart", 560), *(("touchMove", y) for y in range(540, 380, -20))]:
        page.call("Input.dispatchTouchEvent", type=kind, touchPoints=[{"x": 220, "y": y}])
    page.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
    eventually(lambda: page.js("scrollY") > before + 100)
    assert page.each("#trends .plot", "node.layout.yaxis.range") == ranges


def test_back_after_a_jump_returns_the_place_and_the_focus(show):
    page = show(examples.troubled())
    page.click("nav a", "Results")
    page.each("#results tr:nth-child(21) .name", "(node.scrollIntoView(), node.click())")
    before = page.js("scrollY")
    page.click("tr.opened button", "Iterations")
    assert page.js("scrollY") > before
    page.js("history.back()")
    eventually(lambda: page.js("document.activeElement.textContent").startswith("Iterations ↓"))
    assert page.js("scrollY") == before

    page.js("scrollTo(0, 0)")
    page.click("#answer a", "Budget")
    page.js("history.back()")
    eventually(lambda: page.js("location.hash") == "#results")
    page.js("new Promise(go => setTimeout(go, 50))")
    assert page.js("scrollY") != before


def test_paging_keeps_the_place_and_the_focus(show):
    page, last = show(examples.troubled()), "#results .pager button:last-child"
    page.each(last, "node.focus()")
    (top,) = page.each(last, "node.getBoundingClientRect().top")
    page.click(last, "Next")
    assert "26 to 41 of 41" in page.each("#results .pager")[0]
    assert page.each(last, "node.getBoundingClientRect().top") == [pytest.approx(top, abs=1)]
    assert page.each(last, "node === document.activeElement") == [True]


def test_a_jump_takes_the_focus_along_and_back_returns(show):
    page = show(examples.troubled())
    page.click("nav a", "Results")
    assert page.js("document.activeElement.id") == "results"
    page.click("#results button.name", "net_fp32")
    before = page.js("scrollY")
    page.click("tr.opened button", "Iterations")
    assert page.each("#iterations select", "node === document.activeElement") == [True]
    page.js("history.back(), new Promise(go => addEventListener('hashchange', go))")
    page.js("new Promise(requestAnimationFrame)")
    assert page.js("scrollY") == before


def test_a_command_can_be_copied(show):
    page = show(run(case(), command="benchtasks bench 'my net.pte'"))
    page.call(
        "Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"]
    )
    page.call("Emulation.setFocusEmulationEnabled", enabled=True)
    page.click(".command button", "Copy")
    assert page.js("navigator.clipboard.readText()") == "benchtasks bench 'my net.pte'"
