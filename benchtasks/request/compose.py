"""Lays the sources of a request over each other.

From weakest to strongest: the environment, a noxfile's defaults, the experiment file, the defaults
of a script whose own options were used, and the command line.
"""

from __future__ import annotations

import os
from pathlib import Path

from msgspec.structs import replace

from benchtasks.compat import scripts
from benchtasks.devices.base import DeviceSpec
from benchtasks.errors import BenchError
from benchtasks.options import split_named
from benchtasks.request import arguments, cases, committed
from benchtasks.request.base import WILDCARDS, Request, Values
from benchtasks.request.table import CASE_KEYS, OPTIONS, RUNNER_CACHE

_ORIGINS = ({"source", "ref"}, {"build_dir"}, {"runner"}, {"sdk_version"})
_MAPS = {key for key, option in OPTIONS.items() if option.many in ("map", "map-axis")}


def compose(given: Values, cwd: Path, defaults: Values, comparing: bool = False) -> Request:
    """The request that the options `given` make. `comparing` chooses among a replay's cases."""
    _refuse_clashes(given)
    typed, of_noxfile = frozenset(given), frozenset(defaults)
    defaults = _from_environment(cwd) | defaults
    filed: Values = {}
    if config := given.get("config", defaults.get("config")):
        from benchtasks.request import experiment

        scan = "models" not in given and not given.get("job_matrix")
        filed = experiment.load(Path(config), cwd, scan=scan)
    weaker, said = _over(defaults, filed), filed | given
    for script in scripts.translate(_over(weaker, given), cwd):
        given = _with_script(script, given, cwd)

    values = _over(_yielding(weaker, given), given)
    values["models"] = tuple(
        replace(model, values=_implied(_yielding(model.values, given), values))
        for model in committed.named(values.get("models", ()))
    )
    if values.get("metrics"):
        values.setdefault("fail_on_regression", True)
    values["devices"] = _bridged(_described(values, weaker, given), values.get("bridge"))
    values["written"] = {
        (key, model): name
        for (key, model), name in filed.get("written", {}).items()
        if key not in given and (model or key in values)
    }
    keys = frozenset([*given, *cases.axes({"defines": given.get("defines", {})})])
    request = Request(
        cwd=str(cwd),
        given=typed,
        defaulted=frozenset((of_noxfile & values.keys()) - filed.keys() - given.keys()),
        given_axes=keys & {"models", "devices", *cases.axes(_per_case(given))},
        wants_comparison=any(map(said.get, ("pairs", "fail_on_regression", "metrics"))),
        settings=_per_case(_implied(values, values)),
        **{key: value for key, value in values.items() if key in Request.__struct_fields__},
    )
    if "replay" not in given:
        return request
    from benchtasks.request import replay

    return replay.apply(request, given["replay"], comparing, keys)


def all_settings(request: Request) -> list[Values]:
    return [request.settings, *(model.values for model in request.models)]


def files_read(request: Request) -> list[str]:
    """The files and folders that it names as input."""
    given = [model.path for model in request.models] + [request.config, request.replay]
    for values in all_settings(request):
        for key in ("inputs", "data", "expect", "etrecords", "runner"):
            for choice in cases.axes(values).get(key, ()):
                given += [choice] if isinstance(choice, str) else choice
    return [split_named(path)[1] for path in given if path]


def _from_environment(cwd: Path) -> Values:
    if not (named := os.environ.get(RUNNER_CACHE)):
        return {}
    try:
        return {"runner_cache": arguments.shape(OPTIONS["runner_cache"], [named], cwd)}
    except ValueError as error:
        cause = f"{RUNNER_CACHE} must be {error}."
        raise BenchError("bad-value", cause, "Correct the variable, or unset it.") from None


def _refuse_clashes(given: Values) -> None:
    """A result must not record what had no part in the runner."""
    supplied = [key for key in ("runner", "build_dir") if key in given]
    building = [key for key in ("source", "ref", "defines", "sdk_version") if key in given]
    if supplied and (clashing := supplied[1:] + building):
        used, unused = (OPTIONS[key].flags[0] for key in (supplied[0], clashing[0]))
        cause = f"{used} names a runner that is already built, so {unused} would have no effect."
        raise BenchError("options-clash", cause, "Leave one of them out.")


def _implied(own: Values, of_all: Values) -> Values:
    """`own`, with the profile that an ETRecord asks for unless profiling is switched off."""
    return {"etdump": of_all.get("etdump", True)} | own if own.get("etrecords") else own


def _per_case(values: Values) -> Values:
    return {key: value for key, value in values.items() if key in CASE_KEYS}


def _described(values: Values, weaker: Values, given: Values) -> tuple[DeviceSpec, ...]:
    """The devices. One that is picked from the file's keeps its key, password and store."""
    known = {device.name: device for device in weaker.get("devices", ())}
    devices = (known.get(device.name, device) for device in values.get("devices", ()))
    return tuple(replace(d, push_dir=None) if "push_dir" in given else d for d in devices)


def _over(lower: Values, upper: Values) -> Values:
    named = {key: lower[key] | upper[key] for key in lower.keys() & upper.keys() & _MAPS}
    return lower | upper | named


def _yielding(values: Values, given: Values) -> Values:
    """`values` less what the command line overrides. One way to get a runner ousts the others."""
    others = [keys for keys in _ORIGINS if not keys & given.keys()]
    ousted = set().union(*others) if len(others) < len(_ORIGINS) else set()
    kept = {key: value for key, value in values.items() if key not in ousted | given.keys()}
    for key in values.keys() & given.keys() & _MAPS:
        kept[key] = {name: v for name, v in values[key].items() if name not in given[key]}
    return kept


def _with_script(script: Values, given: Values, cwd: Path) -> Values:
    models = arguments.shape(OPTIONS["models"], script.get("models", ()), cwd)
    added = {"models": models, "sinks": script.get("sinks", ())}
    return script | given | {k: given.get(k, ()) + more for k, more in added.items() if more}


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
