"""Our harness's runs of a language model. cmake/harness/generation.cpp is the other side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from benchtasks.results.model import Generation, Process
from benchtasks.runtimes.base import Workload

_Whole = Annotated[int, Meta(ge=0, lt=2**63 - 1)]
_Positive = Annotated[int, Meta(gt=0, lt=2**63 - 1)]


class Record(Struct, frozen=True, tag_field="event", tag="generation"):
    """The totals of every timed iteration. The times of those that were kept came before it."""

    count: _Positive
    kept: _Positive
    prefill_ns: _Positive
    decode_ns: _Whole
    cold_ns: _Whole
    tokens: list[_Whole]


def arguments(work: Workload) -> list[str]:
    counts = {
        "--prompt-tokens": work.prompt_tokens,
        "--new-tokens": work.new_tokens,
        "--depth": work.depth,
        "--vocabulary": work.vocabulary,
        "--whole-chunk" if work.whole_chunks else "--chunk": work.chunk,
    }
    words = [word for flag, count in counts.items() for word in (flag, str(count))]
    for key, value in work.adapter_options.items():
        words += ["--set", f"{key}={value}"]
    return words


def is_whole(record: Record | None, times: Sequence[float], work: Workload, count: int) -> bool:
    """Whether the harness has told of all `count` iterations, and of every token."""
    if not record:
        return False
    told = record.count, len(record.tokens), len(times)
    return told == (count, work.new_tokens, record.kept * _width(work))


def complete(process: Process, record: Record, times: list[float], work: Workload) -> None:
    """Give a process what it generated. `times` are in milliseconds."""
    rows = [times[at : at + _width(work)] for at in range(0, len(times), _width(work))]
    process.sample_kind = "mean"
    process.generation = Generation(
        prompt_tokens=work.prompt_tokens,
        new_tokens=work.new_tokens,
        depth=work.depth,
        count=record.count,
        prefill_ms=record.prefill_ns / 1e6,
        decode_ms=record.decode_ns / 1e6,
        prefills_ms=[row[0] for row in rows],
        first_tokens_ms=[row[1] for row in rows],
        steps_ms=[row[2:] for row in rows],
        cold_ms=None if work.depth else record.cold_ns / 1e6,  # filling the cache warms it up
        tokens=record.tokens,
    )


def _width(work: Workload) -> int:
    """An iteration's times: its prefill, its first token, and each decode step."""
    return 2 + work.new_tokens - 1
