"""Several of our runners in one command, where they take turns. cmake/harness/conductor.h."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from benchtasks.devices.base import Command, Stream

_RECORD_START = '{"event":"member"'
_KEPT_LINES = 50_000  # of one member at a time: more than the records of the most iterations


class Member(Struct, frozen=True):
    """One runner of a round."""

    command: Command
    library_dirs: Sequence[str]
    cpus: Sequence[int]


def command(members: Sequence[Member], seed: int) -> Command:
    """The first member's program as the conductor. It needs that member's libraries."""
    argv = [members[0].command.argv[0], "--conduct", str(seed)]
    for member in members:
        program, *arguments = member.command.argv
        argv += ["--member", program, "--libraries", ":".join(member.library_dirs)]
        argv += [word for argument in arguments for word in ("--arg", argument)]
        argv += [word for item in member.command.env.items() for word in ("--env", "=".join(item))]
        argv += [word for cpu in member.cpus for word in ("--cpu", str(cpu))]
    return Command(argv=tuple(argv))


class Said(Struct):
    """What became of a member."""

    lines: list[str] = []
    status: int | None = None  # None if it didn't get to its end
    cpus: tuple[int, ...] = ()


class _Record(Struct, frozen=True):
    index: Annotated[int, Meta(ge=0)]
    status: int | None
    cpus: tuple[int, ...]


class Splitter:
    """Deals a conductor's output out to its members."""

    def __init__(self, count: int) -> None:
        self.members = [Said() for _ in range(count)]
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)

    def line(self, _stream: Stream, text: str) -> None:
        before, start, rest = text.partition(_RECORD_START)
        try:
            record = msgspec.json.decode((start + rest).encode(errors="replace"), type=_Record)
            member = self.members[record.index]
        except (msgspec.DecodeError, IndexError):
            self._lines.append(text)
            return
        member.lines += [*self._lines, before] if before else self._lines
        member.status, member.cpus = record.status, record.cpus
        self._lines.clear()
