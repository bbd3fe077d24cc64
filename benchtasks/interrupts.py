"""Ctrl-C and SIGTERM as a request to stop, which every thread honours at a safe point.

An exception thrown by a signal can land anywhere, also inside a clean-up, and reaches only
the main thread. So a signal sets a flag, and whatever waits or loops calls `check()` at least
every `POLL` seconds.
"""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

POLL = 0.1

_signals: list[int] = []
_thread = threading.local()


class Interrupted(KeyboardInterrupt):
    """Raised at a safe point once a stop has been asked for."""

    def __init__(self, signum: int) -> None:
        super().__init__(signal.Signals(signum).name)
        self.signum = signum


class Stopwatch:
    """Times a wait that polls, less any time for which this process was suspended.

    What was awaited may have come long ago by then, and lie unread.
    """

    def __init__(self) -> None:
        self._seconds, self._read_at = 0.0, time.monotonic()

    def seconds(self) -> float:
        now = time.monotonic()
        self._seconds, self._read_at = self._seconds + min(now - self._read_at, 5 * POLL), now
        return self._seconds


def requested() -> int | None:
    """The signal that asked this thread to stop, if one has."""
    return next(iter(_signals or getattr(_thread, "signals", [])), None)


def is_shielded() -> bool:
    return getattr(_thread, "shielded", False)


def check() -> None:
    if (signum := requested()) and not is_shielded():
        raise Interrupted(signum)
    for alarm in getattr(_thread, "alarms", ()):
        alarm()


@contextmanager
def alarmed_by(alarm: Callable[[], None]) -> Iterator[None]:
    """Have `check` call `alarm` too, which ends any wait of this thread by raising."""
    before = getattr(_thread, "alarms", ())
    _thread.alarms = (*before, alarm)
    try:
        yield
    finally:
        _thread.alarms = before


def sleep(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    check()
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, POLL))
        check()


def side_by_side(work: Callable[[T], R], things: Iterable[T]) -> list[R]:
    """Do `work` for each thing at once. All have ended before an exception comes through."""
    things = list(things)
    if len(things) <= 1:
        return [work(thing) for thing in things]
    from concurrent.futures import ThreadPoolExecutor, wait

    signals: list[int] = []
    with ThreadPoolExecutor(
        len(things), initializer=lambda: setattr(_thread, "signals", signals)
    ) as pool:
        try:
            wait(futures := [pool.submit(work, thing) for thing in things])
        except KeyboardInterrupt:  # outside `catching`, it reaches this thread alone
            signals.append(signal.SIGINT)
            raise
    return [future.result() for future in futures]


@contextmanager
def shielded() -> Iterator[None]:
    """Let this thread finish a clean-up although a stop was asked for."""
    before = is_shielded()
    _thread.shielded = True
    try:
        yield
    finally:
        _thread.shielded = before


@contextmanager
def catching() -> Iterator[None]:
    """Turn signals into stop requests. The third one leaves at once, as a kill would."""

    def record(signum: int, _frame: object) -> None:
        _signals.append(signum)
        if len(_signals) >= 3:
            os._exit(128 + signum)

    # A signal that the caller ignores (nohup) stays ignored.
    wanted = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {s: signal.signal(s, record) for s in wanted if signal.getsignal(s) != signal.SIG_IGN}
    try:
        yield
    finally:
        for signum, handler in before.items():
            signal.signal(signum, handler)
        _signals.clear()
