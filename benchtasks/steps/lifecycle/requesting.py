"""From some sessions and the options given to them, to a request and the steps that serve it.

Only here does it matter which options were given directly.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.request import arguments, committed, compose, unused
from benchtasks.request.base import Request, Texts, Values
from benchtasks.request.table import GROUPS, OPTIONS, RUNTIME_KEYS
from benchtasks.results.model import Notice
from benchtasks.steps import table
from benchtasks.steps.lifecycle import opening, resuming
from benchtasks.steps.table import STEPS, Step, include

_OF_EVERY_COMMAND = ("config", "args", "log_format", "fail_on")
# What a command uses when it is given stored runs or dumps in place of models.
_OF_FILES = ("models", "output", "tags", "runner_label", "sinks", "aggregate", "include_raw")
_OF_STORED_RUNS = ("threshold", "fail_on_regression", "metrics", "budgets")
_OF_DUMPS = ("warmup", "etdump", "etrecords")
_SUSTAINED_PAIRS = 2  # the fewest that give an interval, as each may take minutes
_BUNDLES = {table.EVERYTHING: OPTIONS.keys(), table.OF_RUNTIMES: RUNTIME_KEYS} | {
    title: [option.key for option in group if option.key != "publish"]  # which needs a bundle
    for title, group in GROUPS.items()
    if title not in OPTIONS
}


def request_for(
    sessions: Sequence[str], texts: Texts, words: Sequence[str] | None, cwd: Path, defaults: Values
) -> tuple[Request, list[Step]]:
    """Compose the request. `words` say the same as `texts`, if a command line can."""
    selected, given = [STEPS[name] for name in sessions], arguments.values(texts, cwd)
    stored = resuming.stored_run(given, selected) if "resume" in given else None
    typed = given  # a stored run has already warned of its own options
    if stored:
        texts, given = stored.texts, stored.given | given
        words, cwd = stored.recorded.arguments, Path(stored.recorded.cwd)
    implied = {"etdump": True} if include(selected, "profile") else {}
    request = compose.compose(given | implied, cwd, defaults, include(selected, "compare"))
    if stored:
        request = resuming.going_on(request, stored)

    named = given.keys() | ({"devices"} if "bridge" in given else set())
    indirect: Values = {key: () for step in selected for key in step.direct if key not in named}
    steps = selected if selected[0].alone else _steps(request, selected, given)
    if _takes_baseline(request, steps):
        request = replace(committed.against_baseline(request), wants_comparison=True)
    if any(step.searches for step in steps):
        request = replace(request, searching=True, pairs=None, fail_on_regression=False, metrics=())
    elif request.pairs is None and any(
        own.get("duration") for own in compose.all_settings(request)
    ):
        request = replace(request, pairs=_SUSTAINED_PAIRS)
    return replace(
        request,
        arguments=None if words is None else tuple(words),
        options=texts,
        session=next((s for s in steps if s.work == "compare"), selected[-1]).name,
        notices=(*request.notices, *_unused(request, steps, typed)),
        **indirect,
    ), steps


def _takes_baseline(request: Request, steps: Sequence[Step]) -> bool:
    """Whether --baseline makes the sides of these steps' comparisons out of the models."""
    compares = any(step.name in ("compare", "plan") for step in steps) and not request.job_matrix
    return bool(request.baseline) and compares and not committed.holds_a_runtime(request)


def options_of(sessions: Iterable[str]) -> set[str]:
    """The keys of the options that these sessions use, or the sessions that they require."""
    doing = [name for session in sessions for name in (session, *STEPS[session].repeats)]
    steps = [STEPS[name] for session in doing for name in table.with_requirements(session)]
    names = [*_OF_EVERY_COMMAND, *(name for step in steps for name in step.options)]
    keys = {key for name in names for key in _BUNDLES.get(name, [name])}
    return keys | {"models"} if any(step.operands for step in steps) else keys


def _steps(request: Request, selected: list[Step], given: Values) -> list[Step]:
    """The selected steps, and the profile's, which Nox wouldn't reach."""
    if request.replayed and request.replayed.comparing:  # it stays a comparison
        selected = [STEPS["compare"] if step.work == "measure" else step for step in selected]
    if len(timing := [step.name for step in selected if step.work in ("measure", "compare")]) > 1:
        hint = "Run one at a time; compare takes --etdump too."
        raise BenchError("sessions-clash", f"{' and '.join(timing)} can't share a run.", hint)
    if len(selected) > 1 and (own := next((step for step in selected if step.repeats), None)):
        cause = (
            f"{own.name} builds and pushes for itself, so it shares a run with no other session."
        )
        raise BenchError("sessions-clash", cause, "Run it alone.")
    gates = [OPTIONS[key].flag for key in ("fail_on_regression", "metrics") if given.get(key)]
    if include(selected, "measure") and gates:
        cause = f"bench gives no verdict, so {gates[0]} would never fail."
        raise BenchError("options-clash", cause, "Use the compare session.")
    traced = any(each.get("etdump") for each in compose.all_settings(request))
    if traced and selected[-1].work in ("measure", "compare") and not selected[-1].repeats:
        return [*selected, STEPS["etdump-inspect"]]
    return selected


def _unused(request: Request, steps: list[Step], given: Values) -> list[Notice]:
    """Warn of given options, and of an experiment's gate, that the command has no use for."""
    command = next((step for step in steps if step.work in ("measure", "compare")), steps[-1])
    used = options_of([command.name, *(s.name for s in steps if s.work != "profile")])
    flags = [OPTIONS[key].flag for key in given if key not in used]
    notices = [Notice("option-unused", f"{f} has no effect on {command.name}.") for f in flags]
    idle = _idle(request, steps, command)
    notices += unused.warnings({key: why for key, why in idle.items() if key in used}, request)
    if command.name not in ("report", "history", "clean") and "models" in used:
        notices += unused.of_other_runtimes(request)
    if command.work == "measure" and request.wants_comparison and request.fail_on_regression:
        message = "fail_on_regression has no effect on bench; use compare."
        notices.append(Notice("option-unused", message))
    return notices


def _idle(request: Request, steps: list[Step], command: Step) -> dict[str, str]:
    """The command's options that do nothing in this request, each with the reason."""
    comparing = command.work == "compare"
    if not command.alone and opening.given_files(request, steps):
        used = {*_OF_EVERY_COMMAND, *_OF_FILES, *(_OF_STORED_RUNS if comparing else _OF_DUMPS)}
        return {key: "nothing is run for stored files" for key in OPTIONS if key not in used}
    of_runtime = {"baseline": "this is a runtime's repository or source; give --ref twice instead"}
    idle = {} if any(model.pair is not None for model in request.models) else of_runtime
    if command.name != "plan":
        return idle | unused.without_partners(request, comparing)
    if request.job_matrix:  # the options are for its jobs
        return {}
    idle = dict.fromkeys([*idle, "labels"], "there is no --job-matrix")
    return idle | unused.without_partners(request, request.wants_comparison)
