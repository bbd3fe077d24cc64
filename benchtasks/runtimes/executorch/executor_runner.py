"""Upstream's `executor_runner`: its command line, and the files it leaves."""

from __future__ import annotations

import re
import struct
from pathlib import Path

import msgspec

from benchtasks.devices.base import Command, Ended
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Profile, TensorSpec
from benchtasks.runtimes import failures, harness, wrappers
from benchtasks.runtimes.base import Job, Model, Reader, Settings, Tensor, Tool
from benchtasks.runtimes.executorch import backends, dumps, pte, runner_log
from benchtasks.runtimes.executorch.identify import Traits
from benchtasks.runtimes.formats import npy

_INSTEAD = "or use benchtasks' own runner, the default wherever it can be built"


class ExecutorRunner(Tool):
    # The stray argument makes it leave as soon as it has accepted the flags.
    TRIAL = ("--model_path=/dev/null", "--method_name=trial", "--print_output=none", "trial")

    def __init__(self, traits: Traits) -> None:
        self._traits = traits

    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        if self._traits.recent is False:
            raise runner_log.too_old()
        if self._traits.logging is False:
            raise BenchError(
                "no-logging",
                "This executor_runner was built without logging, where it reports its timings.",
                "Build it with -DEXECUTORCH_ENABLE_LOGGING=ON and a log level of Info.",
            )
        _check_model(model)
        # A build of ours comes as a pair, traced and not. A supplied one must do both jobs.
        if not (settings.runner or settings.build_dir):
            return []
        if settings.etdump and self._traits.tracer is False:
            raise dumps.no_tracer("--etdump can't work")
        return [runner_log.TRACED] if self._traits.tracer else []

    def judge_trial(self, ended: Ended) -> None:
        if refusal := failures.not_started(ended) or runner_log.unknown_flag(ended):
            raise refusal
        if ended.signal:
            raise failures.diagnose(ended)

    def command(self, job: Job) -> Command:
        check = job.purpose == "check"
        argv = [
            job.executable,
            f"--model_path={job.model_path}",
            f"--method_name={job.model.method}",
            f"--num_executions={job.warmup + job.iterations}",
            f"--cpu_threads={job.settings.threads or -1}",
            # Only the printed summary tells a dynamic output's shape, and what is no tensor.
            f"--print_output={'summary' if check else 'none'}",
            *(f"--data_path={path}" for path in job.data),
        ]
        if check:
            argv.append("--output_file=output")
        if job.purpose == "profile":
            argv.append(f"--etdump_path={dumps.name(job)}")
        elif self._traits.tracer:
            argv.append("--etdump_path=/dev/null")
        return Command(
            argv=_with_inputs(argv, job),
            env=backends.environment(job),
            logcat_tag=None if _logs_to_stderr(job.settings) else "ExecuTorch",
            last_line=runner_log.LAST_LINE,
            observe=True,
        )

    def reader(self, job: Job) -> Reader:
        return runner_log.LogReader(job)

    def outputs(self, job: Job, folder: Path) -> list[Tensor] | None:
        """List the outputs, and leave the folder as our harness would, for --validate."""
        log = (folder / "check.log").read_text(errors="replace")
        printed = {int(i): text for i, text in re.findall(r"OutputX (\d+): (.*)", log)}
        outputs = [
            _output(folder / f"output-{index}.bin", value, printed.get(index))
            for index, value in enumerate(job.model.details.outputs)
        ]
        listed = [{"dtype": output.spec.dtype, "shape": output.spec.shape} for output in outputs]
        (folder / harness.OUTPUT_LIST).write_bytes(msgspec.json.encode(listed) + b"\n")
        return outputs

    def profile(self, job: Job, folder: Path) -> Profile:
        return dumps.profile(job, folder)


def _logs_to_stderr(settings: Settings) -> bool:
    """Whether this is our own CMake build with the posix log. Any other may log to logcat."""
    if settings.runner or settings.build_dir or settings.build_tool != "cmake":
        return False
    defines = settings.defines.items()
    return all(value == "posix" for name, value in defines if name.startswith("EXECUTORCH_PAL_"))


def _check_model(model: Model) -> None:
    method: pte.Method = model.details
    for index, (value, spec) in enumerate(zip(method.inputs, model.inputs or (), strict=True)):
        if spec.shape != value.spec.shape:
            raise BenchError(
                "dynamic-shape",
                f"executor_runner can't set a shape: it runs input {index}, {value.spec}, "
                f"at that bound and not as {spec}.",
                f"Give an input of the full size, {_INSTEAD}.",
            )
    if method.unplanned_outputs:
        raise BenchError(
            "unplanned-output",
            f"Method {method.name} leaves its outputs' memory to the caller, "
            "and executor_runner provides none.",
            f"Export it with alloc_graph_output=True, {_INSTEAD}.",
        )
    if len(model.data) > 1:
        raise BenchError(
            "too-much-data",
            f"executor_runner takes one --data file, not {len(model.data)}.",
            f"Export the weights into one file, {_INSTEAD}.",
        )


def _with_inputs(argv: list[str], job: Job) -> tuple[str, ...]:
    """Add --inputs, which is split at commas and wants a file for every input or for none.

    Where the files on the device won't do, a shell makes others and then becomes the runner.
    """
    values: tuple[pte.Value, ...] = job.model.details.inputs
    if not job.inputs and not any(value.fixed for value in values):
        return tuple(argv)
    given = iter(job.inputs)
    names, script = [], []
    for index, value in enumerate(values):
        name = f"input-{index}.bin"
        if value.spec.shape is None:
            script.append(f"printf '{_octal(value.fixed)}' >{name}")
        elif (path := next(given, None)) is None:
            script.append(_write_ones(value.spec, name))
        elif "," in path:
            script.append(wrappers.link(path, name))
        else:
            name = path
        names.append(name)
    return wrappers.after(script, [*argv, f"--inputs={','.join(names)}"])


def _octal(data: bytes) -> str:
    return "".join(f"\\{byte:03o}" for byte in data)


def _write_ones(spec: TensorSpec, name: str) -> str:
    """A script that fills a file with ones, by doubling: Android 8's head can't count bytes."""
    one = {
        "float16": struct.pack("<e", 1),
        "bfloat16": struct.pack("<f", 1)[2:],
        "float32": struct.pack("<f", 1),
        "float64": struct.pack("<d", 1),
        "complex64": struct.pack("<2f", 1, 0),
        "complex128": struct.pack("<2d", 1, 0),
    }.get(spec.dtype) or (1).to_bytes(npy.width(spec.dtype), "little")
    steps = [f"printf '{_octal(one)}' >ones", f": >{name}"]
    count = npy.size(spec) // len(one)
    while count:
        if count % 2:
            steps.append(f"cat ones >>{name}")
        if count := count // 2:
            steps.append("cat ones ones >more && mv more ones")
    return " && ".join([*steps, "rm ones"])


def _output(path: Path, value: pte.Value, printed: str | None) -> Tensor:
    dtype, shape = value.spec.dtype, value.spec.shape
    try:
        if shape is None:
            path.write_bytes(_parse_scalar(dtype, printed))
            return Tensor(str(path), value.spec)
        if sizes := re.match(r"tensor\(sizes=\[([\d, ]*)\]", printed or ""):
            shape = tuple(map(int, re.findall(r"\d+", sizes[1])))
        spec = TensorSpec(dtype, shape)
        if path.stat().st_size != npy.size(spec):
            raise ValueError(path)
    except (FileNotFoundError, ValueError, struct.error) as error:
        cause = f"executor_runner left no whole {path.name} ({value.spec})."
        raise failures.missing_output(cause) from error
    if value.order:
        from benchtasks.runtimes.formats import arrays

        arrays.restore_c_order(Tensor(str(path), spec, order=value.order))
    return Tensor(str(path), spec)


def _parse_scalar(kind: str, printed: str | None) -> bytes:
    if kind in ("none", "list"):
        return b""
    if printed is None:
        raise ValueError(kind)
    if kind == "int":
        return struct.pack("<q", int(printed))
    if kind == "double":
        return struct.pack("<d", float(printed))
    return struct.pack("?", printed == "True") if kind == "bool" else printed[1:-1].encode()
