"""One experiment file over every runtime."""

from tests.e2e.command import ROOT

STUDY = f"""
models:
  - {ROOT}/examples/conv.pte
  - {ROOT}/tests/data/mlp/mlp-vmvx.vmfb
  - {ROOT}/tests/data/mlp/mlp_circle_nnpkg
  - path: {ROOT}/tests/data/mlp/mlp.tflite
    expect: {ROOT}/tests/data/mlp/expected_for_ones.json
    infer_precision: FP32  # the default depends on the CPU
    matrix: {{runtime: [onert, openvino]}}
devices: local
run:
  iterations: 3
  matrix: {{nstreams: [1, 2]}}
"""


def test_one_experiment_holds_all_four_runtimes(bench, tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    found = bench("--config", "study.yaml").ok().cases
    assert [(c["runtime"], c["params"].get("nstreams"), c["stats"]["count"]) for c in found] == [
        ("executorch", None, 3),
        ("iree", None, 3),
        ("onert", None, 3),
        ("onert", None, 3),
        ("openvino", "1", 3),
        ("openvino", "2", 3),
    ]
