"""Putting a tree's files in a folder on a device, and proving that they arrived."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from benchtasks.cache.tree import File, Tree
from benchtasks.devices import shell
from benchtasks.devices.base import Device, Facts, push_failed
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

STRIDE = 4 << 20  # a larger file is hashed as it lands, this much at a time

_SLOWEST_HASHING = 2_000_000  # bytes a second


def send(device: Device, facts: Facts, tree: Tree, folder: str, progress: Progress) -> None:
    """`folder` is emptied or made first."""
    parents = {posixpath.dirname(f"{folder}/{file.name}") for file in tree.files} | {folder}
    runnable = [f"{folder}/{file.name}" for file in tree.files if file.executable]
    change(device, folder, [f"rm -rf {shlex.quote(folder)}", *each("mkdir -p", sorted(parents))])

    done, total = 0, tree.size
    unproven = []
    for file in tree.files:

        def sent(count: int, name: str = file.name) -> None:
            nonlocal done
            done += count
            progress.update(f"pushing {name}", done, total, "B")

        remote = f"{folder}/{file.name}"
        if file.size <= STRIDE:
            device.push(Path(file.path), remote, sent)
            unproven.append(file)
        elif not _push_and_hash(device, facts, file, remote, sent):
            unproven.append(file)

    if bad := mismatched(device, facts, unproven, folder):
        raise BenchError(
            "push-corrupt",
            f"{bad[0].name} has another hash on {device.id} than {bad[0].path} had here.",
            "If the file wasn't being rewritten, suspect the cable or the device's storage.",
        )
    change(device, folder, each("chmod 755", runnable))


def mismatched(device: Device, facts: Facts, files: Sequence[File], folder: str) -> list[File]:
    """Those whose copy in `folder` is missing or has another hash."""
    if not files:
        return []
    script = f"cd {shlex.quote(folder)} || exit\n" + "".join(
        f"{shell.sha256(facts)} <{shlex.quote('./' + file.name)} || echo\n" for file in files
    )
    timeout = _patience(sum(file.size for file in files)) + len(files)
    lines = shell.run(device, script, timeout).stdout.splitlines() + [""] * len(files)
    return [f for f, line in zip(files, lines, strict=False) if not line.startswith(f.sha256)]


def change(device: Device, folder: str, commands: Sequence[str]) -> str:
    """Run commands that write in `folder`, up to the first that fails. Returns their output."""
    if not commands:
        return ""
    done = shell.run(device, " &&\n".join(commands), timeout=600)
    if done.status:
        raise push_failed(device.id, folder, done.stderr)
    return done.stdout


def each(command: str, words: Sequence[str], after: str = "") -> list[str]:
    """The command for all the words, in as many lines as keep each far below any ARG_MAX."""
    batches = (words[i : i + 100] for i in range(0, len(words), 100))
    return [f"{command} {shlex.join(batch)} {after}" for batch in batches]


def _push_and_hash(
    device: Device, facts: Facts, file: File, remote: str, sent: Callable[[int], None]
) -> bool:
    """A phone hashes only twice as fast as USB 2 carries, so the two must overlap.

    Each line we send has `cat` read on from where it stopped in the stored file. False may only
    mean that the transport doesn't write in order.
    """
    path = shlex.quote(remote)
    script = (
        "open=; while read -r more; do\n"
        f'if [ -z "$open" ] && [ -e {path} ]; then exec 3<{path}; open=1; fi\n'
        f'[ -z "$open" ] || cat <&3; [ -n "$more" ] || break; done | {shell.sha256(facts)}'
    )
    with closing(device.start(script)) as hashing:
        landed = 0

        def tell(count: int) -> None:
            nonlocal landed
            sent(count)
            if (landed := landed + count) >= STRIDE:
                landed = 0
                hashing.write(b"more\n")

        device.push(Path(file.path), remote, tell)
        hashing.write(b"\n")
        output = shell.finish(device, hashing, _patience(file.size)).stdout
    return output.startswith(file.sha256)


def _patience(size: int) -> float:
    return 60 + size / _SLOWEST_HASHING
