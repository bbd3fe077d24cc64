"""Every reader of files and of runners' output ends in a result or a BenchError.

The damage is seeded, as tests/mutations.py says. ETDumps have theirs in test_etdump.py.
"""

import json
import math
import re
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

from benchtasks.devices.base import Ended, Target
from benchtasks.errors import BenchError
from benchtasks.results import stats
from benchtasks.results.model import TensorSpec
from benchtasks.runtimes import RUNTIMES, assumptions, tensors
from benchtasks.runtimes.base import Job, Settings, Tensor
from benchtasks.runtimes.executorch.executor_runner import ExecutorRunner
from benchtasks.runtimes.executorch.identify import Traits
from benchtasks.runtimes.iree.benchmark_module import BenchmarkModule
from benchtasks.runtimes.litert import runners as litert
from benchtasks.runtimes.litert.benchmark_model import BenchmarkModel
from benchtasks.runtimes.llamacpp.llama_bench import LlamaBench
from benchtasks.runtimes.onert.onert_run import OnertRun
from benchtasks.runtimes.onnxruntime import runners as onnxruntime
from benchtasks.runtimes.onnxruntime.perf_test import PerfTest
from benchtasks.runtimes.openvino.benchmark_app import BenchmarkApp
from benchtasks.runtimes.openvino.wheel_runner import WheelRunner
from tests.mutations import changed, damaged, trials, works_or_is_refused
from tests.runtimes import checking

DATA = Path(__file__).parents[1] / "data"
TRIALS = 150
WORDS = (b"", b"0", b"0.0", b"-1", b"1e999", b"nan", b"null", b"[]", b'"x"', b"9" * 30, b"9" * 5000)
BYTES = (b"\0", b"\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xff" * 9 + b"\1", b"\n", b"(")

HARNESS = b"""{"event":"started","harness":"benchtasks-harness/1"}
{"event":"loaded","ns":1721975}
{"event":"warmup","ns":[1541156]}
{"event":"samples","ns":[202850,72596]}
{"event":"done","effective":{"threads":2,"execution_devices":"CPU"},"peak_rss_bytes":66,"elapsed_ns":9}
"""
HARNESS_ERROR = (
    rb'{"event":"error","code":"runner-failed","message":"Exception from a:1:\nB","iteration":2}'
)
ONERT_RUN = b"""... warmup 1 takes 1.5 ms
... run 1 takes 0.5 ms
... run 2 takes 1.2e+01 ms
MODEL_LOAD   takes 1.304 ms
PREPARE      takes 2.1 ms
"""
IREE_ROWS = b'"BM_main/process_time/real_time",1,0.07,0.02,ms,,1400,,,\n' * 3
DISPATCHES = IREE_ROWS + b'"BM_main/dispatch_0",3,0.01,0.01,ms,,,,,,2\n'
LAYERS = b"25.5\n12\tFullyConnected\tjit\tfc\n3.5\tRelu\tref\trelu\n"
BENCHMARK_MODEL = b"""INFO: Initialized session in 126.059ms.
INFO: count=1 curr=32942
INFO: count=2 first=12840 curr=11853 min=11853 max=12840 avg=12346.5 std=493 p5=11853 median=12840
"""
PERF_TEST = b"""Session creation time cost: 0.25 s
First inference time cost: 61 ms
m,0.0051,38600000,50,0
m,4.9e-05,38600000,50,1
"""
LLAMA_BENCH = b"""{"n_threads":1,"n_prompt":96,"n_gen":0,"n_depth":0,"samples_ns":[11649,35061]}
{"n_threads":1,"n_prompt":0,"n_gen":31,"n_depth":96,"samples_ns":[9150,8722]}
"""
LITERT_EVENTS = b"run\tgpu=1,builtin=1\nouter\t90\tLITERT_CL\ninner\t7\tconv\nouter\t3\tADD\n" * 2
ORT_RUN = b"""{"name":"a_kernel_time","ts":%d,"dur":5,"args":{"op_name":"Add","provider":"CPU"}},
{"name":"model_run","ts":%d,"dur":9}"""
ORT_PROFILE = b"[%s,%s]" % (ORT_RUN % (11, 10), ORT_RUN % (21, 20))
EXECUTOR_RUNNER = ExecutorRunner(Traits(harness=False))


def mutant(data, chance):
    """A copy with random damage, or with an extreme in place of a number, a value or some bytes."""
    how, numbers = chance.randrange(4), list(re.finditer(rb"\d+(\.\d+)?", data))
    if how == 0 and numbers:
        number = chance.choice(numbers)
        return data[: number.start()] + chance.choice(WORDS) + data[number.end() :]
    if how == 1 and (document := as_json(data)):
        return json.dumps(changed(document, chance)[0]).encode()
    if how == 3:
        return damaged(data, chance)
    # A model's structure lies at its ends, and its weights between them.
    at, new = chance.randrange(-900, 900) % len(data), chance.choice((*BYTES, chance.randbytes(1)))
    return data[:at] + new + data[at + len(new) :]


def as_json(data):
    try:
        return json.loads(data)
    except ValueError:
        return None


def survives(path, data, read):
    """The whole file is read, and each mutant is read or refused."""
    path.write_bytes(data)
    read()
    for chance in trials(TRIALS):
        path.write_bytes(mutant(data, chance))
        with works_or_is_refused(f"The mutant is {path}"):
            read()


def job_for(runtime, model, purpose="measure", warmup=1, iterations=2):
    return Job(
        purpose=purpose,
        settings=Settings(),
        model=RUNTIMES[runtime].read_model(str(DATA / model), Settings()),
        target=Target("android", "aarch64"),
        bundle_dir="/bundle",
        executable="/bundle/runner",
        model_path="/model",
        inputs=(),
        data=(),
        warmup=warmup,
        iterations=iterations,
    )


def captured(name):
    return (DATA / "captures" / name).read_bytes()


def assert_sound(value):
    """It can be stored and read back, and holds no negative, infinite or missing time."""
    stored = msgspec.json.encode(value)
    assert msgspec.json.decode(stored, type=type(value)) == value
    pending = [json.loads(stored)]
    while pending:
        if isinstance(item := pending.pop(), dict | list):
            pending += item.values() if isinstance(item, dict) else item
        elif isinstance(item, float):
            assert 0 <= item < math.inf


@pytest.mark.parametrize(
    ("runtime", "name"),
    [
        ("executorch", "awkward/kv_own_pos.pte"),
        ("executorch", "awkward/forward_second.pte"),
        ("iree", "iree/types.vmfb"),
        ("onert", "awkward/two_signatures.tflite"),
        ("onert", "mlp/mlp.circle"),
        ("openvino", "awkward/dense_int8.tflite"),
        ("openvino", "awkward/ext_if/model.onnx"),
        ("openvino", "awkward/seq_first.onnx"),
        ("openvino", "awkward/stateful_kv.xml"),
        ("openvino", "awkward/bounded.xml"),
        ("litert", "kinds/partly.tflite"),
        ("litert", "awkward/two_signatures.tflite"),
        ("onnxruntime", "dynamic/scale.onnx"),
        ("llama.cpp", "llm/llama_tiny.gguf"),
    ],
)
def test_models(runtime, name, tmp_path):
    for companion in (source := DATA / name).parent.glob(f"{source.stem}.*"):
        shutil.copy(companion, tmp_path)
    path, settings = tmp_path / source.name, Settings()
    survives(path, source.read_bytes(), lambda: RUNTIMES[runtime].read_model(str(path), settings))


def test_language_models(tmp_path):
    path, data = tmp_path / "pair.pte", (DATA / "llm/pair.pte").read_bytes()
    survives(path, data, lambda: RUNTIMES["executorch"].read_model(str(path), Settings(depth=3)))


def test_frozen_graphs_manifests_and_flagfiles(tmp_path):
    graph = tmp_path / "graph.pb"
    nodes = b"\x0a\x10\x0a\x01x\x12\x0bPlaceholder" * 3 + b"\x22\x02\x08\x01"
    survives(graph, nodes, lambda: RUNTIMES["openvino"].read_model(str(graph), Settings()))

    package = shutil.copytree(DATA / "mlp/mlp_circle_nnpkg", tmp_path / "package")
    data = (manifest := package / "metadata/MANIFEST").read_bytes()
    survives(manifest, data, lambda: RUNTIMES["onert"].read_model(str(package), Settings()))

    asked, module = Settings(extra={"flagfile": str(tmp_path / "f")}), DATA / "iree/functions.vmfb"
    flags = b'--function="rows"\n--input=5x4xf32=1\n--device=local-sync\n'
    survives(tmp_path / "f", flags, lambda: RUNTIMES["iree"].read_model(str(module), asked))


@pytest.mark.parametrize("damaged_file", ["containers.onnx", *(f"input_{n}.pb" for n in (0, 2, 3))])
def test_sequences_optionals_and_strings(damaged_file, tmp_path):
    folder = shutil.copytree(DATA / "kinds/full", tmp_path / "full")
    model, asked = (
        shutil.copy(DATA / "kinds/containers.onnx", folder),
        Settings(inputs=(str(folder),)),
    )

    def read():
        for tensor in RUNTIMES["onnxruntime"].read_model(model, asked).tensors:
            tensors.raw_file(tensor)

    survives(folder / damaged_file, (folder / damaged_file).read_bytes(), read)


def test_external_weights(tmp_path):
    path, model = tmp_path / "weights.ptd", str(DATA / "executorch/external.pte")
    data, asked = (DATA / "executorch/external.ptd").read_bytes(), Settings(data=(str(path),))
    survives(path, data, lambda: RUNTIMES["executorch"].read_model(model, asked))


@pytest.mark.filterwarnings("ignore")  # NumPy's and Python's, on a header's odd spelling
@pytest.mark.parametrize("name", ["x18.npy", "input_0.pb", "x.json"])
def test_tensors(name, tmp_path):
    np.ones(8, "float32").tofile(tmp_path / "output")
    output, path = Tensor(str(tmp_path / "output"), TensorSpec("float32", (1, 8))), tmp_path / name

    def read():
        checking.verify([output], [str(path)], 0, 10)
        for tensor in checking.read_inputs([str(path)], None) if name != "x.json" else ():
            tensors.raw_file(tensor)

    source = DATA / "awkward" / name
    survives(path, source.read_bytes() if source.exists() else b"[[1,2,3,4],[5,6,7,8.5]]", read)


@pytest.mark.parametrize(
    ("tool", "job", "output"),
    [
        (WheelRunner(), ("openvino", "mlp/mlp.xml"), HARNESS),
        (OnertRun(), ("onert", "mlp/mlp.circle"), ONERT_RUN),
        (BenchmarkModule(), ("iree", "mlp/mlp-vmvx.vmfb"), IREE_ROWS),
        (
            BenchmarkApp(),
            ("openvino", "mlp/mlp.xml", "measure", 1, 200),
            captured("benchmark_app/ok.txt"),
        ),
        (
            EXECUTOR_RUNNER,
            ("executorch", "executorch/add.pte"),
            captured("executor_runner/success.txt"),
        ),
        (BenchmarkModel(), ("litert", "mlp/mlp.tflite"), BENCHMARK_MODEL),
        (PerfTest(), ("onnxruntime", "mlp/mlp.onnx"), PERF_TEST),
        (LlamaBench(), ("llama.cpp", "llm/llama_tiny.gguf"), LLAMA_BENCH),
    ],
    ids=[
        "harness",
        "onert_run",
        "iree",
        "benchmark_app",
        "executor_runner",
        "litert",
        "ort",
        "llama",
    ],
)
def test_measurements(tool, job, output, tmp_path):
    job, path = job_for(*job), tmp_path / "log"

    def read():
        process = finish(tool, job, path, 0)
        assert_sound(process)
        assert_sound(stats.summarise([process]))

    survives(path, output, read)


@pytest.mark.parametrize(
    ("tool", "job", "output"),
    [
        (WheelRunner(), ("openvino", "mlp/mlp.xml"), HARNESS_ERROR),
        (OnertRun(), ("onert", "mlp/mlp.circle"), ONERT_RUN + b"Fail to load model: x 1"),
        (BenchmarkModule(), ("iree", "mlp/mlp-vmvx.vmfb"), captured("iree/bad_shape.txt")),
        (BenchmarkApp(), ("openvino", "mlp/mlp.xml"), captured("benchmark_app/missing_bin.txt")),
        (
            EXECUTOR_RUNNER,
            ("executorch", "executorch/add.pte"),
            captured("executor_runner/bad_input.txt"),
        ),
    ],
    ids=["harness", "onert_run", "iree", "benchmark_app", "executor_runner"],
)
def test_failures(tool, job, output, tmp_path):
    job, path = job_for(*job), tmp_path / "log"
    for chance in trials(TRIALS):
        path.write_bytes(mutant(output, chance))
        with pytest.raises(BenchError):
            finish(tool, job, path, 1)


def finish(tool, job, path, status):
    reader, text = tool.reader(job), path.read_text(errors="replace")
    for line in text.splitlines():
        reader.line("stdout", line)
    return assumptions.finish(tool, reader, Ended(status=status, tail=text[-2000:]))[0]


@pytest.mark.parametrize(
    ("tool", "job", "name", "content"),
    [
        (WheelRunner(), ("openvino", "mlp/mlp.xml"), "layers.tsv", LAYERS),
        (BenchmarkModule(), ("iree", "mlp/mlp-vmvx.vmfb"), "dispatches.csv", DISPATCHES),
        (
            OnertRun(),
            ("onert", "mlp/mlp.circle"),
            "trace.chrome.json",
            captured("onert/trace.chrome.json"),
        ),
        (litert.OwnRunner(), ("litert", "mlp/mlp.tflite"), "events.tsv", LITERT_EVENTS),
        (onnxruntime.OwnRunner(), ("onnxruntime", "mlp/mlp.onnx"), "profile.json", ORT_PROFILE),
    ],
    ids=["openvino", "iree", "onert", "litert", "onnxruntime"],
)
def test_profiles(tool, job, name, content, tmp_path):
    job = job_for(*job, "profile")
    survives(tmp_path / name, content, lambda: assert_sound(tool.profile(job, tmp_path)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("tool", "job", "name", "content"),
    [
        (
            WheelRunner(),
            ("openvino", "mlp/mlp.xml"),
            "outputs.json",
            b'[{"dtype":"float32","shape":[2,2]}]',
        ),
        (
            EXECUTOR_RUNNER,
            ("executorch", "executorch/add.pte"),
            "check.log",
            b"OutputX 0: tensor(sizes=[2, 2], [2., 2., 2., 2.])\n",
        ),
        (
            BenchmarkModule(),
            ("iree", "mlp/mlp-vmvx.vmfb"),
            "output-0.npy",
            (DATA / "awkward/ones4.npy").read_bytes(),
        ),
    ],
    ids=["harness", "executor_runner", "iree"],
)
def test_outputs(tool, job, name, content, tmp_path):
    job = job_for(*job, "check")
    np.ones(4, "float32").tofile(tmp_path / "output-0.bin")

    def read():
        outputs = tool.outputs(job, tmp_path)
        checking.non_finite(outputs)
        checking.differ(outputs, outputs, 0, 0)
        checking.verify(outputs, [str(DATA / "awkward/ones4.npy")], 0, 0)

    survives(tmp_path / name, content, read)
