"""Lays the sources of a request over each other.

From weakest to strongest: the environment, a noxfile's defaults, the experiment file, the defaults
of a script whose own options were used, and the command line.
"""

from __future__ import annotations

import os
import socket
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from benchtasks.compat import scripts
from benchtasks.devices.base import DeviceSpec
from benchtasks.errors import BenchError
from benchtasks.request import arguments, cases
from benchtasks.request.base import Request, Values
from benchtasks.request.table import CASE_KEYS, OPTIONS, RUNNER_CACHE
from benchtasks.results import journal

# Device names that stand for whatever is attached.
WILDCARDS = ("", "adb", "sdb", "all")
_ORIGINS = ({"source", "ref"}, {"build_dir"}, {"runner"}, {"sdk_version"})
_MAY_CHANGE_ON_RESUME = frozenset(
    {"resume", "log_format", "sinks", "cleanup", "verify", "timeout", "cool_timeout", "store_cap"}
    | {"runner_cache"}
)


def compose(
    words: Sequence[str], cwd: Path, defaults: Values, sessions: Sequence[str] = ()
) -> Request:
    words = arguments.spliced(words)
    typed = arguments.parse(words, cwd)
    _refuse_clashes(typed)
    defaults = _from_environment(cwd) | defaults
    implied = {"etdump": True} if "etdump-inspect" in sessions else {}
    if "resume" in typed:
        return _resume(typed, defaults, sessions)
    return _replayed(_request(words, typed | implied, cwd, defaults), typed, sessions)


def all_settings(request: Request) -> list[Values]:
    return [request.settings, *(model.values for model in request.models)]


def files_read(request: Request) -> list[str]:
    """The files and folders that it names as input."""
    given = [model.path for model in request.models] + [request.config, request.replay]
    for values in all_settings(request):
        for key in ("inputs", "data", "expect", "runner"):
            for choice in cases.axes(values).get(key, ()):
                given += [choice] if isinstance(choice, str) else choice
    return [path for path in given if path]


def _from_environment(cwd: Path) -> Values:
    if not (named := os.environ.get(RUNNER_CACHE)):
        return {}
    try:
        return {"runner_cache": arguments.shape(OPTIONS["runner_cache"], [named], cwd)}
    except ValueError as error:
        cause = f"{RUNNER_CACHE} must be {error}."
        raise BenchError("bad-value", cause, "Correct the variable, or unset it.") from None


def _refuse_clashes(typed: Values) -> None:
    """A result must not record what had no part in the runner."""
    supplied = [key for key in ("runner", "build_dir") if key in typed]
    building = [key for key in ("source", "ref", "defines", "sdk_version") if key in typed]
    if supplied and (clashing := supplied[1:] + building):
        used, unused = (OPTIONS[key].flags[0] for key in (supplied[0], clashing[0]))
        cause = f"{used} names a runner that is already built, so {unused} would have no effect."
        raise BenchError("options-clash", cause, "Leave one of them out.")


def _replayed(request: Request, typed: Values, sessions: Sequence[str]) -> Request:
    if "replay" not in typed:
        return request
    from benchtasks.request import replay

    return replay.apply(request, typed["replay"], "compare" in sessions, request.typed)


def _request(words: Sequence[str], typed: Values, cwd: Path, defaults: Values) -> Request:
    filed: Values = {}
    if config := typed.get("config", defaults.get("config")):
        from benchtasks.request import experiment

        scan = "models" not in typed and not typed.get("job_matrix")
        filed = experiment.load(Path(config), cwd, scan=scan)
    values, said = _over(defaults, filed), filed | typed
    for script in scripts.translate(_over(values, typed), cwd):
        typed = _with_script(script, typed, cwd)
    described = {device.name: device for device in values.get("devices", ())}
    values = _over(_yielding(values, typed), typed)
    values["models"] = tuple(
        replace(model, values=_yielding(model.values, typed)) for model in values.get("models", ())
    )
    # A device that is picked from the file's keeps its key, password and store.
    devices = tuple(described.get(device.name, device) for device in values.get("devices", ()))
    values["devices"] = _bridged(devices, values.get("bridge"))
    return Request(
        cwd=str(cwd),
        arguments=tuple(words),
        typed=frozenset([*typed, *cases.axes({"defines": typed.get("defines", {})})]),
        wants_comparison=bool(said.get("pairs") or said.get("fail_on_regression")),
        settings={key: value for key, value in values.items() if key in CASE_KEYS},
        **{key: value for key, value in values.items() if key in Request.__struct_fields__},
    )


def _over(lower: Values, upper: Values) -> Values:
    named = {
        key: lower[key] | upper[key]
        for key in lower.keys() & upper.keys() & OPTIONS.keys()
        if OPTIONS[key].many in ("map", "map-axis")
    }
    return lower | upper | named


def _yielding(values: Values, typed: Values) -> Values:
    """`values` less what the command line overrides. One way to get a runner ousts the others."""
    others = [keys for keys in _ORIGINS if not keys & typed.keys()]
    ousted = set().union(*others) if len(others) < len(_ORIGINS) else set()
    kept = {key: value for key, value in values.items() if key not in ousted | typed.keys()}
    for key in values.keys() & typed.keys() & OPTIONS.keys():
        if OPTIONS[key].many in ("map", "map-axis"):
            kept[key] = {name: v for name, v in values[key].items() if name not in typed[key]}
    return kept


def _with_script(script: Values, typed: Values, cwd: Path) -> Values:
    models = arguments.shape(OPTIONS["models"], script.get("models", ()), cwd)
    added = {"models": models, "sinks": script.get("sinks", ())}
    return script | typed | {k: typed.get(k, ()) + more for k, more in added.items() if more}


def _bridged(devices: tuple[DeviceSpec, ...], bridge: str | None) -> tuple[DeviceSpec, ...]:
    if bridge and not devices:
        return (DeviceSpec(bridge),)
    if bridge != "sdb":
        return devices
    return tuple(
        d
        if "://" in d.name or d.name in ("local", *WILDCARDS)
        else replace(d, name=f"sdb://{d.name}")
        for d in devices
    )


def _resume(typed: Values, defaults: Values, sessions: Sequence[str]) -> Request:
    folder = Path(typed["resume"])
    result = journal.load(folder)
    if "arguments" not in result.request or result.provenance.get("host") != socket.gethostname():
        raise BenchError(
            "cannot-resume",
            f"{folder} doesn't hold a run that was started on this machine.",
            "Resume it where it began, or run its plan here with --replay.",
        )
    words, cwd = result.request["arguments"], Path(result.request["cwd"])
    first = arguments.parse(words, cwd)
    either = "plan" in sessions or "replay" in first  # a replayed comparison also runs as bench
    if (result.session == "compare") != ("compare" in sessions) and not either:
        cause = f"{folder} holds a run of {result.session}."
        raise BenchError("cannot-resume", cause, "Resume it with that session.")
    if result.session == "etdump-inspect":
        first["etdump"] = True
    for key in sorted(typed.keys() - _MAY_CHANGE_ON_RESUME):
        if typed[key] != first.get(key) and (key, typed[key]) != ("output", str(folder)):
            raise BenchError(
                "cannot-resume",
                f"A resumed run keeps its plan, so {(*OPTIONS[key].flags, key)[0]} can't change.",
                "Pass --resume alone, or start a new run.",
            )
    request = _replayed(_request(words, first | typed, cwd, defaults), first, sessions)
    # "Whatever is attached" means what was attached then.
    named = [device for device in request.devices if device.name not in WILDCARDS]
    wildcard = next((d for d in request.devices if d.name in WILDCARDS), DeviceSpec(""))
    found = [replace(wildcard, name=name) for name in result.request.get("found", ())]
    return replace(
        request,
        devices=(*named, *found) if found else request.devices,
        output=str(folder if os.path.isdir(folder) else folder.parent),
        resumed=result,
    )
