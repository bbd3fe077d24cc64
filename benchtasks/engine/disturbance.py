"""Whether something else got in a process's way, judged by the kernel's counts, not by timings."""

from __future__ import annotations

from benchtasks.results.model import Usage

REMEDY = "Keep other work off the device, or off the cores that --cpus gives the runner."

_WAITING_SHARE = 0.10
_ABSENT_SHARE = 0.25
_LEAST_WAITING_MS, _LEAST_ABSENT_MS = 1.0, 50.0


def evidence(usage: Usage | None, cores: int, on_cpu: bool) -> str | None:
    """What disturbed a process that could use so many cores, if anything did.

    One that isn't `on_cpu` alone has its own reason to be idle: it waits for an accelerator.
    """
    if not usage or not usage.wall_ms:
        return None
    if usage.stopped:
        return "a signal stopped it for a while"
    if usage.waiting_ms is None:
        return None
    # Threads that outnumber the cores wait for each other, and then no core time is left over.
    lost = min(usage.waiting_ms, cores * usage.wall_ms - usage.cpu_ms)
    if lost >= _LEAST_WAITING_MS and (share := lost / (usage.cpu_ms + lost)) >= _WAITING_SHARE:
        return f"it waited for a core {share:.0%} of the time, as other work was running"
    absent = usage.wall_ms - usage.cpu_ms - usage.waiting_ms
    if on_cpu and absent >= max(_LEAST_ABSENT_MS, _ABSENT_SHARE * usage.wall_ms):
        return (
            f"for {absent / 1000:.2g} s it neither ran nor waited for a core, as when it is "
            "frozen or swapped out, or a virtual machine is paused"
        )
    return None
