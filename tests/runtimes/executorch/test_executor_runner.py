"""Upstream's runner, from its captured output."""

import json
import re
import shutil
import struct
import subprocess

import numpy as np
import pytest

from benchtasks.build.base import Bundle
from benchtasks.cache import digests
from benchtasks.devices.base import Ended
from benchtasks.runtimes.executorch import ExecuTorch
from benchtasks.runtimes.executorch.executor_runner import ExecutorRunner
from benchtasks.runtimes.executorch.identify import Traits
from benchtasks.runtimes.formats import arrays
from tests.runtimes import checking
from tests.runtimes.executorch.jobs import DATA, MODELS, files, make_job, refused, replay

TOOL = ExecutorRunner(Traits(harness=False))
OLD = b"\0Number of times to run the model.\0Model executed successfully %u\0"
RECENT = OLD + b"Name of the method to run. If empty\0"
TRACER = RECENT + b"Write ETDump data to this path.\0"


def capture(name):
    text = (DATA / f"captures/executor_runner/{name}.txt").read_text()
    log = text.partition("--- stderr\n")[2]
    return log, Ended(status=int(re.search(r"exit code: (\d+)", text)[1]), tail=log)


def three_runs():
    return make_job("conv_xnnpack", warmup=1, iterations=2)


def as_logcat(log):
    return re.sub(r"(?m)^(\w) \S+ \S+ ", r"12-25 10:00:00.000  4242  4242 \1 ExecuTorch: ", log)


def tool_holding(content, folder):
    (folder / "runner").write_bytes(content)
    tree = digests.tree({"benchtasks-executorch": str(folder / "runner")})
    return ExecuTorch().tool(Bundle(tree=tree, executable="benchtasks-executorch"))


def accept(tool, model="add", **asked):
    job = make_job(model, **asked)
    return [notice.code for notice in tool.accept(job.model, job.settings)]


@pytest.mark.parametrize("stream", ["stderr", "logcat"])
def test_warm_up_is_set_apart_from_the_samples(stream):
    log, _ = capture("success")
    ended = Ended(status=0, tail="", peak_rss_bytes=123)
    text = as_logcat(log) if stream == "logcat" else log
    process, notices = replay(TOOL, three_runs(), text, ended, stream)
    assert (process.load_ms, process.warmup_ms) == (0.307806, [0.190908])
    assert process.samples_ms == [0.054171, 0.051686]
    assert (process.effective, process.peak_rss_bytes, notices) == ({"threads": None}, 123, [])


def test_progress_follows_the_iterations_and_a_log_on_two_streams_counts_once():
    log, ended = capture("success")
    reader = TOOL.reader(three_runs())
    seen = [reader.line(s, line) for line in log.splitlines() for s in ("stderr", "logcat")]
    assert [done for done in seen if done is not None] == [0, 0, 1, 1, 2, 2, 3, 3]
    assert reader.finish(ended)[0].samples_ms == [0.054171, 0.051686]


def test_a_traced_measurement_says_so():
    process, notices = replay(TOOL, three_runs(), *capture("success_etdump"))
    assert process.effective == {"threads": 1}
    assert [notice.code for notice in notices] == ["traced-latency"]


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r".*Iteration 2 .*\n", ""),
        (r".*Iteration 3 .*\n", ""),
        (r"Iteration 2 ", "Iteration 1 "),
        (r"of 3", "of 4"),
        (r"0\.051686 ms", "0.05"),
        (r".*executed successfully.*\n", ""),
        (r"(?s).*", ""),
    ],
)
def test_there_is_no_number_unless_all_iterations_arrive(pattern, replacement):
    with refused("incomplete-run", " of 3"):
        replay(TOOL, three_runs(), re.sub(pattern, replacement, capture("success")[0]))


def test_lines_that_logcat_dropped_are_blamed_on_it():
    log = re.sub(r".*Iteration 2 .*\n", "", as_logcat(capture("success")[0]))
    with refused("incomplete-run", "logcat dropped"):
        replay(TOOL, three_runs(), log, stream="logcat")


def test_a_crash_after_the_last_iteration_gives_no_number():
    with refused("runner-crashed", "SIGSEGV"):
        replay(TOOL, three_runs(), capture("success")[0], Ended(status=139, tail=""))


@pytest.mark.parametrize(
    ("name", "code", "word"),
    [
        ("bad_input", "bad-input", "input size (16) and tensor size (12288)"),
        ("missing_backend", "missing-backend", "vulkan backend (VulkanBackend)"),
        ("missing_ptd", "missing-data", "--data"),
        ("truncated", "model-truncated", "truncated"),
        ("truncated_no_header", "model-corrupt", "truncated"),
        ("unknown_flag", "no-tracer", "without the event tracer"),
        ("unknown_method", "unknown-method", "'nope'"),
    ],
)
def test_each_captured_failure_has_its_diagnosis(name, code, word):
    with refused(code, word):
        replay(TOOL, three_runs(), *capture(name))


@pytest.mark.parametrize(
    ("log", "code"),
    [
        (
            "File m.pte: offset 4096 + size 9000 > file_size_ 5000, or overflow detected\n"
            "Loading of method forward failed with status 0x12",
            "model-truncated",
        ),
        ("Loading of method forward failed with status 0x21", "out-of-memory"),
        ("Init failed for backend XnnpackBackend: 0x30", "incompatible-delegate"),
        ("Init failed for backend QnnBackend: 0x1", "backend-failed"),
        ("Backend VulkanBackend is not available.", "missing-backend"),
        ("Execution of method forward failed with status 0x12", "execution-failed"),
        ("No ETDump data available!", "no-tracer"),
        ("", "silent-abort"),
    ],
)
def test_other_aborts_have_theirs(log, code):
    with refused(code):
        replay(TOOL, three_runs(), log, Ended(status=134, tail=log))


def test_the_trial_refuses_an_old_runner_and_one_that_cannot_load():
    TOOL.judge_trial(Ended(status=1, tail="Extra commandline args: trial"))
    with refused("runner-too-old", "v1.3.0"):
        TOOL.judge_trial(Ended(status=1, tail="ERROR: unknown command line flag 'method_name'"))
    linker = 'CANNOT LINK EXECUTABLE "x": library "libc++_shared.so" not found'
    with refused("missing-library", "libc++_shared.so"):
        TOOL.judge_trial(Ended(status=1, tail=linker))


def test_what_a_runner_lacks_is_told_from_its_bytes_before_any_push(tmp_path):
    with refused("runner-too-old", "v1.3.0"):
        accept(tool_holding(OLD, tmp_path))
    with refused("no-logging", "EXECUTORCH_ENABLE_LOGGING"):
        accept(tool_holding(RECENT.replace(b"Model executed", b""), tmp_path))
    with refused("no-tracer", "--etdump"):
        accept(tool_holding(RECENT, tmp_path), runner="runner", etdump=True)
    assert accept(tool_holding(RECENT, tmp_path), etdump=True) == []  # ours has a traced twin
    assert accept(tool_holding(TRACER, tmp_path), build_dir="out") == ["traced-latency"]
    assert accept(tool_holding(b"#!/bin/sh\n", tmp_path), runner="runner", etdump=True) == []


def test_what_it_cannot_be_given_is_refused():
    with refused("dynamic-shape", "float32[3, 8]", "float32[up to 16, 8]"):
        accept(TOOL, "dynamic", inputs=files("dynamic.input*"))
    with refused("too-much-data"):
        accept(TOOL, "split_weights", data=files("split_weights*.ptd"))
    with refused("unplanned-output", "alloc_graph_output"):
        accept(TOOL, "unplanned")
    assert accept(TOOL, "empty") == accept(TOOL, "dtypes") == accept(TOOL, "dynamic") == []


def test_the_command_asks_for_warm_up_and_iterations_together():
    inputs, data = files("external.input*"), files("external.ptd")
    asked = {"warmup": 2, "iterations": 5, "threads": 4, "backends": ("qnn",), "runner": "mine"}
    command = TOOL.command(make_job("external", "profile", inputs=inputs, data=data, **asked))
    assert command.argv[1:] == (
        f"--model_path={MODELS}/external.pte",
        "--method_name=forward",
        "--num_executions=7",
        "--cpu_threads=4",
        "--print_output=none",
        f"--data_path={data[0]}",
        "--etdump_path=external.etdump",
        f"--inputs={inputs[0]}",
    )
    assert command.env["ADSP_LIBRARY_PATH"].startswith("/runner;")
    assert (command.logcat_tag, command.observe) == ("ExecuTorch", True)


@pytest.mark.parametrize(
    ("asked", "tag"),
    [
        ({}, None),
        ({"source": "checkout", "defines": {"EXECUTORCH_PAL_DEFAULT": "posix", "A": "1"}}, None),
        ({"defines": {"EXECUTORCH_PAL_DEFAULT": "android"}}, "ExecuTorch"),
        ({"defines": {"EXECUTORCH_PAL_DEFAULT_FILE_PATH": "mine.cpp"}}, "ExecuTorch"),
        ({"build_tool": "buck"}, "ExecuTorch"),
        ({"build_dir": "out"}, "ExecuTorch"),
        ({"runner": "device:/data/runner"}, "ExecuTorch"),
    ],
)
def test_logcat_is_followed_unless_we_built_the_runner_to_log_to_stderr(asked, tag):
    assert TOOL.command(make_job("add", **asked)).logcat_tag == tag


def received_inputs(folder, model, **asked):
    """The content of each file in --inputs, as a runner that splits it at commas finds them."""
    argv = TOOL.command(make_job(model, executable=shutil.which("echo"), **asked)).argv
    printed = subprocess.check_output(argv, cwd=folder, text=True)
    names = printed.partition("--inputs=")[2].removesuffix("\n").split(",")
    return [(folder / name).read_bytes() for name in names]


def test_an_input_may_have_commas_in_its_name(tmp_path):
    first, second = files("add.input*")
    awkward = shutil.copy(first, tmp_path / "a,b '$(c)'.bin")
    expected = [(MODELS / name).read_bytes() for name in (first, second)]
    assert received_inputs(tmp_path, "add", inputs=(str(awkward), second)) == expected


def test_scalars_get_their_exported_values_and_tensors_beside_them_ones(tmp_path):
    assert received_inputs(tmp_path, "scalars") == [
        struct.pack("<q", 3),
        np.ones(6, "<f4").tobytes(),
        struct.pack("<d", 0.5),
        b"\1",
        b"",
    ]


def test_ones_are_written_without_head(tmp_path, monkeypatch):
    (tools := tmp_path / "bin").mkdir()
    for name in ("sh", "echo", "printf", "cat", "mv", "rm"):  # Android 8's head lacks -c
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tools))
    assert received_inputs(tmp_path, "scalars")[1] == np.ones(6, "<f4").tobytes()


def outputs_after(folder, model, written, printed):
    if written is not None:
        written.astype("<f4").tofile(folder / "output-0.bin")
    (folder / "check.log").write_text(printed)
    return TOOL.outputs(make_job(model, "check"), folder)


def test_outputs_come_in_c_order_with_their_list(tmp_path):
    expected = files("channels_last.expected0.npy")
    written = np.load(expected[0]).transpose(0, 2, 3, 1)
    checking.verify(outputs_after(tmp_path, "channels_last", written, ""), expected, 0, 0)
    listed = json.loads((tmp_path / "outputs.json").read_text())
    assert listed == [{"dtype": "float32", "shape": [1, 2, 4, 5]}]


def test_shapes_and_scalars_are_read_from_the_summary(tmp_path):
    printed = "OutputX 0: tensor(sizes=[2, 4], [1., 1.])\n"
    assert outputs_after(tmp_path, "dynamic", np.ones(8), printed)[0].spec.shape == (2, 4)
    printed = "OutputX 1: 4\nOutputX 2: 2.5\nOutputX 3: True\nOutputX 4: None\n"
    outputs = outputs_after(tmp_path, "scalars", np.ones(6), printed)
    assert [arrays.numbers(each).tolist() for each in outputs[1:]] == [[4], [2.5], [True], []]


@pytest.mark.parametrize("written", [None, np.ones(3)])
def test_a_missing_or_short_output_is_refused(tmp_path, written):
    with refused("missing-output", "output-0.bin"):
        outputs_after(tmp_path, "add", written, "")
