"""A SQLite history as results again. Their cases have every figure, but no samples."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import msgspec

from benchtasks.compat.parameters import MATRIX_COLUMNS
from benchtasks.errors import BenchError
from benchtasks.results import history, limits, metrics, released, series
from benchtasks.results.model import Result
from benchtasks.results.rows import FILE_COLUMNS, Row

_ONLY_THE_CODE = "The run's own result has the message; a history keeps only this code."
_COMPARED = ("baseline_run", "baseline", "candidate_run", "candidate", "threshold")


def runs(path: Path) -> list[Result]:
    """The history's runs, without their cases."""
    return _converted(path, [_run(row) for row in history.table(path, "runs")])


def results(path: Path) -> list[Result]:
    """A result for each of the history's runs."""
    rows = history.read(path, samples=False)
    measured = [row for own in series.of(rows) for row in own]
    kept = history.details(path)

    def details(row: Row, *key: str) -> dict[str, Any]:
        fields = _parsed(kept.get(history.item(*(row[column] for column in key)), "{}"))
        if not isinstance(fields, dict):
            raise _damaged(path, "a row of its details is no JSON object")
        return fields

    found = {r["run_id"]: _run(r) | details(r, "run_id") for r in history.table(path, "runs")}
    compared = history.table(path, "comparisons")
    judged_later = {(r["candidate_run"], r["candidate"]) for r in compared if not r["interleaved"]}
    for row in (*measured, *(row for row in rows if row["status"] != "ok")):
        run = found.setdefault(row["run_id"], {"run_id": row["run_id"], "started": row["started"]})
        case = _case(row) | details(row, "run_id", "case_id")
        # An older row has its budgets only in words, also those that failed nothing, as in `tune`.
        may_have_failed = run.get("error") or (row["run_id"], row["case_id"]) in judged_later
        if row.get("budgets_unmet") and "budgets" not in case and may_have_failed:
            case["warnings"].append(_failure("over-budget", _unmet(row)))
        run.setdefault("cases", []).append(case)
    changes = _changes(path)
    for row in compared:
        if run := found.get(row["candidate_run"], {}):
            whole = details(row, *_COMPARED) or {"metrics": changes.get(_sides(row), {})}
            run.setdefault("comparisons", []).append(whole | _comparison(row))
    return _converted(path, list(found.values()))


def _converted(path: Path, found: list[dict[str, Any]]) -> list[Result]:
    try:
        converted = msgspec.convert(found, list[Result], strict=False)
        limits.check(converted)
    except (msgspec.ValidationError, ValueError) as error:
        raise _damaged(path, error) from error
    return converted


def _damaged(path: Path, cause: object) -> BenchError:
    hint = "From run folders, report can write a history anew."
    return BenchError("result-damaged", f"{path} is damaged ({cause}).", hint)


def _parsed(cell: object) -> Any:
    try:
        return json.loads(cell) if isinstance(cell, str) else None
    except (ValueError, RecursionError):
        return None


def _failure(code: object, message: object = None) -> dict[str, object] | None:
    return {"code": code, "message": message or _ONLY_THE_CODE, "hint": ""} if code else None


def _run(row: Row) -> dict[str, Any]:
    return {
        **{key: row[key] for key in ("run_id", "started", "finished", "command", "runner_label")},
        "name": row["project"],
        "label": row["run_label"],
        "shard": _parsed(row["shard"]),
        "error": _failure(row["error"]),
        "tags": _parsed(row["tags"]) or {},
        "provenance": _parsed(row["provenance"]) or {},
    }


def _case(row: Row) -> dict[str, Any]:
    def prefixed(prefix: str) -> dict[str, Any]:
        own = (key for key in row if key.startswith(prefix) and row[key] is not None)
        return {key.removeprefix(prefix): row[key] for key in own}

    def known(**columns: str) -> dict[str, Any]:
        return {key: row[column] for key, column in columns.items() if row.get(column) is not None}

    figures = known(**{key: column for column, key in released.COLUMNS.items()})
    interval = (figures["low"], figures["high"]) if {"low", "high"} <= figures.keys() else None
    stats = {f"{key}_ms": value for key, value in figures.items()} | known(count="count")
    measured = {
        name: {"value": row[name], "unit": metric.unit, "better": metric.better}
        | ({"ci": interval} if metric is metrics.LATENCY else {})
        for name, metric in metrics.REGISTRY.items()
        if row.get(name) is not None
    }
    build = known(source="source", commit="source_commit", version="runner_version")
    # Not "model", by which rows that are too old to have it would seem to be of another device.
    facts = known(fingerprint="device_build", name="device_model", has_sensors="has_sensors")
    asked = known(shape="shape", **{key: column for column, key in MATRIX_COLUMNS.items()})
    return {
        **known(id="case_id", run_id="run_id", series_id="series_id", status="status"),
        "error": _failure(row["error"], row["error_message"]),
        "warnings": [_failure(code) for code in str(row["warnings"] or "").split(",") if code],
        "model": known(
            name="model_name", sha256="model_sha256", path="model_path", commit="model_commit"
        ),
        "runner": {"sha256": row["runner_sha256"], "build": build},
        "runtime": row["runtime"],
        "backends": [name for name in str(row["backends"] or "").split(",") if name],
        "device": known(id="device_id", kind="device_kind", host="host", identity="device_identity")
        | {"facts": facts},
        "params": asked | prefixed("param_"),
        "effective": prefixed("effective_"),
        "files": {
            role: own for role, prefix in FILE_COLUMNS.items() if (own := _files(row, prefix))
        },
        "tags": {key: str(value) for key, value in prefixed("tags_").items()},
        "stats": stats | {"ci_ms": interval, **known(throughput_fps="throughput_fps")},
        "metrics": measured,
    }


def _unmet(row: Row) -> str:
    outcomes = str(row.get("budget_outcomes") or row["budgets_unmet"]).split("; ")
    return "; ".join(one for one in outcomes if ", met, by " not in one)


def _files(row: Row, prefix: str) -> list[dict[str, Any]]:
    """A row has one hash for all its files of a kind, which is a file's own only if it is alone."""
    paths = list(filter(None, str(row.get(f"{prefix}_files") or "").split("; ")))
    digest = row.get(f"{prefix}_sha256") if len(paths) == 1 else None
    return [{"name": Path(path).name, "path": path, "sha256": digest} for path in paths]


def _comparison(row: Row) -> dict[str, Any]:
    return row | {"ci": _interval(row), "error": _failure(row["error"])}


def _changes(path: Path) -> dict[tuple[object, ...], dict[str, Any]]:
    """Each comparison's verdicts by metric, for those that are too old to be kept whole."""
    found: dict[tuple[object, ...], dict[str, Any]] = {}
    for row in history.table(path, "comparison_metrics"):
        if metric := metrics.REGISTRY.get(row["metric"]):
            found.setdefault(_sides(row), {})[metric.name] = row | {
                "baseline": row["baseline_value"],
                "candidate": row["candidate_value"],
                "ci": _interval(row),
                "unit": metric.unit,
            }
    return found


def _sides(row: Row) -> tuple[object, ...]:
    return tuple(row[column] for column in _COMPARED)


def _interval(row: Row) -> tuple[object, object] | None:
    return None if row["ci_low"] is None else (row["ci_low"], row["ci_high"])
