"""Models as a commit has them: `git:REF:PATH`, and the sides that --baseline makes of them."""

from __future__ import annotations

import os
import re
from collections import Counter

from msgspec.structs import replace

from benchtasks.build import git
from benchtasks.build.repository import Repository
from benchtasks.errors import BenchError
from benchtasks.options import IN_GIT, ON_DEVICE
from benchtasks.request import cases
from benchtasks.request.base import ModelSpec, Request
from benchtasks.results.model import Notice
from benchtasks.runtimes import RUNTIMES


def split(model: ModelSpec) -> tuple[str | None, str]:
    """A model's ref, if it names one, and its path."""
    if not model.path.startswith(IN_GIT):
        return None, model.path
    _, ref, path = model.path.split(":", 2)
    return ref, path


def at(model: ModelSpec, ref: str) -> ModelSpec:
    """The same model as another ref has it, under a name that says so."""
    path = split(model)[1]
    name = f"{model.name or os.path.basename(path)}@{_short(ref)}"
    return replace(model, path=f"{IN_GIT}{ref}:{path}", name=name)


def named(models: tuple[ModelSpec, ...]) -> tuple[ModelSpec, ...]:
    """Name those from git by their files, so that each commit continues their history.

    Only where that leaves two alike does a name get the ref too, and then the folders.
    """
    places = {split(model) for model in models if not model.name}
    files = Counter(os.path.basename(path) for _, path in places)
    in_refs = Counter((ref, os.path.basename(path)) for ref, path in places)

    def name(ref: str, path: str) -> str:
        file = os.path.basename(path)
        return (
            file
            if files[file] == 1
            else f"{path if in_refs[ref, file] > 1 else file}@{_short(ref)}"
        )

    return tuple(
        replace(model, name=name(ref, path)) if ref and not model.name else model
        for model in models
        for ref, path in [split(model)]
    )


def holds_a_runtime(request: Request) -> bool:
    """Whether --baseline is a commit of a runtime, as opposed to one of the models."""
    for own in (request.settings, *(model.values for model in request.models)):
        if own.get("source") or own.get("ref") or own.get("build_tool") == "buck":
            return True
    top = git.top_of(request.cwd)
    markers = [runtime.MARKER for runtime in RUNTIMES.values() if runtime.MARKER]
    return bool(top and any((top / marker).exists() for marker in markers))


def against_baseline(request: Request) -> Request:
    """The request, with each model beside its own self in the commit that --baseline names."""
    assert request.baseline
    repository = Repository.around(request.cwd)
    commit, models, new = repository.commit(request.baseline), [], []
    for number, model in enumerate(request.models):
        ref, path = split(model)
        name = model.name or cases.name(model, request.models)
        if path.startswith(ON_DEVICE) or not (within := repository.name_of(path)):
            cause = f"{path} is not in {repository.top}, so {request.baseline} has no other."
            raise BenchError("nothing-to-compare", cause, "Leave it out, or leave out --baseline.")
        candidate = replace(model, name=name, pair=number)
        baseline = at(candidate, request.baseline)
        if any(cases.axes_of(model, request).get("export", ())):
            candidate = replace(candidate, path=f"{IN_GIT}{ref or 'HEAD'}:{path}")
        elif not repository.files(commit, within):
            if not ref and not repository.files(repository.commit("HEAD"), within):
                cause = f"{within} isn't committed, so {request.baseline} has no other."
                hint = "Commit it, or give --export the command that makes it."
                raise BenchError("model-not-found", cause, hint)
            baseline = replace(candidate, name=f"{name} (new)")
            new.append(name)
        models += [baseline, candidate]
    message = f"{request.baseline} has no {' or '.join(new)}, so that is compared with itself."
    notices = (*request.notices, Notice("baseline-gone", message)) if new else request.notices
    return replace(request, models=tuple(models), notices=notices)


def _short(ref: str) -> str:
    return ref[:12] if re.fullmatch(r"[0-9a-f]{40,}", ref) else ref
