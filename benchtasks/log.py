"""The event stream: structlog in; `events.jsonl` and the views out."""

from __future__ import annotations

import json
import threading
from collections.abc import MutableMapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from benchtasks import startup
from benchtasks.errors import BenchError

with startup.deferring("asyncio"):  # only structlog's async methods use it
    import structlog

Event = MutableMapping[str, Any]


class View:
    """Shows a run to someone. Called by one thread at a time."""

    def event(self, event: Event) -> None:
        """Something happened."""

    def progress(self, slot: str, text: str | None) -> None:
        """How far the work in `slot` (a device, or the host) is; None when it has ended."""

    def show(self, text: str, failure: bool = False) -> None:
        """Text for people, such as the summary."""

    def result(self, result: Any, folder: Path) -> None:
        """A run's or a report's `Result` is complete."""

    def failure(self, error: BenchError) -> None:
        """Something failed that no result tells of."""


def as_line(event: Event) -> str:
    return json.dumps(event, default=str) + "\n"


class Log:
    def __init__(self, run_id: str, views: Sequence[View]) -> None:
        self.run_id = run_id
        self._views = views
        self._lock = threading.RLock()
        self._file: BinaryIO | None = None
        self._torn = False  # the file ends in half a line
        self.write_error: OSError | None = None
        self._root = structlog.wrap_logger(
            structlog.ReturnLogger(),
            processors=[
                structlog.processors.TimeStamper(fmt="iso", utc=True),
                structlog.processors.add_log_level,
                self._dispatch,
            ],
            wrapper_class=structlog.BoundLogger,
            context_class=dict,
        ).bind(run_id=run_id)
        self.enter(None)

    def enter(self, session: str | None) -> None:
        self.logger: structlog.BoundLogger = self._root.bind(session=session)

    def open(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        with path.open("rb") as earlier:  # a killed run may have left half a line
            if size := self._file.tell():
                earlier.seek(size - 1)
                self._torn = earlier.read() != b"\n"

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def progress(self, slot: str, text: str | None) -> None:
        with self._lock:
            for view in self._views:
                view.progress(slot, text)

    def show(self, text: str, failure: bool = False) -> None:
        with self._lock:
            for view in self._views:
                view.show(text, failure)

    def result(self, result: Any, folder: Path) -> None:
        for view in self._views:
            view.result(result, folder)

    def failure(self, error: BenchError) -> None:
        for view in self._views:
            view.failure(error)

    def _dispatch(self, _logger: object, _method: str, event: Event) -> str:
        with self._lock:
            for view in self._views:
                view.event(event)
            try:
                if self._file:
                    self._append(self._file, as_line(event).encode())
            except OSError as error:  # reporting a failure must not fail in turn
                self.write_error = error
        return ""

    def _append(self, file: BinaryIO, line: bytes) -> None:
        """Write a line of its own. A disk that fills up takes a part, without an error."""
        rest = b"\n" + line if self._torn else line
        while rest:
            written = file.write(rest)
            self._torn, rest = not rest[:written].endswith(b"\n"), rest[written:]
