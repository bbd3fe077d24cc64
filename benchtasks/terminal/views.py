"""What is printed while a run goes: lines for people, or the events themselves."""

from __future__ import annotations

import errno
import os
import re
import shutil
import sys
import threading
import time
from collections import Counter
from typing import TextIO

from benchtasks import units
from benchtasks.log import Event, View, as_line
from benchtasks.results.escaping import printable
from benchtasks.results.summary.text import wrapped
from benchtasks.steps.tasks import LINES

_COLOURS = {"ran": "32", "cached": "36", "skipped": "2", "failed": "31"}
_WORTH_A_LINE_MS = 30_000  # for a task that is only a part of another
_MOST_ALIKE = 6  # of a step's tasks on devices that ended alike, so many get a line each
_REDRAW_SECONDS = 0.1
_PLAIN_PROGRESS_SECONDS = 10.0
output_lost = threading.Event()  # stdout failed, and not because its reader had seen enough


class Events(View):
    def event(self, event: Event) -> None:
        put(as_line(event))


class Console(View):
    """A line per task, or one for many. Below them, on a terminal, a live line for each device."""

    def __init__(self) -> None:
        terminal = sys.stdout is not None and sys.stdout.isatty()
        self._live = terminal and not (os.getenv("CI") or os.getenv("TERM") == "dumb")
        self._slots: dict[str, str] = {}
        self._said: dict[str, float] = {}
        self._drawn = 0
        self._drawn_at = self._printed_at = 0.0
        self._ended: Counter[str] = Counter()  # these two count the step's tasks by their status
        self._unsaid: Counter[str] = Counter()

    def event(self, event: Event) -> None:
        if event["event"] == "task.finished":
            self._task(event)
        elif event["event"] == "step.finished":
            for status, count in self._unsaid.items():
                self._put(self._line(event["session"], status, f"and {count:,} more"))
            self._ended, self._unsaid = Counter(), Counter()
        elif event["event"] == "note":
            self.show(printable(event["message"], LINES))

    def progress(self, slot: str, text: str | None) -> None:
        now = time.monotonic()
        if text is None:
            self._slots.pop(slot, None)
            self._said.pop(slot, None)
            self._draw()
        elif self._live:
            new = slot not in self._slots  # its next update may be long in coming
            self._slots[slot] = printable(text)
            if new or now - self._drawn_at >= _REDRAW_SECONDS:
                self._drawn_at = now
                self._draw()
        elif now - self._said.setdefault(slot, now) >= _PLAIN_PROGRESS_SECONDS:
            self._said[slot] = now
            self.show(f"  ... {printable(text)}")

    def show(self, text: str, failure: bool = False) -> None:
        self._put("\n".join(map(wrapped, text.rstrip("\n").split("\n"))), failure)

    def _task(self, event: Event) -> None:
        """Print a task's line, unless many like it have just been printed."""
        if event.get("in_passing") and event["duration_ms"] < _WORTH_A_LINE_MS:
            return
        if (status := event["status"]) != "failed" and "device" in event:
            self._ended[status] += 1
            is_soon = time.monotonic() - self._printed_at < _PLAIN_PROGRESS_SECONDS
            if is_soon and self._ended[status] > _MOST_ALIKE:
                self._unsaid[status] += 1
                return
        self._put(self._line(event["session"], status, _about(event)))

    def _put(self, text: str, failure: bool = False) -> None:
        self._printed_at = time.monotonic()
        self._erase()
        put(text + "\n", sys.stderr if failure else sys.stdout)
        self._draw()

    def _line(self, session: str, status: str, what: str) -> str:
        padded = f"{status:<7}"
        start = f"{session:<14} {padded} "
        line = wrapped(start + printable(what), len(start))
        if self._live and not os.getenv("NO_COLOR"):
            return line.replace(padded, f"\033[{_COLOURS[status]}m{padded}\033[0m", 1)
        return line

    def _erase(self) -> None:
        if self._drawn:
            put(f"\r\033[{self._drawn}A\033[J")
            self._drawn = 0

    def _draw(self) -> None:
        self._erase()
        if self._slots:
            columns, rows = shutil.get_terminal_size()
            lines = [f"  {text}"[: columns - 1] for text in self._slots.values()][: rows - 1]
            put("\n".join(lines) + "\n")
            self._drawn = len(lines)


def _about(task: Event) -> str:
    """A finished task's name and reason, and what it cost."""
    cost = []
    if task.get("bytes_pushed"):
        cost.append(units.size(task["bytes_pushed"]))
    if task["duration_ms"] >= 100:
        cost.append(f"{task['duration_ms'] / 1000:.1f} s")
    return f"{task['task']}: {task['reason']}" + (f" ({', '.join(cost)})" if cost else "")


def printing(json: bool) -> View:
    return Events() if json else Console()


def under_actions() -> bool:
    return os.getenv("GITHUB_ACTIONS") == "true"


def defused(text: str) -> str:
    """Escape what Actions obeys: `::` at a line's start, and `##[`. JSON still reads the same."""
    text = re.sub(r"(?m)(^|\r)([^\S\r\n]*):(?=:)", r"\1\2\\u003a", text)
    return text.replace("##[", "##\\u005b")


def put(text: str, stream: TextIO | None = None) -> None:
    write(defused(text) if under_actions() else text, stream or sys.stdout)


def write(text: str, stream: TextIO | None) -> None:
    if stream is None:  # it was closed before we started
        return
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:  # `| head`, a closed terminal or a full disk: the run goes on
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and error.errno != errno.EPIPE:
            output_lost.set()
            write(f"Can't print any more ({error.strerror}), so output is missing.\n", sys.stderr)
