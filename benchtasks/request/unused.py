"""The options that a command takes, but that none of its cases has a use for."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from itertools import chain

from benchtasks.compat import scripts
from benchtasks.request import cases, compose, wording
from benchtasks.request.base import Request
from benchtasks.request.table import OPTIONS, OWNERS
from benchtasks.results.model import Notice

# The scripts' keys stand for general options.
_OWNERS = {key: names for key, names in OWNERS.items() if key not in scripts.KEYS}


def warnings(reasons: Mapping[str, str], request: Request) -> list[Notice]:
    """Warn of those among these options that were given directly."""
    return [
        _notice(wording.name(key, request), reason)
        for key, reason in reasons.items()
        if key in request.given
    ]


def of_other_runtimes(request: Request) -> Iterator[Notice]:
    """Warn of runtimes that take no model, and of the options of those that run no case."""
    running: dict[str, set[str | None]] = {}
    for model in request.models:
        asked = (request.settings | model.values).get("runtime", ())
        chosen = cases.runtimes(asked, cases.able_to_load(model.path))
        running.setdefault(model.path, set()).update(chosen)
    in_use = set().union(*running.values())
    if not any(in_use):
        return
    said = [(key, None) for key in OPTIONS if key in request.given] + list(request.written)
    for key, path in said:
        used = in_use if path is None else running.get(path)
        if key in _OWNERS and used and used.isdisjoint(_OWNERS[key]):
            others = ", ".join(sorted(filter(None, used)))
            reason = f"it is for the runtime {' or '.join(_OWNERS[key])}, not {others}"
            yield _notice(wording.name(key, request, path), reason)
    for name in request.settings.get("runtime", ()) if "runtime" in request.given else ():
        if name not in in_use:
            yield _notice(f"--runtime {name}", "it reads none of the models")


def without_partners(request: Request, comparing: bool) -> dict[str, str]:
    """The options that only qualify another, which is missing; each with the reason."""

    def is_set(key: str) -> bool:
        return any(values.get(key) for values in compose.all_settings(request))

    inputs = chain(*cases.axes(request.settings).get("inputs", ()))
    checks = comparing or is_set("expect") or any(map(os.path.isdir, inputs))
    runs_once = checks or is_set("validate") or request.settings.get("warmup") != 0
    has_rows = any(kind in ("json", "csv", "sqlite") for kind, _ in request.sinks)
    bridged = [device for device in request.devices if not device.name.startswith("ssh://")]
    has_serial = any(device.name != "local" for device in bridged)
    is_from_git = request.good or any(model.is_from_git for model in request.models)
    needs = (
        (("rtol", "atol"), checks, "there is no --expect"),
        (("iterations",), not request.settings.get("duration"), "--duration takes its place"),
        (("keep_outputs",), runs_once, "with --warmup 0, no run gives its outputs"),
        (("aggregate", "include_raw"), has_rows, "there is no --sink of json, csv or sqlite"),
        (("bridge",), has_serial, "every device is local or reached over ssh"),
        (("allow_mismatch",), request.replay, "there is no --replay"),
        (("export",), is_from_git, "no model is from git, as git:REF:PATH is"),
        (("trust",), request.resumed, "there is no --resume"),
        (("max_time",), comparing or request.margin, "there is no --margin"),
        (("max_time",), not (comparing and request.pairs), "--pairs fixes how long it takes"),
    )
    missing = {key: reason for keys, met, reason in needs if not met for key in keys}
    return missing | scripts.without_partners(request.settings)


def _notice(option: str, reason: str) -> Notice:
    return Notice("option-unused", f"{option} has no effect: {reason}.")
