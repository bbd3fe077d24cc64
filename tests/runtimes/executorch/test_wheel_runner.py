"""Our runner on the real wheel, with real models."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.executorch import ExecuTorch
from benchtasks.runtimes.formats import arrays
from tests.runtimes import checking
from tests.runtimes.executorch.jobs import (
    MODELS,
    executable_of,
    execute,
    files,
    make_job,
    outputs_of,
    refused,
    spawn,
)
from tests.wheelhouse import HOST

DEFAULTS = Settings()


def measure(bundle, model, folder, purpose="measure", **asked):
    job = make_job(model, purpose, executable_of(bundle), **asked)
    return execute(ExecuTorch().tool(bundle), job, folder)


@pytest.mark.parametrize(
    "stem",
    [
        "add",
        "channels_last",
        "conv_int8",
        "conv_portable",
        "conv_xnnpack",
        "dynamic",
        "empty",
        "external",
        "int_inputs",
        "nan",
        "scalars",
        "split_weights",
        "string",
        "two_methods.decode",
        "two_methods.encode",
    ],
)
def test_outputs_match_pytorch_also_after_several_iterations(bundle, tmp_path, stem):
    model, _, method = stem.partition(".")
    given = {"inputs": files(f"{stem}.input*"), "data": files(f"{model}*.ptd")}
    outputs = outputs_of(bundle, model, tmp_path, method=method or None, **given)
    expected = files(f"{stem}.expected*")
    assert len(expected) == sum(output.spec.dtype != "none" for output in outputs)
    atol = 2e-3 if stem == "conv_int8" else DEFAULTS.atol
    checking.verify(outputs, expected, DEFAULTS.rtol, atol)
    assert bool(checking.non_finite(outputs)) == (stem == "nan")


def test_another_models_expectation_fails(bundle, tmp_path):
    outputs = outputs_of(bundle, "conv_xnnpack", tmp_path)
    with refused("output-mismatch", "Output 0 (float32[1, 10])", "the worst, at [0, "):
        checking.verify(outputs, files("conv_xnnpack.expected*"), DEFAULTS.rtol, DEFAULTS.atol)


def test_inputs_of_every_type_default_to_ones(bundle, tmp_path):
    outputs = outputs_of(bundle, "dtypes", tmp_path)
    assert [output.spec for output in outputs] == list(make_job("dtypes").model.inputs)
    assert len({output.spec.dtype for output in outputs}) == 11
    for output in outputs:
        assert arrays.numbers(output).tolist() == [1, 1, 1], output.spec


def test_a_method_without_inputs_may_give_a_string(bundle, tmp_path):
    (output,) = outputs_of(bundle, "string", tmp_path, method="name")
    assert (output.spec, Path(output.path).read_text()) == (TensorSpec("string", None), "tiny")


def test_an_unplanned_input_that_the_model_overwrites_is_set_afresh(bundle, tmp_path):
    outputs = outputs_of(bundle, "unplanned", tmp_path, iterations=5)
    assert arrays.numbers(outputs[-1]).tolist() == [[3, 3, 3]] * 2


def test_a_dynamic_input_runs_in_its_files_shape_or_else_at_its_bound(bundle, tmp_path):
    (small,) = outputs_of(bundle, "dynamic", tmp_path, inputs=files("dynamic.input0.npy"))
    assert small.spec == TensorSpec("float32", (3, 4))
    (full,) = outputs_of(bundle, "dynamic", tmp_path)
    assert full.spec == TensorSpec("float32", (16, 4))


def test_a_size_that_the_model_cannot_take_is_diagnosed(bundle, tmp_path):
    np.save(narrow := tmp_path / "narrow.npy", np.ones((3, 7), "f4"))
    with refused("execution-failed", "aten::addmm.out"):
        outputs_of(bundle, "dynamic", tmp_path, inputs=(str(narrow),))


@pytest.mark.parametrize("threads", [1, 3])
def test_it_reports_each_iteration_and_the_effective_threads(bundle, tmp_path, threads):
    process = measure(bundle, "conv_xnnpack", tmp_path, warmup=2, iterations=1001, threads=threads)
    assert (len(process.warmup_ms), len(process.samples_ms)) == (2, 1001)
    assert min(process.load_ms, *process.warmup_ms, *process.samples_ms) > 0
    assert process.effective == {"threads": threads}
    assert process.throughput_fps is None
    assert os.listdir(tmp_path) == ["measure.log"]


def test_peak_memory_is_not_the_parents(bundle, tmp_path):
    argv = ExecuTorch().tool(bundle).command(make_job("add", executable=executable_of(bundle))).argv
    parent = "import os, sys; ballast = b'x' * 200_000_000; os.execv(sys.argv[1], sys.argv[1:])"
    _, text = spawn([sys.executable, "-c", parent, *argv], tmp_path)
    assert 1e6 < json.loads(text.splitlines()[-1])["peak_rss_bytes"] < 100e6


def test_a_profile_job_leaves_a_dump_named_after_the_model(bundle, tmp_path):
    model = Path(shutil.copy(MODELS / "conv_xnnpack.pte", tmp_path / "=1+1 <b>'x\";,\né.pte"))
    tool = ExecuTorch().tool(bundle)
    job = make_job(model, "profile", executable_of(bundle), warmup=2, iterations=3)
    execute(tool, job, tmp_path)
    profile = tool.profile(job, tmp_path)
    assert profile.runs == 3
    assert Path(profile.dump).name == f"{model.stem}.etdump"
    assert any("Convolution" in operator.name for operator in profile.operators)

    model.with_suffix(".etdump").write_bytes(b"")
    with refused("no-tracer", "without the event tracer"):
        tool.profile(job, tmp_path)


def test_each_missing_operator_is_named_once(bundle, tmp_path):
    with refused("missing-operator", "for example::first.out, example::second.out."):
        measure(bundle, "missing_operator", tmp_path)


def test_a_model_for_a_backend_that_the_wheel_lacks_is_refused(bundle, tmp_path):
    job = make_job("conv_vulkan", executable=executable_of(bundle))
    with refused("missing-backend", "VulkanBackend", "--source"):
        ExecuTorch().tool(bundle).accept(job.model, job.settings)
    with refused("missing-backend", "VulkanBackend"):
        execute(ExecuTorch().tool(bundle), job, tmp_path)


def test_a_set_with_a_backend_that_the_wheel_lacks_is_refused_before_the_build():
    job = make_job("conv_xnnpack", backends=("xnnpack", "vulkan"))
    with refused("missing-backend", "vulkan", "--source"):
        ExecuTorch().runner(job.settings, job.target, False, frozenset())


@pytest.mark.parametrize(
    ("model", "change", "code"),
    [
        ("conv_xnnpack", {"model_path": "short.pte"}, "model-truncated"),
        ("add", {"model_path": "absent.pte"}, "runner-io"),
        ("external", {"data": ()}, "missing-data"),
        ("split_weights", {"data": files("split_weights.first.ptd")}, "missing-data"),
        ("external", {"inputs": files("add.input0.bin")}, "bad-input"),
    ],
)
def test_files_that_went_wrong_on_the_device_are_diagnosed(bundle, tmp_path, model, change, code):
    (tmp_path / "short.pte").write_bytes((MODELS / "conv_xnnpack.pte").read_bytes()[:5000])
    given = {"inputs": files(f"{model}.input*"), "data": files(f"{model}*.ptd")}
    job = make_job(model, executable=executable_of(bundle), **given)
    with refused(code):
        execute(ExecuTorch().tool(bundle), replace(job, **change), tmp_path)


def test_it_is_recognised_under_another_name_and_passes_its_trial(bundle, tmp_path):
    renamed = tuple(
        replace(file, name="executor_runner") if file.name == bundle.executable else file
        for file in bundle.tree.files
    )
    disguised = replace(
        bundle, executable="executor_runner", tree=replace(bundle.tree, files=renamed)
    )
    tool = ExecuTorch().tool(disguised)
    assert type(tool) is type(ExecuTorch().tool(bundle))
    tool.judge_trial(spawn(tool.trial(executable_of(bundle)).argv, tmp_path)[0])


def test_without_its_libraries_the_trial_names_one(bundle, tmp_path):
    tool, alone = ExecuTorch().tool(bundle), shutil.copy(executable_of(bundle), tmp_path)
    with refused("missing-library", "libexecutorch"):
        tool.judge_trial(spawn(tool.trial(alone).argv, tmp_path)[0])


def test_the_runner_holds_no_path_of_this_machine(bundle):
    content = Path(executable_of(bundle)).read_bytes()
    assert os.fsencode(os.environ["BENCHTASKS_CACHE_DIR"]) not in content


def test_one_wheel_build_serves_every_backend_set():
    def key(traced=False, **asked):
        return ExecuTorch().runner(Settings(**asked), HOST, traced, frozenset()).key

    assert key() == key(backends=("portable",)) == key(True, backends=("XNNPACK",))
    assert key() == key(sdk_version="1.6.0") != key(sdk_version="1.5.0")
    with refused("sdk-too-old", "1.4.1", "--source"):
        key(sdk_version="1.4.1")
    with refused("unsupported-backend", "coreml"):
        key(backends=("coreml",))
