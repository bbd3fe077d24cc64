"""OVMobileBench's files, in both of its spellings."""

import pytest

from benchtasks.devices.base import DeviceSpec, Target
from benchtasks.request import cases
from tests.request.experiments import Study, touch

PHONE = "device: {kind: android, serials: [R5C]}\nmodels: [{name: net, path: net.xml}]\n"
HOW = """build_type: debug, options: {ENABLE_PYTHON: ON, THREADING: SEQ},
    toolchain: {android_ndk: ndk, abi: X86_64, api_level: 30, cmake: tools/cmake, ninja: ninja}"""


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def only(request):
    (case,) = cases.expand(request)
    return case.settings


def reported(request):
    return [(notice.code, notice.message.split(": ", 1)[1]) for notice in request.notices]


def test_what_is_left_out_has_that_tools_default(study):
    request = study.load(PHONE + "build: {openvino_repo: ov, openvino_commit: HEAD}")
    settings = only(request)
    assert request.settings["runtime"] == ("openvino",)
    assert (request.repeats, settings.iterations, settings.warmup) == (3, 200, 0)
    assert (settings.threads, settings.include_symbols, settings.android_api) == (4, False, 24)
    assert settings.extra == {
        "api": "sync",
        "nireq": 1,
        "nstreams": "1",
        "ov_device": "CPU",
        "infer_precision": "FP16",
    }
    assert (settings.ref, settings.defines["CMAKE_BUILD_TYPE"]) == (None, "RelWithDebInfo")
    assert request.devices == (DeviceSpec("R5C", push_dir="/data/local/tmp/ovmobilebench"),)
    assert not request.notices


@pytest.mark.parametrize(
    "section",
    [
        f"build: {{enabled: yes, openvino_repo: ov, openvino_commit: 2025.10, {HOW}}}",
        f"openvino: {{mode: build, source_dir: ov, commit: 2025.10, {HOW}}}",
    ],
)
def test_both_spellings_of_a_build_take_effect_from_the_working_directory(study, section):
    request = study.load(PHONE + section)
    settings = only(request)
    places = (settings.source, settings.ndk, settings.cmake, request.models[0].path)
    assert places == tuple(str(study.cwd / p) for p in ("ov", "ndk", "tools/cmake", "net.xml"))
    assert (settings.ref, settings.android_api, settings.ninja) == ("2025.10", 30, None)
    wanted = {"CMAKE_BUILD_TYPE": "Debug", "ENABLE_PYTHON": "ON", "THREADING": "SEQ"}
    assert wanted.items() < settings.defines.items()
    assert request.target == Target("android", "x86_64")
    assert not request.notices


def test_a_disabled_build_asks_nothing_of_the_device_and_says_what_it_passes_over(study):
    request = study.load(PHONE + f"build: {{enabled: false, openvino_repo: ov, {HOW}}}")
    assert (only(request).source, only(request).defines, request.target) == (None, {}, None)
    keys = "openvino_repo, build_type, options, toolchain"
    assert reported(request) == [
        ("unsupported-key", f"{keys} have no effect: the build is disabled.")
    ]


def test_an_install_is_a_build_directory(study):
    request = study.load(PHONE + "openvino: {mode: INSTALL, install_dir: ov}")
    assert only(request).build_dir == str(study.cwd / "ov")


@pytest.mark.parametrize(("written", "count"), [("true", 10), ("false", 0), ("0", 0), ("5", 5)])
def test_the_warm_up_is_a_switch(study, written, count):
    assert only(study.load(PHONE + f"run: {{warmup: {written}}}")).warmup == count


def test_its_run_keys_mix_with_ours(study):
    run = """run:
      cooldown_sec: 2
      timeout_sec: 9
      cpus: big
      matrix: {niter: [5, 6], device: [cpu, gpu], nstreams: 2, infer_precision: f32}
      exclude: {device: GPU, niter: 6}
    """
    assert study.labels(PHONE + run) == [
        "net iterations=5 ov_device=CPU",
        "net iterations=5 ov_device=GPU",
        "net iterations=6 ov_device=CPU",
    ]
    settings = cases.expand(study.load(PHONE + run))[0].settings
    assert (settings.cooldown, settings.timeout, settings.cpus) == (2, 9, "big")
    assert (settings.extra["nstreams"], settings.extra["infer_precision"]) == ("2", "FP32")


@pytest.mark.parametrize(
    ("keys", "url"),
    [
        ("kind: linux_ssh, host: pi.lan, username: me, key_filename: k", "ssh://me@pi.lan"),
        ("type: Linux_SSH, host: '::1', user: me, port: 2222, key_path: k", "ssh://me@[::1]:2222"),
        ("kind: linux_ssh, type: linux_ssh, host: Pi, user: null, key_path: k", "ssh://Pi"),
    ],
)
def test_an_ssh_device_in_either_spelling(study, keys, url):
    (device,) = study.load(f"device: {{{keys}, password: pw}}").devices
    assert (device.name, device.key_file, device.push_dir) == (url, str(study.cwd / "k"), None)
    assert device.password.reveal() == "pw"


def test_without_serials_the_attached_phone_is_used(study):
    (device,) = study.load("device: {kind: android, serials: [], push_dir: /data/x}").devices
    assert device == DeviceSpec("adb", push_dir="/data/x")


def test_scanned_models_of_every_format_are_named_by_their_stems_where_those_differ(study):
    touch(study.cwd / "zoo", "a.xml", "a.bin", "a.onnx", "deep/b.tflite", "c.pb", "d.pte")
    text = """
        device: {kind: android}
        models:
          directories: [zoo, gone]
          models: [{name: mine, path: zoo/c.pb, precision: fp16, tags: {size: 1}}]
    """
    assert study.labels(text) == ["mine", "a.onnx", "a.xml", "b"]
    request = study.load(text)
    assert request.models[0].tags == {"size": "1", "precision": "FP16"}
    assert [notice.code for notice in request.notices] == ["model-folder-missing"]


def test_the_matrix_keeps_that_tools_order_and_may_sweep_what_the_build_sets(study):
    matrix = "{threads: [1, 2], niter: [5, 6], defines: {ENABLE_PYTHON: [ON]}, warmup: [yes]}"
    text = f"{PHONE}build: {{openvino_repo: ov}}\nrun: {{matrix: {matrix}}}"
    assert study.labels(text)[:2] == ["net iterations=5 threads=1", "net iterations=5 threads=2"]
    settings = cases.expand(study.load(text))[0].settings
    assert (settings.defines["ENABLE_PYTHON"], settings.defines["ENABLE_INTEL_GPU"]) == (
        "ON",
        "OFF",
    )
    assert settings.warmup == 10


def test_weights_among_the_extensions_are_no_models(study):
    touch(study.cwd / "zoo", "a.xml", "a.bin")
    text = "device: {kind: android}\nmodels: {directories: zoo, extensions: [.xml, .bin]}"
    assert study.labels(text) == ["a"]
    assert [code for code, _ in reported(study.load(text))] == ["unsupported-key"]


def test_extra_files_may_be_patterns(study):
    touch(study.cwd, "lib/b.so.1", "lib/a.so")
    request = study.load(PHONE + "package: {include_symbols: ON, extra_files: [lib/*.so*, gone]}")
    assert only(request).extra_files == (f"{study.cwd}/lib/a.so", f"{study.cwd}/lib/b.so.1")
    assert only(request).include_symbols
    assert [notice.code for notice in request.notices] == ["extra-file-missing"]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("device: {kind: android, use_root: true}", "use_root"),
        ("device: {kind: android, host: pi}", "host"),
        ("device: {kind: android, password: pw}", "password"),
        ("device: {kind: linux_ssh, host: pi, serials: [a]}", "serials"),
        ("device: {host: pi}\nopenvino: {source_dir: a, toolchain: {abi: x86}}", "abi"),
        ("openvino: {mode: link, archive_url: latest}", "archive_url"),
        ("openvino: {mode: install, install_dir: a, commit: b}", "commit"),
        (PHONE + "notify: slack", "notify"),
        (PHONE + "report: {tags: {owners: [a, b]}}", "owners"),
        ("device: {kind: android}\nmodels: {extensions: .xml}", "extensions"),
    ],
)
def test_a_key_without_effect_is_reported(study, text, key):
    ((code, message),) = reported(study.load(text))
    assert code == "unsupported-key"
    assert key in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PHONE + "run: {cooldown_secs: 1}", "e.yaml:3:7: run takes no key 'cooldown_secs' (did"),
        (PHONE + "run: {matrix: {niter: [many]}}", "niter must be a whole number"),
        (PHONE + "build: {enabled: true}", "build has no openvino_repo"),
        (PHONE + "build: {}\nopenvino: {}", "also set"),
        (PHONE + "run: {exclude: {niter: 5, zzz: 1}}", "exclude must be"),
        ("device: {kind: ios}", "one of android, linux_ssh"),
        ("device: {kind: android, type: linux_ssh}", "also set"),
        ("device: {kind: linux_ssh}", "has no host"),
    ],
)
def test_a_mistake_is_refused_by_the_name_it_has_there(study, text, words):
    assert words in study.refusal(text)


def test_our_own_file_is_never_taken_for_one(study):
    ours = "models: net.xml\nrun: {runtime: openvino, repeats: 1}\nreport: {aggregate: yes}\n"
    assert study.load(ours).models[0].path == str(study.folder / "net.xml")
    assert "did you mean devices?" in study.refusal(ours + "device: {name: local}")
    assert "no key 'openvino'" in study.refusal(ours + "devices: local\nopenvino: {mode: link}")
