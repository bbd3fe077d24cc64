"""The published schema, and the files that we show to users."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from benchtasks.request import cases
from benchtasks.request.compose import compose
from benchtasks.request.experiment import schema
from tests.request.experiments import Study, touch

ROOT = Path(__file__).parents[2]
PUBLISHED = json.loads((ROOT / "docs/experiment.schema.json").read_text())
SHOWN = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/experiments.md").read_text(), re.DOTALL)


def test_the_published_schema_is_current():
    Draft7Validator.check_schema(PUBLISHED)
    remedy = "python -m benchtasks.request.experiment.schema > docs/experiment.schema.json"
    assert schema.build() == PUBLISHED, f"Run: {remedy}"


def test_the_example_is_three_models_by_two_thread_counts(tmp_path):
    example = ROOT / "examples/experiment.yaml"
    Draft7Validator(PUBLISHED).validate(yaml.safe_load(example.read_text()))
    request = compose({"config": str(example)}, tmp_path, {})
    assert (len(cases.expand(request)), request.repeats) == (6, 3)
    assert all(Path(model.path).is_file() for model in request.models)


@pytest.mark.parametrize("text", SHOWN, ids=range(len(SHOWN)))
def test_the_manuals_files_validate_and_load(tmp_path, text):
    Draft7Validator(PUBLISHED).validate(yaml.safe_load(text))
    study = Study(tmp_path)
    touch(study.folder, "zoo/a.pte")
    assert not study.load(text).notices


@pytest.mark.parametrize(
    "text",
    [
        "modles: a.pte",
        "models: [{name: a}]",
        "run: {repeats: many}",
        "run: {threads: [1, 2]}",
        "run: {matrix: {repeats: [1]}}",
        "report: {sinks: [{type: cvs, path: a}]}",
    ],
)
def test_the_schema_refuses_what_the_loader_does(tmp_path, text):
    assert not Draft7Validator(PUBLISHED).is_valid(yaml.safe_load(text))
    assert Study(tmp_path).refusal(text).startswith("[config-")
