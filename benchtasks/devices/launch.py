"""Running one program on a leased device, so that it never outlives us.

The script announces the program's pid and waits. Only when the lease has recorded the pid, and
logcat follows it, does the program start. Marked lines then tell its status and the end of its
output, for which the channel's own end won't do: a child it left could hold that open.
"""

from __future__ import annotations

import os
import re
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from benchtasks import interrupts
from benchtasks.devices import logcat, shell
from benchtasks.devices.base import Channel, Command, Device, Ended, Exit, Facts, Stream
from benchtasks.devices.cpus import in_mask, mask, spell, wake_script
from benchtasks.devices.lease import Lease
from benchtasks.devices.transcript import Transcript
from benchtasks.errors import BenchError, LeaseLost
from benchtasks.results.model import Usage

_MARK = f"@{os.urandom(8).hex()}"
_MARKED = re.compile(rf"{_MARK} (pid|cpus|cpuset|status|end) ([\da-f,]+|/.*)\n")
# taskset silently drops the cores outside a cpuset. Built-ins only, so that nothing forks.
_AFFINITY = (
    "[ ! -r /proc/self/status ] || while read -r _key _mask; do case $_key in Cpus_allowed:) "
    f"echo {_MARK} cpus $_mask; break;; esac; done </proc/self/status"
)
_CPUSET = f'{{ read -r _set </proc/self/cpuset && echo {_MARK} cpuset "$_set"; }} 2>/dev/null'
# Empties a usable folder. Most processes leave no files, which built-ins see sooner than rm starts.
_MAKE_EMPTY = """make_empty() {
  [ -d "$1" ] && [ -w "$1" ] && [ ! -h "$1" ] || return 1
  set -- "$1"/* "$1"/.[!.]* "$1"/..?*
  for _left; do
    if [ -e "$_left" ] || [ -h "$_left" ]; then rm -rf "$@" 2>/dev/null; return; fi
  done
}"""
# toybox and GNU count KiB; macOS counts bytes.
_PEAK = re.compile(
    r"(?:Max RSS \(KiB\)|Maximum resident set size \(kbytes\)): (\d+)|(\d+) +maximum resident"
)
_CPU_SECONDS = re.compile(r"(?:User|System) time \(s\w*\): (\d+\.\d+)|(\d+\.\d+) (?:user|sys)\b")
_PREEMPTIONS = re.compile(r"Involuntary context switches: (\d+)|(\d+) +involuntary")
_LOGCAT_POLL = 0.02


def launch(
    device: Device,
    facts: Facts,
    held: Lease,
    command: Command,
    *,
    cwd: str,
    library_dirs: Sequence[str],
    cpus: Sequence[int] | None,
    timeout: float | None,
    log: Path,
    on_line: Callable[[Stream, str], None],
    iterations: int = 10_000_000,
) -> Ended:
    """Run `command` in `cwd`, which is emptied first. `iterations` sets how much it may print."""
    log.parent.mkdir(parents=True, exist_ok=True)
    script = _script(facts, command, cwd, library_dirs, cpus)

    def attempt(script: str) -> Ended | str:
        """Returns how the program ended, or what the script said if it never got to start it."""
        held.check()
        with log.open("wb") as file, closing(Transcript(file, on_line, iterations)) as transcript:
            try:
                with closing(device.start(script)) as channel:
                    watch = _Watch(device, channel, held, transcript, command)
                    ended = watch.run(timeout, "logcat" in facts.tools)
            except BaseException:
                held.abort()
                raise
        held.reap()
        return ended or transcript.tail

    try:
        ended = attempt(script)
        if cpus and _cores_refused(ended) and facts.target.system == "android":
            ended = attempt(f"{wake_script(cpus, facts)}; {script}")
    except LeaseLost:
        with interrupts.shielded():
            shell.run(device, ":")  # raises if the device has gone, which says more
        raise
    if isinstance(ended, str):
        raise _not_launched(device, cpus, ended)
    return ended


def _cores_refused(outcome: Ended | str) -> bool:
    return isinstance(outcome, str) and bool(re.search("affinity.*Invalid argument", outcome))


def _not_launched(device: Device, cpus: Sequence[int] | None, said: str) -> BenchError:
    if cpus and _cores_refused(said):
        return BenchError(
            "launch-failed",
            f"The kernel of {device.id} lets nothing run on {spell(cpus)}: isolated to save power "
            "or shed heat, offline, or outside the shell's cpuset.",
            "Let the device cool and turn its screen on, or give --cpus more cores, such as big.",
            said,
        )
    return BenchError(
        "launch-failed",
        f"Could not prepare the runner's folder or its cores on {device.id}.",
        "Check that the store's disk has room, and that the cores of --cpus are online.",
        said,
    )


def _script(
    facts: Facts, command: Command, cwd: str, libraries: Sequence[str], cpus: Sequence[int] | None
) -> str:
    macos = facts.target.system == "macos"
    # Exported last: our own tools must not load the bundle's libraries, and macOS's drop DYLD_*.
    exports = [shlex.quote(f"{name}={value}") for name, value in command.env.items()]
    if libraries:
        path = "DYLD_LIBRARY_PATH" if macos else "LD_LIBRARY_PATH"
        exports.append(f'{path}={shlex.quote(":".join(libraries))}"${{{path}:+:${path}}}"')
    start = [
        *([_AFFINITY] if cpus else []),
        *([_CPUSET] if facts.target.system == "android" else []),
        f"echo {_MARK} pid $$",
        "read -r _ || exit",
        shell.TETHER,
        *(f"export {assignment}" for assignment in exports),
        'exec "$@" </dev/null',
    ]
    argv = ["sh", "-c", "; ".join(start), "sh", *command.argv]
    if cpus:
        argv = ["taskset", mask(cpus), *argv]
    program = shlex.join(argv)
    if command.observe and "time" in facts.tools:
        # The status is told inside time, because toybox's exits with 9 and not 137 after a kill.
        telling = shlex.join(["sh", "-c", f'"$@"; echo {_MARK} status $? >&2', "sh"])
        timing = "/usr/bin/time -l" if macos else "\\time -v"  # mksh has a `time` of its own
        program = f"{timing} {telling} {program}"
    folder = shlex.quote(cwd)
    afresh = f"{{ [ ! -e {folder} ] || rm -rf {folder}; }} && mkdir -p {folder}"
    return (
        f"{_MAKE_EMPTY}; {{ make_empty {folder} || {{ {afresh}; }}; }} && cd {folder} && "
        f"{program}; s=$?; echo {_MARK} end $s; echo {_MARK} end $s >&2"
    )


def _usage(report: str) -> Usage | None:
    """The whole process's CPU time and preemptions, from what `time` printed."""
    if not (seconds := [float(one or other) for one, other in _CPU_SECONDS.findall(report)]):
        return None
    found = _PREEMPTIONS.search(report)
    preemptions = int(found[1] or found[2]) if found else None
    return Usage(cpu_ms=round(sum(seconds) * 1000, 3), preemptions=preemptions)


class _Watch:
    """The host's side of one launch."""

    def __init__(
        self,
        device: Device,
        channel: Channel,
        held: Lease,
        transcript: Transcript,
        command: Command,
    ) -> None:
        self._device = device
        self._channel = channel
        self._held = held
        self._transcript = transcript
        self._command = command
        self._pid: int | None = None
        self._cpus: tuple[int, ...] | None = None
        self._cpuset: str | None = None
        self._status: int | None = None
        self._open_streams = 2
        self._report = ""  # what time printed
        self._last_line: re.Pattern[str] | None = None  # while it is awaited

    def run(self, timeout: float | None, has_logcat: bool) -> Ended | None:
        """Start the program and wait for its end. None if the script ended before that."""
        while self._pid is None and self._open_streams:
            self._read(interrupts.POLL)
        if self._pid is None:
            return None
        self._held.record(self._pid)
        with ExitStack() as stack:
            follower = None
            if has_logcat and (tag := self._command.logcat_tag):
                follower = logcat.Follower(self._device, self._pid, tag, self._add_entries)
                stack.callback(follower.close)
                follower.read(follower.attach_seconds)
                if self._command.last_line:
                    self._last_line = re.compile(self._command.last_line)
            seconds = self._go(timeout, follower)
            if follower:
                finishes = bool(self._command.last_line) and self._status == 0
                follower.catch_up(lambda: finishes and not self._last_line)

        assert self._status is not None
        peak = _PEAK.search(self._report)
        peak_bytes = (int(peak[1]) * 1024 if peak[1] else int(peak[2])) if peak else 0
        return Ended(
            status=self._status,
            tail=self._transcript.tail,
            seconds=seconds,
            peak_rss_bytes=peak_bytes or None,
            usage=_usage(self._report),
            cpus=self._cpus,
            cpuset=self._cpuset,
        )

    def _go(self, timeout: float | None, follower: logcat.Follower | None) -> float:
        started, waited = time.monotonic(), interrupts.Stopwatch()
        self._channel.write(b"\n")
        while self._open_streams:
            busy = follower is not None and follower.read(0)
            self._read(0 if busy else _LOGCAT_POLL if follower else interrupts.POLL)
            if timeout is not None and waited.seconds() > timeout and self._status is None:
                raise BenchError(
                    "timeout",
                    f"The runner was still running after {timeout:g} s, and was stopped.",
                    "Raise --timeout, or lower --iterations or --duration.",
                    self._transcript.tail,
                )
        return time.monotonic() - started

    def _read(self, timeout: float) -> None:
        interrupts.check()
        self._held.check()
        event = self._channel.read(timeout)
        if isinstance(event, Exit):  # its whole process group was killed
            self._open_streams = 0
            self._status = event.status if self._status is None else self._status
        elif event:
            text, *marked = _MARKED.split(self._transcript.whole_lines(event.stream, event.data))
            self._add(event.stream, text)
            for word, value, text in zip(*[iter(marked)] * 3, strict=True):
                self._note(word, value)
                self._add(event.stream, text)

    def _note(self, word: str, value: str) -> None:
        if word == "pid":
            self._pid = int(value)
        elif word == "cpus":
            self._cpus = in_mask(value.replace(",", ""))
        elif word == "cpuset":
            self._cpuset = value
        elif word == "status":
            self._status = int(value)
        else:
            self._open_streams -= 1
            if not self._open_streams and self._status is None:
                self._status = int(value)  # there was no time command, or it was killed too

    def _add(self, stream: Stream, text: str) -> None:
        if stream == "stderr" and self._status is not None:
            self._report = (self._report + text)[-4096:]
        elif text:
            text = text.removesuffix("\n")
            self._pass_on(stream, text + "\n", text.split("\n"))

    def _add_entries(self, raw: str, messages: list[str]) -> None:
        self._pass_on("logcat", raw, messages)

    def _pass_on(self, stream: Stream, raw: str, lines: list[str]) -> None:
        if self._last_line and any(map(self._last_line.search, lines)):
            self._last_line = None
        self._transcript.add(stream, raw, lines)
