"""An experiment as CI jobs, one per runner label and shard. Needs no device and no model file."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator

from benchtasks import units
from benchtasks.build import git
from benchtasks.build.repository import Repository
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.request import arguments, cases, committed, compose, sides
from benchtasks.request.base import Request
from benchtasks.results.escaping import printable
from benchtasks.results.model import Notice, Result
from benchtasks.steps.ci import history, outputs
from benchtasks.steps.run import promoted
from benchtasks.steps.tasks import warn

MAX_JOBS = 256  # GitHub's limit
LAST_GREEN = "last-green"
_NEW_BRANCH = "0" * 40  # what GitHub gives as the commit before its first push
_OF_THE_PLAN = ("--labels", "--baseline", "--shard", "--runner-label", "--output")


def perform(request: Request, log: Log) -> None:
    if not request.labels:
        hint = "Give --labels, such as pixel-8:2,rpi5, or `labels` under `run` in the experiment."
        raise BenchError("no-labels", "No runner label was given.", hint)
    if (count := sum(shards for _, shards in request.labels)) > MAX_JOBS:
        cause = f"These labels make {count} jobs; GitHub allows {MAX_JOBS}."
        raise BenchError("too-many-jobs", cause, "Use fewer shards.")
    if not (request.models or request.config):
        raise BenchError("no-model", "No model was given.", "Name one, or a --config file.")
    cases.expand(request)  # what every job would refuse is refused once, here
    if request.wants_comparison and request.models and not request.baseline:
        sides.pair_up(request)

    words = arguments.without(request.arguments or (), *_OF_THE_PLAN)
    words = [word for word in words if word != "--job-matrix"]
    lfs = {}
    if request.baseline and committed.holds_a_runtime(request):
        words = [*arguments.without(words, "--ref"), *_regression_check(request, log)]
    elif request.baseline:
        repository = Repository.around(request.cwd)
        commits = [
            repository.commit(ref) for ref in (_baseline(request, True, log) or "HEAD", "HEAD")
        ]
        words += [f"--baseline={commits[0]}", "--fail-on-regression"]
        lfs = {"lfs": " ".join(commits)} if any(map(repository.uses_lfs, commits)) else {}
    session = "compare" if request.baseline or request.wants_comparison else "bench"
    jobs = [
        {
            "name": f"{label}-{index}",
            "label": label,
            "shard": f"{index}/{shards}",
            "session": session,
            "args": shlex.join([*words, f"--runner-label={label}", f"--shard={index}/{shards}"]),
            **lfs,
        }
        for label, shards in request.labels
        for index in range(1, shards + 1)
    ]
    labels = ",".join(f"{label}:{shards}" for label, shards in request.labels)
    outputs.set_outputs({"matrix": json.dumps({"include": jobs}), "labels": labels})
    log.logger.info("plan.matrix", include=jobs)
    log.show(f"{units.plural(len(jobs), 'job')}:")
    for job in jobs:
        log.show(printable(f"  {job['name']}: nox -s {session} -- {job['args']}"))


def missing(request: Request, merged: Result) -> Iterator[Notice]:
    """The labels' jobs that left no result and that merging can't know of, as no sibling did."""
    seen = {(run.runner_label, run.shard[1]) for run in merged.runs if run.shard}
    for label, shards in request.labels:
        for index in () if (label, shards) in seen else range(1, shards + 1):
            message = f"Shard {index}/{shards} on {label} left no result, so its cases are missing."
            yield Notice("missing-shard", message)


def _regression_check(request: Request, log: Log) -> list[str]:
    """The baseline against the experiment's own ref, or else the commit that is checked out."""
    own = request.settings.get("ref", ())
    head = (git.describe(request.cwd) or {}).get("commit")
    if len(own) > 1 or not (candidate := own[0] if own else head):
        cause = "There is no one commit to compare with the baseline."
        hint = "Run this in the runtime's repository, or give one --ref, with its --source."
        raise BenchError("nothing-to-compare", cause, hint)
    sources = {s for each in compose.all_settings(request) for s in each.get("source", ())}
    baseline = _baseline(request, sources <= {request.cwd}, log) or candidate
    source = [] if sources else ["--source=."]
    return [*source, f"--ref={baseline}", f"--ref={candidate}", "--fail-on-regression"]


def _baseline(request: Request, in_checkout: bool, log: Log) -> str | None:
    """None if there is no earlier commit to be had."""
    ref = history.last_green() if request.baseline == LAST_GREEN else request.baseline
    if not ref or ref == _NEW_BRANCH:
        why = "The branch is new" if ref else "No run of this workflow has passed yet"
        log.show(f"{why}, so the commit is compared with itself.")
        return None
    try:
        if in_checkout:
            Repository.around(request.cwd).commit(ref)
    except BenchError:
        if request.baseline not in (LAST_GREEN, history.before_push()):
            raise
        cause = f"The baseline {ref} is no longer in the repository, as after a force-push"
        notice = Notice("baseline-gone", f"{cause}, so the commit is compared with itself.")
        if error := promoted([notice], request):
            raise error from None
        warn(notice, log)
        return None
    return ref
