"""The adb server: where it is, how to start it, and what it lists."""

from __future__ import annotations

import os
import re
import shutil
import subprocess

from benchtasks.devices.adb_link import PORT_VARIABLE, AdbError, Client, NoServer, adb_path
from benchtasks.devices.base import Attached
from benchtasks.errors import BenchError, DeviceLost

_SDK_VARIABLES = ("ANDROID_HOME", "ANDROID_SDK_ROOT")
_STUDIO_SDKS = ("~/Library/Android/sdk", "~/Android/Sdk")  # on macOS and on Linux
_PROBLEMS = {
    "unauthorized": (
        "device-unauthorized",
        "has not authorised this machine",
        "Unlock it and accept the USB debugging prompt.",
    ),
    "offline": (
        "device-offline",
        "is offline",
        "Plug it in again, or run `adb reconnect offline`.",
    ),
    "no permissions": (
        "device-no-permissions",
        "is attached, but this user may not open it",
        "Install the udev rules for Android, join the plugdev group, and plug it in again.",
    ),
}


def address() -> tuple[str, int]:
    """As the adb command reads it from the environment."""
    env = os.environ
    host = env.get("ANDROID_ADB_SERVER_ADDRESS") or env.get("ANDROID_ADB_SERVER_HOST") or ""
    spec = env.get("ADB_SERVER_SOCKET") or f"tcp:{host}:{env.get(PORT_VARIABLE) or 5037}"
    match = re.fullmatch(r"tcp:(?:([^:]*):)?([0-9]{1,5})", spec)
    if not match or not 0 < int(match[2]) < 65536:
        raise BenchError(
            "bad-adb-server",
            f"The adb server can't be at {spec}.",
            f"Set ADB_SERVER_SOCKET to tcp:HOST:PORT, or {PORT_VARIABLE} to a port number.",
        )
    return match[1] or "127.0.0.1", int(match[2])


def attached() -> list[Attached]:
    """Every device, also those that can't be used. Starts the server if need be."""
    server = address()
    client = Client(server, "the adb server")
    try:
        try:
            rows = _list(client)
        except NoServer:
            _start(server)
            rows = _list(client)
    except (DeviceLost, AdbError) as error:
        raise _unreachable(server, getattr(error, "message", str(error))) from None
    return [Attached(serial, "adb", state, _problem(serial, state)) for serial, state in rows]


def program() -> str:
    """Find adb: ADBUTILS_ADB_PATH, the one on PATH, the Android SDK's, or else adbutils' own."""
    if not os.environ.get("ADBUTILS_ADB_PATH") and not shutil.which("adb"):
        for sdk in filter(None, [*map(os.environ.get, _SDK_VARIABLES), *_STUDIO_SDKS]):
            if found := shutil.which(os.path.expanduser(f"{sdk}/platform-tools/adb")):
                return found
    return str(adb_path())


def _list(client: Client) -> list[tuple[str, str]]:
    """Each device's serial and state."""
    rows = [(device.serial, device.state) for device in client.list()]
    if all(state == "device" for _, state in rows):
        return rows
    # adbutils cuts a row at every space, and both a serial and "no permissions" can hold one.
    with client.make_connection() as link:
        link.send_command("host:devices")
        link.check_okay()
        return re.findall(r"^(.*)\t(no permissions|.*)", link.read_string_block(), re.MULTILINE)


def _problem(serial: str, state: str) -> BenchError | None:
    if state == "device":
        return None
    other = ("device-not-ready", f"is in the state {state}", "Wait, or boot it into its system.")
    code, cause, remedy = _PROBLEMS.get(state, other)
    return BenchError(code, f"{serial} {cause}.", remedy)


def _start(server: tuple[str, int]) -> None:
    host, port = server
    if host not in ("127.0.0.1", "localhost"):
        raise _unreachable(server, "")
    try:
        argv = [program(), "-P", str(port), "start-server"]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (AdbError, OSError):
        raise BenchError(
            "adb-missing",
            "No adb server is running, and there is no adb to start one.",
            "Install Android's platform-tools, and put adb on PATH or set ANDROID_HOME.",
        ) from None
    except subprocess.TimeoutExpired:
        raise _unreachable(server, "adb start-server did not finish") from None
    if done.returncode:
        raise _unreachable(server, done.stderr.decode(errors="replace").strip())


def _unreachable(server: tuple[str, int], detail: str) -> BenchError:
    return BenchError(
        "adb-server-unreachable",
        f"No adb server answers at {server[0]}:{server[1]}.",
        f"Check that `adb devices` works, and the values of ADB_SERVER_SOCKET and {PORT_VARIABLE}.",
        detail,
    )
