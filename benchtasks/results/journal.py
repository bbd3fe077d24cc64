"""Keeping a run's result on disk, whenever and however the run ends.

Every change is appended to `journal.jsonl` at once. `result.json` is replaced now and then,
and says how much of the journal it holds; loading applies the rest.
"""

from __future__ import annotations

import json
import os
import threading
import time
import zlib
from pathlib import Path
from typing import Any, NoReturn

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from benchtasks import atomic, units
from benchtasks.errors import BenchError
from benchtasks.results import limits, metrics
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

    def __init__(self, folder: Path, result: Result, sync: bool = False) -> None:
        self.folder = folder
        self.result = result
        self._lock = threading.RLock()
        self._journal = folder / JOURNAL
        self._indices: dict[int, int] = {}
        self._due = 0.0
        self._size = self._journal.stat().st_size if self._journal.exists() else 0
        self._saved = 0  # how much of the journal result.json holds
        self.save(sync or bool(self._size))
        if self._size:
            # Only now that result.json needs none of it can a resumed run's journal go.
            self._journal.unlink()
            self._size = 0
            self.save(sync=True)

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

    def save(self, sync: bool = False) -> None:
        """Replace result.json. That of a finished run, or with `sync`, survives a power cut."""
        with self._lock:
            began = time.monotonic()
            cases = list(self.result.cases)
            file, final = atomic.through_link(self.folder / RESULT), bool(self.result.finished)
            data = self._encoded(cases, final)
            atomic.write(file, data, sync=sync or final)
            self._saved = self._size
            self._indices = {id(case): index for index, case in enumerate(cases)}
            now = time.monotonic()
            self._due = now + _PATIENCE * (now - began)

    def _encoded(self, cases: list[CaseResult], final: bool) -> bytes:
        """The file's content. If `load` would refuse it, the result gets a warning."""
        warnings = self.result.warnings
        if earlier := [notice for notice in warnings if notice.code == "result-unreadable"]:
            warnings.remove(earlier[0])
        result = replace(self.result, cases=list(map(_as_stored, cases)), journal_bytes=self._size)
        data, indent = encode(result, indent=2), 2
        if len(data) > limits.largest():
            data, indent = encode(result), 0  # indentation is most of a long list of samples
        if why := _why_unreadable(result, len(data), final):
            warnings.append(Notice("result-unreadable", f"{self.folder / RESULT} {why}"))
            return encode(result, indent)
        return data

    def _index(self, case: CaseResult) -> int:
        cases = self.result.cases
        index = self._indices.get(id(case), len(cases))
        if index >= len(cases) or cases[index] is not case:
            self.save()  # the case is new, and an entry can only refer to one on disk
        return self._indices[id(case)]

    def _append(self, entry: _Entry) -> None:
        fields = encode(entry)[1:-1]
        line = _opening(fields) + fields + b"\n"
        with open(self._journal, "ab", opener=self._as_private_as_the_result) as file:
            file.truncate(self._size)  # drops half a line that a full disk left
            file.write(line)
        self._size += len(line)
        if time.monotonic() >= self._due or self._size - self._saved > limits.largest() // 2:
            self.save()

    def _as_private_as_the_result(self, path: str, flags: int) -> int:
        result = self.folder / RESULT
        return os.open(
            path, flags, result.stat().st_mode & 0o666 | 0o600 if result.exists() else 0o666
        )


def _why_unreadable(result: Result, size: int, thorough: bool) -> str | None:
    if size > limits.largest():
        limit = units.size(limits.largest())
        later = limits.remedy(size + 10_000)  # the warning itself takes room
        return f"holds {units.size(size)}, and no more than {limit} is read back. {later}"
    try:
        limits.check(result if thorough else None)
    except ValueError as error:
        return f"can't be read back, as {error}. Check the runner's output."
    return None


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
    try:
        result = _parse(file)
        if file.name == RESULT and (journal := file.with_name(JOURNAL)).is_file():
            _replay(journal, result)
    except MemoryError:
        raise limits.out_of_memory() from None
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
        limits.require_size(file, os.fstat(stream.fileno()).st_size)
    try:
        document = _decode(file.read_bytes())
        if not isinstance(document, dict) or not {"schema", "run_id"} <= document.keys():
            raise foreign
        if isinstance(document["schema"], int) and document["schema"] > SCHEMA:
            raise BenchError(
                "result-too-new",
                f"{file} has schema {document['schema']}, and this benchtasks reads {SCHEMA}.",
                "Upgrade benchtasks.",
            )
        result = msgspec.convert(document, Result, str_keys=True)
        limits.check(result)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        if file.name != RESULT and b'"schema"' not in head:
            raise foreign from None
        raise BenchError(
            "result-damaged",
            f"{file} is damaged ({error}).",
            "Copy it again from where it was made, or measure again.",
        ) from None
    return result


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
    entry = msgspec.convert(_decode(line), _Entry, str_keys=True)
    limits.check(entry)
    return entry


def _replay(journal: Path, result: Result) -> None:
    with journal.open("rb") as lines:
        size = os.fstat(lines.fileno()).st_size
        limits.require_size(journal, size - lines.seek(min(max(result.journal_bytes, 0), size)))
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
