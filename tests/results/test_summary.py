import re
from pathlib import Path

import pytest

from benchtasks import units
from benchtasks.results import compare, findings, summary
from benchtasks.results.model import (
    Budget,
    Conditions,
    DeviceInfo,
    Failure,
    ModelInfo,
    Notice,
    Operator,
    Process,
    Profile,
    Result,
    Stats,
    TensorSpec,
)
from benchtasks.results.sinks import markdown
from benchtasks.results.summary.text import table, wrapped
from benchtasks.terminal import views
from tests.results import examples
from tests.results.measured import case

CRASH = Failure("runner-crashed", "The runner crashed.", "Read its log.", "first\n\tsecond")


def render(*cases, **fields):
    return summary.render(Result(run_id="run", cases=list(cases), **fields), Path("out"))


def profile(count=1, name="add"):
    operators = [
        Operator(name=f"{name} #{i}", kind=name, backend="xnnpack", calls=1, mean_ms=1, share=0.04)
        for i in range(count)
    ]
    return Profile(operators=operators, runs=9, warmup_runs=1, total_ms=25, dump="c/m.etdump")


def test_a_block_keeps_the_script_s_lines_and_adds_to_them():
    process = Process(
        load_ms=12.5,
        warmup_ms=[30.0],
        samples_ms=[1.0, 2.0, 6.0],
        peak_rss_bytes=23_000_000,
        before=Conditions(thermal_status=0, temperatures_c={"cpu": 31.2}, battery_percent=80),
        after=Conditions(thermal_status=1, temperatures_c={"cpu": 40.0, "skin": 30.0}),
    )
    model = ModelInfo(name="m.pte", method="forward", inputs=[TensorSpec("float32", (1, 3))])
    one = case(
        process,
        model=model,
        params={"warmup": 1, "threads": 4},
        effective={"threads": 4},
        checked="as expected",
        profile=profile(),
    )
    assert render(one).split("\n\n")[0].splitlines()[3:-1] == [
        "Model:      m.pte",
        "Method:     forward(float32[1, 3])",
        "Device:     local",
        "Warmup:     1 iteration(s)",
        "Load:       12.500 ms",
        "First run:  30.000 ms",
        "Benchmark:  3 iteration(s) in 9.000 ms",
        "Average:    3.000 ms/iteration",
        "Median:     2.000 ms",
        "Min:        1.000 ms",
        "Max:        6.000 ms",
        "p90:        5.200 ms",
        "p99:        5.920 ms",
        "Spread:     2.646 ms standard deviation (88.2% of the average)",
        "Threads:    4",
        "Memory:     23.0 MB at its peak",
        "Cold start: 42.500 ms",
        "Conditions: thermal status light, 31 C before and 40 C after, battery 80%",
        "Outputs:    as expected",
        "Trust:      one process, so no interval, and the next may differ: use --repeats 5",
        "ETDump:     out/c/m.etdump",
    ]


def test_several_processes_give_an_interval():
    text = render(case([10.0], [11.0], [12.0]))
    assert "is 10.970 ms (95% interval 8.746 to 13.759 ms, over 3 processes)" in text


def test_the_table_shows_the_latency_that_its_interval_and_the_other_formats_are_about():
    cases = [case([10.0], [11.0], [12.0], name=name) for name in "abcd"]
    assert "  a 10.970 8.746 to 13.759" in re.sub(r"(?<=\S) +", " ", render(*cases))
    assert "**10.970**" in markdown.render(Result(run_id="run", cases=cases))


@pytest.mark.parametrize(
    ("ms", "shown"),
    [(0.0000412, "0.0000412"), (0.01044, "0.0104"), (0.09999, "0.100"), (1234.5, "1234.500")],
)
def test_a_latency_has_three_significant_digits_and_no_exponent(ms, shown):
    assert f"Min:        {shown} ms" in render(case([ms]))


def test_a_huge_change_has_no_exponent():
    shown = [units.percent(change, "+") for change in (-0.057, 160, 1e200)]
    assert shown == ["-5.7%", "+16,000%", "over +1,000,000%"]


def test_what_is_unknown_is_not_invented():
    text = render(case(Process(reported=Stats(mean_ms=2.0), throughput_fps=400)))
    assert "Throughput: 400.0 inferences/s" in text
    assert "Threads:    unknown\nMemory:     unknown" in text
    assert "only aggregates" in text
    assert not any(label in text for label in ("Median:", "Min:", "p90:", "Load:", "Benchmark:"))


def test_a_failed_case_shows_cause_remedy_and_detail_but_no_number():
    assert render(case([7.0], status="failed", error=CRASH)).splitlines() == [
        "Error [runner-crashed] The runner crashed.",
        "  Read its log.",
        "    | first",
        "    |         second",
    ]
    assert "7.000" not in render(case([1.0]), case([7.0], status="failed", error=CRASH))


def test_many_cases_make_a_table_and_what_they_share_is_said_once():
    cases = [case([1.0 + i], name=f"m{i}", warnings=[Notice("noisy", f"{i}%")]) for i in range(50)]
    cases += [case(name=f"bad{i}", status="failed", error=CRASH) for i in range(20)]
    cases[1].device = DeviceInfo(id="phone")
    text = render(*cases)
    rows = [line.split() for line in text.splitlines()]
    assert ["m1", "phone", *["2.000"] * 5, "2.00x"] in rows
    assert ["bad0", "local", *["-"] * 5, "failed", "[runner-crashed]"] in rows
    assert "50 of 70 measured" in text
    assert "Warning [noisy] Every case, such as m0 · local: 0%\n" in text
    assert text.count("noisy") == 1
    assert text.count("The runner crashed.") == 1
    assert "bad0 · local; bad1 · local; bad2 · local and 17 more" in text


def test_the_ratio_to_the_fastest_is_that_of_the_latencies_beside_it():
    assert "Vs fastest: 2.00x" in render(case([1.0], [1.0], [8.0]), case([1.0], name="b"))


def profiled(count):
    noisy = [Notice("noisy", "Iterations vary by " + "a good deal, " * 12 + "so be careful.")]
    return [
        case(
            *[[1000.0 + at + step] * 3 for step in range(3)],
            name=f"mobilenet_v3_large_xnnpack_quantised_{at // 4}.pte",
            id=f"case-{at}",
            params={"threads": at % 4 + 1},
            device=DeviceInfo(id=f"ssh://pi@board-{at % 2}.example.invalid"),
            warnings=noisy * (at % 2),
            profile=profile(20, "Convolution (NHWC, F32) IGEMM"),
        )
        for at in range(count)
    ]


def test_many_profiled_cases_take_a_row_each_and_the_answer_comes_last():
    lines = render(*profiled(24)).splitlines()
    assert len(lines) < 100
    assert lines.index("Profiles:") < lines.index(" Benchmark Results")
    assert lines[-3] == "Passed:     Nothing failed."
    assert lines[-2].startswith("Fastest:    mobilenet_v3_large_xnnpack_quantised_0.pte")


@pytest.mark.parametrize("width", [60, 80, 100])
@pytest.mark.parametrize(
    "make",
    [
        lambda: Result(run_id="run", cases=profiled(24)),
        examples.study,
        examples.troubled,
        examples.ranked,
    ],
)
def test_it_fits_the_screen_and_breaks_no_number_and_no_word(width, make, monkeypatch, capsys):
    whole = summary.render(result := make(), None)
    monkeypatch.setenv("COLUMNS", str(width))
    views.Console().show(summary.render(result, None))
    fitted = capsys.readouterr().out
    assert max(map(len, fitted.splitlines())) <= width
    assert {word for word in whole.split() if len(word) < 25} <= set(fitted.split())


def test_a_crowded_table_lists_cases_under_their_model_and_repeats_no_empty_row(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [
        ["Case", "Latency ms", "Notes"],
        ["encoder.pte · threads=1", "2.0", ""],
        ["encoder.pte · threads=2", "1.0", "too-many-threads"],
        ["decoder.pte · threads=1", "4.0", ""],
        ["decoder.pte · threads=2", "3.0", ""],
    ]
    assert [line.rstrip() for line in table(rows, "<><")] == [
        "  Case         Latency ms",
        "  encoder.pte",
        "    threads=1         2.0",
        "    threads=2         1.0",
        "  decoder.pte",
        "    threads=1         4.0",
        "    threads=2         3.0",
        "",
        "  Case         Notes",
        "  encoder.pte",
        "    threads=2  too-many-threads",
    ]


def test_a_line_is_broken_before_a_number_and_not_before_its_unit(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    lines = wrapped("  And WORSE in latency, as it is 0.500 ms").splitlines()
    assert lines == ["  And WORSE in latency, as it is", "    0.500 ms"]


def test_many_like_tasks_are_counted_but_each_failure_gets_its_line(capsys, monkeypatch):
    monkeypatch.setattr(views, "_PLAIN_PROGRESS_SECONDS", float("inf"))
    console, common = views.Console(), {"session": "warmup", "reason": "so", "duration_ms": 1}
    for number, status in enumerate(["ran"] * 9 + ["failed"] * 7):
        task = {"task": f"m{number}", "status": status, "device": "local"}
        console.event({"event": "task.finished", **common, **task})
    console.event({"event": "step.finished", **common})
    *named, last = capsys.readouterr().out.splitlines()
    assert [line.split()[2] for line in named] == [f"m{n}:" for n in (*range(6), *range(9, 16))]
    assert last == "warmup         ran     and 3 more"


def test_a_command_stays_on_one_line(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "60")
    views.Console().show(line := "Repeat:     nox -s bench -- " + "model.pte " * 20 + "--cleanup")
    assert capsys.readouterr().out == line + "\n"


def test_a_runner_s_failure_shows_the_lines_that_matter():
    chatter = [f"I 00:00:00.00{at} registry.cpp:278] dim order: [" for at in range(9)]
    cause = "E 00:00:00.01 method.cpp:887] No kernel for example::first.out"
    detail = "\n".join([*chatter[:5], cause, *chatter[5:], "Loading failed with status 0x14"])
    text = render(case(status="failed", error=Failure("odd", "It stopped.", "Retry.", detail)))
    assert text.splitlines()[2:] == [f"    | {cause}", "    | Loading failed with status 0x14"]


def test_a_dump_alone_shows_only_its_profile():
    lines = render(case(name="m.etdump", stats=None, profile=profile(20))).splitlines()
    assert lines[:3] == [
        "Profile of m.etdump",
        "ETDump:     out/c/m.etdump",
        "Inference:  25.000 ms (mean of 9 traced runs; 1 warm-up run left out)",
    ]
    assert lines[-3].split() == ["(5", "more)", "5", "5.000", "20.0%"]
    assert lines[-1] == "  By kind: add 80.0%"


@pytest.mark.parametrize(
    ("times", "sentence"),
    [
        ((13.0, 13.1, 12.9), "SLOWER: new takes 30.0% more time than old."),
        ((170.0, 171.0, 169.0), "SLOWER: new takes 17.0 times as long as old."),
        ((8.0, 8.1, 7.9), "FASTER: new takes 20.0% less time than old."),
        ((10.0, 10.01, 9.99), "EQUIVALENT: new takes at most 3% more or less time than old."),
        ((11.0, 12.1, 10.0), "INCONCLUSIVE: new took 10.0% more time than old, but"),
        ((11.0, 12.1, 10.0), "--pairs 10 would likely settle it."),
        ((0.0, 0.0, 0.0), "NO VERDICT: new could not be compared"),
    ],
)
def test_a_comparison_reads_as_a_sentence(times, sentence):
    sides = case(*[[10.0]] * 3, name="old"), case(*([ms] for ms in times), name="new")
    assert sentence in render(*sides, comparisons=compare.interleaved([sides], 0.03, 0))


def test_a_model_against_itself_gives_the_noise_and_the_smallest_change():
    sides = case([10.0], [10.2], [9.9], id="a"), case([10.1], [10.0], [10.0], id="b")
    sides[1].label = "model.pte (again)"
    text = render(*sides, comparisons=compare.interleaved([sides], 0.03, 0))
    assert re.search(r"model.pte \(again\) took .* than model.pte,", text)
    assert "Noise between processes is 1.2%" in text
    assert "likely to detect is 5.5%" in text


def on(device, name="m", **fields):
    fields |= {"name": name, "id": f"{name}-{device}", "device": DeviceInfo(id=device)}
    return case([10.0], [12.0], [9.0], **fields)


def test_verdicts_and_warnings_name_the_device_where_there_are_several():
    sides = on("A"), on("B", warnings=[Notice("noisy", "It is.")])
    text = render(*sides, comparisons=compare.interleaved([sides], 0.03, 0))
    assert re.search(r"m · B takes .* than m · A\.", text)
    assert "Warning [noisy] m · B: It is." in text

    pairs = [(on(device, "old"), on(device, "new")) for device in "AB"]
    text = render(*pairs[0], *pairs[1], comparisons=compare.interleaved(pairs, 0.03, 0))
    assert re.findall(r": (new.*) takes .* than (.*)\.", text) == [
        ("new · A", "old · A"),
        ("new · B", "old · B"),
    ]


def test_a_case_without_a_counterpart_is_named_with_its_device():
    old = Result(run_id="run", cases=[on("A"), on("B", "other")])
    [found] = compare.stored(old, Result(run_id="run", cases=[on("A")]), 0.03)
    assert found.warnings[-1].message.endswith("with: other · B.")


def test_names_on_one_device_hold_only_what_was_varied():
    params = {"runner": "/long/way/a/run", "repeats": 3}, {"runner": "/long/way/b/run", "pairs": 2}
    text = render(
        case([1.0], id="a", params=params[0], backends=["xnnpack"]),
        case(id="b", params=params[1], status="failed", error=CRASH),
    )
    assert "Variant:    model.pte · runner=a/run\n" in text
    assert "[runner-crashed] model.pte · runner=b/run: " in text


def test_stored_runs_are_settled_by_repeats_in_every_format():
    old, new = case([10.0], [11.0], [9.0]), case([11.0], [12.1], [10.0], run_id="new")
    found = compare.stored(
        Result(run_id="run", cases=[old]), Result(run_id="new", cases=[new]), 0.03
    )
    result = Result(run_id="both", cases=[old, new], comparisons=found)
    for text in summary.render(result, None), markdown.render(result):
        assert re.search(r"--repeats \d+ in both runs would", text)
        assert "pairs" not in text


@pytest.mark.parametrize("count", [1, 4])
def test_a_failed_profile_leaves_the_latency_standing(count):
    lost = [Notice("profile-failed", "No trace was written.")]
    cases = [case([7.0], name=f"m{i}", warnings=lost) for i in range(count)]
    error = Failure("profile-failed", "A profile is missing.", "Read the log.")
    result = Result(run_id="run", cases=cases, error=error)
    for text in summary.render(result, None), markdown.render(result):
        assert all(part in text for part in ("7.000", lost[0].message, error.message))
        assert not any(part in text for part in ("stopped", "Profile of", "operators", "❌"))


@pytest.mark.parametrize("count", [1, 5])
def test_control_characters_never_reach_the_terminal(count):
    evil = "a\x1b[2J\r\nMin:\x9b\u202e\udcff é模型"
    one = case(
        [1.0],
        name=evil,
        device=DeviceInfo(id=evil),
        warnings=[Notice(evil, evil)],
        profile=profile(name=evil),
    )
    text = render(*[one] * count, error=Failure(evil, evil, evil, evil))
    assert text.replace("\n", "").isprintable()
    assert r"a\x1b[2J\r\nMin:\x9b\u202e\udcff é模型" in text
    assert sum(line.startswith("Min:") for line in text.splitlines()) == (count == 1)


def test_many_budgets_are_summed_up():
    cases = [examples.case(f"{at}.pte") for at in range(8)]
    for at, one in enumerate(cases):
        one.budgets = [
            Budget(metric="p99", limit=5, value=at + 0.5, met=at < 5, unit="ms"),
            Budget(metric="memory", limit=9e6, value=(8 - at) * 1e6, met=True, unit="bytes"),
        ]
    table = summary.render(examples.run(*cases), None).split("Budgets:\n")[1].split("\n\n")[0]
    assert [" ".join(line.split()) for line in table.splitlines()[1:]] == [
        "p99 5.000 ms NOT MET by 3 of 8 7.pte: over by 2.500 ms (50.0%)",
        "Memory 9.0 MB met by all 8 0.pte: met, by 1.0 MB (11.1%)",
    ]


def test_a_command_with_a_hyphen_stays_whole(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    line = "Repeat:     benchtasks build-runner model.pte --device local --source checkout"
    assert wrapped(line) == line


def test_an_error_keeps_the_line_that_its_colon_announces():
    cause = ["CMake Error at CMakeLists.txt:3:", "  Cannot find source file:", "    flags.c"]
    chatter = [f"-- step {at}" for at in range(9)]
    assert findings.telling("\n".join([*cause, *chatter])) == cause
