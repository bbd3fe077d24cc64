"""One run uses a device at a time, also between hosts. lease.sh is the other end."""

from __future__ import annotations

import queue
import shlex
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from benchtasks import interrupts
from benchtasks.devices import identity, shell
from benchtasks.devices.base import Channel, Device, Exit, Facts
from benchtasks.errors import BenchError, DeviceChanged, DeviceLost, DeviceSilent, LeaseLost
from benchtasks.progress import Progress

BEAT_SECONDS = 10.0
PATIENCE_SECONDS = 60  # after this much silence, either end gives the other up
LEAVING_SECONDS = 10  # likewise, once the run is to stop

# mksh keeps a descriptor from its children unless the command names it. macOS has no flock.
_FLOCK = 'lock() { flock "$@" 9 9<&9; }'
_PERL = """lock() { perl -e 'exit !flock STDIN, @ARGV ? 6 : 2' -- "$@" <&9; }"""


@contextmanager
def hold(device: Device, facts: Facts, holder: str, progress: Progress) -> Iterator[Lease]:
    """Have the lease for the block. See `take`."""
    with closing(take(device, facts, holder, progress)) as held, held.in_use():
        yield held


def take(
    device: Device, facts: Facts, holder: str, progress: Progress, look_for: str = ""
) -> Lease:
    """Take the lease. Waits for as long as another run has the device, and says which.

    `Lease.found` tells whether the file `look_for` existed once the lease was ours.
    """
    held = Lease(device.id, device.start(_script(device, facts, holder, look_for)))
    with shell.on_failure(held.close):
        held.acquire(facts.identity, progress)
    return held


class Lease:
    """A thread keeps the lease alive and passes the device's answers on."""

    def __init__(self, device: str, channel: Channel) -> None:
        self.found = False
        self._device = device
        self._channel = channel
        self._answers: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._taken = False
        self._ended: str | None = None  # why
        self._unreachable: BenchError | None = None
        self._leave_by = float("inf")
        self._thread = threading.Thread(target=self._keep, daemon=True)
        self._thread.start()

    def acquire(self, expected: str | None, progress: Progress) -> None:
        """Wait for the lease of the device whose identity is `expected`."""
        named = None
        while (answer := self._answer()) != "@held":
            if answer == "@free":
                self._say("take")
            elif answer.startswith("@identity"):
                if expected and identity.of(answer) != expected:
                    raise DeviceChanged(self._device)
            elif answer == "@found":
                self.found = True
            elif answer == "@broken":
                raise self._unavailable("flock failed")
            elif interrupts.requested():
                interrupts.check()  # a clean-up gets past this, but mustn't hold up the stop
                cause = f"{self._device} is in use by another run."
                raise BenchError("device-busy", cause, "Try again later.")
            elif (name := answer.removeprefix("@busy").strip()) != named:
                if name or named is None:
                    progress.note(f"Waiting for {self._device}, in use by {name or 'another run'}.")
                named = name
        self._taken = True

    def renew(self, holder: str, progress: Progress) -> None:
        """Go on under another name. Raises if the lease has ended."""
        self.check()
        self.found = False
        self._say(f"take {_one_line(holder)}")
        self.acquire(None, progress)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Have the lease's end stop this thread's work in the block, and be named as the cause."""
        with interrupts.alarmed_by(self._alarm), self.blamed():
            yield

    def _alarm(self) -> None:
        """End any work once the lease has ended, and even a clean-up if the device is silent."""
        if isinstance(self._unreachable, DeviceSilent) or not interrupts.is_shielded():
            self.check()

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Have a failure inside count as the lease's loss, if that is what came first."""
        try:
            yield
        except (DeviceLost, LeaseLost):
            raise
        except BenchError:
            self.reap()
            raise

    def check(self) -> None:
        if self._ended and isinstance(self._unreachable, DeviceSilent):
            raise self._unreachable
        if self._ended:
            raise LeaseLost(self._device, self._ended)

    def record(self, pid: int) -> None:
        """Have this process and its group killed when the lease ends, or by the next holder."""
        self._ask(f"run {pid}")

    def reap(self) -> None:
        """Returns once the recorded process is dead, and only if the lease was held until then."""
        self._ask("reap")

    def abort(self) -> None:
        """`reap` as a clean-up: it never raises, and gives a silent device up soon."""
        self._leave_by = time.monotonic() + LEAVING_SECONDS
        with interrupts.shielded(), suppress(BenchError):
            self.reap()
            self._leave_by = float("inf")

    def close(self) -> None:
        self._leave_by = time.monotonic() + LEAVING_SECONDS
        with interrupts.shielded():
            self._say("bye")
        self._thread.join()

    def _ask(self, question: str) -> None:
        self.check()
        self._say(question)
        while self._answer() != f"@{question.split()[0]}":
            pass  # it answers a question that was interrupted

    def _say(self, line: str) -> None:
        """Send a line. If the connection has gone, the thread reads that news."""
        if not self._ended:
            self._channel.write(f"{line}\n".encode())

    def _answer(self) -> str:
        while True:
            interrupts.check()
            try:
                if answer := self._answers.get(timeout=interrupts.POLL):
                    return answer
            except queue.Empty:
                pass
            if self._ended and not self._taken:
                raise self._unreachable or self._unavailable(self._ended)
            self.check()

    def _unavailable(self, cause: str) -> BenchError:
        return BenchError(
            "lease-unavailable",
            f"Could not take the lease on {self._device} ({cause}).",
            "Its /data/local/tmp, /tmp or BENCHTASKS_LOCK_DIR must be a folder on a local disk.",
        )

    def _keep(self) -> None:
        cause = "the connection failed"
        try:
            with interrupts.shielded():  # clean-ups need the lease too
                cause = self._converse()
        except DeviceLost as error:
            self._unreachable = error
        finally:
            self._ended = cause
            self._channel.close()
            self._answers.put("")

    def _converse(self) -> str:
        """Returns why the lease ended."""
        rest, complaint, unanswered, last_beat = b"", "", 0.0, time.monotonic()
        while (now := time.monotonic()) < self._leave_by:
            # A waiter asks more often, to learn when the device changes hands; and so does a run
            # that is to stop, which has less patience.
            stopping = bool(interrupts.requested())
            interval = BEAT_SECONDS if self._taken and not stopping else min(BEAT_SECONDS, 1.0)
            patience = min(PATIENCE_SECONDS, LEAVING_SECONDS) if stopping else PATIENCE_SECONDS
            if now - last_beat >= interval:
                # Counted in beats, so that our own suspension isn't held against the device.
                if unanswered >= patience:
                    raise DeviceSilent(self._device, f"no answer in {patience} s")
                self._say("beat")
                unanswered, last_beat = unanswered + interval, now
            event = self._channel.read(min(interval, 1.0))
            if isinstance(event, Exit):
                return complaint.strip() or "its holder on the device ended"
            if event and event.stream == "stderr":
                complaint += event.data.decode(errors="replace")
            elif event:
                unanswered = 0.0
                *lines, rest = (rest + event.data).split(b"\n")
                for line in lines:
                    if line != b"@alive":
                        self._answers.put(line.decode(errors="replace"))
        raise DeviceSilent(self._device, f"no answer in {LEAVING_SECONDS} s")


def _one_line(holder: str) -> str:
    return "".join(c if c.isprintable() and c != "\\" else " " for c in holder)


def _script(device: Device, facts: Facts, holder: str, look_for: str) -> str:
    # On this machine the pipe closes when we die, and a suspended run may keep its lease.
    timed = device.kind != "local" and not facts.tools.isdisjoint({"read -t", "bash"})
    name = _one_line(holder)
    lines = Path(__file__).with_suffix(".sh").read_text().splitlines()
    script = "\n".join(
        [
            f"holder={shlex.quote(name)} patience='{f'-t {PATIENCE_SECONDS}' if timed else ''}'",
            f"look_for={shlex.quote(look_for)}",
            identity.SCRIPT,
            _FLOCK if "flock" in facts.tools else _PERL,
            *(line for line in lines if not line.startswith("#")),
        ]
    )
    if timed and "read -t" not in facts.tools:
        return f"exec bash -c {shlex.quote(script)}"
    return script
