"""A true Channel through a client (ssh, sdb) whose own output and status can't be trusted.

A wrapper on the device puts marked lines around the script's output. They set it apart from
banners, prompts and rc files, and carry its exit status.
"""

from __future__ import annotations

import os
import time
from collections import deque

from benchtasks import interrupts
from benchtasks.devices import shell
from benchtasks.devices.base import Channel, Chunk, Device, Exit, Stream
from benchtasks.errors import DeviceLost

_TOKEN = os.urandom(8).hex()
_MARK = b"\036" + _TOKEN.encode()
_SAY = rf'say() {{ printf "\036{_TOKEN}%s\n" "$1"; }}'

# The script comes as one line of standard input, so its length and its text don't matter.
_LOAD = 'n=${IFS#??}; IFS= read -r s && eval "s=$s" && eval "unset n s; $s"'
# Standard input ends only when we hang up; nothing else would stop the script then.
_RUN = (
    "{ cat && kill -HUP -$$; } 2>/dev/null | { exec 3>&2 2>/dev/null; say b; say b >&3; "
    '(exec sh -c "$1" 2>&3 3>&-); s=$?; say e$s; say e$s >&3; }'
)
# With one stream for both, each line of stderr is marked. cat hides the terminal from the script.
_MERGE = '{{ {{ {}; }} 2>&1 >&4 4>&- | while IFS= read -r l; do say "2$l"; done; }} 4>&1 | cat'


def command(merged: bool = False) -> str:
    """The wrapper, quoted so that sh, csh and fish all read it alike."""
    return f"exec sh -c '{_SAY}; {_MERGE.format(_RUN) if merged else _RUN}' sh '{_LOAD}'"


class Tunnel:
    """The Channel to a script, over a `client` that runs `command()` on the device."""

    def __init__(self, device: Device, client: Channel) -> None:
        self.noise = b""  # the end of what the client and the login printed
        self._device = device
        self._client = client
        self._begun = self._running = False
        self._open: set[Stream] = set()
        self._ends: list[int] = []
        self._held: dict[Stream, bytes] = {"stdout": b"", "stderr": b""}
        self._chunks: deque[Chunk] = deque()

    def wait_for_wrapper(self, seconds: float) -> None:
        waited = interrupts.Stopwatch()
        while not self._begun:
            interrupts.check()
            if waited.seconds() > seconds:
                raise DeviceLost(self._device.id, f"no shell answered in {seconds:g} s")
            self._receive(interrupts.POLL)

    def run(self, script: str) -> None:
        self._running = True
        self.write(os.fsencode(f"{shell.on_one_line(script)}\n"))

    def read(self, timeout: float) -> Chunk | Exit | None:
        deadline = time.monotonic() + timeout
        while not self._chunks and len(self._ends) < 2:
            if not self._receive(max(0.0, deadline - time.monotonic())):
                return None
        return self._chunks.popleft() if self._chunks else Exit(self._ends[0])

    def write(self, data: bytes) -> None:
        self._client.write(data)

    def close(self) -> None:
        self._client.close()

    def _receive(self, timeout: float) -> bool:
        event = self._client.read(timeout)
        if isinstance(event, Exit) and self._begun and self._running:
            shell.run(self._device, ":")  # raises if the device has gone
            self._ends += [137, 137]  # it hasn't, so a kill of the script's group took the wrapper
        elif isinstance(event, Exit):
            said = self.noise.decode(errors="replace").strip().splitlines()
            raise DeviceLost(self._device.id, said[-1].rstrip(".") if said else "it hung up")
        elif event is not None:
            self._decode(event.stream, event.data)
        return event is not None

    def _decode(self, stream: Stream, data: bytes) -> None:
        data, start = self._held[stream] + data, 0
        while (mark := data.find(_MARK, start)) >= 0 and (end := data.find(b"\n", mark)) >= 0:
            self._emit(stream, data[start:mark])
            start = end + 1
            body = data[mark + len(_MARK) : start]
            if body.startswith(b"b"):
                self._begun = True
                self._open.add(stream)
            elif body.startswith(b"e"):
                self._open.discard(stream)
                self._ends.append(int(body[1:]))
            else:
                self._decode("stderr", body[1:])
        if mark < 0:  # the data may end in the first part of a mark
            mark = data.rfind(_MARK[:1], start)
            if mark < 0 or not _MARK.startswith(data[mark:]):
                mark = len(data)
        self._emit(stream, data[start:mark])
        self._held[stream] = data[mark:]

    def _emit(self, stream: Stream, data: bytes) -> None:
        if stream not in self._open:
            self.noise = (self.noise + data)[-4096:]
        elif data:
            self._chunks.append(Chunk(stream, data))
