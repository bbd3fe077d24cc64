"""No option is dropped in silence, and each is named as the user wrote it."""

import pytest

from benchtasks.errors import BenchError
from benchtasks.request import arguments, wording
from benchtasks.steps import table
from benchtasks.steps.lifecycle import requesting


@pytest.fixture
def ask(tmp_path):
    def request(line, file=None, defaults=""):
        session, *words = line.split()
        if file:
            (tmp_path / "e.yaml").write_text(file)
            words += ["--config", "e.yaml"]
        sessions, weak = (
            table.with_requirements(session),
            arguments.parse(defaults.split(), tmp_path),
        )
        return requesting.request_for(sessions, arguments.read(words), words, tmp_path, weak)[0]

    return request


def named(request):
    return [n.message.partition(" has no effect")[0] for n in request.notices]


@pytest.mark.parametrize(
    ("line", "unused"),
    [
        ("bench a.tflite --ov-device NPU --infer-precision FP16", "--ov-device,--infer-precision"),
        ("bench a.pte --min-time 1", "--min-time"),
        ("plan a.pte --min-time 1", "--min-time"),
        ("bench a.pte b.vmfb --min-time 1", ""),
        ("compare a.tflite --runtime onert --runtime openvino --ov-device CPU", ""),
        ("bench a.pte --runtime executorch --runtime iree", "--runtime iree"),
        ("bench a.pte --num_runs 3", ""),
        ("bench a.vmfb --git_hash abc", "--git_hash"),
        ("bench a.pte --rtol 1", "--rtol"),
        ("bench a.pte --rtol 1 --expect y.npy", ""),
        ("compare a.pte b.pte --atol 1", ""),
        ("bench a.pte --include-raw --allow-mismatch", "--include-raw,--allow-mismatch"),
        ("bench a.pte --keep-outputs --warmup 0", "--keep-outputs"),
        ("plan a.pte --labels pixel", "--labels"),
        ("compare a.json b.json --threshold 5 --pairs 20", "--pairs"),
        ("etdump-inspect a.etdump --warmup 2 --iterations 5", "--iterations"),
        ("report run --fail-on-regression", "--fail-on-regression"),
    ],
)
def test_an_option_that_no_case_uses_gets_one_warning(ask, line, unused):
    assert ",".join(named(ask(line))) == unused


def test_a_file_s_key_for_another_runtime_is_named_with_its_place(ask, tmp_path):
    file = "models: [{path: a.pte, nireq: 2}, b.onnx]\nrun: {api: async, driver: vulkan}"
    assert sorted(named(ask("bench", file))) == [
        f"`driver` ({tmp_path}/e.yaml:2:19)",
        f"`nireq` ({tmp_path}/e.yaml:1:24)",
    ]


def test_what_the_user_never_wrote_for_this_run_gets_no_warning(ask):
    assert not named(ask("bench a.pte", defaults="--ov-device GPU --rtol 1"))
    assert not named(ask("bench a.tflite --runtime onert", "device: {kind: android}"))


def test_an_error_names_each_option_as_it_was_written(ask, tmp_path):
    error = BenchError(
        "x", "--method is bad.", "Leave out --cpus, or use --method b or --warmup 2."
    )
    request = ask("bench a.pte --warmup 3", "run: {method: a, warmup: 1}", "--cpus big")
    reworded, key = wording.error(error, request), f"`method` ({tmp_path}/e.yaml:1:7)"
    assert reworded.message == f"{key} is bad."
    assert reworded.hint == (
        "Leave out --cpus (a default in the noxfile), or use --method b or --warmup 2. "
        f"On the command line, --method overrides {key}."
    )
