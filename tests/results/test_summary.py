from pathlib import Path

import pytest

from benchtasks.results import compare, summary
from benchtasks.results.model import (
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
        "Conditions: thermal status light, 31 C before and 40 C after, battery 80%",
        "Outputs:    as expected",
        "Trust:      one process, so no interval, and the next may differ: use --repeats 5",
        "ETDump:     out/c/m.etdump",
    ]


def test_several_processes_give_an_interval():
    assert "is 8.746 to 13.759 ms (95% interval over 3" in render(case([10.0], [11.0], [12.0]))


def test_a_tiny_latency_is_not_shown_as_zero():
    assert "Min:        0.000412 ms" in render(case([0.000412]))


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
    assert ["m1", "phone", *["2.000"] * 5, "noisy"] in rows
    assert ["bad0", "local", *["-"] * 5, "failed", "[runner-crashed]"] in rows
    assert "50 of 70 measured" in text
    assert "Warning [noisy] 47 more" in text
    assert text.count("The runner crashed.") == 1
    assert "bad0; bad1; bad2 and 17 more" in text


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
    text = render(*sides, comparisons=compare.interleaved([sides], 0.03, 0))
    assert "than itself" in text
    assert "Noise between processes is 1.2%" in text
    assert "likely to detect is 5.5%" in text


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
