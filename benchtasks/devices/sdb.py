"""Tizen devices, through the `sdb` command.

Its shell is a terminal without an exit status, and its copies exit 0 when they fail, so nothing
it says about success is believed.
"""

from __future__ import annotations

import re
import shlex
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchtasks import interrupts
from benchtasks.devices import shell, tunnel
from benchtasks.devices.base import (
    Attached,
    Channel,
    Device,
    DeviceSpec,
    Exit,
    pull_failed,
    push_failed,
)
from benchtasks.devices.client import Client
from benchtasks.devices.tunnel import Tunnel
from benchtasks.errors import BenchError

_ANSWER_SECONDS = 30
_REMEDIES = {
    "locked": "Unlock its screen.",
    "unauthorized": "Accept this machine's key on its screen.",
}


def attached() -> list[Attached]:
    """Raises `sdb-missing` unless Tizen's sdb is installed."""
    found = shutil.which("sdb")
    # Debian's package of that name is a debugger.
    if not found or "Smart Development Bridge" not in _sdb("version", timeout=_ANSWER_SECONDS):
        raise BenchError(
            "sdb-missing",
            f"{found} is not Tizen's sdb." if found else "There is no sdb on PATH.",
            "Put the tools folder of Tizen Studio at the front of PATH.",
        )
    said = _sdb("devices", timeout=_ANSWER_SECONDS)
    _, heading, rows = said.partition("List of devices attached")
    if not heading:
        raise BenchError("sdb-failed", "sdb listed no devices.", "Run `sdb kill-server`.", said)
    return [
        Attached(f"sdb://{serial}", "sdb", state, _problem(serial, state))
        for serial, state in re.findall(r"^(\S+)[ \t]+(\S+)", rows, re.MULTILINE)
    ]


def open(spec: DeviceSpec) -> Device:
    # sdb itself would take any device whose serial begins like this one.
    listed = {device.id: device for device in attached()}
    if spec.name not in listed:
        raise BenchError(
            "device-not-found",
            f"{spec.name} is not attached; sdb lists {', '.join(listed) or 'nothing'}.",
            "Plug it in, or run `sdb connect` with its address.",
        )
    if problem := listed[spec.name].problem:
        raise problem
    return Sdb(spec.name)


class Sdb(Device):
    kind = "sdb"

    def __init__(self, name: str) -> None:
        self.id = name
        self._select = ("-s", name.removeprefix("sdb://"))

    def start(self, script: str) -> Channel:
        # Only the interactive shell gets standard input, which also has no 4096-byte limit.
        channel = Tunnel(self, Client(["sdb", *self._select, "shell"], watched=True))
        with shell.on_failure(channel.close):
            typed = f"unset HISTFILE; stty raw -echo -iexten || exit; {tunnel.command(True)}\n"
            channel.write(typed.encode())
            channel.wait_for_wrapper(_ANSWER_SECONDS)
            channel.run(script)
        return channel

    def push(self, local: Path, remote: str, sent: Callable[[int], None]) -> None:
        size, path = local.stat().st_size, shlex.quote(remote)
        # An old file of the same size would hide a failure, and sdb would make a missing folder.
        folder = shlex.quote(remote.rpartition("/")[0] + "/")
        cleared = shell.run(self, f"rm -f {path} && ls -d {folder}")
        if cleared.status:
            raise push_failed(self.id, remote, cleared.stderr)
        said = _sdb(*self._select, "push", str(local.resolve()), remote)
        if self._size(remote) != size:
            raise push_failed(self.id, remote, _complaint(said))
        sent(size)

    def pull(self, remote: str, local: Path) -> None:
        if (size := self._size(remote)) is None:
            raise pull_failed(self.id, remote, "No such file")
        with tempfile.TemporaryDirectory(dir=local.parent) as folder:
            copy = Path(folder, "copy").absolute()
            said = _sdb(*self._select, "pull", remote, str(copy))
            if not copy.is_file() or copy.stat().st_size != size:
                self._size(remote)  # raises if the device has gone
                raise pull_failed(self.id, remote, _complaint(said))
            copy.replace(local)

    def _size(self, remote: str) -> int | None:
        done = shell.run(self, "[ -f {0} ] && wc -c <{0}".format(shlex.quote(remote)))
        return None if done.status else int(done.stdout)


def _problem(serial: str, state: str) -> BenchError | None:
    if state == "device":
        return None
    remedy = _REMEDIES.get(state, "Reconnect it, and check that debugging is switched on.")
    code = f"device-{state}" if state in ("offline", *_REMEDIES) else "device-not-ready"
    return BenchError(code, f"sdb lists {serial} as {state}.", remedy)


def _complaint(said: str) -> str:
    """Picked out of a copy's warnings, progress and totals."""
    lines = [line for line in said.splitlines() if re.search("error|fail|cannot", line)]
    return lines[-1] if lines else "the copy is incomplete"


def _sdb(*arguments: str, timeout: float = float("inf")) -> str:
    """Everything it printed before it ended or the time ran out."""
    said, waited = bytearray(), interrupts.Stopwatch()
    argv = ["sh", "-c", 'exec sdb "$@" </dev/null', "sh", *arguments]
    with closing(Client(argv, watched=True)) as client:
        while waited.seconds() < timeout:
            interrupts.check()
            if isinstance(event := client.read(interrupts.POLL), Exit):
                break
            said += event.data if event else b""
    return said.decode(errors="replace")
