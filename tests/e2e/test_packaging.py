"""benchtasks installed in an empty environment, away from this checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests import wheelhouse
from tests.e2e.command import MODELS, ROOT, Ran
from tests.needs import need
from tests.standins import checkout

NOXFILE = """\
from benchtasks.sessions import register
register("--device local --iterations 4")
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the files as they are now, committed or not."""
    need(wheelhouse.can_install(), "run python -m tests.wheelhouse first")
    top = tmp_path_factory.mktemp("source")
    for name in ("benchtasks", "cmake"):
        shutil.copytree(ROOT / name, top / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "noxfile.py", ".gitignore"):
        shutil.copy(ROOT / name, top)
    checkout.git(top, "init", "--quiet", "--template=")
    checkout.commit(top)
    return top


@pytest.fixture(scope="module")
def dist(source, tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "build", "--no-isolation", f"--outdir={folder}", source]
    subprocess.run(build, check=True)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


def test_the_sdist_and_the_wheel_carry_every_file(source, dist):
    files = checkout.git(source, "ls-files", "benchtasks", "cmake").splitlines()
    with tarfile.open(dist[0]) as sdist, zipfile.ZipFile(dist[1]) as wheel:
        assert set(files) <= {name.partition("/")[2] for name in sdist.getnames()}
        assert {f"benchtasks/{f.removeprefix('benchtasks/')}" for f in files} <= {*wheel.namelist()}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_command_and_a_two_line_noxfile_work(origin, source, dist, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    venv, project = tmp_path / "venv", tmp_path / "project"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    wanted = dist[1] if origin == "wheel" else f"git+{source.as_uri()}"
    pip = [sys.executable, "-m", "pip", f"--python={venv}", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, wanted], env=env, check=True)
    project.mkdir()
    shutil.copy(MODELS / "conv_xnnpack.pte", project / "model.pte")
    (project / "noxfile.py").write_text(NOXFILE)

    def run(program, *words):
        argv = [venv / "bin" / program, *words, "--output", tmp_path / program]
        return Ran(argv, project, tmp_path / program, env, tmp_path / "log").wait().ok()

    ran = run("benchtasks", "bench", "model.pte", "--device=local", "--sink=html=report.html")
    assert ran.case["stats"]["count"] == 10
    assert "model.pte" in (project / "report.html").read_text()
    assert run("nox", "-s", "bench", "--", "model.pte").case["stats"]["count"] == 4
    (askpass,) = venv.glob("lib/*/site-packages/benchtasks/devices/askpass.sh")
    assert os.access(askpass, os.X_OK)
