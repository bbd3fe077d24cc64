"""Every option of benchmark_android.sh, on a device that looks like Android."""

import pytest

from tests.e2e import scripted
from tests.e2e.command import MODELS
from tests.standins import checkout

CONV = MODELS / "conv_xnnpack.pte"


@pytest.fixture
def user(tmp_path, monkeypatch):
    """Someone with an NDK, buck2, PyTorch and a checkout, which is returned."""
    for name, value in checkout.environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    return checkout.make_checkout(tmp_path)


def log(ran):
    return (ran.folder / ran.case["processes"][0]["log"]).read_text()


def test_each_option_has_its_effect(bench, rig, user):
    phones = rig(devices=2, android=True)
    given = (
        *(MODELS / "two_methods.pte", "--build-tool", "cmake", "--warmup", "3"),
        *("--iterations", "4", "--num-threads", "2", "--method", "encode"),
        *("--backends", "XNNPACK, xnnpack", "--device", phones.serials[1], "--no-cleanup"),
    )
    ran = bench(*given, "--etdump", nox=[], cwd=user / "kernels").ok()

    case, build = ran.case, ran.case["runner"]["build"]
    (process,) = case["processes"]
    assert (len(process["warmup_ms"]), len(process["samples_ms"])) == (3, 4)
    assert (case["effective"]["threads"], case["model"]["method"]) == (2, "encode")
    assert "Using method encode" in log(ran)
    assert (case["device"]["id"], case["backends"]) == (phones.serials[1], ["xnnpack"])
    assert ("two_methods.pte" in scripted.stored(phones, 1), scripted.stored(phones, 0)) == (
        True,
        [],
    )
    arguments = " ".join(build["cmake_args"])
    for setting in ("android-26", "Release", "ENABLE_LOGGING=ON", "XNNPACK=ON", "TRACER=OFF"):
        assert setting in arguments
    assert len(ran.tasks("build-runner")) == 2  # the latency comes from the untraced one
    assert (ran.folder / case["profile"]["dump"]).name == "two_methods.etdump"
    assert "ETDump:" in ran.output

    assert bench(*given, cwd=user).ok().statuses["build-runner"] == "cached"
    forced = bench(*given, "--rebuild", cwd=user).ok()
    assert list(forced.statuses.values())[:3] == ["ran", "ran", "cached"]


def test_the_defaults_are_the_scripts(bench, rig, user):
    rig(android=True)
    ran = bench(CONV, "--num-threads", "-1", "--method", "", env={"EXECUTORCH_ROOT": str(user)})
    assert "Iteration 11 of 11" in log(ran.ok())
    assert (ran.case["stats"]["count"], ran.case["params"]["threads"]) == (10, None)


def test_without_a_checkout_the_pinned_release_is_cloned(bench, rig, user):
    rig(android=True)
    given = ("--input", MODELS / "conv_xnnpack.input0.bin")
    ran = bench(CONV, *given, "--expect", MODELS / "conv_xnnpack.expected0.npy").ok()
    assert ran.case["runner"]["build"]["commit"] == checkout.git(user, "rev-parse", "HEAD")
    bench(CONV, "--expect", MODELS / "conv_xnnpack.input0.bin").refused("output-mismatch")


def test_buck_and_an_existing_build_directory(bench, rig, user):
    rig(android=True)
    built = bench(CONV, "--build-tool", "buck", cwd=user).ok()
    assert built.case["runner"]["build"]["origin"] == "buck"

    reused = bench(CONV, "--build-dir", checkout.make_runner(user).parent).ok()
    assert reused.case["runner"]["build"]["origin"] == "build-dir"
    assert reused.statuses["configure"] == "skipped"


def test_coreml_and_a_missing_ndk_are_refused_by_name(bench, rig, user):
    rig(android=True)
    assert (
        "coreml" in bench(CONV, "--backends", "CoreML", cwd=user).case["error"]["message"].lower()
    )
    ran = bench(CONV, cwd=user, env={"ANDROID_NDK": "", "HOME": str(user)})
    assert (ran.status, ran.statuses) == (1, {"configure": "failed"})
    assert "NDK" in ran.output
