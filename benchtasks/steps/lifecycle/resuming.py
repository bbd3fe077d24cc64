"""Going on with an interrupted run: finished cases stay as they are, and the rest start again."""

from __future__ import annotations

import socket
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from benchtasks.cache import digests
from benchtasks.devices.base import DeviceSpec
from benchtasks.engine import variants
from benchtasks.engine.planning import PlannedCase
from benchtasks.errors import BenchError
from benchtasks.private import public
from benchtasks.progress import SILENT
from benchtasks.request import arguments, own_runtimes
from benchtasks.request.base import WILDCARDS, Request, Texts, Values
from benchtasks.request.table import OPTIONS
from benchtasks.results import journal
from benchtasks.results.model import CaseResult, Notice, Result
from benchtasks.results.ranking import is_open_ended
from benchtasks.steps.lifecycle import ownership
from benchtasks.steps.run import Run
from benchtasks.steps.table import STEPS, Step, include

# Failures that say nothing about a case: what it had measured by then still counts.
MISHAPS = frozenset(
    {
        *("interrupted", "device-lost", "device-not-found", "device-timeout", "lease-lost"),
        *("store-changed", "device-full", "host-disk-full"),
    }
)
_MAY_CHANGE = frozenset(
    {"resume", "log_format", "sinks", "cleanup", "verify", "timeout", "cool_timeout", "store_cap"}
    | {"runner_cache", "trust"}
)
_USABLE_WITHOUT_SECRETS = {"source", "runner_cache", "tags"}


_OUTDATED = Notice(
    "changed-since",
    "The model, its inputs or its expected outputs have changed since this case was measured, so "
    "its numbers are those of the old files. Start a new run to measure the new ones.",
)


class _Recorded(Struct, frozen=True):
    """A result's `request`, as far as resuming needs it."""

    cwd: str
    arguments: list[str] | None
    options: Texts | None = None  # an older result has only the arguments
    withheld: list[str] = []  # the options whose secrets weren't stored
    found: list[str] | None = None  # the devices that were attached
    switched: list[str] = []  # the runtimes that took over from a format's default


class StoredRun(Struct, frozen=True):
    """An interrupted run, and what it was asked."""

    result: Result
    folder: Path
    recorded: _Recorded
    texts: Texts
    given: Values


def stored_run(given: Values, steps: list[Step]) -> StoredRun:
    """Load the run that `given` names. Raises if these steps and options can't go on with it."""
    path = Path(given["resume"])
    result = journal.load(path)
    try:
        recorded = msgspec.convert(result.request, _Recorded)
    except msgspec.ValidationError:
        recorded = None
    if not recorded or result.provenance.get("host") != socket.gethostname():
        raise _refusal(
            f"{path} doesn't hold a run that was started on this machine.",
            "Resume it where it began, or run its plan here with --replay.",
        )
    texts, cwd = recorded.options or arguments.read(recorded.arguments or ()), Path(recorded.cwd)
    if unknown := texts.keys() - OPTIONS.keys():
        raise _refusal(f"{path} was run with the unknown {min(unknown)}.", "Upgrade benchtasks.")
    first = arguments.values(texts, cwd)

    session = STEPS.get(result.session or "")
    began = session and session.work
    either = steps[0].alone or "replay" in first  # a replayed comparison also runs as bench
    fits = session in steps if began == "compare" else not include(steps, "compare")
    if not fits and not either:
        raise _refusal(f"{path} holds a run of {result.session}.", "Resume it with that session.")
    if began == "profile":
        first["etdump"] = True
    unknown_paths = {"models"} & set(recorded.withheld)  # the cases' ids will vouch for them
    for key in sorted(given.keys() - _MAY_CHANGE - unknown_paths):
        is_its_folder = key == "output" and given[key] == str(path)
        if public(given[key]) != public(first.get(key)) and not is_its_folder:
            raise _refusal(
                f"A resumed run keeps its plan, so {_flag(key)} can't change.",
                "Pass --resume alone, or start a new run.",
            )
    if lacking := set(recorded.withheld) - _USABLE_WITHOUT_SECRETS - given.keys():
        flags = " and ".join(_flag(key) for key in sorted(lacking & OPTIONS.keys()))
        cause = f"{flags} held a password or a token, which wasn't stored."
        raise _refusal(cause, f"Pass {flags} again, beside --resume.")
    folder = path if path.is_dir() else path.parent
    if not given.get("trust") and not ownership.is_own(result):
        unconfirmed = {key: said for key, said in texts.items() if key not in given}
        ownership.refuse_effects(unconfirmed, recorded.found or [], recorded.cwd)
        ownership.refuse_links(folder)
    return StoredRun(result, folder, recorded, texts, first)


def going_on(request: Request, stored: StoredRun) -> Request:
    """The request, in the stored run's folder. "Whatever is attached" means what was then."""
    named = [device for device in request.devices if device.name not in WILDCARDS]
    wildcard = next((d for d in request.devices if d.name in WILDCARDS), DeviceSpec(""))
    found = [replace(wildcard, name=name) for name in stored.recorded.found or ()]
    devices = (*named, *found) if found else request.devices
    if stored.recorded.switched:
        request = own_runtimes.switched(request, stored.recorded.switched)
    return replace(request, devices=devices, output=str(stored.folder), resumed=stored.result)


def take_over(run: Run) -> None:
    """Put what the stored run had found out into the new plan's results."""
    stored = {case.id: case for case in run.result.cases}
    planned = {result.id for result in run.results.values()}
    if any(case.device.kind and case.id not in planned for case in stored.values()):
        raise _refusal(
            "The run's command no longer gives the cases it began with.",
            "Undo the change to its experiment file or model folders, or start a new run.",
        )
    if run.request.searching and stored:  # tune had found these to be the default over again
        run.leave_out({case for case in run.results if case.id not in stored})
    for group in run.plan.groups:
        earlier = {case: stored[case.id] for case in group if case.id in stored}
        if len(earlier) == len(group) and all(
            old.status == "ok" and (old.profile or "traced" not in case.builds)
            for case, old in earlier.items()
        ):
            run.results |= earlier
            for case, old in earlier.items():
                if _has_changed(case, old):
                    run.warn(case, [_OUTDATED])
                elif _OUTDATED in old.warnings:  # the files have been put back
                    old.warnings.remove(_OUTDATED)
            continue
        for case, old in earlier.items():  # its warnings come anew, from the processes it keeps
            new = run.results[case]
            new.processes, new.discarded = old.processes, old.discarded
            new.model.sha256, new.runner, new.files = old.model.sha256, old.runner, old.files
            if old.error and old.error.code not in MISHAPS:
                run.set_aside(case, f"the case then failed ({old.error.code})")
            elif is_open_ended(new) and old.status != "ok":  # nothing tells what it still lacks
                run.set_aside(case, "the comparison was interrupted")


def _has_changed(case: PlannedCase, old: CaseResult) -> bool:
    """Whether the files of a finished case are others by now, or gone."""
    if not case.reading:
        return True
    model = case.reading.model
    hashes = {
        role: [file.sha256 for file in own]
        for role, own in variants.files_of(case.case.settings, model, SILENT).items()
    }
    return (bool(model.files) and digests.tree(model.files).sha256 != old.model.sha256) or any(
        hashes.get(role, []) != [file.sha256 for file in old.files.get(role, ())]
        for role in ("inputs", "data", "expect")
    )


def _flag(key: str) -> str:
    return (*OPTIONS[key].flags, key)[0]


def _refusal(cause: str, hint: str) -> BenchError:
    return BenchError("cannot-resume", cause, hint)
