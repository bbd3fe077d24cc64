"""Running the host's tools: into a log, with progress, and never outliving us."""

from __future__ import annotations

import errno
import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from benchtasks import interrupts, private
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

_GRACE = 2
_SHOWN = 20
_FULL = 1 << 20

# The guard waits for our end of a pipe to close, which also happens when we are killed. TERM
# comes first because only Ninja knows the process groups of its compilers.
_GUARDED = f"""
exec 3<&0 </dev/null
(trap '' TERM; read _ <&3; kill -TERM 0; sleep {_GRACE}; kill -KILL 0) >/dev/null 2>&1 &
"$@" 3<&-
status=$?
{{ kill -KILL $!; wait $!; }} 2>/dev/null
exit $status
"""

_COUNTERS = (
    (re.compile(r"^\[(\d+)/(\d+)\]"), ""),  # Ninja
    (re.compile(r"^Progress (\d+) of (\d+)"), "B"),  # pip
    (re.compile(r"% \((\d+)/(\d+)\)"), ""),  # git
)
_ERROR = re.compile(r"\berror:|^CMake Error|^ERROR:|^fatal:|undefined (reference|symbol)|\bld: ")


def run(
    argv: Sequence[str | Path],
    *,
    log: Path,
    progress: Progress,
    what: str,
    code: str,
    hint: str,
    cwd: str | Path | None = None,
    env: Mapping[str, str] | None = None,
) -> None:
    """Run a tool, appending its output to `log`.

    `what` is the activity, such as "Building the runner"; `env` is the whole environment.
    A failure's `detail` is the output around its first error, or else its end.
    """
    command = [os.fspath(word) for word in argv]
    tail: deque[str] = deque(maxlen=_SHOWN)
    errors: list[str] = []

    def take(line: str) -> None:
        for pattern, unit in _COUNTERS:
            if match := pattern.search(line):
                progress.update(what, int(match[1]), int(match[2]) or None, unit)
                return
        tail.append(private.public(line[:300]))
        if not errors and _ERROR.search(line):
            errors.extend(list(tail)[-3:])  # what comes just before says where
        elif 0 < len(errors) < _SHOWN:
            errors.append(tail[-1])

    interrupts.check()
    progress.update(what)
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        log.open("ab", buffering=0) as file,
        subprocess.Popen(
            ["/bin/sh", "-c", _GUARDED, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env=private.environment(env),
            start_new_session=True,
        ) as child,
    ):
        try:
            file.write(os.fsencode(f"$ {shlex.join(private.public(command))}\n"))
            for line in filter(None, _lines(child, file)):
                take(line.decode(errors="replace"))
        except BaseException:
            _stop(child)
            raise
    if child.returncode == 0:
        return
    said_so = any(os.strerror(errno.ENOSPC) in line for line in (*errors, *tail))
    if said_so or shutil.disk_usage(log.parent).free < _FULL:  # not every tool says why
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(log.parent))
    detail = "\n".join([*(errors or tail), f"Full log: {log}"])
    raise BenchError(code, f"{what} failed with status {child.returncode}.", hint, detail)


def _lines(child: subprocess.Popen[bytes], log: BinaryIO) -> Iterator[bytes]:
    """Its lines until it has ended. They are copied to the log as they come."""
    rest = b""
    for chunk in _output(child):
        interrupts.check()
        log.write(chunk)
        *lines, rest = re.split(rb"[\r\n]", rest[-4096:] + chunk)
        yield from lines
    yield rest
    while child.poll() is None:
        interrupts.sleep(0.002)


def _output(child: subprocess.Popen[bytes], patient: bool = False) -> Iterator[bytes]:
    """Its output, in chunks that are empty while it is quiet. `patient` outwaits its children."""
    assert child.stdout
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ)
        while True:
            ended = child.poll() is not None
            if selector.select(interrupts.POLL):
                if not (chunk := os.read(child.stdout.fileno(), 1 << 16)):
                    return
                yield chunk
            elif ended and not patient:
                return
            else:
                yield b""


def _stop(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin
    child.stdin.close()
    deadline = time.monotonic() + _GRACE
    for _ in _output(child, patient=True):
        if time.monotonic() > deadline:
            break
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
