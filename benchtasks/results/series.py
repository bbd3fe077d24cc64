"""A history's rows as one series for each case, and what differed from one run to another."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from benchtasks.compat.parameters import MATRIX_COLUMNS
from benchtasks.results import metrics, naming, stats
from benchtasks.results.model import DeviceInfo, Notice
from benchtasks.results.rows import Row

Series = list[Row]  # one case's measurements, a row for each run, the oldest first

_SETTINGS = ("backends", "shape", "input_files", "data_files", *MATRIX_COLUMNS)
# What is told of a step, the likeliest cause first. Tags and settings follow.
_CAUSES = {
    "source_commit": "the runtime's commit",
    "model_commit": "the model's commit",
    "repo_commit": "commit",
    "model_path": "the model's path",
    "model_sha256": "model",
    "data_sha256": "weights",
    "input_sha256": "inputs",
    "runner_version": "the runtime's version",
    "runner_sha256": "runner",
    "device_build": "the device's build",
    "device_identity": "device",
    "host": "host",
    "processes": "processes",
}
_SHORT_HASH = 12
_IN_A_COMMIT = re.compile(r"^git:\w+:")


def of(rows: Sequence[Row]) -> list[Series]:
    """Group the rows that hold numbers, which come oldest first."""
    measured = [row for row in rows if row["status"] == "ok"]
    # A row from before there were series goes with the later ones of its case.
    known = {row["case_id"]: row["series_id"] for row in measured if row["series_id"]}
    found: dict[tuple[str, str], dict[str, list[Row]]] = {}
    for row in measured:
        key = row["series_id"] or known.get(row["case_id"]) or row["case_id"], device(row)
        key = key if row["series_id"] in (None, row["case_id"]) else (key[0], "")
        found.setdefault(key, {}).setdefault(row["run_id"], []).append(row)
    return [list(map(_as_one, runs.values())) for runs in found.values()]


def device(row: Row) -> str:
    return _device_name(str(row["device_id"]), row["runner_label"] or row["host"])


@cache
def _device_name(device_id: str, host: str | None) -> str:
    return naming.device_name(DeviceInfo(id=device_id, host=host))


def _as_one(repeats: list[Row]) -> Row:
    """A run's row for a case, from a history that has one for each process."""
    if len(repeats) == 1:
        return repeats[0]
    each = {name: [row.get(name) for row in repeats] for name in metrics.REGISTRY}
    known = {name: stats.all_known(values) for name, values in each.items()}
    medians = {name: stats.median(values) for name, values in known.items() if values}
    return repeats[0] | medians | {"processes": len(repeats)}


def settings(row: Row) -> dict[str, str]:
    """What was asked of a case, by the options' keys where it has those."""
    columns = (one for one in row if one in _SETTINGS or one.startswith("param_"))
    named = {MATRIX_COLUMNS.get(one) or one.removeprefix("param_"): row[one] for one in columns}
    return {key: text for key, value in named.items() if (text := naming.spell(value))}


def labels(every: Sequence[Series]) -> list[str]:
    """A name for each series, that tells it from the others."""
    places = [
        {key: text for key, text in settings(row).items() if key != "ref"}
        | {"model": str(row["model_name"]), "runtime": row["runtime"] or "", "device": device(row)}
        for *_, row in every
    ]
    return naming.shortest(places)


def differences(before: Row, after: Row) -> list[str]:
    """What differed between two runs of a case, such as "threads: 2 -> 4"."""
    old, new = dict(_setup(before)), dict(_setup(after))
    # These are blank in rows that an older release wrote, which tells of no change.
    unknown = {name for name in _CAUSES.values() if name not in old or name not in new}
    return [
        f"{name}: {old.get(name, 'none')} -> {new.get(name, 'none')}"
        for name in old | new
        if old.get(name) != new.get(name) and name not in unknown
    ]


def _setup(row: Row) -> Iterator[tuple[str, str]]:
    for column, name in _CAUSES.items():
        if text := _IN_A_COMMIT.sub("", naming.spell(row.get(column))):
            yield name, text[:_SHORT_HASH] if column.endswith(("_commit", "_sha256")) else text
    yield from _prefixed(row, "tags_", "tag ")
    yield from (asked := settings(row)).items()
    told = _prefixed(row, "effective_", "")
    yield from ((f"effective {key}", text) for key, text in told if asked.get(key) != text)


def _prefixed(row: Row, prefix: str, name: str) -> Iterator[tuple[str, str]]:
    for column, value in row.items():
        if column.startswith(prefix) and (text := naming.spell(value)):
            yield name + column.removeprefix(prefix), text


def restarts(every: Iterable[Series]) -> Iterator[Notice]:
    """A warning for each series that only takes another's place, since a setting was changed."""
    alike: dict[tuple[str, str, str], list[Series]] = {}
    for one in every:
        alike.setdefault((one[0]["model_name"], one[0]["runtime"], device(one[0])), []).append(one)
    for (model, _, where), group in alike.items():
        for first, *_ in group:
            began = naming.instant(first["started"]) or 0
            ends = [own[-1] for own in group if own[-1]["run_id"] != first["run_id"]]
            ended = [row for row in ends if (naming.instant(row["started"]) or 0) < began]
            changed = [_changed_settings(row, first) for row in reversed(ended)]
            if fewest := min(filter(None, changed), key=len, default=None):
                yield Notice(
                    "new-series",
                    f"{model} on {where} starts a new series at run {first['run_id']}, as a "
                    f"setting changed ({'; '.join(fewest)}). No step is looked for across that.",
                )


def _changed_settings(before: Row, after: Row) -> list[str]:
    old, new = settings(before), settings(after)
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    if "ref" in changed and "pairs" in old | new:  # the sides of comparisons make no series
        return []
    said = (key for key in changed if key not in ("ref", "repeats", "pairs", "margin"))
    return [f"{key}: {old.get(key, 'none')} -> {new.get(key, 'none')}" for key in said]
