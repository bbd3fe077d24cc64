"""Whether a stored run is this user's own. Any other is data, and may not choose what is done."""

from __future__ import annotations

import hmac
import json
import os
import shlex
from contextlib import suppress
from itertools import chain
from pathlib import Path

from benchtasks.cache import folder
from benchtasks.errors import BenchError
from benchtasks.request import keywords
from benchtasks.request.base import RUN_SETTINGS, Texts
from benchtasks.results.model import Result

_KEY_BYTES = 32
# Like the options that a replay takes, none of these runs a program, writes outside the run's
# folder or reaches another machine.
_INERT = {
    *RUN_SETTINGS,
    *("models", "inputs", "data", "expect", "bridge", "repeats", "seed", "shard", "target"),
    *("verify", "cleanup", "fail_on", "rebuild", "output", "tags", "runner_label", "log_format"),
    *("aggregate", "include_raw", "keep_outputs", "etrecords", "baseline", "good", "bad"),
}


def sign(result: Result) -> None:
    """Mark the result's request as made here. With no key to be had, it stays unmarked."""
    with suppress(OSError):
        result.request["signature"] = _signature(result, _key() or _new_key())


def is_own(result: Result) -> bool:
    key, signed = _key(), str(result.request.get("signature"))
    return bool(key) and hmac.compare_digest(_signature(result, key), ascii(signed)[1:-1])


def refuse_effects(texts: Texts, found: list[str], cwd: str) -> None:
    """Raise, and show them, if these stored options would do more than measure."""
    from benchtasks.request import replay

    inert = {*_INERT, *replay.HARMLESS, "devices"}
    acting = {key: said for key, said in texts.items() if key not in inert}
    named = texts.get("devices")
    devices = [*(named if isinstance(named, list) else ()), *found]
    if remote := [name for name in devices if "://" in name]:
        acting["devices"] = list(remote)
    if not acting:
        return
    shown = [
        shlex.join(keywords.words({key: one}) or ())
        for key, said in acting.items()
        for one in ([said] if isinstance(said, bool) else [[text] for text in said])
    ]
    raise BenchError(
        "untrusted-run",
        "This run wasn't started by you here, and the options below can run programs, write files "
        "or reach other machines.",
        "Read them, and add --trust to go ahead. --replay measures its cases without them.",
        "\n".join([f"In {cwd}:", *shown]),
    )


def refuse_links(run_folder: Path) -> None:
    """Raise, and show them, if links would lead what is written to the run's folder elsewhere."""
    paths = (Path(parent, name) for parent, *names in os.walk(run_folder) for name in chain(*names))
    if links := [f"{path} -> {path.readlink()}" for path in paths if path.is_symlink()]:
        raise BenchError(
            "untrusted-run",
            "This run wasn't started by you here, and resuming may write through the links below.",
            "Delete them, or add --trust to go ahead.",
            "\n".join(links),
        )


def _signature(result: Result, key: bytes) -> str:
    signed = {name: value for name, value in result.request.items() if name != "signature"}
    text = json.dumps([result.run_id, result.session, signed], sort_keys=True)
    return hmac.digest(key, text.encode(), "sha256").hex()


def _key_file() -> str:
    return os.path.join(folder.root(), f"key-{os.getuid()}")


def _key() -> bytes:
    with suppress(OSError), open(_key_file(), "rb") as file:
        if len(key := file.read()) == _KEY_BYTES and os.fstat(file.fileno()).st_uid == os.getuid():
            return key
    return b""


def _new_key() -> bytes:
    import tempfile

    os.makedirs(folder.root(), exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder.root(), buffering=0) as draft:  # for us alone
        draft.write(os.urandom(_KEY_BYTES))
        with suppress(FileExistsError):  # of two first runs, one's key wins
            os.link(draft.name, _key_file())
    if not (key := _key()):
        os.unlink(_key_file())  # it is damaged, and the next run makes another
        raise FileNotFoundError
    return key
