"""A program, checked against the method, backends, inputs and weights that were asked for."""

from __future__ import annotations

import json
import math
import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, product
from pathlib import Path

from msgspec.structs import replace

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.results.model import Notice
from benchtasks.runtimes import methods, signature, workloads
from benchtasks.runtimes.base import Model, Scale, Settings, Signature
from benchtasks.runtimes.executorch import backends, language, pte

# The operators of extension/llm/custom_ops.
_LLM_KERNELS = ("llama::", "preprocess::tile_crop")
_USUAL_METHOD = "forward"
_OF_A_SCALE = re.compile(r"(?:in|out)put\d+_(?:scale|zp|quant_min|quant_max|dtype)$")


def read(path: str, settings: Settings) -> Model:
    if path.startswith(ON_DEVICE):
        raise BenchError(
            "model-not-found",
            f"{path} is on the device, but an ExecuTorch model is read on this machine first.",
            "Give its path on this machine; it is pushed only once.",
        )
    name = os.path.basename(path)
    if settings.is_generating and settings.upstream_tool:
        cause = "executor_runner can't run a language model's prefill and decode."
        raise BenchError("needs-own-runner", cause, "Leave out --upstream-tool.")
    if settings.is_generating:
        used = language.methods(path, settings.method)
    else:
        used = [pte.read_method(path, settings.method)]
    method = replace(  # with all that any of them needs
        used[0],
        delegates=tuple(dict.fromkeys(chain(*(one.delegates for one in used)))),
        operators=frozenset(chain(*(one.operators for one in used))),
    )
    chosen = backends.choose(settings.backends, method.delegates, name)
    _check_weights(path, frozenset(chain(*(one.external for one in used))), settings.data)

    model = Model(
        files={name: path},
        entry=name,
        backends=chosen,
        operators=frozenset(name for name in method.operators if name.startswith(_LLM_KERNELS)),
        method=method.name,
        data=settings.data,
        assumed=dict(_assumed(method, settings)),
        warnings=tuple(_warnings(name, method, settings)),
        details=method,
    )
    if settings.is_generating:
        return language.settle(model, used, settings)
    try:
        model = language.one_call(signature.settle(model, _signature(method), settings), method)
    except BenchError as error:
        if error.code == "input-count" and language.is_one(method):
            error.hint = f"If that is a prompt, also give {workloads.OPTIONS}. Else: {error.hint}"
        raise
    runnable = (name for name in method.siblings if not _OF_A_SCALE.search(name))
    others = sorted(runnable, key=lambda other: other != _USUAL_METHOD)
    return model if settings.method else methods.chosen(model, others)


def _signature(method: pte.Method) -> Signature:
    return Signature(
        tuple(value.spec for value in method.inputs),
        tuple(value.spec for value in method.outputs),
        _input_names(method),
        stateful=method.stateful,
        orders={index: value.order for index, value in enumerate(method.inputs) if value.order},
        input_scales=_scales(method, "input", method.inputs),
        output_scales=_scales(method, "output", method.outputs),
    )


def _input_names(method: pte.Method) -> tuple[str, ...]:
    """The keywords that it was exported with. Arguments that were given by position have none."""
    try:
        keywords = json.loads(method.input_tree)[1]["children_spec"][1]
        names = tuple(map(str, json.loads(keywords["context"])))
        is_flat = all(child["type"] is None for child in keywords["children_spec"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return ()
    unnamed = len(method.inputs) - len(names)
    return ("",) * unnamed + names if is_flat and unnamed >= 0 else ()


def _scales(method: pte.Method, side: str, values: Sequence[pte.Value]) -> dict[int, Scale]:
    """Those that the passes QuantizeInputs and QuantizeOutputs leave as constant methods."""
    prefixes = (f"{method.name}_", *([""] if method.name == _USUAL_METHOD else []))
    scales: dict[int, Scale] = {}
    for prefix, (index, value) in product(reversed(prefixes), enumerate(values)):
        step, zero = (method.constants.get(f"{prefix}{side}{index}_{k}") for k in ("scale", "zp"))
        if "int" in value.spec.dtype and step and 0 < step < math.inf and isinstance(zero, int):
            scales[index] = Scale(step, zero)
    return scales


def _assumed(method: pte.Method, settings: Settings) -> Iterator[tuple[str, str]]:
    if not method.delegates and settings.threads != 1:
        yield "threads", "1 for most operators, as there is no delegate"


def _warnings(name: str, method: pte.Method, settings: Settings) -> Iterator[Notice]:
    if not (settings.method or settings.is_generating) and _USUAL_METHOD in method.siblings[1:]:
        yield Notice(
            "assumed-method",
            f"The first method of {name} is {method.name}, so that was measured and not "
            f"{_USUAL_METHOD}. Choose with --method {_USUAL_METHOD} or --method {method.name}.",
        )
    if not method.delegates:
        yield Notice(
            "no-delegate",
            f"Method {method.name} of {name} uses no delegate, so it runs on the fallback kernels, "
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
