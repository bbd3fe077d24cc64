"""Language models on our runner, with ExecuTorch's real wheel."""

import csv
import json
import sqlite3
from contextlib import closing
from statistics import median

import numpy as np
import pytest

from tests.e2e.command import MODELS
from tests.e2e.llm import DYNAMIC, LLM, QUANTISED, SHORT, STATIC, eager, generation, values
from tests.e2e.mlp import LOCAL, MLP, warned

ONE = (*LOCAL, "--num-threads=1")


@pytest.mark.parametrize("over_adb", [False, True])
def test_the_float_llamas_make_eager_pytorch_s_tokens(bench, rig, tmp_path, over_adb):
    tokens, prompt, expect = eager(tmp_path)
    device = ("--device", rig().serials[0]) if over_adb else LOCAL
    ran = bench(DYNAMIC, STATIC, *device, "--depth=0", *prompt, *expect).ok()
    assert [generation(case)["tokens"] for case in ran.cases] == [tokens, tokens]
    assert {case["checked"] for case in ran.cases} == {"all 9 tokens match"}
    assert "Prompt:     in 16 calls, as one takes one token" in ran.output


def test_the_other_forms_make_eager_pytorch_s_tokens(bench, tmp_path):
    tokens, prompt, expect = eager(tmp_path, "forms.json", dtype=">i2")
    models = [LLM / f"{name}.pte" for name in ("positions", "narrow", "external", "pair")]
    given = (*ONE, "--new-tokens=9", *prompt, *expect, "--data", LLM / "external.ptd")
    ran = bench(*models, *given).ok()
    assert [generation(case)["tokens"] for case in ran.cases] == [tokens] * 4
    assert [case["assumed"]["prompt"] for case in ran.cases[2:]] == [
        "in 2 calls, as one takes up to 8 tokens",
        "in 5 calls, as one takes 4 tokens or one",
    ]


def test_the_depth_is_in_the_cache_whatever_the_size_of_a_call(bench, tmp_path):
    _, prompt, _ = eager(tmp_path)
    ran = bench(DYNAMIC, STATIC, *ONE, "--depth=0", "--depth=70", "--new-tokens=12", *prompt).ok()
    shallow, deep, *of_static = (generation(case)["tokens"] for case in ran.cases)
    assert shallow != deep
    assert ["cold_start" in case["metrics"] for case in ran.cases[:2]] == [True, False]
    assert of_static == [shallow, deep]


def test_rates_are_tokens_over_their_time(bench):
    ran = bench(DYNAMIC, *ONE, *SHORT, "--warmup=2", "--iterations=5", "--repeats=2").ok()
    done = [process["generation"] for process in ran.case["processes"]]
    prefills = [ms for one in done for ms in one["prefills_ms"]]
    firsts = [ms for one in done for ms in one["first_tokens_ms"]]
    steps = [ms for one in done for own in one["steps_ms"] for ms in own]
    assert (len(prefills), len(steps)) == (10, 30)
    found = values(ran.case)
    assert found["prefill"] == pytest.approx(80_000 / sum(prefills))
    assert found["decode"] == pytest.approx(30_000 / sum(steps))
    assert found["first_token"] == pytest.approx(median(firsts))
    assert all(first > prefill for first, prefill in zip(firsts, prefills, strict=True))
    samples = ran.case["processes"][0]["samples_ms"]
    assert samples == pytest.approx([sum(own) / 3 for own in done[0]["steps_ms"]], abs=2e-6)
    assert not found.keys() & {"p99", "cosine"}


def test_one_new_token_has_no_decode(bench):
    found = values(bench(DYNAMIC, *ONE, "--new-tokens=1").ok().case)
    assert "decode" not in found
    assert found["latency"] == pytest.approx(127_000 / found["prefill"])


def test_defaults_are_cut_and_a_request_past_the_context_pushes_nothing(bench):
    ran = bench(QUANTISED, *ONE, "--depth=0", "--iterations=1").ok()
    assert "a prompt of 96 tokens, then 32 new, at depth 0 (the defaults were cut" in ran.output
    assert "in 4 calls, as one takes up to 31 tokens" in ran.output
    ran = bench(DYNAMIC, *LOCAL, "--depth=100", "--prompt-tokens=20", "--new-tokens=9")
    assert "holds 128 tokens" in ran.refused("past-context").output
    assert not ran.tasks("push")


def test_without_the_options_one_call_is_timed_and_named(bench):
    ran = bench(DYNAMIC, STATIC, *ONE, "--iterations=1").ok()
    assert "one call with 127 tokens at position 1, which is a prefill alone" in ran.output
    assert "which is one decode step; for tokens a second, give --prompt-tokens" in ran.output
    assert "decode" not in values(ran.cases[0])


def test_what_makes_no_tokens_is_refused(bench):
    models = (MODELS / "encoder.pte", LLM / "pair_apart.pte", MLP / "mlp.onnx")
    ran = bench(*models, *LOCAL, *SHORT).refused("not-a-language-model")
    assert {case["error"]["code"] for case in ran.cases} == {"not-a-language-model"}
    assert "share_mutable_buffers=True" in ran.output


def test_other_tokens_than_expected_are_placed(bench, tmp_path):
    tokens, prompt, _ = eager(tmp_path)
    (wrong := tmp_path / "wrong.json").write_text(json.dumps([*tokens[:3], 1, 2]))
    ran = bench(DYNAMIC, *ONE, "--depth=0", *prompt, "--expect", wrong).refused("output-mismatch")
    assert f"first part at new token 4 of 5, with {tokens[3]} instead of 1" in ran.output


def test_compare_judges_prefill_and_decode_apart(bench, tmp_path):
    given = (DYNAMIC, STATIC, *ONE, "--prompt-tokens=96", "--new-tokens=4", "--threshold=100")
    ran = bench(*reversed(given[:2]), *given[2:], "--pairs=6", session="compare").ok()
    (comparison,) = ran.result["comparisons"]
    prefill, decode = (comparison["metrics"][name] for name in ("prefill", "decode"))
    assert decode["ratio"] == pytest.approx(1 / comparison["ratio"])
    assert prefill["ratio"] == pytest.approx(prefill["candidate"] / prefill["baseline"])
    assert f"Prefill is {prefill['verdict']}" in ran.output
    assert f"Decode is {decode['verdict']}" in ran.output
    assert comparison["turns"]
    assert "outputs-differ" not in ran.warnings
    for case in ran.cases:  # a turn's untimed generations aren't counted
        assert generation(case)["count"] == len(case["processes"][0]["samples_ms"])


def test_compare_says_where_the_tokens_part(bench, tmp_path):
    tokens, prompt, _ = eager(tmp_path)
    ran = bench(
        DYNAMIC, QUANTISED, *ONE, "--new-tokens=40", *prompt, "--pairs=2", session="compare"
    )
    old, new = (generation(case)["tokens"] for case in ran.ok().cases)
    at = next(index for index in range(40) if old[index] != new[index])
    assert old[:9] == tokens
    expected = f"new token {at + 1} of 40, with {new[at]} instead of {old[at]}"
    assert expected in warned(ran.cases[1], "outputs-differ")


def test_sides_with_unlike_work_are_refused_or_warned_of(bench):
    ran = bench(DYNAMIC, *ONE, "--new-tokens=1", "--new-tokens=2", session="compare")
    assert "that of a prefill for" in ran.refused("mixed-workloads").output
    ran = bench(DYNAMIC, LLM / "positions.pte", *ONE, "--depth=0", "--pairs=2", session="compare")
    assert "workloads-differ" in ran.ok().warnings


def test_tune_shows_both_rates(bench):
    threads = ("--num-threads=1", "--num-threads=2")
    ran = bench(DYNAMIC, *LOCAL, *SHORT, *threads, "--max-time=1s", session="tune").ok()
    assert "Prefill /s  Decode /s" in ran.output


def test_a_long_run_counts_every_token_and_keeps_some(bench):
    given = (LLM / "positions.pte", *ONE, "--prompt-tokens=1", "--new-tokens=2")
    ran = bench(*given, "--iterations=25000", "--rate=1000000").ok()
    done = generation(ran.case)
    assert (done["count"], len(done["steps_ms"])) == (25_000, 12_500)
    assert values(ran.case)["decode"] == pytest.approx(
        1000 / ran.case["stats"]["mean_ms"], rel=1e-3
    )
    ran = bench(*given, "--duration=0.2s").ok()
    assert generation(ran.case)["count"] == ran.case["processes"][0]["sustained"]["count"]
    assert "tokens/s in the first tenth" in ran.output


@pytest.mark.parametrize("model", [STATIC, LLM / "pair.pte"])
def test_a_profile_is_of_the_decode_steps(bench, model):
    given = ("--prompt-tokens=6", "--new-tokens=8", "--depth=5", "--profile")
    assert bench(model, *ONE, *given).ok().case["profile"]["runs"] == 7


def test_budgets_are_floors_and_every_sink_has_the_rates(bench, tmp_path):
    kinds = ("csv", "sqlite", "bencher", "markdown", "github-action-benchmark")
    sinks = [f"--sink={kind}={tmp_path / kind}" for kind in kinds]
    budgets = "--budget=decode=1e9tok/s,prefill=0.001/s,first-token=1000s"
    ran = bench(DYNAMIC, *ONE, *SHORT, budgets, *sinks).refused("over-budget")
    assert {one["metric"] for one in ran.case["budgets"] if not one["met"]} == {"decode"}
    decode = values(ran.case)["decode"]
    (row,) = csv.DictReader((tmp_path / "csv").read_text("utf-8-sig").splitlines())
    assert (float(row["decode"]), row["effective_depth"]) == (decode, "0")
    with closing(sqlite3.connect(tmp_path / "sqlite")) as history:
        assert history.execute("SELECT decode FROM results").fetchall() == [(decode,)]
    ((name, measures),) = json.loads((tmp_path / "bencher").read_text()).items()
    assert ("prompt_tokens=8 new_tokens=4" in name, measures["decode"]["value"]) == (True, decode)
    entries = json.loads((tmp_path / "github-action-benchmark").read_text())
    assert {one["name"]: one["value"] for one in entries}[
        f"{name} decode per token"
    ] == 1000 / decode
    assert f"{decode:.1f} tokens/s" in (tmp_path / "markdown").read_text()


def test_a_replay_keeps_the_workload(bench, tmp_path):
    np.save(prompt := tmp_path / "prompt.npy", np.arange(20))
    first = bench(DYNAMIC, *ONE, *SHORT, "--depth=3", "--input", prompt).ok()
    again = bench("--replay", first.folder, DYNAMIC, prompt, *LOCAL).ok()
    assert generation(again.case)["tokens"] == generation(first.case)["tokens"]
    assert again.case["assumed"]["inputs"] == "from prompt.npy, the first 8 of its 20 ids"
