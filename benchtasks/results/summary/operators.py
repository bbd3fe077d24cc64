"""Where an inference's time goes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from benchtasks import units
from benchtasks.results.model import Profile
from benchtasks.results.summary import text
from benchtasks.results.summary.text import field
from benchtasks.units import percent, plural

_KINDS = 3


def lines(profile: Profile, top: int) -> list[str]:
    out = []
    # One precision for every row, enough for three digits of the whole.
    decimals = 3 + sum(0 < (profile.total_ms or 0) < limit for limit in (0.1, 0.01, 0.001))

    def millis(value: float) -> str:
        return f"{value:.{decimals}f}"

    if total := profile.total_ms:
        out.append(field("Inference", f"{millis(total)} ms{_basis(profile)}"))
        parts = (
            ("delegated", profile.delegated_ms),
            ("non-delegated", profile.non_delegated_ms),
            ("runtime overhead", profile.overhead_ms),
        )
        known = [(name, ms) for name, ms in parts if ms is not None]
        split = [[name, f"{millis(ms)} ms", percent(ms / total)] for name, ms in known]
        out += [*text.table([["", "", ""], *split], "<>>")[1:], ""]
    if not profile.operators:
        return [*out, "  The trace holds no operators."]
    rows = [["Operator", "Backend", "Calls", "Mean ms", "Share"]]
    for op in profile.operators[:top]:
        rows.append([op.name, op.backend, str(op.calls), millis(op.mean_ms), percent(op.share)])
    if rest := profile.operators[top:]:
        calls, ms = sum(op.calls for op in rest), sum(op.mean_ms for op in rest)
        share = sum(op.share for op in rest)
        rows.append([f"({len(rest)} more)", "", str(calls), millis(ms), percent(share)])
    out += text.table(rows, "<<>>>")
    if rest and len({op.kind or op.name for op in profile.operators}) < len(profile.operators):
        out += ["", f"  By kind: {_by_kind(profile, _KINDS)}"]
    if profile.modules:
        from benchtasks.results.summary import layers

        out += ["", *layers.lines(profile, top, millis)]
    return out


def of_many(named: Sequence[tuple[str, Profile]]) -> list[str]:
    """A row for each profile, with the kinds of operator that take most of its time."""
    rows = [["Case", "Traced ms", "Delegated", "Slowest operators"]]
    for name, one in named:
        total, delegated = one.total_ms, one.delegated_ms
        share = percent(delegated / total) if total and delegated is not None else ""
        rows.append([name, units.millis(total) if total else "", share, _by_kind(one, 2)])
    return [
        "Profiles:",
        *text.table(rows, "<>><"),
        "  The HTML report has every operator, and each case's folder has its trace.",
    ]


def _by_kind(profile: Profile, most: int) -> str:
    shares: defaultdict[str, float] = defaultdict(float)
    for op in profile.operators:
        shares[op.kind or op.name] += op.share
    largest = sorted(shares.items(), key=lambda item: -item[1])[:most]
    return "; ".join(f"{kind} {percent(share)}" for kind, share in largest)


def _basis(profile: Profile) -> str:
    if not profile.runs:
        return ""
    basis = f"mean of {plural(profile.runs, 'traced run')}"
    if profile.processes > 1:
        basis = f"median of {profile.processes} processes, each the {basis}"
    if profile.warmup_runs:
        basis += f"; {plural(profile.warmup_runs, 'warm-up run')} left out"
    elif profile.warmup_runs == 0:
        basis += "; no warm-up left out, so the first, cold run counts"
    return f" ({basis})"
