"""A shell that gives way to the runner, for scripts that run while that is measured."""

from __future__ import annotations

from benchtasks.devices import shell
from benchtasks.devices.base import Device
from benchtasks.devices.kept_shell import KeptShell
from benchtasks.errors import BenchError

# With autogroups, Linux shares the cores among sessions first, and a priority counts only within
# one. So the session gives way too, if it was started for this shell and so holds no runner.
_LOWEST_PRIORITY = (
    "renice -n 19 -p $$; read -r _ _ _ _ group session _ </proc/$$/stat; "
    '[ "$session" != "$group" ] || echo 19 >/proc/$$/autogroup'
)
# At the lowest priority a script still makes a waking runner wait for the end of its time slice,
# and under SCHED_IDLE it doesn't. util-linux and toybox want the arguments in different orders.
_IDLE_TIME_ONLY = f"{_LOWEST_PRIORITY}; chrt -i -p 0 $$ || chrt -i -p $$ 0"
IDLE_PATIENCE_SECONDS = 1.0


class GentleShell:
    """Runs scripts in a device's idle time or, once that proves too little, at its lowest priority.

    The lowest priority gets five times as much of a core that is always busy.
    """

    def __init__(self, device: Device) -> None:
        self._shell = KeptShell(device)
        self._has_idle_time = True

    def open(self) -> None:
        """Start the shell. Do so before the runner, as starting can't give way."""
        self._has_idle_time = True
        self.output(":")

    def output(self, script: str) -> str:
        """Run a script that is safe to run twice, and return its standard output."""
        if self._has_idle_time:
            try:
                return self._run(_IDLE_TIME_ONLY, script, IDLE_PATIENCE_SECONDS)
            except BenchError as error:
                if error.code != "device-timeout":
                    raise
                self._has_idle_time = False  # the timeout has ended that shell
        return self._run(_LOWEST_PRIORITY, script, shell.TIMEOUT_SECONDS)

    def close(self) -> None:
        """End the shell, if there is one."""
        self._shell.close()

    def _run(self, giving_way: str, script: str, timeout: float) -> str:
        once = f'[ "$_gives_way" ] || {{ {giving_way}; }} >/dev/null; _gives_way=yes'
        # In one piece, as the transport carries each at its own priority.
        whole = f'{once}; gently() {{\n{script}\n}}; printf "%s\\n" "$(gently)"'
        return self._shell.output(whole, timeout)
