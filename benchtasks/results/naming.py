"""Telling cases apart: within one result, and from one run to the next."""

from __future__ import annotations

import os
import re
from collections import Counter
from datetime import datetime
from itertools import zip_longest
from typing import Any

from msgspec.structs import replace

from benchtasks.compat.parameters import IN_SERIES_NAMES, MAKO_LABELS
from benchtasks.results.escaping import printable
from benchtasks.results.model import CaseResult, DeviceInfo, FileInfo, ModelInfo, Result
from benchtasks.results.tokens import COUNTS as TOKEN_COUNTS

# Parameters that label a run, or repeat a field of the case.
_NO_SETTINGS = {"backends", *MAKO_LABELS}
# The parameters in a dashboard's name. They are all part of the case id, so as stable as it is.
_NAMED = ("method", "threads", "cpus", "shape", "duration", "rate", *IN_SERIES_NAMES, *TOKEN_COUNTS)
# How many processes ran changes how well a latency is known, not what was measured.
_COUNTS = {"repeats", "pairs", "margin"}
_CHOSEN = ("warmup", "iterations")
_PLACES = ("source", "build_dir", "runner")
_AGAIN = re.compile(r" \(again(?: \d+)?\)")  # in the label of a case that is compared with itself
_ADDRESS = re.compile(r":\d+$|^ssh://|^emulator-|\._adb")
_ONLY_ON_ITS_HOST = re.compile(r"^local$|^emulator-|\blocalhost\b|\b127\.0\.0\.1\b")


def spell(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}={spell(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(spell, value))
    return "" if value is None else str(value)


def instant(timestamp: str | None) -> float | None:
    """Seconds since the epoch, by which runs from different time zones can be ordered."""
    try:
        return datetime.fromisoformat(timestamp or "").timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def origins(result: Result) -> list[Result]:
    """For each case, the run that measured it."""
    runs = {run.run_id: run for run in result.runs}
    return [runs.get(case.run_id, result) for case in result.cases]


def is_address(device_id: str) -> bool:
    """Whether the id says where a device is reached, and may lead to another tomorrow."""
    return bool(_ADDRESS.search(device_id))


def same_device(first: DeviceInfo, second: DeviceInfo) -> bool:
    """Whether two records may be of one device. Without identities, its hardware has to tell."""
    if first.identity and second.identity:
        return first.identity == second.identity
    return all(first.facts.get(key) == second.facts.get(key) for key in ("target", "model", "soc"))


def device_name(device: DeviceInfo) -> str:
    """A name for the device: `local` on two hosts is two, but a phone is the same anywhere."""
    if device.host and _ONLY_ON_ITS_HOST.search(device.id):
        return f"{device.id}@{device.host}"
    return device.id


def runtime_name(case: CaseResult) -> str:
    return " ".join(filter(None, (case.runtime, "+".join(case.backends))))


def inputs(model: ModelInfo) -> list[str]:
    """Each input's type and shape, after its name if it has one."""
    named = zip_longest(model.inputs or (), model.input_names[: len(model.inputs or ())])
    return [f"{name}: {spec}" if name else str(spec) for spec, name in named]


def warning_codes(case: CaseResult) -> list[str]:
    return list(dict.fromkeys(notice.code for notice in case.warnings))


def settings(case: CaseResult) -> dict[str, str]:
    spelled = {key: spell(case.params[key]) for key in sorted(case.params.keys() - _NO_SETTINGS)}
    return {key: text for key, text in spelled.items() if text}


def used(case: CaseResult, key: str) -> Any:
    """A parameter as it was given or, if it is a count that a comparison chose, as chosen."""
    is_chosen = key in _CHOSEN and case.params.get(key) is None
    return (case.effective if is_chosen else case.params).get(key)


def unchosen(case: CaseResult) -> dict[str, Any]:
    """Its effective settings, less the counts that a comparison chooses anew in each run."""
    chosen = {key for key in _CHOSEN if key in case.params and case.params[key] is None}
    return {key: value for key, value in case.effective.items() if key not in chosen}


def dimensions(case: CaseResult) -> dict[str, str]:
    """A case's place in the matrix."""
    files = {kind: spell([file.name for file in own]) for kind, own in case.files.items() if own}
    return {
        **{key: text for key, text in settings(case).items() if key not in _COUNTS},
        **files,
        "model": case.model.name,
        "device": device_name(case.device),
        "runtime": case.runtime or "",
        "backends": "+".join(case.backends) or spell(case.params.get("backends")).replace(",", "+"),
    }


def shortest(points: list[dict[str, str]]) -> list[str]:
    """Name each point by its model, its device if there are several, and the dimensions that
    tell that model's points apart."""
    bare = ("runtime", "backends")
    keys = dict.fromkeys(
        ["method", *bare, *(key for one in points for key in one if key != "device")]
    )
    models = [point.get("model", "") for point in points]
    rests = [""] * len(points)
    for key in keys:
        texts = [point.get(key, "") for point in points]
        if key in _PLACES:
            texts = _without_shared_folder(texts)
        values: dict[tuple[str, str], set[str]] = {}
        for model, rest, text in zip(models, rests, texts, strict=True):
            if text or key not in bare:  # these are unknown for a case that failed early
                values.setdefault((model, rest), set()).add(text)
        telling = {model for (model, _), own in values.items() if len(own) > 1}
        prefix = "" if key in bare else f"{key}="
        rests = [
            f"{rest} · {prefix}{text}" if text and model in telling else rest
            for model, rest, text in zip(models, rests, texts, strict=True)
        ]
    # The device comes in last, lest it hide a setting that varies with it, as between shards.
    devices = [point.get("device") for point in points]
    several = len(set(devices)) > 1
    return [
        printable(f"{model} · {device}{rest}" if several else model + rest)
        for model, device, rest in zip(models, devices, rests, strict=True)
    ]


def _without_shared_folder(paths: list[str]) -> list[str]:
    # Not commonpath, which refuses a mix of paths and URLs.
    shared = os.path.commonprefix([path for path in paths if path])  # noqa: RUF071
    return [path[shared.rfind("/") + 1 :] or path for path in paths]


def _file_names(cases: list[CaseResult], kind: str) -> list[str]:
    """Each case's files of a kind, with their folders where a name stands for several contents."""
    alike: dict[str, list[FileInfo]] = {}
    for file in (file for case in cases for file in case.files.get(kind, ())):
        alike.setdefault(file.name, []).append(file)
    longer: dict[str | None, str] = {}
    for files in alike.values():
        paths = sorted({file.path for file in files if file.path})
        if len(paths) > 1 and len({file.sha256 for file in files}) > 1:
            longer |= zip(paths, _without_shared_folder(paths), strict=True)
    return [
        spell([longer.get(file.path, file.name) for file in case.files.get(kind, ())])
        for case in cases
    ]


def labels(cases: list[CaseResult]) -> list[str]:
    """A short name for each case, which no other of these cases has."""
    points = [dimensions(case) for case in cases]
    for kind in {kind for case in cases for kind in case.files}:
        for point, text in zip(points, _file_names(cases, kind), strict=True):
            point[kind] = text
    names = [
        name + "".join(_AGAIN.findall(case.label.replace(case.model.name, "", 1)))
        for name, case in zip(shortest(points), cases, strict=True)
    ]
    ids: dict[str, set[str]] = {}
    for name, case in zip(names, cases, strict=True):
        ids.setdefault(name, set()).add(case.id)
    names = [
        f"{name} · {case.id}" if len(ids[name]) > 1 else name
        for name, case in zip(names, cases, strict=True)
    ]
    uses = Counter(names)
    return [
        f"{name} · {case.run_id}" if uses[name] > 1 else name
        for name, case in zip(names, cases, strict=True)
    ]


def beside_device(label: str, case: CaseResult) -> str:
    """A label for a table that has a column for the device."""
    model, device = printable(case.model.name), printable(device_name(case.device))
    return label.replace(f"{model} · {device}", model, 1)


def series(case: CaseResult, run: Result) -> str:
    """The name under which a case's history is kept. It depends on no other case.

    A device is named by what it is, not by its address. A runner label stands for identical
    hosts, any of which may take the job.
    """
    words = [case.model.name, runtime_name(case)]
    words += [f"{key}={text}" for key in _NAMED if (text := spell(case.params.get(key)))]
    what = printable(" ".join(filter(None, words)), keep="")[:160]
    if _goes_by_identity(case, run):
        return f"{what} on {printable(case.device.identity or '', keep='')[:60]} [{case.series_id}]"
    device = replace(case.device, host=run.runner_label or case.device.host)
    where = printable(device_name(device), keep="")[:60]
    return f"{what} on {where} [{case.id}]"


def _goes_by_identity(case: CaseResult, run: Result) -> bool:
    pooled = run.runner_label and _ONLY_ON_ITS_HOST.search(case.device.id)
    return case.series_id not in (None, case.id) and not pooled


def histories(result: Result) -> dict[str, list[int]]:
    """Each series' cases, oldest first, as indices into `result.cases`."""
    runs, cases = origins(result), result.cases
    order = sorted(range(len(runs)), key=lambda index: instant(runs[index].started) or 0)
    identified: dict[tuple[str, str], list[int]] = {}
    for index in order:
        if _goes_by_identity(cases[index], runs[index]):
            place = cases[index].id, device_name(cases[index].device)
            identified.setdefault(place, []).append(index)

    found: dict[str, list[int]] = {}
    for index in order:
        case, named_by = cases[index], index
        if not case.device.identity:  # it is older, or its device didn't answer
            peers = identified.get((case.id, device_name(case.device)), ())
            alike = (i for i in peers if same_device(case.device, cases[i].device))
            named_by = next(alike, index) if case.device.facts or not peers else peers[-1]
        found.setdefault(series(cases[named_by], runs[named_by]), []).append(index)
    return found


def over_time(result: Result) -> list[list[int]]:
    """As `histories`, but a case stays one where its model went to another backend."""
    runs = origins(result)
    found: dict[str, list[int]] = {}
    for name, indices in histories(result).items():
        found.setdefault(name.rpartition(" on ")[2], []).extend(indices)
    return [sorted(own, key=lambda at: instant(runs[at].started) or 0) for own in found.values()]


def newest(result: Result) -> list[int]:
    """Each case's newest measurement, as indices into `result.cases` in their order."""
    return sorted(indices[-1] for indices in over_time(result))


def latest(result: Result) -> dict[str, CaseResult]:
    """Each series' newest case, even a failed one: an older number must not pass for news."""
    return {name: result.cases[indices[-1]] for name, indices in histories(result).items()}
