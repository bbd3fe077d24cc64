"""ONE's real library, under our runner and under a stand-in for onert_run."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from benchtasks.runtimes.onert.runners import SDK_VERSION
from tests.e2e.mlp import EXPECT, LOCAL, MLP, STANDINS, codes, saved, sdk, warned

PACKAGE = MLP / "mlp_circle_nnpkg"


def install(top):
    """Lay out Product/out as ONE's build does, and return its onert_run."""
    out = top / "Product/out"
    shutil.copytree(sdk("onert", SDK_VERSION) / "onert/native", out / "lib")
    (out / "bin").mkdir()
    argv = ["cc", STANDINS / "onert_run/onert_run.c", "-o", out / "bin/onert_run"]
    argv += [f"-L{out}/lib", "-lonert", f"-Wl,-rpath-link,{out}/lib/nnfw"]
    subprocess.run(argv, check=True)
    return out / "bin/onert_run"


def traced_runs(ran):
    timeline = json.loads((ran.folder / ran.case["profile"]["trace"]).read_text())["traceEvents"]
    return sum(event["name"] == "$0 subg" for event in timeline)


def test_the_scripts_command_line_leaves_a_trace_without_the_warm_up(bench, rig, tmp_path):
    rig()
    ran = bench("--bridge", "adb", f"--nnpackage={PACKAGE}/", "--backends=cpu").ok()
    assert (ran.case["stats"]["count"], traced_runs(ran)) == (3, 3)
    summary = json.loads((tmp_path / "trace.json").read_text())["Execution_Data"]
    assert list(summary["cpu"]) == [f"$0 subgraph ${i} FullyConnected" for i in (0, 1)]
    assert "@0 FullyConnected" in ran.output


def test_backends_side_by_side_each_keep_their_trace(bench, tmp_path):
    ran = bench("--nnpackage", PACKAGE, *LOCAL, "--backends=cpu", "--backends=ruy").ok()
    for case, backend in zip(ran.cases, ("cpu", "ruy"), strict=True):
        trace = tmp_path / f"trace-{case['id']}.json"
        assert backend in json.loads(trace.read_text())["Execution_Data"]
        assert str(trace) in ran.output


def test_the_script_uses_the_onert_run_that_is_installed(bench, rig, tmp_path):
    phone = rig(android=True)
    install(phone.data() / "local/tmp")
    ran = bench("--bridge=adb", "--nnpackage", PACKAGE, "--num_runs=5", "--warmup=2").ok()
    (process,) = ran.case["processes"]
    assert (len(process["warmup_ms"]), len(process["samples_ms"]), traced_runs(ran)) == (2, 5, 5)
    assert (ran.case["runner"]["build"]["origin"], process["load_ms"] > 0) == ("device", True)
    graph = json.loads((tmp_path / "trace.json").read_text())["Execution_Data"]["runtime"]["Graph"]
    assert graph["Avg_Time"] == pytest.approx(ran.case["profile"]["total_ms"] * 1000, abs=1)


def test_a_package_on_the_device_is_used_where_it_is(bench):
    ran = bench(f"--nnpackage=device:{PACKAGE}", *LOCAL, *EXPECT).ok()
    assert (ran.case["runtime"], len(ran.case["model"]["sha256"])) == ("onert", 64)


def test_backend_lists_go_side_by_side_and_a_fallback_gets_a_warning(bench):
    lists = [f"--backends={names}" for names in ("ruy,cpu", "acl_cl;cpu", "acl_cl")]
    ran = bench(PACKAGE, *LOCAL, *lists, "--etdump")
    assert codes(ran) == [None, None, "missing-backend"]
    ruy, fallen, _ = ran.cases
    assert {operator["backend"] for operator in ruy["profile"]["operators"]} == {"ruy"}
    assert (warned(ruy, "setting-ignored"), fallen["effective"]["backends"]) == ("", "cpu")
    assert "acl_cl" in warned(fallen, "setting-ignored")


def test_a_given_onert_run_is_bundled_with_its_backends_and_checked(bench, tmp_path):
    words = (PACKAGE, *LOCAL, "--runner", install(tmp_path), "--backends=acl_cl,cpu", *EXPECT)
    bench(*words).refused("no-outputs")

    (ones,) = saved(tmp_path, ones=np.ones((1, 64), "float32"))
    case = bench(*words, "--input", ones).ok().case
    assert "outputs match" in case["checked"]
    assert "couldn't load acl_cl and fell back to cpu" in warned(case, "setting-ignored")


def test_a_cut_model_is_refused_on_the_host_and_its_crash_explained_on_the_device(bench, tmp_path):
    (cut := tmp_path / "cut.circle").write_bytes((MLP / "mlp.circle").read_bytes()[:9000])
    assert codes(bench(cut, f"device:{cut}", *LOCAL)) == ["model-truncated", "runner-crashed"]


def test_a_checkout_gets_the_way_to_build_it(bench, tmp_path):
    ran = bench(PACKAGE, *LOCAL, "--source", tmp_path).refused("no-runner")
    assert "--build-dir" in ran.case["error"]["hint"]
