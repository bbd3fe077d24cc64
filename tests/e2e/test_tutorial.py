"""The commands of the tutorial and the recipes, as they are written."""

import os
import re
import shutil
import subprocess
import sys

import yaml

from tests.e2e import github
from tests.e2e.command import ROOT

# What a slow or busy machine may make of a command that otherwise succeeds.
BY_THE_CLOCK = re.compile(r"\[over-budget\] [^\n]*(p99|missed) is")


def blocks(page, language="sh"):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs" / page).read_text())


def test_the_tutorial_and_the_recipes_work_as_written(tmp_path):
    export, *steps, gate = blocks("tutorial.md")
    assert export.endswith("python ../examples/export.py\n")
    folder = shutil.copytree(ROOT / "tests/data/tutorial", tmp_path / "tutorial")  # what that makes
    (command := tmp_path / "benchtasks").write_text(
        f'#!/bin/sh\nexec {sys.executable} -m benchtasks "$@"\n'
    )
    command.chmod(0o755)
    (tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    env = os.environ | {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
    }

    def run(block, fails=False):
        script = block.replace("--duration 2m", "--duration 4s")
        script = re.sub(r"(benchtasks (compare|tune|bisect))", r"\1 --max-time 5s", script)
        done = subprocess.run([*github.BASH, script], cwd=folder, env=env, capture_output=True)
        said = (done.stdout + done.stderr).decode()
        assert bool(done.returncode) == fails or BY_THE_CLOCK.search(said), said
        assert "option-unused" not in said, said
        return said

    told = "".join(map(run, steps))
    assert all(part in told for part in ("95% interval", "Cosine", "Budgets, for model.pte"))
    assert (folder / "report.html").exists()
    assert "SLOWER: model.pte takes" in run(gate, fails=True)
    told = "".join(map(run, blocks("recipes.md")))
    for part in ("Ranking", "Use:", "Deadlines", "convolution.out", "No lasting step"):
        assert part in told
    assert re.search("The commit that changed latency .* Export the model again", told)


def test_the_tutorial_s_workflow_gives_inputs_that_exist():
    (text,) = blocks("tutorial.md", "yaml")
    inputs = github.load(".github/workflows/benchmark.yml")[True]["workflow_call"]["inputs"]
    assert yaml.safe_load(text)["jobs"]["bench"]["with"].keys() <= inputs.keys()
