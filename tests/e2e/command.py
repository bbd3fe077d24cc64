"""Running benchtasks as a user does, and reading what it leaves."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
MODELS = ROOT / "tests/data/executorch"
PATIENCE = 300


class Ran:
    """One command. `wait()` fills in `status` and `output` (both streams)."""

    def __init__(self, argv, cwd, folder, env, transcript):
        self.folder = folder
        self._transcript = transcript
        with self._transcript.open("wb") as transcript:
            self.process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=transcript,
                stderr=subprocess.STDOUT,
            )

    def wait(self):
        self.status = self.process.wait(PATIENCE)
        assert "Traceback" not in self.output, self.output
        return self

    def until(self, condition):
        """Wait, while it runs, for some text in its output or for a function to be true."""
        deadline = time.monotonic() + PATIENCE
        while not (condition() if callable(condition) else condition in self.output):
            assert self.process.poll() is None, self.output
            assert time.monotonic() < deadline, self.output
            time.sleep(0.01)
        return self

    def ok(self):
        assert self.status == 0, self.output
        return self

    def refused(self, code):
        """It failed, with this code, a cause and a remedy."""
        assert self.status != 0, self.output
        assert f"[{code}]" in self.output, self.output
        return self

    @property
    def output(self):
        return self._transcript.read_text(errors="replace")

    @property
    def result(self):
        return json.loads((self.folder / "result.json").read_text())

    @property
    def cases(self):
        return self.result["cases"]

    @property
    def case(self):
        (only,) = self.cases
        return only

    @property
    def warnings(self):
        result = self.result
        parts = (result, *result["cases"], *result["comparisons"])
        return {warning["code"] for part in parts for warning in part["warnings"]}

    @property
    def events(self):
        return [json.loads(line) for line in (self.folder / "events.jsonl").open()]

    @property
    def steps(self):
        return {e["session"]: e for e in self.events if e["event"] == "step.finished"}

    @property
    def statuses(self):
        return {name: event["status"] for name, event in self.steps.items()}

    def tasks(self, session):
        return [e for e in self.events if (e["event"], e["session"]) == ("task.finished", session)]


class Command:
    def __init__(self, cwd):
        self.cwd = cwd
        self._started = []

    def __call__(self, *words, **how):
        return self.start(*words, **how).wait()

    def start(self, *words, session="bench", nox=None, env=None, cwd=None, folder=None):
        """`nox` is a list of Nox's own options; without it, the `benchtasks` command runs."""
        if nox is None:
            argv = [sys.executable, "-m", "benchtasks", session]
        else:
            argv = [
                sys.executable,
                "-m",
                "nox",
                "-f",
                ROOT / "noxfile.py",
                *nox,
                "-s",
                session,
                "--",
            ]
        folder = folder or self.cwd / f"run-{len(self._started) + 1}"
        own = {"PYTHONPATH": str(ROOT), "NOX_SCRIPT_MODE": "none"}
        argv = [*map(str, [*argv, *words]), "--output", str(folder)]
        env, transcript = os.environ | own | (env or {}), f"run-{len(self._started) + 1}.txt"
        self._started.append(Ran(argv, cwd or self.cwd, folder, env, self.cwd / transcript))
        return self._started[-1]

    def stop_all(self):
        for ran in self._started:
            ran.process.kill()
            ran.process.wait()
