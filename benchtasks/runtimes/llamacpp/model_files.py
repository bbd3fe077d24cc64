"""A GGUF model with all its parts, checked against the workload that was asked for."""

from __future__ import annotations

import os
import re

from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.runtimes import workloads
from benchtasks.runtimes.base import Model, Settings, known_backends, unused
from benchtasks.runtimes.llamacpp import gguf

_BACKENDS = ("cpu", "gpu")
_PART = re.compile(r"(.*)-(\d{5})-of-(\d{5})(\.gguf)", re.IGNORECASE)
_NOT_MODELS = {
    "adapter": "a LoRA adapter",
    "mmproj": "a projector",
    "imatrix": "a table of weights",
}


def read(path: str, settings: Settings) -> Model:
    if settings.inputs or settings.expect:
        flag, code = ("--input", "bad-input") if settings.inputs else ("--expect", "no-outputs")
        cause = "llama-bench makes up its own token ids, and doesn't choose any."
        raise BenchError(code, cause, f"Leave out {flag}.")
    if "first_token" in settings.budgets:
        cause = "llama-bench chooses no token, so a budget for first_token can't be judged."
        raise BenchError("budget-not-measured", cause, "Set one for prefill instead.")
    if settings.etdump:
        raise BenchError("no-tracer", "llama-bench can't profile.", "Leave out --profile.")
    if settings.is_sustained:
        cause = "llama-bench can't run for a time or at a rate."
        raise BenchError("needs-own-runner", cause, "Give it more --iterations instead.")
    model = Model(
        files={},
        entry=os.path.basename(path),
        backends=known_backends(settings.backends or _BACKENDS[:1], _BACKENDS, "llama.cpp"),
        warnings=unused(settings, "llama.cpp", "method", "data", "etrecords"),
    )
    if path.startswith(ON_DEVICE):
        return workloads.settle(model, settings, None, None)
    metadata = gguf.read(path)
    files = _parts(path, metadata)
    if kind := _NOT_MODELS.get(str(metadata.get("general.type"))):
        cause = f"{model.entry} is {kind}, not a language model."
        raise BenchError("not-a-language-model", cause, "Pass the model that it belongs to.")
    context = metadata.get(f"{metadata.get('general.architecture')}.context_length")
    # llama-bench runs past the context without a word.
    known = context if isinstance(context, int) and context > 0 else None
    model = replace(model, files=files)
    return workloads.settle(model, settings, known, None)


def part_names(path: str) -> list[str]:
    """The names of all the parts, if this is the name of a split model's."""
    if not (named := _PART.fullmatch(os.path.basename(path))):
        return []
    return [f"{named[1]}-{n:05}-of-{named[3]}{named[4]}" for n in range(1, int(named[3]) + 1)]


def _parts(path: str, metadata: gguf.Metadata) -> dict[str, str]:
    """The model's files by name. llama.cpp finds the parts of a split one from the first's."""
    folder, name = os.path.split(path)
    if metadata.get("split.count", 0) in (0, 1):
        return {name: path}
    if len(names := part_names(path)) != metadata["split.count"] or names[0] != name:
        cause = f"{name} is one of {metadata['split.count']} parts of a model."
        hint = "Pass the first, under the name that it was given: NAME-00001-of-0000N.gguf."
        raise BenchError("missing-data", cause, hint)
    files = {one: os.path.join(folder, one) for one in names}
    for one in names[1:]:
        if not os.path.isfile(files[one]):
            cause = f"{name} is the first part of a model, and {one} is not in its folder."
            raise BenchError("missing-data", cause, "Put all the parts there.")
        gguf.read(files[one])
    return files
