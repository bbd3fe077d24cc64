"""Android's fixed performance mode, switched off again whatever happens to the run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from benchtasks import interrupts
from benchtasks.devices import conditions, shell
from benchtasks.devices.base import Device, Facts
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice

# Outside the store, so that a run with another --push-dir finds it too.
MARKER = "/data/local/tmp/benchtasks.fixed-performance"

_FIRST_API_LEVEL = 30
_SET = "cmd power set-fixed-performance-mode-enabled"
_RESTORE = f"{_SET} false && rm -f {MARKER}"


@contextmanager
def fixed(device: Device, facts: Facts, enable: bool) -> Iterator[list[Notice]]:
    """Enter under the lease. Without `enable`, only undo what a killed run left.

    A failure to restore is added to the list on the way out.
    """
    conditions.accept_limits(device)  # the mode moves them
    if (facts.api_level or 0) < _FIRST_API_LEVEL:
        yield [_unsupported("it needs Android 11 or later")] if enable else []
    elif not enable:
        yield _restore(device, f"[ -e {MARKER} ]")
    else:
        # If we lose the lease, the mode may by then be another run's: the token tells.
        token = os.urandom(8).hex()
        notices: list[Notice] = []
        try:
            done = shell.run(device, f"echo {token} >{MARKER} && {_SET} true")
            # cmd can exit 0 after "Unknown command"; success is silent.
            said = (done.stderr + done.stdout).strip().partition("\n")[0]
            if done.status or said:
                notices.append(_unsupported(said or f"cmd exited with status {done.status}"))
                shell.run(device, f"{_SET} false; rm -f {MARKER}")
            yield notices
        finally:
            with interrupts.shielded():
                notices += _restore(device, f'read -r by <{MARKER} && [ "$by" = {token} ]')


def _restore(device: Device, condition: str) -> list[Notice]:
    try:
        if not shell.run(device, f"if {condition}; then {_RESTORE}; fi", timeout=10).status:
            return []
    except BenchError:
        pass  # it must not hide what ended the run, and the marker stays for the next one
    return [
        Notice(
            "fixed-performance-left-on",
            f"Fixed performance mode may still be on. The next run tries again; or run "
            f"`{_SET} false` on the device.",
        )
    ]


def _unsupported(why: str) -> Notice:
    return Notice("fixed-performance-unsupported", f"--fixed-performance has no effect: {why}.")
