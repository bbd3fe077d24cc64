"""Exclusion between runs and between threads. The kernel frees a killed run's locks."""

from __future__ import annotations

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchtasks import interrupts
from benchtasks.progress import Progress

SUFFIX = ".lock"


@contextmanager
def locked(path: Path, progress: Progress, what: str) -> Iterator[None]:
    """Have `path` to ourselves. The lock lies beside it, so the holder may delete `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}{SUFFIX}", "ab") as file:
        waiting = False
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not waiting:
                    progress.note(f"Waiting for another run to finish with {what}.")
                waiting = True
                interrupts.sleep(interrupts.POLL)
        yield
