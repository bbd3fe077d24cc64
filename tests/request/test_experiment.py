"""What our own experiment files say."""

import os
import re
import subprocess
import sys

import pytest
from msgspec.structs import replace

from benchtasks.request import arguments, cases, experiment
from benchtasks.request.experiment import layout
from benchtasks.request.table import OPTIONS
from tests.request.experiments import Study, touch

STUDY = """\
project: {name: Größen, run_id: 007, description: sizes}
models: [a.pte]
devices: [local]
build:
  build_tool: cmake
  defines: {FAST: ON}
run:
  runtime: executorch
  cleanup: true
  inputs: [x.npy]
  matrix:
    threads: [2]
    backends: [xnnpack]
    cpus: [big]
report:
  sinks: [{type: csv, path: rows.csv}]
"""
SAMPLES = ("1", "30", "1/2", "/a", "linux-aarch64", "csv=a", "vmvx", "CPU", "local-task", "size")


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def test_every_option_has_one_place_in_a_file():
    placed = [key for keys in layout.SECTIONS.values() for key in keys] + ["models", "devices"]
    assert sorted(placed) == sorted(
        k for k in OPTIONS if "command line" not in layout.advice(k, ())
    )


@pytest.mark.parametrize(
    ("section", "key"), [(name, key) for name, keys in layout.SECTIONS.items() for key in keys]
)
def test_a_key_means_what_its_option_means(study, section, key):
    option = OPTIONS[key]
    named, name = option.many.startswith("map"), "latency" if option.type.entry else "N"
    for text in (*option.type.choices, *SAMPLES, *re.findall(r"[\w-]+", option.help)):
        try:
            expected = arguments.shape(option, [f"{name}={text}" if named else text], study.folder)
        except ValueError:
            continue
        value = f"{{{name}: {text}}}" if named else text
        study.file.write_text(f"{section}:\n  {key}: {value}")
        written = {(key, None): f"`{key}` ({study.file}:2:3)"}
        loaded = experiment.load(study.file, study.cwd)
        assert loaded == {key: expected, "notices": (), "written": written}
        return
    pytest.fail(f"no sample suits {key}")


def test_an_option_added_to_the_table_is_a_key_at_once(study):
    study.file.write_text("run: {colour: red}")
    script = """if True:
        import pathlib, sys
        from benchtasks.request import table
        new = table.Option("colour", ("--colour",), table.o.TEXT, "NAME", "a hue", "list")
        table.GROUPS["paint"], table.OPTIONS["colour"] = (new,), new
        from benchtasks.request import experiment
        from benchtasks.request.experiment import schema
        assert experiment.load(pathlib.Path(sys.argv[1]), pathlib.Path())["colour"] == ("red",)
        assert "colour" in schema.build()["properties"]["run"]["properties"]
    """
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, study.file], check=True, env=env)


@pytest.mark.parametrize(
    "saved",
    [
        STUDY.encode("utf-8-sig"),
        STUDY.encode("utf-16"),
        b"\xfe\xff" + STUDY.encode("utf-16-be"),
        STUDY.replace("\n", "\r\n").encode(),
        f"---\n{STUDY}---\n",
        STUDY.replace("[", "").replace("]", ""),
        STUDY.replace("[2]", '["2"]').replace("true", "1").replace("ON", '"ON"'),
        STUDY.replace("true", "ON").replace("FAST: ON", "FAST: true"),
        STUDY.replace("local", "LOCAL")
        .replace("cmake", "CMake")
        .replace("ON", "on")
        .replace("executorch", "ExecuTorch")
        .replace("true", "TRUE")
        .replace("xnnpack", "XNNPACK")
        .replace("big", "Big")
        .replace("type: csv", "type: CSV"),
    ],
    ids=["bom", "utf16", "utf16be", "crlf", "markers", "scalars", "quotes", "switches", "case"],
)
def test_the_same_experiment_saved_another_way_is_the_same_request(study, saved):
    assert replace(study.load(saved), written={}) == replace(study.load(STUDY), written={})


def test_values_are_read_as_written_not_as_yaml_would_guess(study):
    request = study.load("""
        project: {name: no, run_id: 010}
        devices: [1e5, 0123, 0x1F, 12:30]
        build: {sdk_version: 1.10, ref: 1234e56, defines: {A: 1, B: "no", C: no, D: }}
        run: {iterations: 010, method: off, warmup: off}
        report: {tags: {version: 1.10, day: 2026-01-02, 1: yes}}
    """)
    assert (request.name, request.label) == ("no", "010")
    assert [device.name for device in request.devices] == ["1e5", "0123", "0x1F", "12:30"]
    assert request.tags == {"version": "1.10", "day": "2026-01-02", "1": "yes"}
    assert request.settings == {
        "sdk_version": ("1.10",),
        "ref": ("1234e56",),
        "defines": {"A": ("1",), "B": ("no",), "C": ("OFF",), "D": ("",)},
        "iterations": 10,
        "method": ("off",),
        "warmup": 0,
    }


def test_paths_start_from_the_file(study):
    request = study.load(STUDY)
    assert request.models[0].path == str(study.folder / "a.pte")
    assert request.settings["inputs"] == (str(study.folder / "x.npy"),)
    assert request.sinks == (("csv", str(study.folder / "rows.csv")),)


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ("iterations: [5, 50]", ["iterations=5", "iterations=50"]),
        ("cpus: [null, [4, 5]]", ["cpus=auto", "cpus=4,5"]),
        ("backends: [xnnpack, [vulkan, xnnpack]]", ["backends=xnnpack", "backends=vulkan,xnnpack"]),
        ("inputs: [s.npy, [l.npy, m.npy]]", ["inputs=s.npy", "inputs=l.npy,m.npy"]),
        ("defines: {FAST: [ON, OFF]}", ["-DFAST=ON", "-DFAST=OFF"]),
    ],
)
def test_a_matrix_sweeps_any_setting(study, matrix, expected):
    labels = study.labels(f"models: a.pte\nrun:\n  matrix:\n    {matrix}")
    assert labels == [f"a.pte {value}" for value in expected]


def test_outside_the_matrix_a_list_of_backends_is_one_set(study):
    request = study.load("run: {backends: [vulkan, xnnpack], cpus: [4, 5]}")
    assert request.settings == {"backends": (("vulkan", "xnnpack"),), "cpus": ("4,5",)}


def test_a_models_own_settings_replace_the_files(study):
    text = """
        models:
          - a.pte
          - &b {path: b.pte, name: bee, tags: {size: s}, threads: 8, expect: y.npy}
          - {<<: *b, name: both, matrix: {method: [encode, decode]}}
        run:
          matrix: {threads: [1, 2]}
    """
    found = cases.expand(study.load(text))
    assert [(case.label, case.settings.threads) for case in found] == [
        ("a.pte threads=1", 1),
        ("a.pte threads=2", 2),
        ("bee", 8),
        ("both method=encode", 8),
        ("both method=decode", 8),
    ]
    assert found[2].model.tags == {"size": "s"}
    assert found[2].settings.expect == (str(study.folder / "y.npy"),)


def test_options_override_the_file_and_its_models(study):
    text = """
        models: {path: a.pte, threads: 8, defines: {OWN: 1, X: own}}
        devices: [local, {name: "ssh://pi", key_file: key, push_dir: /srv/b}]
        build: {runner: prebuilt, defines: {KEPT: 1, X: file}}
        run: {repeats: 5, matrix: {iterations: [1, 2]}}
        report: {tags: {a: file, b: file}}
    """
    words = "--num-threads 3 --iterations 7 --repeats 2 -D X=typed --tag b=typed --source src"
    request = study.load(text, *words.split(), "--device", "ssh://pi")
    (case,) = cases.expand(request)
    assert (case.settings.threads, case.settings.iterations, request.repeats) == (3, 7, 2)
    assert case.settings.defines == {"KEPT": "1", "OWN": "1", "X": "typed"}
    assert (case.settings.runner, case.settings.source) == (None, str(study.cwd / "src"))
    assert request.tags == {"a": "file", "b": "typed"}
    (device,) = request.devices
    assert (device.key_file, device.push_dir) == (str(study.folder / "key"), "/srv/b")


def test_an_exclusion_needs_all_its_keys_and_any_of_their_values(study):
    text = """
        models: [a.pte, sub/b.pte]
        run:
          matrix: {threads: [1, 2, 4], cpus: [null, big]}
          exclude:
            - {models: a, threads: [2, "4"]}
            - {models: sub/b.pte, cpus: null}
            - {devices: adb://phone, cpus: BIG}
    """
    assert study.labels(text, device="phone") == ["a.pte threads=1 cpus=auto"]
    assert len(study.labels(text)) == 2 + 3


def scanned(study, text):
    return [os.path.relpath(m.path, study.folder) for m in study.load(text).models]


def test_a_scan_is_sorted_recursive_and_finds_each_model_once(study):
    touch(study.folder / "m", "z.pte", "sub/B.PTE", "a.xml", "a.bin", "._z.pte", ".git/x.pte")
    touch(study.folder / "m", "pkg/metadata/MANIFEST", "pkg/net.circle")
    (study.folder / "m/sub/loop").symlink_to("..")
    (study.folder / "m/zz.pte").symlink_to("z.pte")
    everything = scanned(study, "models: {directories: [m, m/sub]}")
    assert everything == ["m/a.xml", "m/pkg", "m/sub/B.PTE", "m/z.pte"]
    assert scanned(study, "models: {directories: m}\nrun: {runtime: onert}") == ["m/pkg"]
    some = "models: {directories: m, extensions: [Pte, '*.circle'], models: m/z.pte}"
    assert scanned(study, some) == ["m/z.pte", "m/pkg/net.circle", "m/sub/B.PTE"]


def test_a_folder_without_models_is_said_to_be_so(study):
    touch(study.folder, "full/a.pte", "bare/notes.txt")
    (notice,) = study.load("models: {directories: [full, bare]}").notices
    assert notice.code == "empty-scan"
    assert f"{study.folder}/bare" in notice.message
    assert study.refusal("models: {directories: bare}").startswith("[no-model] e.yaml:1:23:")
    missing = "models: {directories: [full, gone]}"
    assert study.refusal(missing).startswith("[model-folder-missing] e.yaml:1:30:")
    assert study.labels(missing, "typed.pte") == ["typed.pte"]
