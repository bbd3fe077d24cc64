"""A comparison as a sentence with its evidence beneath, and a ranking as a table."""

from __future__ import annotations

from itertools import pairwise

from benchtasks.results import details, findings, standings
from benchtasks.results.metrics import DECODE
from benchtasks.results.model import Comparison
from benchtasks.results.summary import text
from benchtasks.units import millis, percent


def lines(comparison: Comparison, baseline: str, candidate: str) -> list[str]:
    out = [_sentence(comparison, baseline, candidate)]
    out += [f"  {sentence}" for sentence in findings.leading(comparison)]
    if worse := findings.worse(comparison):
        out.append(f"  {'And' if comparison.verdict == 'slower' else 'But'} WORSE in {worse}.")
    if comparison.ratio is not None and comparison.ci:
        low, high = (percent(end - 1, "+") for end in comparison.ci)
        basis = findings.basis(comparison)
        out.append(
            f"  Ratio {comparison.ratio:.3f}; {comparison.confidence * 100:.4g}% interval {low} "
            f"to {high}; threshold {comparison.threshold * 100:g}%; {basis}."
        )
        if comparison.noise and comparison.detectable:
            out.append(
                f"  Noise between processes is {percent(comparison.noise)}, so the smallest "
                f"change this is likely to detect is {percent(comparison.detectable)}."
            )
        if remedy := findings.remedy(comparison):
            out.append(f"  {remedy}")
    if comparison.differences:
        out += ["  What differs between the runs:", *(f"    {d}" for d in comparison.differences)]
    if comparison.operators:
        rows = [
            ["Operators that changed most", "Backend", "Baseline", "Candidate", "Change ms", ""]
        ]
        for op in comparison.operators:
            change = op.candidate_ms - op.baseline_ms
            sign = "-" if change < 0 else "+"
            times = millis(op.baseline_ms), millis(op.candidate_ms)
            doubt = "within noise" if op.within_noise else ""
            rows.append([op.name, op.backend, *times, sign + millis(abs(change)), doubt])
        out += ["", *text.table(rows, "<<>>><")]
        if comparison.more_operators:
            out.append(
                f"  And {comparison.more_operators} more that changed less, or within noise."
            )
    return out


def ranking(shown: standings.Shown, labels: list[str]) -> list[str]:
    rows = [["", "Variant", *standings.COLUMNS]]
    rows += [[str(at), labels[row.case], *row.cells] for at, row in enumerate(shown.rows, 1)]
    out = ["Ranking, fastest first:", *text.table(rows, f"><{'>' * len(standings.NUMBERS)}<<", 2)]
    out += [f"  {note}" for note in shown.notes]
    return out + (["", *(text.field(*line) for line in shown.advice)] if shown.advice else [])


def detail(table: details.Table) -> list[str]:
    """A table under its title. Cases are named only where there are several."""
    names = [row[0] for row in table.rows]
    firsts = ["" if name == before else name for before, name in pairwise(["", *names])]
    is_alone = len(set(names)) == 1
    rows = [
        ["" if is_alone else name, *row[1:]] for name, row in zip(firsts, table.rows, strict=True)
    ]
    align = "".join(">" if title.endswith(":") else "<" for title in table.columns)
    titles = [title.rstrip(":") for title in table.columns]
    heading = f"{table.title}, for {names[0]}:" if is_alone else f"{table.title}:"
    note = [f"  {table.note}"] if table.note else []
    return [heading, *text.table([titles, *rows], align, 2), *note]


def _sentence(comparison: Comparison, baseline: str, candidate: str) -> str:
    verdict, ratio = comparison.verdict, comparison.ratio
    if comparison.error or ratio is None:
        reason = f" {comparison.error.message}" if comparison.error else ""
        return f"NO VERDICT: {candidate} could not be compared with {baseline}.{reason}"
    baseline += " for a decode step" if DECODE.name in comparison.metrics else ""
    change = f"{percent(abs(ratio - 1))} {'more' if ratio >= 1 else 'less'} time than {baseline}"
    if ratio >= 2:
        change = f"{ratio:.1f} times as long as {baseline}"
    if verdict == "equivalent":
        limit = f"{comparison.threshold * 100:g}%"
        return f"EQUIVALENT: {candidate} takes at most {limit} more or less time than {baseline}."
    if verdict == "inconclusive":
        return f"INCONCLUSIVE: {candidate} took {change}, but that is too uncertain for a verdict."
    return f"{verdict.upper()}: {candidate} takes {change}."
