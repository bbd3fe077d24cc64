"""OVMobileBench's files, run with the real OpenVINO."""

import csv
import itertools
import json
import platform
import shutil

from tests.e2e.command import ROOT
from tests.standins.checkout import make_ndk

MLP = ROOT / "tests/data/mlp"
OLDER = """
project: {name: shelf, run_id: week-12}
build:
  enabled: no
  openvino_repo: nowhere
  toolchain: {abi: armeabi-v7a, api_level: 28}
device: {kind: android, serials: ['SERIAL'], use_root: no}
models:
  directories: [zoo]
  extensions: [.onnx, .tflite]
  models: [{name: listed, path: zoo/mlp.xml, precision: FP32}]
run:
  repeats: 2
  warmup: yes
  timeout_sec: 200
  matrix: {niter: [6], nstreams: ['1', '2'], threads: [1, 2]}
report:
  sinks: [{type: json, path: out/rows.json}, {type: csv, path: out/rows.csv}]
  tags: {shelf: top}
"""
NEWER = """
project: {name: board, run_id: week-13}
openvino: {mode: link, archive_url: latest}
device:
  type: linux_ssh
  host: 127.0.0.1
  port: %(port)d
  user: %(user)s
  password: %(password)s
  push_dir: %(push_dir)s
models: [{name: net, path: %(model)s}]
run: {repeats: 2, warmup: 0, matrix: {niter: [4], api: [async], nireq: [2]}}
report: {sinks: [{type: csv, path: rows.csv}], aggregate: false}
"""


def experiment(folder, text):
    """Not in the working directory, from which that tool's paths start."""
    (folder / "experiments").mkdir()
    (path := folder / "experiments/study.yaml").write_text(text)
    return path


def test_the_whole_matrix_runs_on_a_phone_and_fills_both_sinks(bench, rig, tmp_path):
    (serial,) = rig().serials
    shutil.copytree(MLP, tmp_path / "zoo", ignore=shutil.ignore_patterns("*nnpkg"))

    ran = bench("--config", experiment(tmp_path, OLDER.replace("SERIAL", serial))).ok()

    table = list(csv.DictReader((tmp_path / "out/rows.csv").read_text("utf-8-sig").splitlines()))
    wanted = sorted(itertools.product(["listed", "mlp.onnx", "mlp.tflite"], "12", "12"))
    for rows in (table, json.loads((tmp_path / "out/rows.json").read_text())):
        assert sorted((r["model_name"], r["nstreams"], str(r["threads"])) for r in rows) == wanted
        for row in rows:
            assert float(row["throughput_fps"]) > 0
            low, middle, high = (float(row[f"latency_{n}_ms"]) for n in ("min", "med", "max"))
            assert 0 < low <= middle <= high
            assert low <= float(row["latency_avg_ms"]) <= high
            assert (row["runtime"], row["device_id"], int(row["count"])) == ("openvino", serial, 12)
            assert (row["run_label"], row["tags_shelf"]) == ("week-12", "top")
    assert "unsupported-key" in ran.warnings


def test_the_newer_spelling_logs_in_with_a_password_that_it_never_shows(bench, sshd, tmp_path):
    sshd.configure("PubkeyAuthentication no")
    password = json.dumps(sshd.password)
    facts = {"port": sshd.port, "user": sshd.user, "push_dir": sshd.push_dir}
    text = NEWER % (facts | {"password": password, "model": MLP / "mlp.xml"})

    ran = bench("--config", experiment(tmp_path, text)).ok()

    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["device_id"], row["repeat"]) for row in rows] == [(sshd.url, n) for n in "01"]
    assert "archive_url" in ran.output
    written = [path for path in ran.folder.rglob("*") if path.is_file()]
    assert "$ecret" not in ran.output + "".join(p.read_text(errors="replace") for p in written)


def test_an_enabled_build_gets_the_files_toolchain_and_options(bench, rig, tmp_path):
    """The checkout and the NDK are stand-ins."""
    rig(android=True)
    shutil.copytree(ROOT / "tests/standins/openvino_checkout", tmp_path / "ov")
    make_ndk(tmp_path / "ndk")
    abi = platform.machine().replace("aarch64", "arm64-v8a")
    text = f"""
        build:
          openvino_repo: ov
          openvino_commit: HEAD
          toolchain: {{android_ndk: ndk, abi: {abi}, api_level: 29, cmake: cmake}}
          options: {{THREADING: SEQ}}
        device: {{kind: android}}
        models: [{{name: net, path: {MLP / "mlp.xml"}}}]
        run: {{repeats: 1, warmup: yes, matrix: {{niter: [10]}}}}
    """

    case = bench("--config", experiment(tmp_path, text)).ok().case

    arguments = str(case["runner"]["build"]["cmake_args"])
    for wanted in ("THREADING=SEQ", "BUILD_TYPE=RelWithDebInfo", "android-29", f"ABI={abi}"):
        assert wanted in arguments
