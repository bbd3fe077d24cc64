"""Where each option stands in a file. An option that is new to the table needs no line here."""

from __future__ import annotations

from collections.abc import Collection

from benchtasks.compat import ovmobilebench, scripts
from benchtasks.options import NAMES, Option, suggest
from benchtasks.request.table import CASE_KEYS, GROUPS

_COMMAND_LINE_ONLY = (
    *("config", "resume", "trust", "replay", "allow_mismatch", "args"),
    *("job_matrix", "baseline", "runner_label", "good", "bad"),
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
# What a model can set for itself.
PER_CASE = tuple(sorted(CASE_KEYS - scripts.KEYS))
# What a matrix can sweep, and an exclusion can name.
AXES = tuple(key for key in PER_CASE if key != "budgets")
# Options whose values a file may also write as a mapping from names.
BY_NAME = ("inputs", "expect", "shape", "metrics")
# The keys that a mapping takes, by the key that it stands under.
KEYS: dict[str, Collection[str]] = {
    **SECTIONS,
    "run": (*SECTIONS["run"], "matrix", "exclude"),
    "project": PROJECT,
    "models": ("path", "name", "tags", "matrix", *PER_CASE),
    "scan": ("directories", "extensions", "models"),  # the other form of `models`
    "devices": ("name", "key_file", "password", "push_dir"),
    "matrix": AXES,
    "exclude": ("models", "devices", *AXES),
    "sinks": ("type", "path"),
}


def advice(key: str, known: Collection[str]) -> str:
    """What to add to the error about a key that isn't among those known, if anything."""
    if ours := ovmobilebench.renamed(known).get(key):
        return f" (did you mean {ours}?)"
    if key in _COMMAND_LINE_ONLY:
        return " (it belongs on the command line)"
    if key in TOP:
        return " (it belongs at the top level)"
    for section in (*SECTIONS, "project"):
        if key in KEYS[section]:
            return f" (it belongs directly under {section})"
    return suggest(key, known)


def is_set(option: Option) -> bool:
    """Whether one value has parts, which a file may write as a list instead of with commas."""
    return option.type is NAMES or option.metavar in ("A,B", "CPUS", "SHAPES")
