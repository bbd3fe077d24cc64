"""A process's output: cut into lines, saved, and kept within bounds."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import BinaryIO

from benchtasks import units
from benchtasks.devices.base import Stream
from benchtasks.errors import BenchError

# What any process may print, and what each iteration adds to that.
LINES, LINES_PER_ITERATION = 2_000_000, 2
BYTES, BYTES_PER_ITERATION = 256_000_000, 250
LONGEST_LINE = 8_000_000
# A longer log keeps this much of its start and of its end.
LOG_START, LOG_END = 32_000_000, 1_000_000

_TAIL_LINES, _TAIL_WIDTH = 20, 1000


class Transcript:
    def __init__(
        self, log: BinaryIO, on_line: Callable[[Stream, str], None], iterations: int
    ) -> None:
        self._log = log
        self._on_line = on_line
        self._most_lines = LINES + LINES_PER_ITERATION * iterations
        self._most_bytes = BYTES + BYTES_PER_ITERATION * iterations
        self._lines = self._bytes = 0
        self._unfinished: dict[Stream, bytearray] = {"stdout": bytearray(), "stderr": bytearray()}
        self._end = bytearray()
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)

    @property
    def tail(self) -> str:
        return "\n".join(line[-_TAIL_WIDTH:] for line in self._tail)

    def whole_lines(self, stream: Stream, data: bytes) -> str:
        """The lines that `data` completes, each with its newline."""
        unfinished = self._unfinished[stream]
        lines, newline, rest = data.rpartition(b"\n")
        text = ""
        if newline:
            text = (unfinished + lines + newline).decode(errors="replace")
            unfinished.clear()
        unfinished += rest
        if len(unfinished) > LONGEST_LINE:
            raise self._flood(f"{units.size(LONGEST_LINE)} without a line break")
        return text

    def add(self, stream: Stream, raw: str, lines: list[str]) -> None:
        self._save(raw.encode())
        self._tail.extend(lines[-_TAIL_LINES:])
        self._lines += len(lines)
        if self._lines > self._most_lines:
            raise self._flood(f"{self._most_lines:,} lines")
        if self._bytes > self._most_bytes:
            raise self._flood(units.size(self._most_bytes))
        for line in lines:
            self._on_line(stream, line)

    def close(self) -> None:
        for unfinished in filter(None, self._unfinished.values()):
            self._save(bytes(unfinished + b"\n"))
        if (omitted := self._bytes - LOG_START - len(self._end)) > 0:
            self._log.write(f"\n[{units.size(omitted)} left out]\n".encode())
        self._log.write(self._end)

    def _save(self, data: bytes) -> None:
        room = max(0, LOG_START - self._bytes)
        self._bytes += len(data)
        self._log.write(data[:room])
        self._end += data[room:]
        del self._end[:-LOG_END]

    def _flood(self, amount: str) -> BenchError:
        return BenchError(
            "output-flood",
            f"The runner printed more than {amount}, and was stopped.",
            "Turn its debug logging off: printing that much also spoils the timings.",
            self.tail,
        )
