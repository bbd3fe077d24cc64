"""What GitHub remembers of the running workflow's earlier runs."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from benchtasks.errors import BenchError

T = TypeVar("T")

# Not pushes: each is compared with the one before, so small slowdowns would add up unseen.
_EVENTS = ("schedule", "workflow_dispatch")
_VARIABLES = ("GITHUB_API_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_TOKEN")


class _Event(Struct, frozen=True):
    before: str | None = None


class _Run(Struct, frozen=True):
    workflow_id: int
    run_number: int
    head_branch: str
    head_sha: str


class _Runs(Struct, frozen=True):
    workflow_runs: list[_Run]  # the newest first


def before_push() -> str | None:
    """Where the branch stood, if a push started this run."""
    try:
        event = Path(os.environ.get("GITHUB_EVENT_PATH", "")).read_bytes()
        return msgspec.json.decode(event, type=_Event).before
    except (OSError, msgspec.MsgspecError):
        return None


def last_green() -> str | None:
    """The commit of the last scheduled or hand-started run that passed on this branch."""
    if unset := [name for name in _VARIABLES if not os.environ.get(name)]:
        cause = f"Only GitHub knows the last green commit, and {unset[0]} isn't set."
        raise BenchError("no-history", cause, "Outside a workflow, name a commit with --baseline.")
    this = _get(f"runs/{os.environ['GITHUB_RUN_ID']}", _Run)
    passed: list[_Run] = []
    for event in _EVENTS:
        query = {"branch": this.head_branch, "event": event, "status": "success", "per_page": 1}
        passed += _get(f"workflows/{this.workflow_id}/runs?{urlencode(query)}", _Runs).workflow_runs
    return max(passed, key=lambda run: run.run_number).head_sha if passed else None


def _get(path: str, kind: type[T]) -> T:
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    api, repository, _, token = (os.environ[name] for name in _VARIABLES)
    try:
        request = Request(f"{api}/repos/{repository}/actions/{path}")
        request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urlopen(request, timeout=30) as response:
            return msgspec.json.decode(response.read(), type=kind)
    except (OSError, HTTPException, msgspec.MsgspecError) as error:
        raise BenchError(
            "no-history",
            f"GitHub didn't tell the last green commit ({error}).",
            "Give the job the permission `actions: read`, or name a commit as the baseline.",
        ) from None
