"""A program on this machine, such as ssh or sdb, as a Channel."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from benchtasks import interrupts, private
from benchtasks.devices.base import Chunk, Exit


class Client:
    """It has its own session, so that Ctrl-C leaves it working for the clean-up.

    `watched` is for one that would outlive us: a watchdog ends it, even if we are killed.
    """

    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None, watched: bool = False
    ) -> None:
        if env is None and private.SSH_PASSWORD in os.environ:  # a copy costs as much as the start
            env = private.environment()
        self._process = process = subprocess.Popen(
            argv, env=env, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
        self._children = [process]
        if watched:
            watch = ["sh", "-c", f"read -r _; kill -TERM -{process.pid}"]
            self._children.append(
                subprocess.Popen(
                    watch, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
                )
            )
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self._stdin = process.stdin
        os.set_blocking(self._stdin.fileno(), False)
        self._writing = threading.Lock()
        self._outputs = selectors.PollSelector()
        self._outputs.register(process.stdout, selectors.EVENT_READ, "stdout")
        self._outputs.register(process.stderr, selectors.EVENT_READ, "stderr")

    def read(self, timeout: float) -> Chunk | Exit | None:
        deadline = time.monotonic() + timeout
        while self._outputs.get_map():
            # A server that it started may hold the pipes open for ever.
            ended = self._process.poll() is not None
            ready = self._outputs.select(0 if ended else deadline - time.monotonic())
            if not ready and not ended:
                return None
            if not ready:
                break
            key = ready[0][0]
            if data := os.read(key.fd, 65536):
                return Chunk(key.data, data)
            self._outputs.unregister(key.fd)
        try:
            status = self._process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            return None
        return Exit(128 - status if status < 0 else status)  # Popen gives -N after signal N

    def write(self, data: bytes) -> None:
        """If the program has gone, `read` says so."""
        rest = memoryview(data)
        with self._writing, selectors.PollSelector() as room, suppress(BrokenPipeError):
            if not self._stdin.closed:
                room.register(self._stdin, selectors.EVENT_WRITE)
            while rest and not self._stdin.closed:
                if room.select(interrupts.POLL):
                    rest = rest[self._stdin.write(rest) or 0 :]
                else:
                    interrupts.check()

    def close(self) -> None:
        for child in self._children:
            if child.poll() is None:
                with suppress(OSError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
            with self._writing:
                for pipe in filter(None, (child.stdin, child.stdout, child.stderr)):
                    pipe.close()
