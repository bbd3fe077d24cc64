"""Bad input gets a code, its cause and the remedy, and never a number."""

import json
import shutil

import pytest

from tests.e2e import scripted
from tests.e2e.command import MODELS
from tests.standins import checkout

CONV = MODELS / "conv_xnnpack.pte"
LOCAL = ("--device", "local")


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("m.pte", None, "model-not-found"),
        ("m", None, "model-not-found"),
        ("m.pte", b"", "model-empty"),
        ("m.pte", CONV.read_bytes()[:5000], "model-truncated"),
        ("m.pte", b"PK\3\4 some other kind of file" * 9, "model-foreign"),
        ("m.txt", b"text", "unknown-model-type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_models(bench, tmp_path, name, content, code):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    error = bench(name, *LOCAL).refused(code).case["error"]
    assert name in error["message"]
    assert error["hint"]


def test_an_unknown_method_lists_the_real_ones(bench):
    ran = bench(MODELS / "two_methods.pte", *LOCAL, "--method", "nope").refused("unknown-method")
    assert "encode" in ran.output
    assert "decode" in ran.output


@pytest.mark.parametrize(
    ("words", "code", "text"),
    [
        ([CONV, "--warmups=3"], "unknown-option", "did you mean --warmup?"),
        ([CONV, "--iter=3"], "unknown-option", "did you mean --iterations?"),
        ([CONV, "--warmup", "many"], "bad-value", "whole number"),
        ([CONV, "--method"], "bad-option", "--method"),
        ([CONV, "--sink", "csv=/dev/null/a.csv"], "sink-unwritable", "csv"),
        ([], "no-model", "model.pte"),
    ],
)
def test_bad_options_start_nothing(bench, words, code, text):
    ran = bench(*LOCAL, *words).refused(code)
    assert text in ran.output
    assert not ran.folder.exists()


def test_a_bad_option_is_an_event_in_json_format(bench):
    event = json.loads(bench("--log-format", "json", "--nope").output)
    assert (event["level"], event["code"]) == ("error", "unknown-option")


def test_a_password_in_a_url_is_refused_unrepeated(bench):
    assert (
        "hunter2" not in bench(CONV, "--device", "ssh://pi:hunter2@pi").refused("bad-value").output
    )


def test_absent_and_ambiguous_devices(bench, rig):
    device = rig(devices=2)
    assert device.serials[1] in bench(CONV).refused("device-ambiguous").output
    bench(CONV, "--device", "NOSUCH").refused("device-not-found")
    chosen = bench(CONV, env={"ANDROID_SERIAL": device.serials[1]}).ok()
    assert chosen.case["device"]["id"] == device.serials[1]
    assert chosen.result["command"].endswith(f"--device {device.serials[1]}")


def test_this_machine_stands_in_only_when_that_is_harmless(bench, rig, tmp_path):
    rig().unplug()
    ran = bench(CONV).ok()
    assert ran.case["device"]["id"] == "local"
    assert "THIS MACHINE" in ran.output

    (tmp_path / "study.yaml").write_text(f"models: [{CONV}]")
    bench(CONV, env={"CI": "true"}).refused("no-device")
    bench(CONV, "--target", "android-arm64-v8a").refused("no-device")
    bench("--config", "study.yaml").refused("no-device")


def test_a_target_that_the_device_cannot_run(bench):
    bench(CONV, *LOCAL, "--target", "android-arm64-v8a").refused("wrong-target")


def test_a_full_device_is_refused_before_the_push(bench, rig):
    rig()
    bench(CONV, "--push-dir", "/data/small/store").refused("device-full")


def test_a_runner_that_cannot_start_is_found_before_the_model_is_pushed(bench, rig, tmp_path):
    device = rig()
    (runner := tmp_path / "runner").write_text("#!/no/such/interpreter\n")
    runner.chmod(0o755)
    assert bench(CONV, "--runner", runner).statuses["push"] == "failed"
    assert scripted.stored(device) == ["runner"]


@pytest.mark.parametrize(
    ("each", "options", "code"),
    [
        ("[ $i != 5 ] || kill -9 $$", [], "out-of-memory"),
        ("[ $i != 5 ] || kill -SEGV $$", [], "runner-crashed"),
        ("[ $i != 5 ] || exit 0", [], "incomplete-run"),
        ("sleep 987", ["--timeout", "3"], "timeout"),
        ("yes", [], "output-flood"),
    ],
)
def test_a_misbehaving_runner_gives_no_number(bench, rig, tmp_path, each, options, code):
    device = rig()
    ran = bench(MODELS / "add.pte", "--runner", scripted.runner(tmp_path, each=each), *options)
    assert (ran.refused(code).case["stats"], ran.case["processes"]) == (None, [])
    scripted.all_gone(device)


@pytest.mark.parametrize(
    "words",
    [
        ["--fail-on-regression"],
        ["--runner", "r", "--build-dir", "d"],
        ["--build-dir", "d", "--ref", "main"],
        ["--runner", "r", "-DA=1", "-DA=2"],
    ],
)
def test_options_that_could_only_mislead(bench, words):
    assert bench(CONV, *LOCAL, *words).refused("options-clash").status == 2


def test_nothing_that_exists_is_written_over(bench, tmp_path):
    model = shutil.copy(CONV, tmp_path)
    stored = bench(model, *LOCAL, "--etdump").ok()
    before = stored.result
    for sinks in ([model], ["own/result.json"], [stored.folder / "result.json"], ["a", "./a"]):
        given = [
            f"--sink={kind}={path}" for kind, path in zip(("csv", "json"), sinks, strict=False)
        ]
        bench(model, *LOCAL, *given, folder=tmp_path / "own").refused("sink-unwritable")
    dump = stored.folder / before["cases"][0]["profile"]["dump"]
    for session, *given in (("compare", stored.folder, stored.folder), ("etdump-inspect", dump)):
        bench(*given, session=session, folder=stored.folder).refused("bad-output")
    assert (stored.result, dump.exists()) == (before, True)


def test_clean_with_a_bare_serial_cleans_nothing(bench, cache_dir):
    bench("SERIAL", session="clean").refused("bad-option")


def test_a_model_exported_again_during_the_build_is_not_measured_as_the_old_one(bench, tmp_path):
    top, env = checkout.make_checkout(tmp_path), checkout.environment(tmp_path)
    model = shutil.copy(CONV, tmp_path / "m.pte")
    with (top / "CMakeLists.txt").open("a") as file:
        file.write(f'file(COPY_FILE "{MODELS}/conv_portable.pte" "{model}")\n')
    bench(model, *LOCAL, "--source", top, env=env).refused("model-changed")


def test_a_failure_shows_an_error_that_much_chatter_followed(bench, tmp_path):
    said = "E 00:01 arena.cpp:9] No room for the tensor arena"
    script = f"{{ echo '{said}'; echo error $(seq 2000); seq 40; }} >&2; exit 3"
    runner = scripted.runner(tmp_path, before=script)
    ran = bench(MODELS / "add.pte", "--device", "local", "--runner", runner)
    assert f"    | {said}\n" in ran.refused("runner-failed").output
    assert max(map(len, ran.case["error"]["detail"].splitlines())) == 1000
