"""Our runner from a checkout, on a device that looks like Android. The wheel is its runtime."""

import shlex

import pytest

from tests.e2e.command import MODELS
from tests.standins import checkout

CONV, LLAMA = MODELS / "conv_xnnpack.pte", MODELS / "llama_chunked_q4_sdpa.pte"
THREE_ROWS = (
    *(MODELS / "dynamic.pte", "--backends", "xnnpack"),
    *("--input", MODELS / "dynamic.input0.npy", "--expect", MODELS / "dynamic.expected0.npy"),
)


@pytest.fixture
def top(tmp_path, monkeypatch):
    for name, value in checkout.environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    return checkout.make_checkout(tmp_path)


def log(case, ran):
    return (ran.folder / case["processes"][0]["log"]).read_text()


def test_a_phone_gets_our_runner_with_what_the_checkout_gives_its_own(bench, rig, top):
    rig(android=True)
    checkout.add_extensions(top)
    ran = bench(*THREE_ROWS, "--source", top, "--etdump", "--num-threads", 1).ok()
    case = ran.case
    assert case["runner"]["name"] == "benchtasks-executorch"
    assert (case["model"]["inputs"][0]["shape"][0], case["effective"]["threads"]) == (3, 1)
    assert "outputs match" in case["checked"]
    assert case["profile"]["operators"]
    assert "The checkout's own kernels" in log(case, ran)
    assert checkout.git(top, "status", "--porcelain", "--ignored") == ""

    bench(*THREE_ROWS, "--source", top, "--upstream-tool").refused("dynamic-shape")
    theirs = bench(CONV, "--source", top, "--upstream-tool").ok().case
    ours = bench(CONV, "--source", top).ok()
    assert (theirs["runner"]["name"], ours.statuses["build-runner"]) == (
        "executor_runner",
        "cached",
    )
    assert theirs["id"] != ours.case["id"]

    # A ref whose headers don't fit our runner gets its own tool, and a comparison says so.
    (top / "extensions/include/executorch/extension/threadpool/cpuinfo_utils.h").unlink()
    sides = ("--source", top, "--ref", "main", "--ref", "WORKTREE", "--pairs", 2)
    mixed = bench(CONV, *sides, session="compare").ok()
    names = [case["runner"]["name"] for case in mixed.cases]
    assert names == ["benchtasks-executorch", "executor_runner"]
    assert "can't build benchtasks-executorch" in mixed.output
    assert "runners-differ" in mixed.warnings


def test_where_the_wheel_lacks_the_llm_kernels_the_printed_command_works(bench, top):
    refused = bench(LLAMA, "--device", "local", "--warmup", 0).refused("missing-operator")
    assert "llama::custom_sdpa" in refused.case["error"]["message"]
    command = refused.case["error"]["hint"].partition("benchtasks bench ")[2]
    ran = bench(*shlex.split(command)).ok()
    assert "Kernel llama::custom_sdpa is registered" in log(ran.case, ran)


def test_a_crash_names_the_folder_with_the_debug_information(bench, rig, top):
    rig(android=True)
    (top / "kernels/crash.c").write_text(
        '#include "kernel.h"\nstatic void crash(void) { *(volatile int*)8 = 0; }\nKERNEL("", crash)'
    )
    ran = bench(CONV, "--source", top, "-D", "CMAKE_C_FLAGS=-g").refused("runner-crashed")
    assert "/symbols/" in ran.case["error"]["hint"]


@pytest.mark.parametrize("model", ["mlp.onnx", "mlp.circle"])
def test_upstream_tool_is_refused_where_there_is_none_to_be_had(bench, model):
    ran = bench(MODELS.parent / "mlp" / model, "--device", "local", "--upstream-tool")
    assert "--upstream-tool" in ran.refused("no-runner").case["error"]["message"]
