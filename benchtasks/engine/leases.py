"""Taking a device's lease, and leaving the device as it was found."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from benchtasks import interrupts
from benchtasks.devices import performance
from benchtasks.devices.keeper import Keeper
from benchtasks.devices.lease import Lease
from benchtasks.engine.found import Connection
from benchtasks.engine.observer import Observer
from benchtasks.engine.processes import Launcher
from benchtasks.engine.readiness import Readiness
from benchtasks.engine.storing import DeviceFiles
from benchtasks.errors import BenchError, DeviceSilent, LeaseLost, explain
from benchtasks.request.base import Request
from benchtasks.results.model import Notice


class DeviceInUse:
    """One device, with what a run has learnt of it and left on it."""

    def __init__(self, connection: Connection, request: Request, observer: Observer) -> None:
        self._connection, self._observer = connection, observer
        self._id, self._cleanup = connection.device.id, request.cleanup
        self.files = DeviceFiles(connection)
        self.keeper = Keeper(connection.device, connection.facts, performance.MARKER)
        self._readiness = Readiness(connection, request)
        self._silence: DeviceSilent | None = None  # once it has been waited for in vain

    @property
    def untidy(self) -> bool:
        """Whether --cleanup has something to remove."""
        return self._cleanup and bool(self.files.left)

    @contextmanager
    def visit(self, purpose: str, steady: bool, last: bool) -> Iterator[Launcher]:
        """Hold the lease. See `Engine.lease`."""
        with self._hold(purpose, linger=not last) as held:
            try:
                with ExitStack() as stack:
                    if steady:
                        warn = partial(self._observer.warn, None)
                        stack.enter_context(self._readiness.steady(held.found, warn))
                    yield Launcher(self._connection, held, self._readiness, self.files)
            except KeyboardInterrupt:
                last = True
                raise
            finally:
                if last:
                    self._tidy(held)

    def tidy(self, purpose: str) -> None:
        """Take the lease only to tidy up."""
        try:
            if self._silence:
                raise self._silence
            with interrupts.shielded(), self._hold(purpose, linger=False) as held:
                self._tidy(held)
        except (BenchError, OSError) as error:
            self._not_tidied(explain(error))

    @contextmanager
    def _hold(self, purpose: str, linger: bool) -> Iterator[Lease]:
        try:
            with (
                (waiting := self._observer.task("", self._id)).working(),
                self.keeper.hold(holder(purpose), waiting, linger) as held,
            ):
                yield held
        except DeviceSilent as error:
            self._silence = error
            raise

    def _tidy(self, held: Lease) -> None:
        try:
            with interrupts.shielded():
                held.check()  # without the lease, the scratch folder is another run's
                self._connection.store.tidy()
                if self.untidy:
                    self._connection.store.remove(list(self.files.left.values()))
                    self.files.left.clear()
        except LeaseLost:
            pass
        except BenchError as error:
            self._not_tidied(error)

    def _not_tidied(self, error: BenchError) -> None:
        if self.untidy:
            message = (
                f"This run's files may still be on {self._id}: {error.message} "
                f"The clean session with --device {self._id} removes them."
            )
            self._observer.warn(None, [Notice("cleanup-failed", message)])
            self.files.left.clear()


def holder(purpose: str) -> str:
    """What a waiting run is told about this one."""
    user = os.environ.get("USER") or f"uid {os.getuid()}"
    return f"{purpose} of {user}@{socket.gethostname()}, pid {os.getpid()}"
