"""The profiler's events, as our adapter writes them: a line for each run and each operator."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from benchtasks.results.model import Profile
from benchtasks.runtimes import failures, placement, profiles
from benchtasks.runtimes.profiles import Span

DUMP = "events.tsv"

_BUILTIN = "builtin"
# The node that stands for a delegate's whole part of the graph.
_WHOLE_DELEGATE = re.compile(r"(?i)delegate|dispatch|^litert_")


def profile(folder: Path) -> Profile:
    try:
        texts = ("\n" + (folder / DUMP).read_text(errors="replace")).split("\nrun\t")[1:]
        each = [list(_operators(text)) for text in texts]
    except (FileNotFoundError, ValueError):
        each = []
    if not each:
        raise failures.missing_output(f"The runner left no readable {DUMP}.")
    # What lies between the operators is mostly the profiler's own time, so it is left out.
    runs = (Span("run", "", 0, profiles.duration(own), own) for own in each)
    found = profiles.build(runs, folder / "trace.json", _BUILTIN)
    return replace(found, dump=DUMP, overhead_ms=None)


def _operators(run: str) -> Iterator[Span]:
    """An event doesn't name its delegate, so where several have a part, it goes by all of them."""
    nodes, *lines = run.removesuffix("\n").split("\n")
    delegates = "+".join(name for name in placement.parse(nodes) if name != _BUILTIN)
    for line, following in pairwise([*lines, ""]):
        depth, microseconds, name = line.split("\t", 2)
        if not microseconds.isdecimal() or len(microseconds) > 12:
            raise ValueError(microseconds)
        is_whole = depth == "outer" and _WHOLE_DELEGATE.search(name)
        # To time its kernels a GPU runs each many times, which its node's own time includes.
        if not (is_whole and following.startswith("inner")):
            backend = delegates if depth == "inner" or is_whole else _BUILTIN
            yield Span(name, backend, 0, int(microseconds) * 1000)
