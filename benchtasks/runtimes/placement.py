"""How much of a graph each backend took, and the warning when that isn't what was asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from benchtasks.results import setups
from benchtasks.results.model import Notice


def parse(text: str) -> dict[str, int]:
    """An adapter's "nodes", such as `gpu=12,xnnpack=3`."""
    pairs = (part.rpartition("=") for part in text.split(","))
    return {name: int(count) for name, _, count in pairs if count.isdecimal() and int(count)}


def warnings(
    nodes: Mapping[str, int] | None, asked: Sequence[str], on_cpu: Sequence[str], absent: str = ""
) -> list[Notice]:
    """Warn if a backend that was asked for took nothing, or an accelerator left a part unasked.

    `on_cpu` are the runtime's backends that run there, the last resort first. `nodes` is None
    where the runner doesn't tell, and `absent` are those that it is known to lack.
    """
    accelerators = [name for name in asked if name not in on_cpu]
    wanted = [name for name in asked if name != on_cpu[0]]
    if absent and nodes is None:
        message = f"The runtime's library has no {absent}, so the model ran without."
        return [Notice("cpu-fallback", message)]
    if nodes is None:
        message = (
            f"This runner doesn't tell how much of the graph ran on {', '.join(wanted)}, so the "
            "latency may be the CPU's. Use benchtasks' own runner, without --sdk-version."
        )
        return [Notice("backends-unknown", message)] if wanted else []
    # Behind an accelerator, one on the CPU is only there for what is left.
    idle = [name for name in accelerators or wanted if name not in nodes]
    if idle and nodes:
        message = (
            f"{' and '.join(idle)} took none of the graph, so this is the latency of "
            f"{setups.placement(nodes)}. Check that the runner and the device have that backend, "
            "and that it supports the model's operators; the case's check.log may say."
        )
        is_on_cpu = any(name in on_cpu for name in nodes)
        return [Notice("cpu-fallback" if is_on_cpu else "setting-ignored", message)]
    if accelerators and (unasked := [name for name in nodes if name not in asked]):
        message = (
            f"Part of the graph fell back to the CPU: {setups.placement(nodes)}. Export the model "
            f"with operators that {accelerators[0]} has, or accept it with "
            f"--backends {','.join([*asked, *unasked])}."
        )
        return [Notice("cpu-fallback", message)]
    return []
