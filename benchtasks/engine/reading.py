"""Reads the cases' models, and notices if their files change afterwards."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.errors import BenchError, explain
from benchtasks.options import ON_DEVICE
from benchtasks.request.cases import Case
from benchtasks.runtimes import RUNTIMES, workloads
from benchtasks.runtimes.base import Model
from benchtasks.runtimes.formats import modelfile


class Reading(Struct, frozen=True):
    """A model as its runtime read it."""

    runtime: str
    model: Model
    stamps: list[tuple[int, int, int]]  # of its files, at that time

    def is_outdated(self) -> bool:
        """Whether a file has changed since. A build can take long enough for a new export."""
        return _stamps(self.model) != self.stamps


def read_all(cases: Iterable[Case]) -> dict[str, Reading | BenchError]:
    """Each case's reading, by its key. Those that differ only in how they are timed share one."""
    readings: dict[str, Reading | BenchError] = {}
    by_key = {}
    for case in cases:
        settings = replace(case.settings, iterations=1, warmup=0, cooldown=0.0, cpus=None)
        if (same := ascii((case.model.path, case.runtime, settings))) not in readings:
            try:
                readings[same] = _read(case)
            except (BenchError, OSError) as error:
                readings[same] = explain(error)
        by_key[case.key] = readings[same]
    return by_key


def _read(case: Case) -> Reading:
    path = case.model.path
    if case.model.error:
        raise case.model.error
    if case.runtime:
        model = RUNTIMES[case.runtime].read_model(path, case.settings)
        if case.settings.is_generating and not model.workload:
            raise workloads.refusal(
                f"Prefill and decode can't be measured for {case.name} on {case.runtime}.",
                "That takes a .pte or a .gguf file.",
            )
        return Reading(case.runtime, model, _stamps(model))
    if not path.startswith(ON_DEVICE) and not os.path.exists(path):
        raise BenchError(
            "model-not-found",
            f"There is no model at {path}.",
            "Check the path; a relative one starts where you typed the command.",
        )
    if instead := modelfile.identify(path):
        cause = f"{os.path.basename(path)} is {instead[0]}."
        raise BenchError("unknown-model-type", cause, instead[1])
    known = sorted({suffix for runtime in RUNTIMES.values() for suffix in runtime.SUFFIXES} - {""})
    raise BenchError(
        "unknown-model-type",
        f"No runtime knows a model named like {os.path.basename(path)}.",
        f"Pass a model ({', '.join(known)}) or name its runtime with --runtime.",
    )


def _stamps(model: Model) -> list[tuple[int, int, int]]:
    tensors = chain(model.tensors, *model.samples.values())
    paths = (*model.files.values(), *model.data, *(tensor.path for tensor in tensors))
    stats = [os.stat(path) for path in paths if os.path.exists(path)]
    return [(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats]
