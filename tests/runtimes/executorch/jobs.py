"""Runs a job on this machine the way the steps do, with nothing but the Runtime protocol."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchtasks.devices.base import Ended
from benchtasks.errors import BenchError
from benchtasks.runtimes import tensors
from benchtasks.runtimes.base import Job, Settings
from benchtasks.runtimes.executorch import ExecuTorch
from tests.wheelhouse import HOST

DATA = Path(__file__).parents[2] / "data"
MODELS = DATA / "executorch"


def files(pattern):
    return tuple(str(path) for path in sorted(MODELS.glob(pattern)))


def make_job(model, purpose="measure", executable="/runner/executor_runner", **asked):
    """`model` is a fixture's name, or a Path."""
    path = str(model if isinstance(model, Path) else MODELS / f"{model}.pte")
    settings = Settings(**asked)
    read = ExecuTorch().read_model(path, settings)
    return Job(
        purpose=purpose,
        settings=settings,
        model=read,
        target=HOST,
        bundle_dir=str(Path(executable).parent),
        executable=executable,
        model_path=path,
        inputs=tuple(map(tensors.raw_file, read.tensors)),
        data=read.data,
        warmup=settings.warmup,
        iterations=settings.iterations,
    )


def executable_of(bundle):
    return next(file.path for file in bundle.tree.files if file.name == bundle.executable)


def spawn(argv, folder):
    """How it ended, and all it printed."""
    done = subprocess.run(
        argv, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120
    )
    text = done.stdout.decode(errors="replace")
    status = done.returncode if done.returncode >= 0 else 128 - done.returncode
    return Ended(status=status, tail=text[-2000:]), text


def replay(tool, job, text, ended=None, stream="stderr"):
    reader = tool.reader(job)
    for line in text.splitlines():
        reader.line(stream, line)
    return reader.finish(ended or Ended(status=0, tail=text))


def execute(tool, job, folder):
    ended, text = spawn(tool.command(job).argv, folder)
    (folder / f"{job.purpose}.log").write_text(text)
    return replay(tool, job, text, ended)[0]


def outputs_of(bundle, model, folder, **asked):
    tool = ExecuTorch().tool(bundle)
    job = make_job(model, "check", executable_of(bundle), **asked)
    tool.accept(job.model, job.settings)
    execute(tool, job, folder)
    return tool.outputs(job, folder)


@contextmanager
def refused(code, *words):
    """Expects a BenchError with this code, and each of `words` in its cause or remedy."""
    with pytest.raises(BenchError) as caught:
        yield
    assert caught.value.code == code, f"{caught.value}\n{caught.value.detail}"
    for word in words:
        assert word in str(caught.value)
