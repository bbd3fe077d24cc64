"""Formats whose default runtime isn't their makers' own: saying so, and going over to that one."""

from __future__ import annotations

import os
import shlex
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
# Whoever sets one of these has a particular runtime in mind.
_OF_ONE_RUNTIME = (
    *("runner", "build_dir", "source", "ref", "defines", "sdk_version", "upstream_tool", "extra"),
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


def carries_over(model: ModelSpec, request: Request) -> bool:
    """Whether all of a model's settings mean the same to its format's own runtime."""
    own = RUNTIMES[passed_over(model, request) or ""]
    for case in cases.expand(replace(request, models=(model,))):
        if any(getattr(case.settings, key) for key in _OF_ONE_RUNTIME):
            return False
        try:
            if case.settings.backends:
                own.read_model(model.path, case.settings)
        except (BenchError, OSError):
            return False
    return True


def with_remedy(error: BenchError, case: Case, request: Request, command: str | None) -> BenchError:
    """The error, with a hint at the format's own runtime if that may mend it."""
    if error.options or not would_mend(case, error.code, request):
        return error
    own = passed_over(case.model, request) or ""
    # Else the other models may have to go to their own runtimes too, to stay out of each other's.
    words = options(request, [own]) or options(request, RUNTIMES)
    if command and words and carries_over(case.model, request):
        hint = f"{error.hint} Or try the format's own runtime: {command} {shlex.join(words)}"
    else:
        how = "" if words else ", in a run of its own"
        how += "" if carries_over(case.model, request) else ", without another runtime's options"
        hint = f"{error.hint} Or try the format's own runtime: --runtime {own}{how}."
    return BenchError(error.code, error.message, hint, error.detail)


def options(request: Request, chosen: Collection[str]) -> tuple[str, ...]:
    """The words that name these runtimes, and those that the request's other models go to.

    There are none where a model would then go to more runtimes than before.
    """
    meant = []
    for model in switched(request, chosen).models:
        able = cases.able_to_load(model.path)
        meant.append((able, set(cases.runtimes(model.values.get("runtime", ()), able))))
    names = [name for name in RUNTIMES if any(name in own for _, own in meant)]
    if any(set(cases.runtimes(names, able)) != own for able, own in meant):
        return ()
    return tuple(word for name in names for word in ("--runtime", name))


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
