# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "adbutils>=2.12,<3",
#   "cmake>=3.28",
#   "msgspec>=0.19",
#   "ninja>=1.11",
#   "nox>=2026.10.20,<2027",
#   "numpy>=1.26",
#   "plotly>=6",
#   "pyelftools>=0.31",
#   "pyyaml>=6",
#   "scikit-build-core>=1.2,<1.3",
#   "structlog>=25",
#   "virtualenv>=20.26",
# ]
# ///
"""Benchmark a model with `nox -s bench -- MODEL`. Bare `nox` checks benchtasks itself."""

import os
import shutil
import sys
from pathlib import Path

import nox

# The header above can't name the project itself, and Nox doesn't put this folder on the path.
sys.path.insert(0, str(Path(__file__).parent))

from benchtasks.sessions import register

register()

# Where Nox made an environment for the header, it runs pip again before every command.
if Path(sys.prefix).name == "_nox_script_mode":
    Path(sys.prefix, "pip.conf").write_text("[install]\nquiet = 1\n")


def _install(session: nox.Session, *groups: str) -> None:
    project = nox.project.load_toml("pyproject.toml")
    tools = nox.project.dependency_groups(project, *groups)
    session.install("--quiet", *project["project"]["dependencies"], *tools)


@nox.session(reuse_venv=True)
def lint(session: nox.Session) -> None:
    """Check style, the direction of imports, and the workflows."""
    project = nox.project.load_toml("pyproject.toml")
    session.install("--quiet", *nox.project.dependency_groups(project, "lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports", "--no-cache")
    session.run("zizmor", "--offline", "--quiet", ".github", "action.yml")
    if shutil.which("actionlint"):
        workflows = [*Path(".github/workflows").glob("*.yml"), Path("examples/nightly.yml")]
        session.run("actionlint", *workflows, external=True)
    else:  # PyPI has only a wrapper that downloads it
        complain = session.error if os.environ.get("CI") else session.warn
        complain("actionlint is not on PATH, so it didn't run. conda-forge and Homebrew have it.")


@nox.session(reuse_venv=True)
def typecheck(session: nox.Session) -> None:
    """Run strict mypy on the source."""
    _install(session, "typecheck")
    session.run("mypy")


@nox.session(reuse_venv=True)
def tests(session: nox.Session) -> None:
    """Run the tests, in a network namespace where there can be one. Arguments go to pytest."""
    _install(session, "tests")
    session.run_install("python", "-m", "tests.wheelhouse")
    workers = (os.cpu_count() or 1) + 2  # some are always waiting for a lease or a build
    everything = ["-n", str(workers), "--dist", "worksteal"]
    pytest = ["python", "-m", "pytest", *(session.posargs or everything)]
    session.run("bash", "tests/rig/enter.sh", *pytest, external=True)


@nox.session(reuse_venv=True, default=False)
def speed(session: nox.Session) -> None:
    """Measure benchtasks' own overhead on the rig: -- --baseline benchmark_android.sh."""
    _install(session)
    session.run("python", "-m", "tests.wheelhouse")
    measure = ["python", "-m", "benchmarks", *session.posargs]
    root = Path.cwd()
    with session.chdir(session.invoked_from):
        enter = root / "tests/rig/enter.sh"
        session.run("bash", enter, *measure, env={"PYTHONPATH": str(root)}, external=True)


@nox.session(python=False, default=False, requires=["lint", "typecheck", "tests"])
def ci(session: nox.Session) -> None:
    """Everything that CI checks."""
