"""Refusing a way of getting a runner that a runtime doesn't have, instead of taking another."""

from __future__ import annotations

from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.runtimes.base import Settings


def from_checkout(settings: Settings, runtime: str) -> bool:
    if settings.build_tool != "cmake":
        message = f"{runtime} isn't built with {settings.build_tool}."
        raise BenchError("no-runner", message, "Leave out --build-tool.")
    if settings.ref and not settings.source:
        message = f"--ref {settings.ref} doesn't say which repository of {runtime} it is in."
        raise BenchError("no-runner", message, "Add --source, with a checkout or a git URL.")
    return bool(settings.source)


def require_wheel(
    target: Target, runtime: str, how_to_build: str, place: str, tool_too: bool = False
) -> None:
    """Raise unless a wheel will do. `tool_too` asks for a tool that the wheel doesn't hold."""
    if target.system == "android" or tool_too:
        lack = f"runner for {target}" if target.system == "android" else "tool for --upstream-tool"
        raise BenchError(
            "no-runner",
            f"{runtime} publishes no {lack}, and the device has none at {place}.",
            f"{how_to_build}, name a built one with --runner FILE, or one that is on the device "
            "with --runner device:/path.",
        )
