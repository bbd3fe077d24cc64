"""Keeping a run's result on disk, whenever and however the run ends.

Every change is appended to `journal.jsonl` at once. `result.json` is replaced now and then,
and says how much of the journal it holds; loading applies the rest.
"""

from __future__ import annotations

import json
import threading
import time
import zlib
from pathlib import Path
from typing import Any, NoReturn

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from benchtasks import atomic
from benchtasks.errors import BenchError
from benchtasks.results import metrics
from benchtasks.results.model import SCHEMA, CaseResult, Notice, Process, Result

RESULT = "result.json"
JOURNAL = "journal.jsonl"

# A save waits this many times as long as the last one took. So a small result is always fresh,
# and saving a large one takes a fixed share of the run instead of growing quadratically.
_PATIENCE = 50


class _Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    run_id: str
    index: int  # of the case in the result
    case: CaseResult | None = None  # all of it, so that it depends on no earlier entry
    process: Process | None = None
    discarded: bool = False


class Recorder:
    """Writes `result` into `folder`, replacing what an earlier run left. Thread-safe."""

    def __init__(self, folder: Path, result: Result) -> None:
        self.folder = folder
        self.result = result
        self._lock = threading.RLock()
        self._journal = folder / JOURNAL
        self._indices: dict[int, int] = {}
        self._due = 0.0
        self._size = self._journal.stat().st_size if self._journal.exists() else 0
        self.save()
        if self._size:
            # Only now that result.json needs none of it can a resumed run's journal go.
            self._journal.unlink()
            self._size = 0
            self.save()

    def process(self, case: CaseResult, process: Process, discarded: bool = False) -> None:
        """Add a finished process to the case."""
        with self._lock:
            index = self._index(case)
            (case.discarded if discarded else case.processes).append(process)
            run_id = self.result.run_id
            self._append(_Entry(run_id=run_id, index=index, process=process, discarded=discarded))

    def case(self, case: CaseResult) -> None:
        """Record the case as it now is. This writes its processes again, so not after each."""
        with self._lock:
            if case.status != "ok":
                case.stats = None
            case.metrics = metrics.of(case)
            self._append(_Entry(run_id=self.result.run_id, index=self._index(case), case=case))

    def save(self) -> None:
        with self._lock:
            began = time.monotonic()
            cases = list(self.result.cases)
            stored = list(map(_as_stored, cases))
            result = replace(self.result, cases=stored, journal_bytes=self._size)
            atomic.write(self.folder / RESULT, encode(result, indent=2))
            self._indices = {id(case): index for index, case in enumerate(cases)}
            now = time.monotonic()
            self._due = now + _PATIENCE * (now - began)

    def _index(self, case: CaseResult) -> int:
        cases = self.result.cases
        index = self._indices.get(id(case), len(cases))
        if index >= len(cases) or cases[index] is not case:
            self.save()  # the case is new, and an entry can only refer to one on disk
        return self._indices[id(case)]

    def _append(self, entry: _Entry) -> None:
        fields = encode(entry)[1:-1]
        line = _opening(fields) + fields + b"\n"
        with self._journal.open("ab") as file:
            file.truncate(self._size)  # drops half a line that a full disk left
            file.write(line)
        self._size += len(line)
        if time.monotonic() >= self._due:
            self.save()


def encode(value: object, indent: int | None = None) -> bytes:
    """JSON, ending in a newline."""
    try:
        data = msgspec.json.encode(value, enc_hook=str)
    except UnicodeEncodeError:
        # A file name that isn't UTF-8. Only `json` can escape it so that it opens the same file.
        plain = msgspec.to_builtins(value, enc_hook=str)
        return json.dumps(plain, indent=indent).encode() + b"\n"
    return (msgspec.json.format(data, indent=indent) if indent else data) + b"\n"


def load(path: Path | str) -> Result:
    """Read a run's folder or a result file, with whatever its journal adds."""
    path = Path(path)
    file = path / RESULT if path.is_dir() else path
    if not file.is_file():
        raise BenchError(
            "result-not-found",
            f"There is no result at {file}.",
            f"Give a run's folder, such as bench-results/RUN, or its {RESULT}.",
        )
    result = _parse(file)
    if file.name == RESULT and (journal := file.with_name(JOURNAL)).is_file():
        _replay(journal, result)
    return replace(result, cases=list(map(_as_stored, result.cases)), journal_bytes=0)


def _as_stored(case: CaseResult) -> CaseResult:
    """The case with its metrics, or with no numbers at all unless it is ok."""
    stats = case.stats if case.status == "ok" else None
    return replace(case, stats=stats, metrics=metrics.of(case))


def _parse(file: Path) -> Result:
    foreign = BenchError(
        "result-foreign",
        f"{file} is not a benchtasks result.",
        f"Give a run's folder or its {RESULT}.",
    )
    with file.open("rb") as stream:
        head = stream.read(1024)
        if head and b"{" not in head:  # perhaps a model of several GB
            raise foreign
        data = head + stream.read()
    try:
        document = _decode(data)
        if not isinstance(document, dict) or not {"schema", "run_id"} <= document.keys():
            raise foreign
        if isinstance(document["schema"], int) and document["schema"] > SCHEMA:
            raise BenchError(
                "result-too-new",
                f"{file} has schema {document['schema']}, and this benchtasks reads {SCHEMA}.",
                "Upgrade benchtasks.",
            )
        return msgspec.convert(document, Result, str_keys=True)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        if file.name != RESULT and b'"schema"' not in head:
            raise foreign from None
        raise BenchError(
            "result-damaged",
            f"{file} is damaged ({error}).",
            "Copy it again from where it was made, or measure again.",
        ) from None


def _decode(data: bytes) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a number")

    # Unlike msgspec, `json` takes a byte order mark, and the escapes that `encode` may write.
    return json.loads(data, parse_constant=refuse)


def _opening(fields: bytes) -> bytes:
    """A line's start, with a checksum of the rest: a flipped digit would still be valid JSON."""
    return b'{"crc32":"%08x",' % zlib.crc32(fields)


def _entry(line: bytes) -> _Entry:
    if not line.startswith(_opening(line.partition(b",")[2].removesuffix(b"\n"))):
        raise ValueError("wrong checksum")
    return msgspec.convert(_decode(line), _Entry, str_keys=True)


def _replay(journal: Path, result: Result) -> None:
    with journal.open("rb") as lines:
        lines.seek(max(result.journal_bytes, 0))
        damaged = False
        for line in lines:
            try:
                entry = _entry(line)
            except (ValueError, RecursionError, msgspec.ValidationError):
                damaged |= line.endswith(b"\n")  # a torn last line is just what a kill leaves
                continue
            if entry.run_id != result.run_id or not 0 <= entry.index < len(result.cases):
                continue
            if entry.case:
                result.cases[entry.index] = entry.case
            elif entry.process:
                case = result.cases[entry.index]
                (case.discarded if entry.discarded else case.processes).append(entry.process)
    if damaged:
        message = f"Part of {journal} is unreadable, so some of what was measured may be missing."
        result.warnings.append(Notice("journal-damaged", message))
