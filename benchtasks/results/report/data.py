"""All that the page shows, as JSON. Cases are referred to by their place in `cases`."""

from __future__ import annotations

from typing import Any

from msgspec.structs import asdict

from benchtasks.results import (
    causes,
    details,
    findings,
    metrics,
    naming,
    released,
    setups,
    standings,
    tokens,
)
from benchtasks.results.escaping import printable
from benchtasks.results.model import CaseResult, FileInfo, Result
from benchtasks.results.report import samples, studies

# Points for the iteration plots: shared out among the cases, within these bounds for each.
_POINTS, _FEWEST, _MOST = 200_000, 100, 2_000


def build(result: Result) -> dict[str, Any]:
    budget = min(max(_POINTS // max(len(result.cases), 1), _FEWEST), _MOST)
    labels = naming.labels(result.cases)
    return {
        "title": printable(findings.title(result)),
        "description": result.description,
        "answer": causes.of_bisection(result.bisect) if result.bisect else [],
        "started": naming.instant(result.started),
        "tags": result.tags,
        "errors": sum(run.error is not None for run in (result, *result.runs)),
        "failures": findings.failures(result),
        "warnings": findings.warnings(result),
        "comparisons": [_comparison(sides, labels) for sides in findings.comparisons(result)],
        "rankings": list(standings.of(result, labels)),
        "details": details.tables(result, labels),
        "rankingColumns": standings.COLUMNS,
        "rankingNumbers": len(standings.NUMBERS),
        "cases": [_case(*entry, budget) for entry in zip(result.cases, labels, strict=True)],
        "columns": list(released.REPORT_TABLE),
        "otherMetrics": findings.other_metrics(result.cases, released.REPORT_TABLE)[0],
        "order": _order(result),
        "sweeps": studies.sweeps(result),
        "trends": studies.trends(result),
        "conditions": studies.conditions(result),
        "runs": [_run(run) for run in result.runs or [result]],
        "devices": _devices(result),
        "runners": _runners(result),
    }


def _order(result: Result) -> list[int]:
    """The table's order: each case's newest measurement first, then the one before."""
    ages = {
        index: age
        for indices in naming.histories(result).values()
        for age, index in enumerate(reversed(indices))
    }
    return sorted(range(len(result.cases)), key=ages.__getitem__)


def _comparison(sides: findings.Sides, labels: list[str]) -> dict[str, Any]:
    one = sides.comparison
    return asdict(one) | {
        "verdict": "failed" if one.error else one.verdict,
        "names": sides.names(labels),
        "cases": [sides.baseline, sides.candidate],
        "remarks": findings.remarks(one),
        "worse": bool(findings.worse(one)),
    }


def _file(file: FileInfo) -> dict[str, Any]:
    return {"path": file.path or file.name, "sha256": file.sha256, "bytes": file.bytes}


def _case(case: CaseResult, label: str, budget: int) -> dict[str, Any]:
    known = released.numbers(case)
    texts = released.texts(released.REPORT_TABLE, known)
    return {
        "label": label,
        "name": naming.beside_device(label, case),
        "device": printable(naming.device_name(case.device)),
        "runtime": naming.runtime_name(case),
        "status": case.status,
        "error": case.error and case.error.code,
        "warnings": naming.warning_codes(case),
        "withinBudget": all(one.met for one in case.budgets),
        "latency": metrics.headline(case),
        "timed": tokens.timed(case),
        "cells": {
            label: {"value": known[released.keys(form)[0]], "text": texts[label]}
            for label, form in released.REPORT_TABLE.items()
            if texts[label]
        },
        "metrics": {
            findings.metric_title(name): asdict(one) | {"text": findings.spelled(one)}
            for name, one in metrics.of(case).items()
        },
        "distribution": samples.distribution(case),
        "timeline": samples.timeline(case, budget),
        "sustained": list(samples.sustained(case)),
        "steps": samples.decode_steps(case),
        "profile": case.profile,
        "facts": {
            "case": case.id,
            "run": case.run_id,
            "model": _file(case.model),
            "method": case.model.method,
            "input shapes": ", ".join(naming.inputs(case.model)),
            **{kind: list(map(_file, files)) for kind, files in case.files.items()},
            "setup": {title.lower(): text for title, text in setups.of(case).items()},
            "runner": case.runner.sha256,
            "requested": naming.settings(case),
            "effective": case.effective,
            "outputs checked": case.checked,
            "tags": case.tags,
        },
    }


def _run(run: Result) -> dict[str, Any]:
    return {
        "name": run.run_id,
        "command": run.command,
        "facts": {
            "project": run.name,
            "label": run.label,
            "session": run.session,
            "started": run.started,
            "finished": run.finished,
            "runner label": run.runner_label,
            "shard": run.shard and "/".join(map(str, run.shard)),
            "tags": run.tags,
        }
        | run.provenance,
    }


def _devices(result: Result) -> list[dict[str, Any]]:
    devices = {naming.device_name(case.device): case.device for case in result.cases}
    return [
        {"name": printable(name), "facts": {"kind": one.kind, "host": one.host} | one.facts}
        for name, one in devices.items()
    ]


def _runners(result: Result) -> list[dict[str, Any]]:
    runners = {case.runner.sha256: case.runner for case in result.cases}
    return [
        {"name": f"{one.name or 'runner'} {digest[:8]}", "facts": {"sha256": digest} | one.build}
        for digest, one in runners.items()
        if digest
    ]
