"""All that the page shows, as JSON. Cases are referred to by their place in `cases`."""

from __future__ import annotations

from collections import Counter
from typing import Any

from msgspec.structs import asdict, replace

from benchtasks.results import (
    answer,
    details,
    findings,
    metrics,
    movements,
    naming,
    released,
    setups,
    standings,
    tokens,
)
from benchtasks.results.escaping import printable
from benchtasks.results.model import CaseResult, DeviceInfo, FileInfo, Result
from benchtasks.results.report import samples, studies

# Points for the iteration plots: shared out among the cases, within these bounds for each.
_POINTS, _FEWEST, _MOST = 200_000, 100, 2_000
_CELLS = released.REPORT_TABLE | released.REPORT_REST
# The metrics that decide between variants, which stand beside the latency.
_DECIDING = ("prefill", "decode", "memory", "cold_start", "size", "cosine")


def build(result: Result) -> dict[str, Any]:
    budget = min(max(_POINTS // max(len(result.cases), 1), _FEWEST), _MOST)
    result = _with_the_run_s_tags(result)
    named, moved = _with_device_names(result), movements.of(result)
    labels = naming.labels(named.cases)
    others = findings.other_metrics(result.cases, _CELLS)[0]
    deciding = [title for title in map(findings.metric_title, _DECIDING) if title in others]
    standing: dict[int, str] = {}
    for group in standings.leaders(result):
        standing |= dict.fromkeys(group.tied, "tied") | {group.best: "fastest"}
    return {
        "title": printable(findings.title(result)),
        "description": result.description,
        "answer": answer.of(result, moved, named),
        "started": naming.instant(result.started),
        "tags": result.tags,
        "failures": findings.failures(result),
        "warnings": findings.warnings(result),
        "comparisons": [_comparison(one, named, labels) for one in findings.comparisons(result)],
        "rankings": list(standings.of(result, labels)),
        "details": details.tables(result, labels),
        "rankingColumns": standings.COLUMNS,
        "rankingNumbers": len(standings.NUMBERS),
        "cases": [
            _case(case, labels[index], budget) | {"standing": standing.get(index)}
            for index, case in enumerate(named.cases)
        ],
        "columns": {"cells": list(released.REPORT_TABLE), "metrics": deciding},
        "otherColumns": {
            "cells": list(released.REPORT_REST),
            "metrics": [title for title in others if title not in deciding],
        },
        "sharedWarnings": sorted(findings.shared_warnings(result.cases)),
        "order": _order(result),
        "sweeps": studies.sweeps(result, named),
        "trends": studies.trends(result, moved.lasting, named),
        "conditions": studies.conditions(named),
        "withoutSensors": studies.without_sensors(named),
        "runs": [_run(run) for run in result.runs or [result]],
        "devices": _devices(result, named),
        "runners": _runners(result),
    }


def _with_the_run_s_tags(result: Result) -> Result:
    both = zip(result.cases, naming.origins(result), strict=True)
    return replace(result, cases=[replace(case, tags=run.tags | case.tags) for case, run in both])


def _with_device_names(result: Result) -> Result:
    """The result with each device's model for its id, which stays where two are of one model."""
    models = {
        naming.device_name(case.device): model
        for case in result.cases
        if (model := case.device.facts.get("model") or case.device.facts.get("name"))
    }
    counts = Counter(map(str, models.values()))

    def renamed(device: DeviceInfo) -> DeviceInfo:
        if not (model := models.get(name := naming.device_name(device))):
            return device
        return replace(
            device, id=f"{model} ({name})" if counts[str(model)] > 1 else str(model), host=None
        )

    return replace(result, cases=[replace(c, device=renamed(c.device)) for c in result.cases])


def _order(result: Result) -> list[int]:
    """The table's order: each case's newest measurement first, then the one before."""
    ages = {
        index: age
        for indices in naming.over_time(result)
        for age, index in enumerate(reversed(indices))
    }
    return sorted(range(len(result.cases)), key=ages.__getitem__)


def _comparison(sides: findings.Sides, named: Result, labels: list[str]) -> dict[str, Any]:
    one, names = sides.comparison, findings.versus(sides, named, labels)
    return asdict(one) | {
        "verdict": "failed" if one.error else one.verdict,
        "names": [names.baseline, names.candidate],
        "shared": names.shared,
        "outputsDiffer": any(notice.code == "outputs-differ" for notice in one.warnings),
        "cases": [sides.baseline, sides.candidate],
        "remarks": findings.remarks(one),
        "worse": bool(findings.worse(one)),
    }


def _file(file: FileInfo) -> dict[str, Any]:
    return {"path": file.path or file.name, "sha256": file.sha256, "bytes": file.bytes}


def _case(case: CaseResult, label: str, budget: int) -> dict[str, Any]:
    known = released.numbers(case)
    texts = released.texts(_CELLS, known)
    return {
        "label": label,
        "name": naming.beside_device(label, case),
        "device": printable(naming.device_name(case.device)),
        "runtime": naming.runtime_name(case),
        "status": case.status,
        "error": case.error and case.error.code,
        "warnings": naming.warning_codes(case),
        "words": " ".join([*naming.inputs(case.model), *_assignments(case)]),  # for the filter
        "withinBudget": all(one.met for one in case.budgets),
        "latency": metrics.headline(case),
        "timed": tokens.timed(case),
        "cells": {
            label: {"value": known[released.keys(form)[0]], "text": texts[label]}
            for label, form in _CELLS.items()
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


def _assignments(case: CaseResult) -> list[str]:
    return [f"{key}={value}" for key, value in (naming.settings(case) | case.tags).items()]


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


def _devices(result: Result, named: Result) -> list[dict[str, Any]]:
    both = zip(named.cases, result.cases, strict=True)
    devices = {naming.device_name(shown.device): case.device for shown, case in both}
    return [
        {
            "name": printable(name),
            "facts": {"id": one.id, "kind": one.kind, "host": one.host} | one.facts,
        }
        for name, one in devices.items()
    ]


def _runners(result: Result) -> list[dict[str, Any]]:
    runners = {case.runner.sha256: case.runner for case in result.cases}
    return [
        {"name": f"{one.name or 'runner'} {digest[:8]}", "facts": {"sha256": digest} | one.build}
        for digest, one in runners.items()
        if digest
    ]
