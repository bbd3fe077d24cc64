"""Whatever an experiment file holds, it gives cases or a refusal."""

import pytest
import yaml

from benchtasks.request import cases
from tests.mutations import changed, damaged, trials, works_or_is_refused
from tests.request.experiments import Study

OURS = """
project: {name: study, description: text}
models: [a.pte, {path: b.pte, name: b, tags: {precision: int8}, inputs: [x.bin]}]
devices: [local]
build: {defines: {A: 1}}
run:
  warmup: 3
  repeats: 3
  timeout: 120
  matrix: {threads: [1, 2]}
  exclude: [{threads: 2, models: a.pte}]
report: {tags: {study: example}, sinks: [{type: csv, path: rows.csv}]}
"""
OVMOBILEBENCH = """
project: {name: study, run_id: one}
device: {kind: android, serials: [R5C], push_dir: /data/local/tmp/x}
models: [{name: net, path: net.xml, precision: FP16}]
build:
  openvino_repo: ov
  build_type: debug
  options: {THREADING: SEQ}
  toolchain: {android_ndk: ndk, abi: x86_64, api_level: 30}
run: {repeats: 2, cooldown_sec: 1, matrix: {niter: [5], api: [sync], threads: [1, 2]}}
report: {sinks: [{type: json, path: rows.json}], tags: {a: b}}
"""


@pytest.mark.parametrize("text", [OURS, OVMOBILEBENCH], ids=["ours", "ovmobilebench"])
def test_a_file_with_any_bytes_or_values(text, tmp_path):
    study, document = Study(tmp_path), yaml.safe_load(text)
    assert study.labels(text)
    for chance in trials(150):
        mutant, what = changed(document, chance)
        data = yaml.safe_dump(mutant).encode()
        if chance.random() < 0.4:
            what = ascii(data := damaged(text.encode(), chance))
        with works_or_is_refused(what):
            cases.expand(study.load(data))
