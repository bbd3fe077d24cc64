"""The device's store: folders named by their content, trusted while their `stat` is unchanged.

    ROOT/bt-KEY/              a tree's files, under their own names
    ROOT/bt-KEY.SIZE.seal     a digest of their stat when last hashed; its mtime is the last use
    ROOT/benchtasks-incoming/ a push until it is verified
    ROOT/benchtasks-scratch/  the running process's working folder, and a test of the free room

ROOT may hold the user's own files: no name but these is ever deleted. Use it under the lease.
"""

from __future__ import annotations

import hashlib
import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from benchtasks import interrupts, units
from benchtasks.cache.tree import Tree
from benchtasks.devices import shell, transfer
from benchtasks.devices.base import Device, Facts, device_full, pull_failed
from benchtasks.devices.kept_shell import KeptShell
from benchtasks.devices.transfer import each
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

DEFAULT_CAP = 10_000_000_000

_INCOMING, _SCRATCH = "benchtasks-incoming", "benchtasks-scratch"
_ABSENT = "not on the device"
_DIVIDER = "@store"  # ends another script's output
_FILES = "@files"  # before and after the names in a listing
_PRINT_SEAL = '; do read -r line <"$seal" && echo "$line"; done'  # built-ins, so nothing forks
_BLOCK = 4096
# Succeeds if there is room for more than a block (64 times 70 bytes), and starts no program.
_WRITE_TEST = f"t={'x' * 70} && t=$t$t$t$t$t$t$t$t && echo $t$t$t$t$t$t$t$t >benchtasks-room"
_HEADROOM = 256_000_000  # for outputs and for the system; eviction aims for it, a push doesn't
_LISTED = re.compile(r"^(bt-[0-9a-f]{32})(?:\.(\d+)\.seal)?$", re.MULTILINE)
_STAT = re.compile(r"^@stat [^/\n]* (bt-[0-9a-f]{32})(?s:.*?)(?=^@|\Z)", re.MULTILINE)
_DF = re.compile(r"\d+ +\d+ +(\d+) +\S+%")


class Placed(Struct, frozen=True):
    folder: str
    bytes_pushed: int
    reason: str | None  # why it was pushed


class Store:
    def __init__(self, device: Device, facts: Facts, root: str | None, cap: int | None) -> None:
        self.root = _checked_root(device, root or facts.push_dir or "")
        self.scratch = posixpath.join(self.root, _SCRATCH)
        # Lists the working folder for `collect`, in a round trip of the caller's.
        self.listing = (
            f"{{ cd {shlex.quote(self.scratch)} && echo {_FILES} && find . -type f -print0 && "
            f"echo {_FILES} && {{ {_WRITE_TEST} || {_df('.')}; }}; }} 2>&1"
        )
        self._device = device
        self._facts = facts
        self._shell = KeptShell(device)
        self._cap = DEFAULT_CAP if cap is None else cap
        self._enter = f"cd {shlex.quote(self.root)} 2>/dev/null"
        macos = facts.target.system == "macos"
        form = "-f '@stat %z %i %Fm %Fc %N'" if macos else "-c '@stat %s %i %y %z %n'"
        self._stat = f"{shell.stat(facts)} {form}"
        # The root's stat after our last push, and the bytes it then held. While that stands, the
        # next push needn't list every entry.
        self._tally: tuple[str, int] | None = None

    def close(self) -> None:
        """End the shell that waits for the store's scripts. The next one starts another."""
        self._shell.close()

    def folder(self, tree: Tree) -> str:
        return posixpath.join(self.root, _name(tree))

    def survey(
        self, trees: Iterable[Tree], verify: bool = False, use: bool = False
    ) -> dict[str, str]:
        """Why each stale tree is stale, by its key. Only `use` changes anything: their age."""
        trees = list(trees)
        upkeep = each("touch -c", [_seal(tree) for tree in trees])
        upkeep.append(f"[ ! -e {_INCOMING} ] || rm -rf {_INCOMING}")
        look = [*_print_seals(trees), *self._stat_folders(list(dict.fromkeys(map(_name, trees))))]
        output = self._read([*look, *(upkeep if use else [])]) if trees else ""
        return self._stale(trees, output, verify)

    def check(self, trees: Iterable[Tree], first: str = "") -> str:
        """Raises unless they still hold what was pushed. A runner may add files beside them.

        The script `first` runs in the same round trip, and its output is returned.
        """
        trees = list(trees)
        if not trees and not first:
            return ""
        pushed = sorted({f"{_name(tree)}/{file.name}" for tree in trees for file in tree.files})
        look = [*_print_seals(trees), *each(f"TZ=UTC0 {self._stat}", pushed)]
        output = self._read(look, f"{first}\necho {_DIVIDER}")
        theirs, _, ours = output.partition(f"{_DIVIDER}\n")
        stale = self._stale(trees, ours, verify=False)
        for tree in (tree for tree in trees if tree.key in stale):
            if bad := transfer.mismatched(self._device, self._facts, tree.files, self.folder(tree)):
                raise BenchError(
                    "store-changed",
                    f"{bad[0].name} changed on {self._device.id} while it was in use.",
                    "Run again, which pushes it again. If this recurs, see what writes to "
                    f"{self.root}.",
                )
        return theirs

    def room(self) -> int:
        """How many bytes the store may hold."""
        free = _free(shell.run(self._device, _df(self.root)).stdout)
        return self._cap if free is None else min(self._cap, free + sum(self._list()[0].values()))

    def place(
        self,
        trees: Iterable[Tree],
        progress: Progress,
        keep: Iterable[Tree] = (),
        verify: bool = False,
    ) -> list[Placed]:
        """Have the trees on the device. Neither they nor `keep` are evicted to make room."""
        trees = list(trees)
        stale = self.survey(trees, verify, use=True)
        if missing := list({tree.key: tree for tree in trees if tree.key in stale}.values()):
            self.remove([tree for tree in missing if stale[tree.key] != _ABSENT])
            held = self._make_room(missing, [*trees, *keep], progress)
            for tree in missing:
                held += tree.size
                self._tally = self._push(tree, progress), held
        reasons = [stale.pop(tree.key, None) for tree in trees]
        return [
            Placed(self.folder(tree), tree.size if reason else 0, reason)
            for tree, reason in zip(trees, reasons, strict=True)
        ]

    def remove(self, trees: Iterable[Tree]) -> None:
        self._delete([name for tree in trees for name in (_seal(tree), _name(tree))])

    def clear(self) -> int:
        """Remove everything of ours. Returns the bytes that the entries held."""
        sizes, strays = self._list()
        self._delete([*_with_seals(sizes), *strays])
        return sum(sizes.values())

    def tidy(self) -> None:
        """Remove the working folder and whatever a killed run left."""
        self._delete(self._list(f"rm -rf {_SCRATCH} {_INCOMING}")[1])

    def collect(self, local: Path, listed: str) -> None:
        """Copy the files in the working folder to `local`. `listed` is what `listing` printed."""
        names, is_whole, end = listed.removeprefix(f"{_FILES}\n").rpartition(f"{_FILES}\n")
        if not is_whole:
            raise pull_failed(self._device.id, self.scratch, end.rpartition("\0")[2])
        if (free := _free(end)) is not None and free <= _BLOCK:  # few runners would say
            raise device_full(
                f"{self._device.id} ran out of room in {self.root} for the runner's files."
            )
        local.mkdir(parents=True, exist_ok=True)
        for name in re.findall(r"\./([^\0]+)\0", names):
            if not name.startswith("/") and ".." not in name.split("/"):
                (local / name).parent.mkdir(parents=True, exist_ok=True)
                self._device.pull(f"{self.scratch}/{name}", local / name)

    def _stale(self, trees: list[Tree], output: str, verify: bool) -> dict[str, str]:
        """Why each stale tree is stale, from the printed seals and their files' stat."""
        sealed = dict(re.findall(r"@seal (\S+) (\w{64})\n", output))
        stats = _stats(output)
        stale = {}
        for name, tree in {_name(tree): tree for tree in trees}.items():
            files = stats.get(name, [])
            if sealed.get(name) == _digest(files):
                if verify and transfer.mismatched(
                    self._device, self._facts, tree.files, self.folder(tree)
                ):
                    stale[tree.key] = "its hash on the device is wrong"
            elif name not in sealed:
                stale[tree.key] = "its record on the device is missing" if files else _ABSENT
            elif len(files) != len(tree.files):
                change = "added" if len(files) > len(tree.files) else "deleted"
                stale[tree.key] = f"a file was {change} on the device"
            else:
                stale[tree.key] = "a file changed on the device"
        return stale

    def _make_room(self, new: list[Tree], keep: list[Tree], progress: Progress) -> int:
        """Evict what the cap or the disk calls for. Returns the bytes that remain."""
        size = sum(tree.size for tree in new)
        need = size + _BLOCK * sum(len(tree.files) + 2 for tree in new)
        root = shlex.quote(self.root)
        commands = [f"mkdir -p {root}", f"cd {root}", f"TZ=UTC0 {self._stat} .", _df(self.root)]
        output = transfer.change(self._device, self.root, commands)
        free = _free(output)
        short = 0 if free is None else need + min(_HEADROOM, need) - free
        stamp, held = self._tally or ("", 0)
        if stamp and output.startswith(stamp) and short <= 0 and held + size <= self._cap:
            return held

        sizes, strays = self._list()
        if strays:
            self._delete(strays)
            free = _free(shell.run(self._device, _df(self.root)).stdout)
            short = 0 if free is None else need + min(_HEADROOM, need) - free
        held = sum(sizes.values())
        kept = {_name(tree) for tree in keep}
        spare = {name: count for name, count in sizes.items() if name not in kept}
        if free is not None and need > (most := free + sum(spare.values())):
            raise device_full(
                f"{self._device.id} has room for {units.size(most)} in {self.root}, "
                f"but {units.size(need)} must be pushed."
            )
        excess, evicted, freed = max(short, held + size - self._cap), {}, 0
        for name, count in spare.items():
            if freed < excess:
                evicted[name] = count
                freed += count
        if evicted:
            progress.update(f"evicting {units.size(freed)} that was used least recently")
            self._delete(_with_seals(evicted))
        return held - freed

    def _push(self, tree: Tree, progress: Progress) -> str:
        """Returns the root's stat afterwards."""
        name, enter = _name(tree), f"cd {shlex.quote(self.root)}"
        if tree.size > transfer.STRIDE:
            self.close()  # a large file takes two of ssh's sessions, which a server may limit
        try:
            incoming = posixpath.join(self.root, _INCOMING)
            transfer.send(self._device, self._facts, tree, incoming, progress)
        except BaseException:
            with interrupts.shielded(), suppress(BenchError):
                shell.run(self._device, f"{enter} && rm -rf {_INCOMING}", timeout=10)
            raise
        publish = [enter, f"rm -rf {name}", f"mv {_INCOMING} {name}", *self._stat_folders([name])]
        digest = _digest(_stats(transfer.change(self._device, self.root, publish)).get(name, []))
        seal = [enter, f"rm -rf {_seal(tree)}", f"echo @seal {name} {digest} >{_seal(tree)}"]
        return transfer.change(self._device, self.root, [*seal, f"TZ=UTC0 {self._stat} ."])

    def _list(self, first: str = ":") -> tuple[dict[str, int], list[str]]:
        """The entries' sizes, least recently used first, and the names that killed runs left."""
        output = self._read([first, "ls -1tr"])
        listed = _LISTED.findall(output)
        folders = {name for name, size in listed if not size}
        sizes = {name: int(size) for name, size in listed if size and name in folders}
        ours = {match[0] for match in _LISTED.finditer(output)}
        ours |= {_INCOMING, _SCRATCH}.intersection(output.splitlines())
        return sizes, sorted(ours.difference(_with_seals(sizes)))

    def _stat_folders(self, names: list[str]) -> list[str]:
        """The commands that print the stat of every file in these folders, pushed or not."""
        return each("find", names, f"! -type d -print0 | TZ=UTC0 xargs -0 {self._stat}")

    def _read(self, commands: list[str], first: str = ":") -> str:
        """The commands' output, whatever their status: some of the names may be absent."""
        script = "\n".join([first, f"if {self._enter}; then :", *commands, "fi"])
        return self._shell.output(script, timeout=600)

    def _delete(self, names: Sequence[str]) -> None:
        if names:
            commands = [f"{self._enter} || exit 0", *each("rm -rf", names)]
            transfer.change(self._device, self.root, commands)


def _checked_root(device: Device, root: str) -> str:
    if device.kind == "local":
        root = os.path.abspath(os.path.expanduser(root))
    # The loader splits its search path at both.
    if not root.startswith("/") or ":" in root or ";" in root:
        raise BenchError(
            "bad-push-dir",
            f"The store on {device.id} can't be at {root}.",
            "Give --push-dir an absolute path without a colon or a semicolon.",
        )
    return root.rstrip("/") or "/"


def _name(tree: Tree) -> str:
    return f"bt-{tree.key[:32]}"


def _seal(tree: Tree) -> str:
    return f"{_name(tree)}.{tree.size}.seal"


def _print_seals(trees: list[Tree]) -> list[str]:
    return each("for seal in", list(dict.fromkeys(map(_seal, trees))), _PRINT_SEAL)


def _with_seals(sizes: dict[str, int]) -> list[str]:
    """Each seal before its folder, so that a half-deleted folder is never trusted."""
    return [each for name, size in sizes.items() for each in (f"{name}.{size}.seal", name)]


def _stats(output: str) -> dict[str, list[str]]:
    stats: dict[str, list[str]] = {}
    for match in _STAT.finditer(output):
        stats.setdefault(match[1], []).append(match[0])
    return stats


def _digest(stats: list[str]) -> str:
    return hashlib.sha256("".join(sorted(stats)).encode()).hexdigest()


def _df(folder: str) -> str:
    """For the folder's nearest parent that exists."""
    climb = 'while [ -n "$d" ] && [ ! -d "$d" ]; do d=${d%/*}; done'
    return f'{{ d={shlex.quote(folder)}; {climb}; df -Pk "${{d:-/}}" || :; }}'


def _free(df: str) -> int | None:
    match = _DF.search(df)
    return int(match[1]) * 1024 if match else None
