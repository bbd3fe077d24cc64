"""Claims a run's folder and checks its sinks, so that neither overwrites what the user needs."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from benchtasks import interrupts
from benchtasks.errors import BenchError
from benchtasks.request.base import Request
from benchtasks.results import gathering, journal, sinks

EVENTS = "events.jsonl"
_OURS = (journal.RESULT, journal.JOURNAL, EVENTS, "cases")


def claim(
    request: Request,
    run_id: str,
    reads: Iterable[str | Path],
    stack: ExitStack,
    shared: Path | None = None,
    supersedes: Callable[[Path], bool] = lambda folder: False,
) -> Path:
    """The run's folder, its own until `stack` closes. An earlier run in it is moved aside.

    `reads` are the files and folders that the command was given. `shared` is a default folder
    that commands take turns at. `supersedes` tells whether a folder's result may just be replaced.
    """
    folder = Path(request.output or shared or Path(request.cwd, gathering.RESULTS, run_id))
    given = {_real(path) for path in reads}
    own = {_real(folder / name) for name in _OURS}
    for path in () if request.resumed else given:
        is_the_run = path == _real(folder) and (path / journal.RESULT).exists()
        if is_the_run or any(map(path.is_relative_to, own)):
            cause = f"{folder} holds {path}, which this command reads."
            raise BenchError("bad-output", cause, "Give --output a folder of its own.")
    _check_sinks(request, given | own)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        cause = f"Can't make the run's folder {folder} ({error.strerror})."
        raise BenchError("bad-output", cause, "Name another with --output.") from None
    stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
    while not _lock(descriptor):
        if folder != shared or (folder / EVENTS).exists():
            cause = f"Another run is writing to {folder}."
            raise BenchError("output-in-use", cause, "Wait, or name another with --output.")
        interrupts.check()
        time.sleep(interrupts.POLL)
    earlier = [folder / name for name in _OURS if (folder / name).exists()]
    if not request.resumed and any(path.is_file() for path in earlier) and not supersedes(folder):
        (aside := folder / gathering.EARLIER / f"before-{run_id}").mkdir(parents=True)
        for path in earlier:
            _set_aside(path, aside / path.name)
    return folder


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _set_aside(path: Path, target: Path) -> None:
    """Move a run's file. Its result stays until it is replaced, to hand on its mode or its link."""
    if path.name == journal.RESULT:
        with suppress(OSError):
            os.link(_real(path), target)
            return
    path.rename(target)


def _check_sinks(request: Request, taken: set[Path]) -> None:
    for kind, name in dict.fromkeys(request.sinks):
        sinks.check(sinks.Sink(kind, name))
        path = _real(name)
        # A run's folder has its events or, if it is a merged one, its result under this name.
        of_a_run = path.name in _OURS and (path.with_name(EVENTS).exists() or path.parent in taken)
        if path in taken or of_a_run:
            raise sinks.unwritable(
                kind, name, "an input, a run's own file or another sink is there"
            )
        taken.add(path)


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
