"""A stand-in for GitHub's runner: it takes the commands out of the workflow files and runs them."""

import fnmatch
import os
import re
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.e2e.command import ROOT, Ran

BASH = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]


def load(name):
    return yaml.safe_load((ROOT / name).read_text())


def commands(text):
    """(name, title, message) for each line that the real runner's two parsers would obey."""
    found = []
    for line in re.split(r"[\r\n]", text):
        if match := re.match(r"::([\w-]+)(?: title=(.*?))?::(.*)", line.lstrip()):
            found.append(match.groups())
        elif line.lstrip().startswith("::") or "##[" in line:
            found.append(("other", None, line))
    return found


def environment(folder):
    """The variables that a step finds, with its files in `folder`."""
    files = {"GITHUB_OUTPUT": folder / "output", "GITHUB_STEP_SUMMARY": folder / "summary"}
    for file in files.values():
        file.write_text("")
    return {"CI": "true", "GITHUB_ACTIONS": "true"} | {k: str(v) for k, v in files.items()}


def outputs(folder):
    found, lines = {}, iter((folder / "output").read_text().split("\n")[:-1])
    for line in lines:
        name, end = line.split("<<")
        found[name] = "\n".join(iter(lines.__next__, end))
    return found


class Job:
    """One job on a runner of its own. `context` holds what `${{ a || b }}` may name."""

    def __init__(self, hub, steps, context, env=None):
        self.hub, self._steps = hub, steps
        self.folder = hub.folder / f"job-{len(hub.jobs)}"
        hub.jobs.append(self)
        self.work, self.temp = self.folder / "work", self.folder / "temp"
        self.work.mkdir(parents=True)
        self.temp.mkdir()
        self._context = {"runner.temp": str(self.temp), "env.NAME": "benchmark"} | context
        own = {"RUNNER_TEMP": str(self.temp), "GITHUB_ACTION_PATH": str(ROOT)}
        self._env = os.environ | environment(self.folder) | own | (env or {})
        self.ran = None

    def run(self, meanwhile=None):
        """`meanwhile` gets the Nox command while it runs."""
        for step in self._steps:
            if self.ran and self.ran.status and step.get("if") != "always()":
                continue
            if step.get("if", "").startswith("matrix.") and not self._context.get(step["if"]):
                continue
            if "uses" in step:
                action = step["uses"].split("/")[1].split("@")[0].replace("-", "_")
                getattr(self, f"_{action}")(step["with"])
            elif step["name"] == "Install benchtasks":
                self._install(step["run"])
            else:
                env = self._env | {k: self._expand(v) for k, v in step.get("env", {}).items()}
                self.ran = Ran([*BASH, step["run"]], self.work, self.temp, env, self.folder / "log")
                if meanwhile:
                    meanwhile(self.ran)
                self.ran.wait()
        return self

    @property
    def outputs(self):
        return outputs(self.folder)

    @property
    def summary(self):
        return (self.folder / "summary").read_text()

    def annotations(self, level):
        return [(title, text) for name, title, text in commands(self.ran.output) if name == level]

    def _expand(self, text):
        def value(match):
            return next(filter(None, map(self._context.get, match[1].split(" || "))), "")

        return re.sub(r"\$\{\{ (.*?) \}\}", value, text)

    def _install(self, script):
        """Each script runs once, and all fill one environment: doing it per job is slow."""
        if script not in self.hub.installed:
            env = self._env | {"RUNNER_TEMP": str(self.hub.installs)}
            subprocess.run([*BASH, script], cwd=self.work, env=env, check=True)
            self.hub.installed.add(script)
        (self.temp / "benchtasks").symlink_to(self.hub.installs / "benchtasks")

    def _checkout(self, given):
        if "repository" in given:
            (self.work / given["path"]).symlink_to(ROOT)
        else:
            shutil.copytree(self.hub.repository, self.work, dirs_exist_ok=True)

    def _upload_artifact(self, given):
        artifact = self.hub.artifacts / self._expand(given["name"])
        for path in filter(Path.exists, map(Path, self._expand(given["path"]).splitlines())):
            artifact.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, artifact)

    def _download_artifact(self, given):
        names = os.listdir(self.hub.artifacts)
        names = fnmatch.filter(names, self._expand(given["pattern"]))
        for name in names:  # a lone one gets no folder of its own
            target = Path(self._expand(given["path"]), name if len(names) > 1 else "")
            shutil.copytree(self.hub.artifacts / name, target)


class Hub:
    """A repository, and one run of the device workflow in it."""

    def __init__(self, folder, installs, installed):
        self.folder, self.installs, self.installed = folder, installs, installed
        self.repository, self.artifacts = folder / "repository", folder / "artifacts"
        self.repository.mkdir()
        self.artifacts.mkdir()
        self.jobs = []
        self._jobs = load(".github/workflows/benchmark.yml")["jobs"]

    def plan(self, env=None, **inputs):
        context = {f"inputs.{name}": value for name, value in inputs.items()}
        context["github.token"] = "the-job-token"
        return Job(self, self._jobs["plan"]["steps"], context, env).run()

    def measure(self, entry, device, env=None):
        context = {f"matrix.{name}": value for name, value in entry.items()}
        env = {"BENCHTASKS_DEVICE": device} | (env or {})
        return Job(self, self._jobs["measure"]["steps"], context, env)

    def merge(self, plan):
        context = {"needs.plan.outputs.labels": plan.outputs["labels"]}
        return Job(self, self._jobs["merge"]["steps"], context).run()

    def action(self, **inputs):
        action = load("action.yml")
        given = {name: each.get("default") for name, each in action["inputs"].items()} | inputs
        steps = [{"uses": "actions/checkout@", "with": {}}, *action["runs"]["steps"]]
        return Job(self, steps, {f"inputs.{name}": value for name, value in given.items()}).run()
