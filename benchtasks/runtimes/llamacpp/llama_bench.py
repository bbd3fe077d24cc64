"""llama.cpp's `llama-bench`, asked so that its times are those of our prefill and decode.

Its own decode test starts from an empty cache, and its rates are means of rates. So it runs twice,
the second time with the prompt's tokens in the cache, and only its raw times are read.
"""

from __future__ import annotations

import math
import shlex
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from benchtasks.devices.base import Command, Ended, Stream
from benchtasks.results.model import Generation, Notice, Process
from benchtasks.runtimes import failures, wrappers
from benchtasks.runtimes.base import Job, Reader, Tool

_ALL_LAYERS = 999
_SYMPTOMS: failures.Symptoms = {
    r"no backends are loaded|no CPU backend found|CPU backend is not loaded": (
        "missing-backend",
        "llama-bench found none of its libggml-cpu libraries, or none that suits this CPU.",
        "Keep them beside it, or add them with --extra-file.",
    ),
    r"unknown model architecture: '(.*)'": (
        "missing-operator",
        "This llama.cpp doesn't know the architecture {}.",
        "Use a newer one.",
    ),
    r"not within the file bounds": (
        "model-truncated",
        "The model is truncated: it ends before its last tensor does.",
        "Download or convert it again.",
    ),
    r"error: invalid parameter for argument: (\S+)|error: unknown argument": (
        "runner-too-old",
        "This llama-bench lacks an option that is needed.",
        "Use one from July 2025 or later.",
    ),
    r"error loading model: (.*)": (
        "model-corrupt",
        "llama.cpp can't load the model: {}.",
        "Check that it is whole, and that this llama.cpp is as new as the model.",
    ),
    r"failed to load model": (
        "model-corrupt",
        "llama.cpp can't load the model.",
        "Check that it is whole, and that this llama.cpp is as new as the model.",
    ),
    r"failed to create context": (
        "out-of-memory",
        "llama.cpp couldn't make the model's cache.",
        "Lower --depth or --prompt-tokens, and check that it is a model that makes text.",
    ),
}


class _Test(Struct, frozen=True):
    """One line of its output. The other fields change from release to release."""

    n_prompt: int
    n_gen: int
    n_depth: int
    samples_ns: list[Annotated[int, Meta(gt=0, lt=2**63 - 1)]]
    n_threads: int | None = None
    gpu_info: str = ""  # the GPUs that it found
    build_commit: str = ""
    build_number: int = 0


class LlamaBench(Tool):
    TRIAL = ("--help",)
    FILL = "random token ids"
    GENERATES = True
    ON_CPU = ("cpu",)

    def command(self, job: Job) -> Command:
        shared = [job.executable, "-m", job.model_path, "-o", "jsonl", "-r", str(_repetitions(job))]
        shared += [] if job.warmup else ["--no-warmup"]
        shared += ["-t", str(job.settings.threads)] if job.settings.threads else []
        # Left alone, it takes any GPU; even without layers there, for a long prompt.
        shared += (
            ["-ngl", str(_ALL_LAYERS)] if self.accelerator(job) else ["-ngl", "0", "-nopo", "1"]
        )
        if job.purpose == "check":  # only then does it say why a model won't load
            shared.append("-v")
        *earlier, last = (
            [*shared, "-p", str(prompt), "-n", str(steps), "-d", str(depth)]
            for prompt, steps, depth in _tests(job)
        )
        return Command(argv=wrappers.after(list(map(shlex.join, earlier)), last), observe=True)

    def reader(self, job: Job) -> Reader:
        return _Reader(job)


def _tests(job: Job) -> list[tuple[int, int, int]]:
    """The prompt's length, the steps and the depth of each: the prefill's, then any decode's."""
    work = job.model.workload
    assert work
    decode = (0, work.new_tokens - 1, work.depth + work.prompt_tokens)
    return [(work.prompt_tokens, 0, work.depth), *([decode] if work.new_tokens > 1 else [])]


def _repetitions(job: Job) -> int:
    """Its own warm-up counts as the first of ours."""
    return max(job.warmup - 1, 0) + job.iterations


class _Reader(Reader):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._found: dict[tuple[int, int, int], _Test] = {}

    def line(self, stream: Stream, text: str) -> int | None:
        try:
            line = text[max(text.find('{"'), 0) :].encode(errors="replace")
            test = msgspec.json.decode(line, type=_Test)
        except msgspec.DecodeError:
            self.log.append(text)
            return None
        self._found[test.n_prompt, test.n_gen, test.n_depth] = test
        return self.total * len(self._found) // len(_tests(self.job))

    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        job, work = self.job, self.job.model.workload
        assert work
        tests = [self._found[key] for key in _tests(job) if key in self._found]
        counts = [len(test.samples_ns) for test in tests]
        if ended.status != 0 or counts != [_repetitions(job)] * len(_tests(job)):
            raise failures.recognise(_SYMPTOMS, self.log, ended) or failures.diagnose(ended)
        prefills, *decodes = ([ns / 1e6 for ns in test.samples_ns] for test in tests)
        steps = work.new_tokens - 1
        process = Process(
            samples_ms=([ms / steps for ms in decodes[0]] if steps else prefills)[
                -job.iterations :
            ],
            sample_kind="mean",
            peak_rss_bytes=ended.peak_rss_bytes,
            effective=_effective(tests[-1]),
            generation=Generation(
                prompt_tokens=work.prompt_tokens,
                new_tokens=work.new_tokens,
                depth=work.depth,
                count=job.iterations,
                prefill_ms=math.fsum(prefills[-job.iterations :]),
                decode_ms=math.fsum(decodes[0][-job.iterations :]) if steps else 0.0,
                prefills_ms=prefills[-job.iterations :],
            ),
        )
        if "gpu" not in job.model.backends:
            return process, []
        if found := tests[-1].gpu_info:
            process.effective["gpu"] = found
            return process, []
        message = (
            "llama-bench found no GPU, so the model ran on the CPU. Check the device's driver, and "
            "use a build for its GPU, as with --source and -D GGML_VULKAN=ON."
        )
        return process, [Notice("cpu-fallback", message)]


def _effective(test: _Test) -> dict[str, object]:
    # A build outside of git's history counts itself as number 0 or 1.
    version = f"b{test.build_number}" if test.build_number > 1 else test.build_commit
    told = {"threads": test.n_threads, "version": version != "unknown" and version}
    return {key: value for key, value in told.items() if value}
