"""Programs that are language models: methods that take tokens and a position, and give logits."""

from __future__ import annotations

import math
import os

from msgspec.structs import replace

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.runtimes import workloads
from benchtasks.runtimes.base import Model, Settings, Workload
from benchtasks.runtimes.executorch import pte

_WHOLE, _PREFILL, _DECODE = "forward", "prefill", "decode"
_IDS, _LOGITS = ("int64", "int32"), ("float32", "float16", "bfloat16")
_EXPORT = "Export it with a KV cache, as export_llm and optimum-executorch do."


def methods(path: str, asked: str | None) -> list[pte.Method]:
    """The method that makes each token, and then the one for the prompt if that is another."""
    first = pte.read_method(path, asked)
    has_pair = {_PREFILL, _DECODE} <= set(first.siblings)
    if has_pair and (asked in (_PREFILL, _DECODE) or not (asked or _WHOLE in first.siblings)):
        found = [pte.read_method(path, name) for name in (_DECODE, _PREFILL)]
    else:
        found = [first if asked or _WHOLE not in first.siblings else pte.read_method(path, _WHOLE)]
    name = os.path.basename(path)
    for method in found:
        if not _takes_tokens(method):
            takes = ", ".join(str(value.spec) for value in method.inputs) or "nothing"
            gives = method.outputs[0].spec if method.outputs else "nothing"
            raise workloads.refusal(
                f"Method {method.name} of {name} takes {takes} and gives {gives}, but a language "
                "model takes tokens [1, n] and their position in its cache, and gives logits.",
                _EXPORT,
            )
    if _longest_call(found[0]) > 1 and not found[0].inputs[0].spec.dynamic:
        raise workloads.refusal(
            f"Method {found[0].name} of {name} takes exactly {_longest_call(found[0])} tokens, "
            "so it can't make one at a time.",
            "Export it with dynamic shapes, or with a prefill and a decode method.",
        )
    if len(found) > 1 and found[0].stateful and not _share_a_cache(found):
        raise workloads.refusal(
            f"The methods prefill and decode of {name} keep a cache each, so decode would not see "
            "the prompt.",
            "Export them with share_mutable_buffers=True.",
        )
    return found


def settle(model: Model, found: list[pte.Method], settings: Settings) -> Model:
    """Give the model its workload. `found` are its `methods`."""
    decode, prefill, constants = found[0], found[-1], found[0].constants
    context = constants.get("get_max_context_len") or constants.get("get_max_seq_len")
    logits = (decode.outputs[0].spec.shape or ())[-1]
    vocabulary = min(logits, _positive(constants.get("get_vocab_size")) or logits)
    model = workloads.settle(model, settings, _positive(context), vocabulary)
    assert model.workload
    options = {_PREFILL: prefill.name} if prefill is not decode else {}
    work = replace(
        model.workload,
        chunk=_longest_call(prefill),
        whole_chunks=not prefill.inputs[0].spec.dynamic,
        adapter_options=options | ({"cache": "shared"} if _share_a_cache(found) else {}),
    )
    if settings.etdump and work.new_tokens < 2:
        cause = "A language model's profile is of its decode steps, and one new token takes none."
        raise BenchError("no-runs", cause, "Give --new-tokens 2 or more, or leave out --profile.")
    notes = {"methods": "prefill takes the prompt, and decode makes each token"} if options else {}
    if (calls := len(work.calls(work.prompt_tokens))) > 1:
        most = f"up to {work.chunk} tokens" if work.chunk > 1 else "one token"
        most = f"{work.chunk} tokens or one" if work.whole_chunks and work.chunk > 1 else most
        notes["prompt"] = f"in {calls} calls, as one takes {most}"
    if settings.etdump:
        notes["profile"] = "of the decode steps"
    inputs = tuple(value.spec for value in decode.inputs)
    return replace(model, workload=work, inputs=inputs, assumed=model.assumed | notes)


def traced_before_decode(work: Workload) -> int:
    """How many runs of a dump come before the decode steps. A prefill method isn't traced."""
    calls = [*work.calls(work.depth), *work.calls(work.prompt_tokens)]
    return calls.count(1) if _PREFILL in work.adapter_options else len(calls)


def is_one(method: pte.Method) -> bool:
    """Whether the method looks like a language model's."""
    return (method.stateful or "get_max_seq_len" in method.constants) and _takes_tokens(method)


def one_call(model: Model, method: pte.Method) -> Model:
    """Say what a language model's latency is the time of, when it wasn't asked for tokens."""
    if not (is_one(method) and model.inputs):
        return model
    count = math.prod(model.inputs[0].shape or ())
    said = f"one call with {units.plural(count, 'token')}"
    said += "" if any(tensor.path for tensor in model.tensors) else " at position 1"
    said += ", which is a prefill alone" if count > 1 else ", which is one decode step"
    said += f"; for tokens a second, give {workloads.OPTIONS}"
    return replace(model, assumed=model.assumed | {"workload": said})


def _takes_tokens(method: pte.Method) -> bool:
    if len(method.inputs) != 2 or not method.outputs:
        return False
    ids, positions, logits = (value.spec for value in (*method.inputs, method.outputs[0]))
    if ids.dtype not in _IDS or positions.dtype not in _IDS or logits.dtype not in _LOGITS:
        return False
    shapes = [spec.shape or () for spec in (ids, positions, logits)]
    is_one_sequence = len(shapes[0]) == 2 and shapes[0][0] == 1 and len(shapes[1]) <= 1
    return is_one_sequence and len(shapes[2]) in (2, 3) and all(map(math.prod, shapes))


def _longest_call(method: pte.Method) -> int:
    """In tokens. It can be one less than `get_max_seq_len` says."""
    return (method.inputs[0].spec.shape or ())[-1]


def _share_a_cache(found: list[pte.Method]) -> bool:
    """Buffers that methods share get a second arena of planned memory, which they then all have."""
    return len(found) > 1 and all(method.arenas > 1 for method in found)


def _positive(number: float | None) -> int | None:
    return number if isinstance(number, int) and number > 0 else None
