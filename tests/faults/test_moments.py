"""Faults that depend on one exact moment, which the seeded points can't be relied on to hit."""

import signal
import subprocess
import sys

import pytest

from tests.e2e import scripted
from tests.e2e.command import MODELS, ROOT

ADD = MODELS / "add.pte"


def test_a_model_that_changes_on_the_device_while_in_use_gives_no_number(
    bench, cache_dir, tmp_path
):
    runner = scripted.runner(tmp_path, before='[ -e "$CALM" ] || echo >>"$model"')
    calm = {"CALM": str(tmp_path / "calm")}
    ran = bench(ADD, "--device", "local", "--runner", runner, env=calm).refused("store-changed")
    assert (ran.case["processes"], ran.case["stats"]) == ([], None)

    (tmp_path / "calm").touch()
    resumed = bench("--resume", ran.folder, folder=ran.folder, env=calm).ok()
    assert resumed.steps["push"]["bytes_pushed"] == ADD.stat().st_size


def test_a_runner_that_changes_on_the_device_is_not_blamed_for_it(bench, cache_dir, tmp_path):
    runner = scripted.runner(tmp_path)
    runner.write_text(runner.read_text().replace("exit 1", 'echo >>"$0"; kill -SEGV $$'))
    bench(ADD, "--device", "local", "--runner", runner).refused("store-changed")


def test_a_runner_may_write_beside_its_model(bench, cache_dir, tmp_path):
    runner = scripted.runner(tmp_path, before='touch "$model" "$model.cache"')
    bench(ADD, "--device", "local", "--runner", runner, "--repeats", 2).ok()


def test_outputs_cut_short_by_a_full_device_are_blamed_on_it(bench, rig, tmp_path):
    rig()
    runner = scripted.runner(tmp_path)
    runner.write_text(runner.read_text().replace("head -c 16 ", "head -c 2000000 "))
    bench(ADD, "--runner", runner, "--push-dir", "/data/small/store").refused("device-full")


CTRL_C_AT_IMPORT = """
import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def strike(event, arguments):
    if event == "import" and arguments[0] == sys.argv[-1]:
        os.kill(os.getpid(), signal.SIGINT)
sys.addaudithook(strike)
runpy.run_module("benchtasks", run_name="__main__")
"""


@pytest.mark.parametrize("module", ["benchtasks.terminal.invocation", "benchtasks.log"])
def test_ctrl_c_while_it_starts_shows_no_traceback(module):
    argv = [sys.executable, "-c", CTRL_C_AT_IMPORT, "bench", module]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, "")
