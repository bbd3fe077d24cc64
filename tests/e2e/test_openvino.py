"""OpenVINO's real libraries, under our runner and under the wheel's own benchmark_app."""

import shutil
import subprocess
import sys

import pytest

from benchtasks.runtimes.openvino.runners import SDK_VERSION
from tests.e2e.mlp import DATA, EXPECT, LOCAL, MLP, STANDINS, codes, scale_options, warned
from tests.needs import need
from tests.standins.checkout import make_ndk

XML = MLP / "mlp.xml"


@pytest.fixture(scope="module")
def benchmark_app(tmp_path_factory):
    """The Python one, so this interpreter's wheel. Without dependencies, as one is telemetry."""
    site = tmp_path_factory.mktemp("openvino")
    argv = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--retries=0"]
    argv += [f"--target={site}", f"openvino=={SDK_VERSION}"]
    installed = subprocess.run(argv, capture_output=True).returncode == 0
    need(installed, "needs the openvino wheel for this Python")
    script = site / "benchmark_app"
    script.write_text(
        f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(site)!r})\n"
        "from openvino.tools.benchmark.main import main\nmain()\n"
    )
    script.chmod(0o755)
    return script


def test_every_cell_of_the_reference_matrix_gives_latency_and_throughput(bench):
    matrix = ["--api=sync", "--nireq=1", "--nireq=2", "--nstreams=1", "--nstreams=2"]
    matrix += ["--ov-device=CPU", "--infer-precision=FP16", "--num-threads=2", "--num-threads=4"]
    cases = bench(XML, *LOCAL, "--iterations=200", *matrix).ok().cases
    assert len(cases) == 8
    for case in cases:
        stats, used = case["stats"], case["effective"]
        assert stats["count"] == 200
        assert stats["throughput_fps"] == pytest.approx(1000 / stats["mean_ms"])
        assert (used["nireq"], 1 <= used["threads"] <= case["params"]["threads"]) == (1, True)
        ignored = warned(case, "setting-ignored")
        assert ("infer_precision" in ignored) == (used["infer_precision"] != "f16")


def test_every_setting_that_openvino_changed_is_warned_of(bench):
    case = bench(XML, *LOCAL, "--nireq=2", "--num-threads=1024").ok().case
    assert ("nireq" in (said := warned(case, "setting-ignored")), "threads" in said) == (True, True)


def test_async_requests_overlap_and_each_is_a_sample(bench):
    words = ("--api=async", "--nireq=3", "--iterations=301", "--infer-precision=f32")
    case = bench(XML, *LOCAL, *EXPECT, *words).ok().case
    stats = case["stats"]
    assert (stats["count"], case["effective"]["nireq"]) == (301, 3)
    # Little's law: this is how many were in flight on average.
    assert 0 < stats["throughput_fps"] * stats["mean_ms"] / 1000 <= 3
    assert warned(case, "setting-ignored") == ""


def test_a_device_or_precision_that_openvino_refuses_fails_only_its_case(bench):
    devices = ("--ov-device=hetero:cpu", "--ov-device=NOPE")
    ran = bench(XML, *LOCAL, *devices, "--infer-precision=FP32", "--infer-precision=INT8")
    by_setting = {(c["params"]["ov_device"], c["params"]["infer_precision"]): c for c in ran.cases}
    assert by_setting["HETERO:CPU", "FP32"]["effective"]["execution_devices"] == "CPU"
    assert warned(by_setting["HETERO:CPU", "FP32"], "setting-ignored") == ""
    assert by_setting["HETERO:CPU", "INT8"]["error"]["code"] == "bad-setting"
    assert by_setting["NOPE", "FP32"]["error"]["code"] == "missing-backend"


def test_a_model_on_the_device_without_its_weights_says_so(bench, tmp_path):
    lone = shutil.copy(XML, tmp_path)
    assert codes(bench(f"device:{XML}", f"device:{lone}", *LOCAL)) == [None, "missing-data"]


def test_benchmark_app_gives_aggregates_and_no_samples(bench, benchmark_app):
    tuning = ("--nstreams=1", "--num-threads=1", "--nireq=2", "--infer-precision=FP32")
    words = (XML, *LOCAL, "--runner", benchmark_app, "--iterations=21", *tuning)
    sync, overlapped = bench(*words, "--api=sync", "--api=async").ok().cases
    for case, count in ((sync, 21), (overlapped, 22)):
        stats = case["stats"]
        assert (stats["count"], stats["p90_ms"], stats["throughput_fps"] > 0) == (count, None, True)
        assert 0 < stats["min_ms"] <= stats["median_ms"] <= stats["max_ms"]
        assert case["processes"][0]["samples_ms"] is None
        assert (case["effective"]["threads"], case["effective"]["infer_precision"]) == (1, "f32")
        assert warned(case, "aggregates-only")
    assert "iterations" in warned(overlapped, "setting-ignored")

    bench(*words, *EXPECT).refused("no-outputs")


def test_benchmark_app_gets_inputs_and_their_shapes_by_name(bench, benchmark_app, tmp_path):
    inputs = scale_options(tmp_path)[:4]
    ran = bench(DATA / "dynamic/scale.onnx", *LOCAL, "--runner", benchmark_app, *inputs).ok()
    log = (ran.folder / ran.case["processes"][0]["log"]).read_text()
    assert ("[3,4]" in log, "random values" in log) == (True, False)


def test_a_checkout_is_built_with_its_plugins_and_left_clean(bench, rig, tmp_path):
    rig(android=True)
    checkout = shutil.copytree(STANDINS / "openvino_checkout", tmp_path / "openvino")
    case = bench(XML, "--source", checkout, "--ndk", make_ndk(tmp_path / "ndk")).ok().case
    assert (case["stats"]["median_ms"], case["processes"][0]["load_ms"]) == (4.25, 42.75)
    assert (case["effective"]["ov_device"], case["effective"]["infer_precision"]) == ("CPU", "f16")
    assert "c++_shared" in str(case["runner"]["build"]["cmake_args"])
    assert not (checkout / "bin").exists()


def test_a_benchmark_app_that_ovmobilebench_installed_is_used(bench, rig):
    top = rig(android=True).data() / "local/tmp/ovmobilebench"
    sources = STANDINS / "openvino_checkout/src/inference"
    for source, output, flags in (
        ("benchmark_app.c", top / "bin/benchmark_app", ["-ldl"]),
        ("plugin.c", top / "lib/libopenvino_arm_cpu_plugin.so", ["-shared"]),
    ):
        output.parent.mkdir(parents=True)
        subprocess.run(["cc", sources / source, "-o", output, *flags], check=True)
    case = bench(XML).ok().case
    assert (case["runner"]["build"]["origin"], case["stats"]["median_ms"]) == ("device", 4.25)
