"""Today's code works on with what commit 1b160e9 left: its runner, its killed run, its names."""

import importlib
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import benchtasks
from benchtasks.build.wheels import Wheel
from benchtasks.progress import SILENT
from benchtasks.results import journal
from tests import wheelhouse
from tests.e2e.command import MODELS, ROOT, Command, Ran

MADE = Path(__file__).parent / "1b160e9"


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    """The released runner, with its libraries beside it."""
    folder = tmp_path_factory.mktemp("released-runner")
    sdk = Wheel("executorch", "1.6.0", wheelhouse.HOST).fetch(SILENT) / "executorch"
    cmake = [sys.executable, "-m", "cmake"]
    defines = ["-DBENCHTASKS_ADAPTER=executorch", f"-Dexecutorch_DIR={sdk}/share/cmake"]
    subprocess.run([*cmake, "-S", MADE / "cmake", "-B", folder, *defines], check=True)
    subprocess.run([*cmake, "--build", folder], check=True)
    for library in (sdk / "lib").glob("*.so*"):
        shutil.copy(library, folder)
    return folder / "benchtasks-executorch"


def test_its_runner_gives_the_same_fields(runner, tmp_path):
    given = ("--data", MODELS / "external.ptd", "--num-threads=1", "--num-threads=2")
    small = ("--device=local", "--iterations=5", "--repeats=3")
    ran = Command(tmp_path)(MODELS / "external.pte", *given, *small, "--runner", runner).ok()
    then = json.loads((MADE / "bench/result.json").read_text())["cases"]
    for old, new in zip(then, ran.cases, strict=True):
        assert new["params"].items() >= old["params"].items()
        assert new["effective"].items() >= old["effective"].items()
        assert new["stats"]["count"] == old["stats"]["count"]
        assert _known(new["processes"][0]) >= _known(old["processes"][0])


def _known(process):
    return {field for field, value in process.items() if value is not None}


def test_its_killed_run_is_resumed_with_the_same_ids_and_numbers(tmp_path):
    folder = shutil.copytree(MADE / "killed", tmp_path / "killed")
    for name in ("conv.pte", "conv_portable.pte"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    # As if it had been started here.
    (here,) = benchtasks.bench(MODELS / "add.pte", device="local", output=tmp_path / "here").cases
    before = journal.load(folder)
    for case in before.cases:
        case.device.facts = here.device.facts
    stored = msgspec.to_builtins(before)
    stored["journal_bytes"] = (folder / "journal.jsonl").stat().st_size
    stored["request"]["cwd"], stored["provenance"]["host"] = str(tmp_path), socket.gethostname()
    (folder / "result.json").write_text(json.dumps(stored))

    argv = [sys.executable, "-m", "benchtasks", "bench", "--resume", "killed"]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    Ran(argv, tmp_path, folder, env, tmp_path / "log").wait().ok()

    after = journal.load(folder)
    assert [(case.id, case.status) for case in after.cases] == [(c.id, "ok") for c in before.cases]
    # The finished case is kept whole, and told that today's runner is another.
    assert after.cases[0].warnings.pop().code == "changed-since"
    assert after.cases[0] == before.cases[0]
    # The unfinished case's process is kept, or set aside if the runner is another by now.
    kept = [*after.cases[1].processes, *after.cases[1].discarded]
    assert before.cases[1].processes[0].samples_ms in [process.samples_ms for process in kept]
    assert len({process.log for process in kept}) == len(kept)


@pytest.mark.parametrize(
    ("module", "name"), [("sessions", "register"), ("cli", "main"), ("results.model", "Result")]
)
def test_its_entry_points_still_import(module, name):
    assert callable(getattr(importlib.import_module(f"benchtasks.{module}"), name))
