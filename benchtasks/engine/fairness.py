"""Whether variants that are set side by side differ as the user thinks they do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from benchtasks.engine.checks import Checked
from benchtasks.engine.planning import PlannedCase
from benchtasks.engine.processes import job_for
from benchtasks.engine.variants import Variant
from benchtasks.results import accuracy, tokens
from benchtasks.results.model import Accuracy, Notice
from benchtasks.runtimes import outputs


def of_runners(baseline: Variant, candidate: Variant) -> Iterator[Notice]:
    """Warn if the runners are the same although built apart, or differ without being asked to."""
    first, second = baseline.settings, candidate.settings
    runners = baseline.runner_info, candidate.runner_info
    built_apart = any(
        getattr(first, key) != getattr(second, key)
        for key in ("source", "ref", "defines", "build_dir", "runner", "ndk")
    )
    if built_apart and runners[0].sha256 == runners[1].sha256:
        yield Notice(
            "same-runner",
            "Both sides have the same runner, byte for byte, so this measures only noise. "
            "Check that the change is committed (or use --ref WORKTREE) and is part of the build.",
        )
    unasked = [
        f"{what}: {before} and {after}"
        for what, before, after in (
            ("program", *(runner.name for runner in runners)),
            ("compiler", *(runner.build.get("compiler") for runner in runners)),
            ("NDK", *(runner.build.get("ndk") for runner in runners)),
        )
        if before != after
    ]
    asked_for = ("defines", "ndk", "upstream_tool", "build_tool")
    alike = all(getattr(first, key) == getattr(second, key) for key in asked_for)
    origins = {runner.build.get("origin") for runner in runners}
    same_kind = (
        len(origins) == 1 and baseline.planned.case.runtime == candidate.planned.case.runtime
    )
    if unasked and alike and same_kind and origins <= {"checkout", "wheel", "release"}:
        yield Notice(
            "runners-differ",
            f"The runners differ in more than was asked for ({'; '.join(unasked)}), which can move "
            "the latency too. Pass --runner-cache none to build both here, or --upstream-tool "
            "if only one side can take benchtasks' runner.",
        )


def of_backends(variants: Sequence[Variant]) -> Iterator[tuple[Variant, Notice]]:
    """Warn of variants whose backend sets differ, though they run the very same command."""
    if len({variant.settings.backends for variant in variants}) < 2:
        return
    alike: dict[str, list[Variant]] = {}
    for variant in variants:
        command = variant.runners["runner"].tool.command(job_for(variant, "measure", 0, 1))
        alike.setdefault(ascii((variant.planned.device.id, command)), []).append(variant)
    for same in alike.values():
        if len(sets := dict.fromkeys("+".join(v.model.backends) or "portable" for v in same)) > 1:
            message = (
                f"The backend sets {' and '.join(sets)} ran the same binary in the same way, so "
                "their numbers differ only by noise. Give each set a runner that was built for it, "
                "or let --source build them."
            )
            yield from ((variant, Notice("same-runner", message)) for variant in same)


def of_outputs(
    baseline: Variant, candidate: Variant, checked: Mapping[PlannedCase, Checked]
) -> tuple[Accuracy | None, Notice | None]:
    """The candidate's accuracy against the baseline, and a warning if they compute other things.

    Sides that were given other inputs have no accuracy against each other.
    """
    old, new = checked[baseline.planned], checked[candidate.planned]
    if baseline.model.workload or candidate.model.workload:
        is_same = _prompt(baseline) == _prompt(candidate)
        return None, tokens.parting(old.tokens, new.tokens) if is_same else None
    first, second = baseline.settings, candidate.settings
    is_resized = first.shape != second.shape and baseline.model.inputs != candidate.model.inputs
    if not (old.outputs and new.outputs) or is_resized:
        return None, None
    if old.outputs.keys() != new.outputs.keys() or not all(old.outputs.values()):
        return None, None
    judged = outputs.judge(old.outputs, new.outputs, first)
    found = judged.accuracy if _inputs(baseline) == _inputs(candidate) else None
    if not judged.difference or (found and second.budgets.keys() & accuracy.METRICS):
        return found, None
    remedy = "They don't do the same work: check that these are the sides you meant."
    if judged.accuracy:
        expected = "If that is expected, raise --rtol or --atol, or set a --budget for its cosine."
        remedy = new.rounding or old.rounding or expected
    message = f"The two sides give different outputs: {judged.difference.rstrip('.')}. {remedy}"
    return found, Notice("outputs-differ", message)


def _prompt(variant: Variant) -> object:
    """What tells the tokens that a side answered."""
    work = variant.model.workload
    return work and (work.depth, work.prompt_tokens, work.vocabulary, _inputs(variant))


def _inputs(variant: Variant) -> object:
    """What tells a side's inputs: the hashes of their files, or how they were made up."""
    files = variant.files.get("inputs", ())
    return [file.sha256 for file in files] or variant.assumed.get("inputs")
