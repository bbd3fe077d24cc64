"""The one exception that users see."""

from __future__ import annotations

import errno
from pathlib import Path
from typing import Any


class BenchError(Exception):
    """A failure with a stable code, one sentence on the cause and one on the remedy.

    `detail` is evidence shown beneath them, such as the end of a tool's output.
    `options` are those that would mend it, if they were added to the command.
    """

    def __init__(
        self, code: str, message: str, hint: str, detail: str = "", options: tuple[str, ...] = ()
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.detail = detail
        self.options = options
        self.folder: Path | None = None  # from the Python API: the run's, if there is one

    def __reduce__(self) -> tuple[Any, ...]:
        """Let it cross to another process, as from a pool's worker."""
        return BenchError, (self.code, self.message, self.hint), self.__dict__

    def __str__(self) -> str:
        return f"[{self.code}] {self.message} {self.hint}"


class DeviceLost(BenchError):
    """The device can't be reached any more, so nothing else on it is worth trying."""

    def __init__(self, device: str, cause: str) -> None:
        super().__init__(
            "device-lost",
            f"Lost the connection to {device} ({cause}).",
            "Reconnect the device; --resume with the run's folder finishes what is left.",
        )


class DeviceSilent(DeviceLost):
    """The device has stopped answering, so even a clean-up would only wait for it."""


class DeviceChanged(DeviceLost):
    """The address now leads to another device, whose numbers must not join the first one's."""

    def __init__(self, device: str) -> None:
        super().__init__(device, "that address now leads to another device")


class LeaseLost(BenchError):
    """Another run may have the device now, so work on it must begin again under a new lease."""

    def __init__(self, device: str, cause: str) -> None:
        super().__init__(
            "lease-lost",
            f"Lost the lease on {device} ({cause}), so another run may have it.",
            "Run again; what was measured without the lease has been discarded.",
        )


def explain(error: BenchError | OSError) -> BenchError:
    """Give a failure of the host's own file system the shape of every other failure."""
    if isinstance(error, BenchError):
        return error
    where = f" at {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return BenchError(
            "host-disk-full",
            f"This machine's disk is full{where}.",
            "Free some space (the clean session empties the cache) and run again.",
        )
    return BenchError(
        "host-io",
        f"{error.strerror or error}{where}.",
        "Check that the path exists and that you may read and write it.",
    )
