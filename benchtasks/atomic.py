"""Replacing a file so that a reader, or a kill, sees the old one or the new one."""

from __future__ import annotations

import os
import stat
import threading
from contextlib import suppress
from pathlib import Path


def write(path: Path, data: bytes, sync: bool = False) -> None:
    """Replace the file, keeping its mode and owners. With `sync`, it survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}-{threading.get_native_id()}.tmp")
    old = path.stat() if path.is_file() else None
    try:
        draft.unlink(missing_ok=True)  # a killed process of the same number may have left one
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        draft.write_bytes(data)
        with draft.open("rb") as file:
            if old:
                _inherit(file.fileno(), old)
            if sync:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if sync:
        sync_folder(path.parent)


def through_link(path: Path) -> Path:
    """The file to replace so that a link stays one. It is never a device, such as /dev/null."""
    real = Path(os.path.realpath(path))
    return real if real.is_file() or not os.path.lexists(real) else path


def sync_folder(folder: Path) -> None:
    """Put a folder's entries on the disk, and those that lead to it, which may be as new."""
    real = Path(os.path.realpath(folder))
    for each in (real, *real.parents):
        with suppress(OSError):  # not every folder can be opened, nor every file system sync one
            descriptor = os.open(each, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        if os.path.ismount(each):
            break


def _inherit(descriptor: int, old: os.stat_result) -> None:
    mode = stat.S_IMODE(old.st_mode) & 0o777
    try:
        os.fchown(descriptor, -1, old.st_gid)
    except OSError:  # our own group gets no more than everyone had
        mode &= ~0o070 | (mode & 0o007) << 3
    with suppress(OSError):  # FAT has no modes
        os.fchmod(descriptor, mode)
    with suppress(OSError):  # only root may give a file away
        os.fchown(descriptor, old.st_uid, -1)
