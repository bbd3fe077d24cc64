"""A language model's workload: how many tokens, which prompt, and whether its answer is right."""

from __future__ import annotations

import os
from collections.abc import Sequence

from msgspec.structs import replace

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.results import tokens
from benchtasks.results.model import Notice
from benchtasks.runtimes import outputs, sources, tensors
from benchtasks.runtimes.base import Model, Settings, Tensor, Workload, unused
from benchtasks.runtimes.sources import Source

OPTIONS = "--prompt-tokens, --new-tokens or --depth"

_PROMPT_TOKENS, _NEW_TOKENS = 128, 32
_SAVE = "Save the ids with numpy.save, as integers of the shape [n] or [1, n]."


def refusal(cause: str, hint: str) -> BenchError:
    """The error for a model that was asked for tokens and can't make any."""
    return BenchError("not-a-language-model", cause, f"{hint} To time one call, give no {OPTIONS}.")


def settle(model: Model, settings: Settings, context: int | None, vocabulary: int | None) -> Model:
    """Give a model the workload that was asked for. Raises if its `context` doesn't hold that.

    A count that wasn't given follows from --input or --expect, or else is its default, cut to fit.
    """
    given, wanted = _only_source(settings, "--input"), _only_source(settings, "--expect")
    prompt, new, depth = settings.prompt_tokens, settings.new_tokens, settings.depth or 0
    held, origin = None, "seeded token ids" if vocabulary else "random token ids"
    if given:
        held, ids = _read_ids(given, vocabulary)
        if len(ids) < (prompt := prompt or len(ids)):
            cause = f"holds {units.plural(len(ids), 'id')}, but --prompt-tokens is {prompt}"
            raise given.refusal(cause, "Give a longer prompt, or leave out --prompt-tokens.")
        origin = f"from {os.path.basename(given.path)}"
        origin += f", the first {prompt} of its {len(ids)} ids" if prompt < len(ids) else ""
    if wanted:
        expected = _expected_ids(wanted, vocabulary)
        new = new or len(expected)

    counts = _fitted(model.entry, prompt, new, depth, context)
    work = Workload(
        prompt_tokens=counts[0], new_tokens=counts[1], depth=depth, vocabulary=vocabulary
    )
    said = f"a prompt of {units.plural(counts[0], 'token')}, then {counts[1]} new, at depth {depth}"
    if (prompt or _PROMPT_TOKENS, new or _NEW_TOKENS) != counts:
        said += f" (the defaults were cut to fit its context of {context})"
    warnings = [*model.warnings, *unused(settings, "A prompt", "shape")]
    if depth and not prompt and counts[0] < _PROMPT_TOKENS:
        message = (
            f"The default prompt was cut to {counts[0]} tokens to make room for --depth, so decode "
            "runs near the context's end at any such depth. Give a --prompt-tokens that fits all."
        )
        warnings.append(Notice("workloads-differ", message))
    return replace(
        model,
        workload=work,
        tensors=(held,) if held else (),
        assumed=model.assumed | {"inputs": origin, "workload": said},
        warnings=tuple(warnings),
    )


def verify(made: Sequence[int], settings: Settings, model: Model) -> str:
    """Raise unless the tokens are those of --expect, as far as both go. Returns how far."""
    wanted = _only_source(settings, "--expect")
    assert wanted
    expected = _expected_ids(wanted, None)
    if difference := tokens.first_difference(expected, made):
        raise BenchError(
            "output-mismatch",
            f"The tokens don't match {os.path.basename(wanted.path)}: {difference}. "
            f"The prompt was {model.assumed['inputs']}.",
            "Check that the file holds only the new tokens, chosen greedily after this prompt and "
            "at this --depth. A quantised model may rightly part from a float one's tokens.",
        )
    if len(expected) == len(made):
        return f"all {units.plural(len(made), 'token')} match"
    shared = min(len(expected), len(made))
    return f"the first {shared} tokens match ({len(made)} made, {len(expected)} expected)"


def _fitted(
    name: str, prompt: int | None, new: int | None, depth: int, context: int | None
) -> tuple[int, int]:
    """The numbers of prompt tokens and of new ones."""
    if context is None:
        return prompt or _PROMPT_TOKENS, new or _NEW_TOKENS
    room, asked = context - depth, {"--depth": depth, "a prompt of": prompt, "--new-tokens": new}
    # Left to itself, it keeps at least one decode step.
    new = new or max(2, min(_NEW_TOKENS, room - prompt if prompt else room // 2))
    prompt = prompt or max(1, min(_PROMPT_TOKENS, room - new))
    if prompt + new > room:
        given = " and ".join(f"{what} {count:,}" for what, count in asked.items() if count)
        raise BenchError(
            "past-context",
            f"{name} holds {context:,} tokens, but with {given} it would need "
            f"{depth + prompt + new:,} or more.",
            "Ask for fewer tokens, or export the model with a longer context.",
        )
    return prompt, new


def _only_source(settings: Settings, flag: str) -> Source | None:
    texts = settings.inputs if flag == "--input" else settings.expect
    if folder := next(filter(os.path.isdir, texts), None):
        raise Source(flag, folder).refusal(
            "is a folder, but a language model takes one file", _SAVE
        )
    found = sources.in_files(flag, texts)
    if len(found) > 1:
        cause = f"is one of {len(found)} tensors, but a language model takes only its token ids"
        raise found[-1].refusal(cause, _SAVE)
    return found[0] if found else None


def _expected_ids(source: Source, vocabulary: int | None) -> list[int]:
    if tensors.described(source) or not outputs.is_json(source.path):
        return _read_ids(source, vocabulary)[1]
    return _checked(source, outputs.read_json(source.path), vocabulary)


def _read_ids(source: Source, vocabulary: int | None) -> tuple[Tensor, list[int]]:
    from benchtasks.runtimes.formats import arrays

    if not (held := tensors.described(source)):
        raise source.refusal("is no .npy file of token ids", _SAVE)
    shape = held.spec.shape or ()
    if "int" not in held.spec.dtype or not shape or set(shape[:-1]) - {1}:
        raise source.refusal(f"holds {held.spec}, not the token ids of one sequence", _SAVE)
    return held, _checked(source, arrays.numbers(held).ravel().tolist(), vocabulary)


def _checked(source: Source, ids: Sequence[float], vocabulary: int | None) -> list[int]:
    if not ids:
        raise source.refusal("holds no token ids", _SAVE)
    for one in ids:
        if not isinstance(one, int):
            raise source.refusal(f"holds {one}, but token ids are whole numbers", _SAVE)
        if not 0 <= one < (vocabulary or 2**63):
            known = f", whose ids go from 0 to {vocabulary - 1}" if vocabulary else ""
            cause = f"holds {one}, which is no token of the model{known}"
            raise source.refusal(cause, "Make the ids with this model's own tokenizer.")
    return [int(one) for one in ids]
