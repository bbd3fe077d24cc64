"""The faults. Each strikes a frozen run, and its `with` block ends once the cause is lifted."""

import contextlib
import errno
import json
import os
import signal
from datetime import UTC, datetime
from functools import partial

from benchtasks.results import journal
from tests.faults.tripwire import until


@contextlib.contextmanager
def _signal(number, world, run, rng):
    # A terminal sends Ctrl-C to the whole job; `kill` and the OOM killer pick one process.
    (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
    yield


@contextlib.contextmanager
def _disconnect(how, world, run, rng):
    getattr(world.rig, how)()
    try:
        yield
    finally:
        world.rig.replug()


@contextlib.contextmanager
def _swap(world, run, rng):
    world.rig.swap(0, now=1)
    swapped = datetime.now(UTC).isoformat(timespec="milliseconds")
    try:
        yield
        stored = run.folder / journal.RESULT
        cases = journal.load(stored).cases if stored.exists() else []
        if any(case.device.identity == "RIG0001" for case in cases):
            if run.status:
                before = stored.read_bytes()
                refused = world.resume(json.loads(before)["session"], run).wait()
                assert "[cannot-resume]" in refused.output, refused.output
                assert stored.read_bytes() == before
            assert all(p.started <= swapped for case in cases for p in case.processes)
    finally:
        world.rig.swap(0, now=0)
        world.empty(world.rig.data(1) / "local/tmp")


@contextlib.contextmanager
def _list_twice(world, run, rng):
    name = world.rig.connect_again()
    try:
        yield
        other = world.start("bench", world.project.models[0], "--device", "all").ok()
        assert len(world.project.checked(other.folder).cases) == 1
    finally:
        world.rig.adb("disconnect", name)


@contextlib.contextmanager
def _full(disk, world, run, rng):
    filler = getattr(world, disk) / "filler"
    with filler.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    try:
        yield
    finally:
        filler.unlink()


@contextlib.contextmanager
def _mood(mood, world, run, rng):
    (world.tmp / "mood").write_text(mood)
    try:
        if mood == "hang":
            run.thaw()
            until(lambda: run.status is not None or (world.tmp / "hanging").exists(), "a hang")
            if run.status is None:
                os.kill(run.pid, rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL]))
        yield
    finally:
        for name in ("mood", "hanging"):
            (world.tmp / name).unlink(missing_ok=True)


@contextlib.contextmanager
def _lose_lease(world, run, rng):
    lines = world.rig.shell(0, "exec ps -A -w -o pid,args").splitlines()
    if holders := [line.split()[0] for line in lines if "holder=" in line]:
        world.rig.shell(0, f"kill -9 {' '.join(holders)}; :")
    yield


@contextlib.contextmanager
def _crowd(world, run, rng):
    others = [world.start("bench", rng.choice(world.project.models)) for _ in range(3)]
    yield
    for other in others:
        assert world.project.checked(other.ok().folder).cases[0].status == "ok"


@contextlib.contextmanager
def _corrupt(what, world, run, rng):
    corrupt(what, world, rng)
    yield


@contextlib.contextmanager
def _corrupt_journal(world, run, rng):
    """Only a killed run's journal is ever read."""
    os.kill(run.pid, signal.SIGKILL)
    run.wait()
    damage(run.folder / journal.JOURNAL, rng)
    yield


def corrupt(what, world, rng):
    """Damage up to three files of a kind, and favour those in use: the newest."""
    disk, patterns = CORRUPTIBLE[what]
    found = {path for pattern in patterns for path in getattr(world, disk).glob(pattern)}
    ages = {}
    for path in found:
        with contextlib.suppress(FileNotFoundError):  # a build may be under way
            if path.is_file():
                ages[path] = path.stat().st_ctime_ns
    newest = sorted(ages, key=ages.get)[-60 if what == "build" else -6 :]
    for path in rng.sample(newest, min(3, len(newest))):
        damage(path, rng)


def damage(path, rng):
    """The file keeps its modification time."""
    with contextlib.suppress(FileNotFoundError):
        before, data = path.stat(), path.read_bytes()
        at = rng.randrange(len(data) or 1)
        flipped = data[:at] + bytes(byte ^ 1 for byte in data[at : at + 1]) + data[at + 1 :]
        after = rng.choice([flipped, data[:at], bytes(len(data)), rng.randbytes(len(data)), None])
        path.unlink()  # a running program can't be written to
        if after is not None:
            path.write_bytes(after)
            path.chmod(before.st_mode)
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CORRUPTIBLE = {
    "build": ("cache", ["*/builds/*/build/**/*"]),
    "stamp": ("cache", ["*/receipts/*/*", "*/traits/*/*", "*/builds/*/build/benchtasks.*"]),
    "memo": ("cache", ["*/digests/*"]),
    "bundle": ("cache", ["*/bundles/*/*"]),
    "store": ("store", ["bt-*/*", "bt-*.seal"]),
}
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
FAULTS = {
    **{f"{s.name}{front}": partial(_signal, s) for s in _SIGNALS for front in ("", "-nox")},
    "unplugged": partial(_disconnect, "unplug"),
    "server-killed": partial(_disconnect, "kill_server"),
    "swapped": _swap,
    "listed-twice": _list_twice,
    "full-cache": partial(_full, "cache"),
    "full-results": partial(_full, "results"),
    "full-device": partial(_full, "tmp"),
    **{f"runner-{mood}": partial(_mood, mood) for mood in ("hang", "crash", "flood", "quit")},
    **{f"corrupt-{what}": partial(_corrupt, what) for what in CORRUPTIBLE},
    "corrupt-journal": _corrupt_journal,
    "lease-lost": _lose_lease,
    "four-runs": _crowd,
}

# The errors that a fault may cause. Any other would be a wrong diagnosis.
CODES = {
    **{name: {"interrupted"} for name in ("SIGINT", "SIGTERM", "runner-hang")},
    **{name: {"device-lost", "no-device"} for name in ("unplugged", "server-killed", "swapped")},
    "full-cache": {"host-disk-full"},
    "full-results": {"host-disk-full", "sink-unwritable"},
    "full-device": {"device-full", "incomplete-run"},  # the rig's logcat lies on that disk
    "runner-crash": {"runner-crashed"},
    "runner-flood": {"output-flood"},
    "runner-quit": {"incomplete-run"},
    "corrupt-build": {"configure-failed", "build-failed", "bad-runner", "host-io"},
    "corrupt-bundle": {"push-corrupt", "host-io"},
    "corrupt-store": {"store-changed"},
}
