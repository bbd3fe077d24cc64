"""Reading benchmark_app's report, from what the real one printed."""

from pathlib import Path

import pytest

from benchtasks.devices.base import Ended, Target
from benchtasks.errors import BenchError
from benchtasks.runtimes.base import Job, Settings
from benchtasks.runtimes.openvino import OpenVino
from benchtasks.runtimes.openvino.benchmark_app import BenchmarkApp

DATA = Path(__file__).parents[1] / "data"


def job(iterations=200, threads=None, **extra):
    settings = Settings(threads=threads, extra=extra)
    return Job(
        purpose="measure",
        settings=settings,
        model=OpenVino().read_model(str(DATA / "mlp/mlp.xml"), settings),
        target=Target("android", "aarch64"),
        bundle_dir="/bundle",
        executable="/bundle/benchmark_app",
        model_path="/model/mlp.xml",
        inputs=(),
        data=(),
        warmup=1,
        iterations=iterations,
    )


def replay(name, job, edit=lambda text: text):
    text = edit((DATA / f"captures/benchmark_app/{name}.txt").read_text())
    _, status, *lines = text.splitlines()
    reader = BenchmarkApp().reader(job)
    for line in lines:
        reader.line("stdout", line)
    return reader.finish(Ended(status=int(status.split()[-1]), tail=text[-2000:]))


def test_aggregates_stay_aggregates_and_microseconds_become_milliseconds():
    process, notices = replay("ok", job())
    stats = process.reported
    assert (process.samples_ms, stats.p90_ms, stats.stdev_ms, notices) == (None, None, None, [])
    assert (stats.count, stats.median_ms, stats.mean_ms, stats.min_ms, stats.max_ms) == (
        pytest.approx((200, 0.01119, 0.05024, 0.01078, 2.63836))
    )
    assert (process.throughput_fps, process.load_ms) == (16070.21, pytest.approx(10.92 + 57.88))
    expected = {"infer_precision": "f32", "threads": 2, "nstreams": "1", "ov_device": "CPU"}
    assert expected.items() <= process.effective.items()


def test_async_may_run_more_iterations_than_asked_and_says_so():
    process, _ = replay("async", job(201, api="async", nireq=2))
    assert (process.reported.count, process.effective["iterations"]) == (202, 202)


def test_frames_of_a_batch_are_counted_as_one_inference():
    process, _ = replay("ok", job(), lambda text: text.replace("batch size: 1", "batch size: 4"))
    assert process.throughput_fps == 16070.21 / 4


@pytest.mark.parametrize(
    ("name", "edit", "code"),
    [
        ("bad_device", str, "missing-backend"),
        ("missing_bin", str, "missing-data"),
        ("prec_INT8", str, "bad-setting"),
        ("streams_without_hint_none", str, "runner-failed"),
        ("ok", lambda text: text.partition("[ INFO ] Latency")[0], "incomplete-run"),
        ("ok", lambda text: text.replace("  200 iter", "  199 iter"), "incomplete-run"),
        ("ok", lambda text: text.replace("11.19 us", "0.00 ms"), "coarse-timing"),
    ],
)
def test_a_run_without_a_measurement_is_diagnosed(name, edit, code):
    with pytest.raises(BenchError) as caught:
        replay(name, job(), edit)
    assert caught.value.code == code


def test_a_median_with_one_digit_gets_a_warning():
    _, (notice,) = replay("ok", job(), lambda text: text.replace("11.19 us", "0.01 ms"))
    assert notice.code == "coarse-timing"


def test_tuning_by_hand_turns_the_hint_off():
    def flags(**asked):
        return " ".join(BenchmarkApp().command(job(**asked)).argv[3:])

    assert flags() == "-d CPU -api sync -niter 200"
    assert flags(threads=4, nireq=2, nstreams="2", infer_precision="FP16") == (
        "-d CPU -api sync -niter 200 -nireq 2 "
        "-hint none -nstreams 2 -nthreads 4 -infer_precision f16"
    )
