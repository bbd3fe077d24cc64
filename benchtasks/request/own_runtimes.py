"""Formats whose default runtime isn't their makers' own: saying so, and going over to that one."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.request import cases, unused
from benchtasks.request.base import ModelSpec, Request
from benchtasks.request.cases import Case
from benchtasks.runtimes import RUNTIMES

# The failures that are a runtime's, not the file's, the inputs' or the device's.
_CANNOT_RUN = (
    *("missing-operator", "unsupported-type", "unsupported-method", "missing-backend"),
    *("dynamic-shape", "model-corrupt", "no-runner", "no-wheel", "runner-failed"),
    *("runner-crashed", "silent-abort", "execution-failed"),
)


def passed_over(model: ModelSpec, request: Request) -> str | None:
    """The format's own runtime, if the model goes to another only because none was named."""
    if (request.settings | model.values).get("runtime"):
        return None
    suffix = os.path.splitext(model.path)[1].lower()
    able = cases.able_to_load(model.path)
    return next((name for name in able[1:] if suffix == RUNTIMES[name].OWN_FORMAT), None)


def notes(request: Request) -> Iterator[str]:
    """A line for each such format in the request."""
    found = {passed_over(model, request): model.path for model in request.models}
    for own, path in found.items():
        if own:
            suffix, default = RUNTIMES[own].OWN_FORMAT, cases.able_to_load(path)[0]
            yield f"{suffix} goes to {default} by default; its own runtime is --runtime {own}."


def would_mend(case: Case, code: str, request: Request) -> bool:
    """Whether a case that failed with this code stands a chance on its format's own runtime."""
    if code not in _CANNOT_RUN or not (own := passed_over(case.model, request)):
        return False
    try:
        RUNTIMES[own].read_model(case.model.path, case.settings)
    except (BenchError, OSError):
        return False
    return True


def with_remedy(error: BenchError, case: Case, request: Request) -> BenchError:
    """The error, with the options that give the model to its own runtime if that may mend it."""
    if error.options or not would_mend(case, error.code, request):
        return error
    own = passed_over(case.model, request) or ""
    hint = f"{error.hint} Or use the format's own runtime, {own}."
    return BenchError(error.code, error.message, hint, error.detail, options(request, [own]))


def options(request: Request, chosen: Collection[str]) -> tuple[str, ...]:
    """The words that name these runtimes, and those that the request's other models go to."""
    names = [
        name
        for model in switched(request, chosen).models
        for name in cases.runtimes(model.values.get("runtime", ()), cases.able_to_load(model.path))
    ]
    return tuple(word for name in dict.fromkeys(names) if name for word in ("--runtime", name))


def switched(request: Request, chosen: Collection[str]) -> Request:
    """The request, with every model that passed over one of these runtimes given to it."""
    models = []
    for model in request.models:
        own = passed_over(model, request)
        named = {"runtime": (own,)} if own and own in chosen else {}
        models.append(replace(model, values=model.values | named))
    after = replace(request, models=tuple(models))
    outdated = list(unused.of_other_runtimes(request))
    kept = (notice for notice in request.notices if notice not in outdated)
    return replace(after, notices=(*kept, *unused.of_other_runtimes(after)))
