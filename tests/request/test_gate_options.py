"""Budgets, gated metrics, names and shapes, as they are typed and written."""

import json

import jsonschema
import pytest
import yaml

from benchtasks.errors import BenchError
from benchtasks.request import arguments, cases, sides
from benchtasks.request.compose import compose
from benchtasks.request.experiment import schema
from tests.request.experiments import Study

FILE = """
    run:
      budgets: {memory: 150MB, p99: 50}
      matrix:
        shape: {batch: [1], sequence: [16, 64]}
    compare:
      metrics: {load: 10%}
    models:
      - a.pte
      - {path: b.pte, budgets: {P99: 33 ms, cosine: 0.99}, inputs: {ids: i.npy}}
"""


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("p99=33ms", {"p99": 33}),
        ("P99 = 0.033 s", {"p99": 33}),
        ("cold-start=500us", {"cold_start": 0.5}),
        ("load=500\N{MICRO SIGN}s", {"load": 0.5}),
        ("memory=150MB, size=1MiB", {"memory": 150e6, "size": 2**20}),
        ("cosine=99%,snr=-3dB,missed=0", {"cosine": 0.99, "snr": -3, "missed": 0}),
        ("throughput=30fps,max_error=1e-3", {"throughput": 30, "max_error": 0.001}),
    ],
)
def test_a_limit_takes_its_metric_s_units(text, parsed, tmp_path):
    assert arguments.parse(["--budget", text], tmp_path) == {"budgets": parsed}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--budget=p99", "NAME=LIMIT"),
        ("--budget=memroy=1MB", "did you mean memory"),
        ("--budget=median=1ms", "did you mean latency"),
        ("--budget=p99=33MB", "such as 33ms"),
        ("--budget=memory=33ms", "a size"),
        ("--budget=p99=nan", "such as 33ms"),
        ("--budget=cosine=99", "from -1 to 1"),
        ("--budget=missed=1", "below 1"),
        ("--metric=latency=5", "--threshold"),
        ("--duration=25h", "at most 24h"),
        ("--rate=0", "from 0.001"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(words, said, tmp_path):
    with pytest.raises(BenchError, match=said):
        arguments.parse([words], tmp_path)


def test_a_file_s_budgets_add_up_and_the_command_line_replaces_one(tmp_path):
    study = Study(tmp_path)
    request = study.load(FILE, "--budget", "memory=1GB")
    found = cases.expand(request)
    assert [case.settings.shape for case in found[:2]] == [
        f"batch=1,sequence={n}" for n in (16, 64)
    ]
    assert found[0].settings.budgets == {"memory": 1e9, "p99": 50}
    assert found[2].settings.budgets == {"memory": 1e9, "p99": 33, "cosine": 0.99}
    assert found[2].settings.inputs == (f"ids={study.folder}/i.npy",)
    assert (request.metrics, request.fail_on_regression) == (("load=10.0",), True)
    jsonschema.validate(json.loads(json.dumps(yaml.safe_load(FILE))), schema.build())


def test_a_budget_is_no_part_of_a_case_s_id_and_a_workload_is(tmp_path):
    def key(*words):
        return cases.expand(compose(arguments.parse(["a.pte", *words], tmp_path), tmp_path, {}))[
            0
        ].key

    assert key("--budget=p99=1") == key()
    assert len({key(), key("--shape=1x4"), key("--rate=30"), key("--duration=1s")}) == 4


def test_a_matrix_pairs_inputs_with_their_outputs(tmp_path):
    text = "{models: a.pte, run: {matrix: {inputs: [x.npy, z.npy], expect: [x-y.npy, z-y.npy]}}}"
    assert Study(tmp_path).labels(text) == [f"a.pte inputs={n}.npy expect={n}-y.npy" for n in "xz"]


def test_models_are_compared_at_each_shape_and_shapes_only_alone(tmp_path):
    def compared(*words):
        request = compose(
            arguments.parse([*words, "--shape=4", "--shape=8"], tmp_path), tmp_path, {}
        )
        return [[case.label for case in one.cases] for one in sides.pair_up(request)]

    assert compared("a.pte", "b.pte") == [[f"{m}.pte shape={n}" for m in "ab"] for n in (4, 8)]
    assert compared("a.pte") == [["a.pte shape=4", "a.pte shape=8"]]


def test_a_file_with_an_equals_sign_in_its_name_is_still_a_file(tmp_path):
    (tmp_path / "n=4.npy").touch()
    found = arguments.parse(["--input=n=4.npy", "--input=ids=n=4.npy"], tmp_path)["inputs"]
    assert found == (f"{tmp_path}/n=4.npy", f"ids={tmp_path}/n=4.npy")
