"""A program, checked against the method, backends, inputs and weights that were asked for."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.results.model import Notice, TensorSpec
from benchtasks.runtimes import methods, tensors
from benchtasks.runtimes.base import Model, Settings
from benchtasks.runtimes.executorch import backends, pte

# The operators of extension/llm/custom_ops.
_LLM_KERNELS = ("llama::", "preprocess::tile_crop")
_USUAL_METHOD = "forward"


def read(path: str, settings: Settings) -> Model:
    if path.startswith(ON_DEVICE):
        raise BenchError(
            "model-not-found",
            f"{path} is on the device, but an ExecuTorch model is read on this machine first.",
            "Give its path on this machine; it is pushed only once.",
        )
    name = os.path.basename(path)
    method = pte.read_method(path, settings.method)
    chosen = backends.choose(settings.backends, method.delegates, name)
    _check_weights(path, method.external, settings.data)

    slots = [value for value in method.inputs if value.spec.shape is not None]
    files = tensors.read_inputs(settings.inputs, [slot.spec for slot in slots])
    given = (tensor.spec for tensor in files)
    # Without a file, a dynamic input runs at its upper bound.
    bounds = (TensorSpec(value.spec.dtype, value.spec.shape) for value in method.inputs)
    model = Model(
        files={name: path},
        entry=name,
        backends=chosen,
        operators=frozenset(name for name in method.operators if name.startswith(_LLM_KERNELS)),
        method=method.name,
        inputs=tuple(spec if spec.shape is None else next(given, spec) for spec in bounds),
        outputs=tuple(value.spec for value in method.outputs),
        tensors=tuple(replace(t, order=slot.order) for t, slot in zip(files, slots, strict=False)),
        data=settings.data,
        stateful=method.stateful,
        assumed=dict(_assumed(method, settings)),
        warnings=tuple(_warnings(name, method, settings)),
        details=method,
    )
    others = sorted(method.siblings, key=lambda other: other != _USUAL_METHOD)
    return model if settings.method else methods.chosen(model, others)


def _assumed(method: pte.Method, settings: Settings) -> Iterator[tuple[str, str]]:
    if not settings.inputs and any(value.spec.dynamic for value in method.inputs):
        yield "shapes", "left open, and run at their upper bounds"
    if not method.delegates and settings.threads != 1:
        yield "threads", "1 for most operators, as there is no delegate"


def _warnings(name: str, method: pte.Method, settings: Settings) -> Iterator[Notice]:
    if not settings.method and _USUAL_METHOD in method.siblings[1:]:
        yield Notice(
            "assumed-method",
            f"The first method of {name} is {method.name}, so that was measured and not "
            f"{_USUAL_METHOD}. Choose with --method {_USUAL_METHOD} or --method {method.name}.",
        )
    if not method.delegates:
        yield _no_delegate(name, method.name)


def _no_delegate(name: str, method: str) -> Notice:
    return Notice(
        "no-delegate",
        f"Method {method} of {name} uses no delegate, so it runs on the fallback kernels, "
        "which can be far slower. Export it with a partitioner such as XnnpackPartitioner.",
    )


def _check_weights(model: str, needed: frozenset[str], paths: Sequence[str]) -> None:
    holders: dict[str, str] = {}
    for path in paths:
        names = pte.read_weights(path)
        if twice := names & holders.keys():
            raise BenchError(
                "duplicate-data",
                f"{holders[min(twice)]} and {path} both hold {_some(twice)}.",
                "Give --data only one of them: the runtime refuses a name that comes twice.",
            )
        holders |= dict.fromkeys(names, path)
    if missing := needed.difference(holders):
        where = "that no --data file holds" if paths else "from another file"
        found = " ".join(f"--data {shlex.quote(str(path))}" for path in _siblings(model, missing))
        raise BenchError(
            "missing-data",
            f"{os.path.basename(model)} needs {units.plural(len(missing), 'weight')} {where}: "
            f"{_some(missing)}.",
            f"Add {found}." if found else "Pass the .ptd file that was exported with it to --data.",
        )


def _siblings(model: str, missing: frozenset[str]) -> list[Path]:
    """Files beside the model that hold what is missing; the one named like it is preferred."""
    found = []
    twin = Path(model).with_suffix(".ptd")
    for path in sorted(twin.parent.glob("*.ptd"), key=lambda path: (path != twin, path)):
        with suppress(BenchError, OSError):
            if held := pte.read_weights(str(path)) & missing:
                found.append(path)
                missing -= held
    return found


def _some(names: Collection[str]) -> str:
    return units.first_few(sorted(names), 3)
