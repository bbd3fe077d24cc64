"""--replay: a stored result's plan, on the user's own device and with the user's own files."""

import json
import shutil

import pytest

from tests.e2e.command import MODELS, ROOT
from tests.standins import checkout

CONV, INPUT = MODELS / "conv_xnnpack.pte", MODELS / "conv_xnnpack.input0.bin"
MLP = ROOT / "tests/data/mlp"
LOCAL = ("--device", "local")


@pytest.fixture
def original(bench, tmp_path):
    """A result as it is downloaded: its experiment, its files and its folder are gone."""
    ci = tmp_path / "ci"
    (ci / "models").mkdir(parents=True)
    shutil.copy(CONV, ci / "models/net.pte")
    shutil.copy(INPUT, ci / "models/image.bin")
    (ci / "e.yaml").write_text(
        "models: models/net.pte\n"
        "run: {inputs: models/image.bin, iterations: 7, repeats: 2, matrix: {threads: [1, 2]}}"
    )
    ran = bench("--config=e.yaml", *LOCAL, cwd=ci).ok()
    ci.rename(tmp_path / "desk")
    (tmp_path / "desk/e.yaml").unlink()
    return shutil.copy(ran.folder / "result.json", tmp_path / "downloaded.json")


def edit(path, change):
    result = json.loads(path.read_text())
    change(result)
    path.write_text(json.dumps(result))


def plan_of(cases):
    return [
        (c["label"], c["params"], c["model"]["sha256"], len(c["processes"]),
         [file["sha256"] for file in c["files"].get("inputs", ())])
        for c in cases
    ]  # fmt: skip


def differences(ran):
    return ran.result["provenance"]["replay"]["differences"]


def test_the_same_cases_run_with_files_at_their_recorded_places(bench, original, tmp_path):
    ran = bench("--replay", original, *LOCAL, cwd=tmp_path / "desk").ok()
    before = json.loads(original.read_text())["cases"]
    assert plan_of(ran.cases) == plan_of(before)
    assert [case["id"] for case in ran.cases] == [case["id"] for case in before]
    assert differences(ran) == []
    assert "as the original" in ran.output


def test_files_are_found_by_hash_and_a_mismatch_must_be_allowed(bench, original, tmp_path):
    bench("--replay", original, *LOCAL).refused("replay-file-missing")
    models = tmp_path / "desk/models"
    (models / "net.pte").rename(models / "renamed.pte")
    shutil.copy(MODELS / "conv_portable.pte", models / "net.pte")
    assert bench("--replay", original, "desk", *LOCAL).ok().cases[0]["model"]["path"] == str(
        models / "renamed.pte"
    )

    (models / "renamed.pte").unlink()
    bench("--replay", original, "desk", *LOCAL).refused("replay-mismatch")
    ran = bench("--replay", original, "desk", "--allow-mismatch", *LOCAL).ok()
    assert "replay-mismatch" in ran.warnings
    assert any(line.startswith("model content: ") for line in differences(ran))


def test_a_model_that_is_passed_is_not_passed_over(bench):
    first, other = bench(CONV, *LOCAL).ok(), MODELS / "conv_portable.pte"
    bench("--replay", first.folder, other, *LOCAL).refused("replay-mismatch")
    ran = bench("--replay", first.folder, other, "--allow-mismatch", *LOCAL).ok()
    assert ran.case["model"]["path"] == str(other)


def test_a_model_of_several_files_is_matched_as_a_whole(bench, tmp_path):
    package = shutil.copytree(MLP / "mlp_circle_nnpkg", tmp_path / "ci/pkg")
    first = bench(package, *LOCAL).ok()
    (tmp_path / "ci").rename(tmp_path / "desk")
    assert differences(bench("--replay", first.folder, "desk", *LOCAL).ok()) == []
    with (tmp_path / "desk/pkg/metadata/MANIFEST").open("a") as manifest:
        manifest.write("\n")
    bench("--replay", first.folder, "desk", *LOCAL).refused("replay-mismatch")


def test_it_says_what_differs_and_options_override(bench, original, rig):
    def age(result):
        result["provenance"]["versions"]["benchtasks"] = "0.0.1"
        for case in result["cases"]:
            case["runner"]["sha256"], case["runner"]["build"]["ndk"] = "0" * 64, "26.1"

    edit(original, age)
    phone = rig()
    ran = bench("--replay", original, "desk", "--iterations=3").ok()
    for start in (
        f"device: local -> {phone.serials[0]}",
        "runner content: 000000000000 -> ",
        "runner build ndk: 26.1 -> none",
        "benchtasks: 0.0.1 -> ",
        "iterations: 7 -> 3",
    ):
        assert start in ran.output
    phone.unplug()  # a phone's result must not become this machine's
    assert bench("--replay", ran.folder).status


def test_nothing_that_the_file_names_is_run_or_written(bench, original, tmp_path):
    trap, sprung = tmp_path / "trap", tmp_path / "sprung"
    trap.write_text(f"#!/bin/sh\ntouch {sprung}\n")
    trap.chmod(0o755)
    keys = ("validate", "runner", "build_dir", "python", "cmake", "ninja", "source", "ndk", "ref")

    def tamper(result):
        words = [f"--sink=csv={sprung}", f"--output={sprung}", f"--validate={trap}"]
        result["request"]["arguments"] += words
        result["request"]["settings"] |= {"output": str(sprung), "push_dir": str(sprung)}
        result["command"] = str(trap)
        for case in result["cases"]:
            case["params"] |= dict.fromkeys(keys, str(trap)) | {"sinks": [f"csv={sprung}"]}
            case["params"]["defines"] = {"CMAKE_CXX_COMPILER": str(trap)}
            case["device"]["id"] = "another-device"

    edit(original, tamper)
    ran = bench("--replay", original, "desk", *LOCAL).ok()
    assert not sprung.exists()
    (said,) = (w["message"] for w in ran.result["warnings"] if w["code"] == "replay-left-out")
    for flag in (*(f"--{key.replace('_', '-')}" for key in keys), "-DCMAKE_CXX_COMPILER"):
        assert flag in said

    bench("--replay", original, "desk", "--validate", trap, *LOCAL).ok()
    assert sprung.exists()


@pytest.mark.parametrize(
    "params",
    [{"iterations": -1}, {"cpus": "0; touch x"}, {"threads": {"a": 1}}, {"warmup": None},
     {"defines": 3}, {"repeats": "many"}],
)  # fmt: skip
def test_values_pass_through_their_options_types(bench, params):
    path = bench(CONV, *LOCAL).ok().folder / "result.json"
    edit(path, lambda result: result["cases"][0]["params"].update(params))
    bench("--replay", path, *LOCAL).refused("result-damaged")


@pytest.mark.parametrize("session", ["bench", "compare"])
def test_a_comparison_stays_one_with_its_seed_and_pairs(bench, session):
    options = ("--num-threads=1", "--num-threads=2", "--pairs=3", "--threshold=7", *LOCAL)
    first = bench(CONV, *options, session="compare").ok()
    again = bench("--replay", first.folder, *LOCAL, session=session, nox=[]).ok()

    def turns(ran):
        processes = [(p["started"], case["label"]) for case in ran.cases for p in case["processes"]]
        return [label for _, label in sorted(processes)]

    (before,), (now,) = first.result["comparisons"], again.result["comparisons"]
    for key in ("baseline", "candidate", "seed", "pairs", "threshold", "interleaved"):
        assert now[key] == before[key]
    assert turns(again) == turns(first)


def test_commits_are_built_rather_than_branches_and_only_from_the_users_source(bench, tmp_path):
    top, env = checkout.make_checkout(tmp_path), checkout.environment(tmp_path)
    commits = [checkout.commit(top)]
    checkout.git(top, "branch", "base")
    checkout.set_work(top, 200_000)
    commits.append(checkout.commit(top))
    options = ("--source", top, *LOCAL)
    refs = ("--ref=base", "--ref=main", "--pairs=2")
    first = bench(CONV, *options, *refs, session="compare", env=env).ok()
    checkout.commit(top, "The branch moves on")

    refused = bench("--replay", first.folder, *LOCAL, env=env).refused("replay-needs-option")
    assert "--source" in refused.output
    ran = bench("--replay", first.folder, *options, env=env).ok()
    assert [case["runner"]["build"]["commit"] for case in ran.cases] == commits
    assert len(ran.result["comparisons"]) == 1


def test_a_merged_result_runs_each_case_once(bench, rig):
    phones = rig(devices=2)
    threads = ("--num-threads=1", "--num-threads=2")
    runs = [bench(CONV, *threads, "--device", serial).ok().folder for serial in phones.serials]
    merged = bench(*runs, session="report").ok()
    assert len(merged.cases) == 4

    ran = bench("--replay", merged.folder, "--device", phones.serials[1]).ok()
    assert [case["params"]["threads"] for case in ran.cases] == [1, 2]
    assert differences(ran) == []
    bench("--replay", merged.folder, session="compare").refused("nothing-to-replay")


def test_a_case_that_failed_early_keeps_its_inputs(bench):
    first = bench(CONV, "--input", INPUT, "--runner=absent", *LOCAL)
    assert first.case["status"] == "failed"
    ran = bench("--replay", first.folder, CONV, INPUT, *LOCAL).ok()
    assert [file["path"] for file in ran.case["files"]["inputs"]] == [str(INPUT)]
    assert {"replay-left-out", "replay-mismatch"} <= ran.warnings


def test_a_comparison_of_two_devices_needs_two(bench, rig):
    devices = [word for serial in rig(devices=2).serials for word in ("--device", serial)]
    first = bench(CONV, *devices, "--pairs=2", session="compare").ok()
    bench("--replay", first.folder, *LOCAL).refused("nothing-to-compare")
    ran = bench("--replay", first.folder, *devices).ok()
    assert [case["id"] for case in ran.cases] == [case["id"] for case in first.cases]
    assert len(ran.result["comparisons"]) == 1


def test_a_model_on_the_device_is_named_again_and_hashed_there(bench, tmp_path):
    model = shutil.copy(MLP / "mlp-llvm-cpu.vmfb", tmp_path / "m.vmfb")
    options = (f"device:{model}", "--function=main", "--iree-input=1x64xf32=1", *LOCAL)
    first = bench(*options).ok()
    bench("--replay", first.folder, *LOCAL).refused("replay-file-missing")
    assert differences(bench("--replay", first.folder, *options).ok()) == []
    shutil.copy(MLP / "mlp-vmvx.vmfb", model)
    bench("--replay", first.folder, *options).refused("replay-mismatch")


def test_two_commits_that_built_the_same_runner_still_need_their_source(bench):
    first = bench(CONV, CONV, "--pairs=2", *LOCAL, session="compare").ok()

    def from_commits(result):
        for case, digit in zip(result["cases"], "ab", strict=True):
            case["params"] |= {"source": "/checkout", "ref": digit * 40}

    edit(first.folder / "result.json", from_commits)
    bench("--replay", first.folder, *LOCAL).refused("replay-needs-option")


def test_an_incomplete_original_is_said_to_be(bench):
    merged = bench(bench(CONV, "--shard=1/2", *LOCAL).ok().folder, session="report").ok()
    ran = bench("--replay", merged.folder, *LOCAL).ok()
    assert "missing-shard" in ran.warnings
    assert "Shard 2/2" in ran.output
    assert "as the original" not in ran.output


def test_the_replayed_file_is_not_moved_aside(bench):
    path = bench(CONV, *LOCAL).ok().folder / "result.json"
    before = path.read_bytes()
    bench("--replay", path, *LOCAL, folder=path.parent).refused("bad-output")
    assert path.read_bytes() == before


def test_the_closest_original_counts_and_another_origin_is_one_difference(bench):
    far, near = (bench(CONV, *LOCAL).ok().folder for _ in range(2))
    build = {"origin": "checkout", "commit": "a" * 40, "ndk": "26.1"}
    edit(far / "result.json", lambda result: result["cases"][0]["runner"].update(build=build))
    ran = bench("--replay", far, *LOCAL).ok()
    assert differences(ran) == ["runner build origin: checkout -> wheel"]
    merged = bench(far, near, session="report").ok()
    assert differences(bench("--replay", merged.folder, *LOCAL).ok()) == []
