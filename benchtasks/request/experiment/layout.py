"""Where each option stands in a file. An option that is new to the table needs no line here."""

from __future__ import annotations

from benchtasks.compat import scripts
from benchtasks.options import NAMES, Option
from benchtasks.request.table import CASE_KEYS, GROUPS

_COMMAND_LINE_ONLY = (
    *("config", "resume", "replay", "allow_mismatch", "args"),
    *("job_matrix", "baseline", "runner_label"),
)
_SECTION_OF_GROUP = {
    "the runner": "build",
    "compare": "compare",
    "experiments and output": "report",
}


def _section(group: str, key: str) -> str:
    return "run" if key == "shard" else _SECTION_OF_GROUP.get(group, "run")


# The options in each section.
SECTIONS = {
    section: tuple(
        option.key
        for group, members in GROUPS.items()
        for option in members
        if _section(group, option.key) == section
        and option.key not in ("devices", *_COMMAND_LINE_ONLY)
    )
    for section in ("build", "run", "compare", "report")
}
TOP = ("project", "models", "devices", *SECTIONS)
PROJECT = {"name": "name", "run_id": "label", "description": "description"}  # to Request's fields
# What a matrix can sweep, a model can set for itself, and an exclusion can name.
PER_CASE = tuple(sorted(CASE_KEYS - scripts.KEYS))
MODEL = ("path", "name", "tags", "matrix", *PER_CASE)
SCAN = ("directories", "extensions", "models")
DEVICE = ("name", "key_file", "password", "push_dir")


def home(key: str) -> str | None:
    """Where a key belongs, in words."""
    if key in _COMMAND_LINE_ONLY:
        return "on the command line"
    if key in TOP:
        return "at the top level"
    places = {**SECTIONS, "run": (*SECTIONS["run"], "matrix", "exclude"), "project": PROJECT}
    return next((f"directly under {name}" for name, keys in places.items() if key in keys), None)


def is_set(option: Option) -> bool:
    """Whether one value has parts, which a file may write as a list instead of with commas."""
    return option.type is NAMES or option.metavar in ("A,B", "CPUS")
