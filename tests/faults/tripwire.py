"""Running benchtasks so that it freezes at a chosen point of a chosen step.

A point is any moment at which the main thread is about to touch a file, a socket or a process,
or polls for an interrupt, as it does while a tool, a push or a runner is at work. Runs are
forked from the test's process, which saves their imports.
"""

import collections
import json
import multiprocessing
import os
import runpy
import signal
import sys
import threading
import time

from benchtasks import interrupts
from benchtasks.steps import tasks
from benchtasks.steps.lifecycle import closing
from benchtasks.terminal import invocation
from tests.e2e.command import ROOT

PATIENCE = 90
TAG = "BENCHTASKS_FAULTS_RUN"  # in the environment of whatever a run starts
_AUDITED = {"open", "socket.connect", "subprocess.Popen", "sqlite3.connect", "fcntl.flock"}
_AUDITED |= {"os.rename", "os.remove", "os.mkdir", "os.utime", "os.chmod"}


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, what() if callable(what) else what
        time.sleep(0.01)


class Run:
    """`trap` is (step, point). A step with fewer points freezes as it ends."""

    def __init__(self, session, words, folder, transcript, trap=None, nox=False):
        self.folder, self._transcript = folder, transcript
        front = ["nox", "-f", ROOT / "noxfile.py", "-s"] if nox else ["benchtasks"]
        argv = [*map(str, [*front, session, "--", *words])]
        fork = multiprocessing.get_context("fork")
        self._process = fork.Process(target=_main, args=(argv, transcript, trap), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def frozen(self):
        """Waits until it has frozen (True) or ended."""
        until(self._state, lambda: self.output)
        return self._state().si_code == os.CLD_STOPPED

    def thaw(self):
        if self.status is None:
            os.kill(self.pid, signal.SIGCONT)

    def wait(self):
        self._process.join(PATIENCE)
        assert self.status is not None, f"It hangs:\n{self.output}"
        assert "Traceback" not in self.output, self.output
        return self

    def ok(self):
        assert self.wait().status == 0, self.output
        return self

    def stop(self):
        self._process.kill()
        self._process.join()

    @property
    def status(self):
        return self._process.exitcode

    @property
    def output(self):
        return self._transcript.read_text(errors="replace")

    @property
    def points(self):
        """How many each step had, as of the freeze or the end."""
        return json.loads(self._transcript.with_suffix(".points").read_text())

    def _state(self):
        return os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT | os.WNOHANG)


class _Wire:
    def __init__(self, trap, report):
        self._trap, self._report = trap, report
        self._step = "opening"
        self._points = collections.Counter()

    def lay(self):
        sys.addaudithook(self._audit)
        _before(interrupts, "check", self._point)
        _before(tasks.StepLog, "start", lambda log: self._enter(log.step.name))
        _before(tasks.StepLog, "finish", self._leave)
        _before(closing, "close", lambda *_: self._enter("closing"))
        _before(invocation.Invocation, "close", self._leave)

    def report(self):
        self._report.write_text(json.dumps(self._points))

    def _audit(self, event, arguments):
        if event in _AUDITED and not any(word in str(arguments[0]) for word in (".py", "pycache")):
            self._point()

    def _point(self):
        if threading.current_thread() is threading.main_thread():
            self._points[self._step] += 1
            if self._trap == (self._step, self._points[self._step]):
                self._freeze()

    def _enter(self, step):
        self._leave()
        self._step = step

    def _leave(self, *_):
        if self._trap and self._trap[0] == self._step:
            self._freeze()

    def _freeze(self):
        self._trap = None
        self.report()
        os.kill(os.getpid(), signal.SIGSTOP)


def _before(owner, name, hook):
    original = getattr(owner, name)

    def hooked(*arguments, **keywords):
        hook(*arguments)
        return original(*arguments, **keywords)

    setattr(owner, name, hooked)


def _main(argv, transcript, trap):
    os.setsid()  # a job of its own, for Ctrl-C
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(transcript.parent)
    os.environ.update({TAG: str(transcript.parent), "NOX_SCRIPT_MODE": "none"})
    sys.stdout = sys.stderr = transcript.open("w", buffering=1)
    for descriptor in (1, 2):
        os.dup2(sys.stdout.fileno(), descriptor)
    sys.argv = argv
    wire = _Wire(trap, transcript.with_suffix(".points"))
    wire.lay()
    try:
        runpy.run_module(argv[0], run_name="__main__")
    finally:
        if not trap:
            wire.report()
