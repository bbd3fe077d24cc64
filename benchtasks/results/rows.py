"""A result as flat rows, which the json, csv and sqlite sinks and the Python API share."""

from __future__ import annotations

import hashlib
import re
from typing import Any

import msgspec
from msgspec import Struct

from benchtasks.compat.parameters import MATRIX_COLUMNS
from benchtasks.results import budgets, findings, metrics, naming, released
from benchtasks.results.model import CaseResult, Comparison, Result

Row = dict[str, Any]

# The columns of every row. Parameters, effective settings and tags follow as they occur.
COLUMNS = (
    *("run_id", "case_id", "status", "model_name", "runtime", "backends", "device_id", "host"),
    *MATRIX_COLUMNS,
    *("repeat", "processes", "count", "sample_kind"),
    *released.COLUMNS,
    *("error", "error_message", "warnings", "model_sha256", "runner_sha256"),
    *("device_kind", "runner_label", "project", "run_label", "started"),
)
# Columns that came after the first release. They follow the metrics, so that no other column moves.
LATER = (
    *("device_identity", "series_id", "input_shapes", "input_files", "input_sha256"),
    *("data_files", "data_sha256", "expect_files", "expect_sha256"),
    *("shape", "input_names", "budgets_unmet", "budget_outcomes"),
    *("baseline_id", "verdict", "ratio", "worse"),
    *("repo_commit", "source", "source_commit", "runner_version", "device_build"),
    *("model_path", "model_commit", "device_model", "has_sensors"),
)
FILE_COLUMNS = {"inputs": "input", "data": "data", "expect": "expect"}  # how their names begin
RAW = ("warmup_ms", "samples_ms")
_COPY_FROM_GIT = re.compile(r"^.*/models/[0-9a-f]{32}/files/")  # its folder in the cache
_FIXED = {*COLUMNS, *LATER, *RAW}


class Shape(Struct, frozen=True):
    """What rows hold."""

    aggregate: bool = True  # a row per case; otherwise per repeat
    include_raw: bool = False


def of(result: Result, aggregate: bool = True, include_raw: bool = False) -> list[Row]:
    """The rows. Each has every column, and None for what is unknown."""
    return build(result, Shape(aggregate, include_raw))[1]


def build(result: Result, shape: Shape) -> tuple[list[str], list[Row]]:
    """The columns and the rows."""
    rows, measured = [], dict.fromkeys(metrics.REGISTRY)
    judged = {sides.candidate: sides.comparison for sides in findings.sides(result)}
    for index, (case, run) in enumerate(zip(result.cases, naming.origins(result), strict=True)):
        identity = _identity(case, run) | (_verdict(judged[index]) if index in judged else {})
        measured |= dict.fromkeys(name for name in case.metrics if name not in _FIXED)
        if case.status != "ok":
            rows.append(identity)
        elif shape.aggregate or not case.processes:
            rows.append(_numbers(case, shape) | identity)
        else:
            for repeat, process in enumerate(case.processes):
                own = {"repeat": repeat, "started": process.started or run.started}
                numbers = _numbers(metrics.of_process(case, process), shape)
                rows.append(numbers | identity | own | _prefixed("effective", process.effective))
    varying = {name for row in rows for name in row}.difference(_FIXED, measured)
    later = dict.fromkeys([*metrics.REGISTRY, *LATER, *measured])
    columns = [*COLUMNS, *sorted(varying), *(RAW if shape.include_raw else ()), *later]
    return columns, [{name: row.get(name) for name in columns} for row in rows]


def scalar(value: Any) -> Any:
    """A list or a mapping as JSON text, for formats whose cells hold neither."""
    return msgspec.json.encode(value).decode() if isinstance(value, list | tuple | dict) else value


def _prefixed(prefix: str, values: dict[str, Any]) -> Row:
    return {f"{prefix}_{key}": value for key, value in values.items()}


def _identity(case: CaseResult, run: Result) -> Row:
    shown = {*MATRIX_COLUMNS.values(), "backends", "shape"}
    unmet = [one.metric for one in case.budgets if not one.met]
    return {
        "run_id": case.run_id,
        "case_id": case.id,
        "status": case.status,
        "model_name": case.model.name,
        "runtime": case.runtime,
        "backends": ",".join(case.backends) or None,
        "device_id": case.device.id,
        "host": case.device.host,
        **{column: naming.used(case, key) for column, key in MATRIX_COLUMNS.items()},
        "error": case.error and case.error.code,
        "error_message": case.error and case.error.message,
        "warnings": ",".join(naming.warning_codes(case)) or None,
        "model_sha256": case.model.sha256,
        "runner_sha256": case.runner.sha256,
        "device_identity": case.device.identity,
        "device_model": case.device.facts.get("model"),
        "has_sensors": findings.has_sensors(case),
        "series_id": case.series_id or case.id,
        **_inputs(case, run),
        **_origins(case, run),
        "budgets_unmet": ",".join(unmet) or None,
        "budget_outcomes": "; ".join(map(budgets.sentence, case.budgets)) or None,
        "device_kind": case.device.kind,
        "runner_label": run.runner_label,
        "project": run.name,
        "run_label": run.label,
        "started": run.started,
        **_prefixed("param", {k: v for k, v in case.params.items() if k not in shown}),
        **_prefixed("effective", case.effective),
        **_prefixed("tags", run.tags | case.tags),
    }


def _origins(case: CaseResult, run: Result) -> Row:
    """Where the model, the runner and the device's system came from."""
    build, facts = case.runner.build, case.device.facts
    system = ", ".join(str(facts[key]) for key in ("os", "kernel") if facts.get(key))
    return {
        "repo_commit": repo_commit(run.provenance),
        "source": _from_cwd(str(build.get("source")), run) if build.get("commit") else None,
        "source_commit": build.get("commit"),
        "runner_version": build.get("version"),
        "device_build": facts.get("fingerprint") or system or None,
        "model_path": case.model.path and _from_cwd(case.model.path, run),
        "model_commit": case.model.commit,
    }


def repo_commit(provenance: dict[str, Any]) -> str | None:
    """The commit of the repository that a run was started in."""
    described = provenance.get("git")
    return described.get("commit") if isinstance(described, dict) else None


def _from_cwd(path: str, run: Result) -> str:
    cwd = run.request.get("cwd")
    return "." if path == cwd else path.removeprefix(f"{cwd}/")


def _verdict(comparison: Comparison) -> Row:
    """A candidate's comparison with its baseline."""
    return {
        "baseline_id": comparison.baseline,
        "verdict": None if comparison.error else comparison.verdict,
        "ratio": comparison.ratio,
        "worse": findings.worse(comparison) or None,
    }


def _inputs(case: CaseResult, run: Result) -> Row:
    """What the model was given: shapes, and files by their paths from the run's working folder."""
    row: Row = {"input_shapes": "; ".join(map(str, case.model.inputs or ())) or None}
    row["shape"] = case.params.get("shape")
    row["input_names"] = "; ".join(case.model.input_names) or None
    for role, prefix in FILE_COLUMNS.items():
        files = case.files.get(role, [])
        paths = (_from_cwd(file.path or file.name, run) for file in files)
        row[f"{prefix}_files"] = "; ".join(_COPY_FROM_GIT.sub("", one) for one in paths) or None
        row[f"{prefix}_sha256"] = _digest([file.sha256 or "" for file in files])
    return row


def _digest(hashes: list[str]) -> str | None:
    """One hash for some files in their order, if each one's is known."""
    if not hashes or not all(hashes):
        return None
    return hashes[0] if len(hashes) == 1 else hashlib.sha256(ascii(hashes).encode()).hexdigest()


def _numbers(case: CaseResult, shape: Shape) -> Row:
    known = released.numbers(case)
    row = {
        **{name: one.value for name, one in metrics.of(case).items()},
        **{column: known.get(key) for column, key in released.COLUMNS.items()},
        "processes": len(case.processes),
        "count": known.get("count"),
        "sample_kind": next((one.sample_kind for one in case.processes if one.samples_ms), None),
    }
    for name in RAW if shape.include_raw else ():
        series = [times for one in case.processes if (times := getattr(one, name)) is not None]
        row[name] = [ms for times in series for ms in times] if series else None
    return row
