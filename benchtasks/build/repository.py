"""Reading the files and the history of a user's repository. Nothing in it is changed."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
from pathlib import Path

from benchtasks.build import git, process
from benchtasks.cache import digests, eviction
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

MOST_COMMITS = 20_000

_LINK, _SUBMODULE = "120000", "160000"
_LONGEST_POINTER = 1024
_POINTER = re.compile(rb"version https://\S+/spec/v1\r?\n.*?oid sha256:([0-9a-f]{64})", re.DOTALL)


class Repository:
    def __init__(self, top: Path) -> None:
        self.top = top

    @classmethod
    def around(cls, folder: str | Path) -> Repository:
        """The one that holds this folder."""
        if not (top := git.top_of(folder)):
            cause = f"{folder} is not in a git repository."
            raise BenchError("not-a-repository", cause, "Run this in the one that has the commits.")
        return cls(top)

    def commit(self, ref: str) -> str:
        if found := git.commit(self.top, ref) or git.commit(self.top, f"origin/{ref}"):
            return found
        hint = "Check the name with `git branch --all`, or `git fetch` it first."
        raise BenchError("unknown-ref", f"{self.top} has no branch, tag or commit {ref!r}.", hint)

    def name_of(self, path: str) -> str | None:
        """What git calls a path, which is absolute or starts at the top. None if it is outside."""
        if os.path.isabs(path):
            folder, name = os.path.split(path)
            real = os.path.join(os.path.realpath(folder), name)
            path = os.path.relpath(real, os.path.realpath(self.top))
        name = posixpath.normpath(path)
        return None if name.split("/")[0] in ("..", ".") else name

    def tree(self, commit: str) -> str:
        """What names a commit's content."""
        return self._ask("rev-parse", f"{commit}^{{tree}}").strip()

    def files(self, commit: str, name: str) -> dict[str, str]:
        """The file of that name or all in that folder, each with its blob. Links are followed."""
        listed = self._ask("--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", name)
        found: dict[str, str] = {}
        for mode, blob, path in re.findall(r"(\d+) \w+ (\w+)\t([^\0]+)\0", listed):
            if mode == _LINK:
                asked = ("cat-file", "--batch-check", "--follow-symlinks")
                blob, _, kind = self._ask(*asked, given=f"{commit}:{path}\n").partition(" ")
                found |= {path: blob} if kind.startswith("blob ") else {}
            elif mode != _SUBMODULE:
                found[path] = blob
        return found

    def copy(self, blob: str, target: Path, progress: Progress) -> None:
        """Write a blob to a file or, if it points to a Git LFS file, that file."""
        target.parent.mkdir(parents=True, exist_ok=True)
        hint = "Fetch that commit whole: a partial clone may lack its files."
        self._into(["cat-file", "blob", blob], os.devnull, target, progress, hint)
        self.fill(target, progress)

    def fill(self, file: Path, progress: Progress) -> None:
        """Put the Git LFS file in the place of its pointer, if this is one."""
        if file.is_symlink() or file.stat().st_size > _LONGEST_POINTER:
            return
        if not (pointer := _POINTER.match(file.read_bytes())):
            return
        sha256 = pointer[1].decode()
        home = self.top / self._ask("rev-parse", "--git-common-dir").strip()
        stored = home / "lfs/objects" / sha256[:2] / sha256[2:4] / sha256
        hint = "It is in Git LFS: install git-lfs, and run `git lfs fetch origin COMMIT` for it."
        if stored.is_file():
            shutil.copyfile(stored, file)
        else:
            # The download goes through an empty repository that has the settings of the user's.
            with eviction.draft() as draft:
                shutil.copyfile(file, draft / "pointer")
                git.ask(draft, "init", "--quiet", "--template=")
                words = [f"--git-dir={draft}/.git", "-c", f"include.path={home}/config"]
                self._into([*words, "lfs", "smudge"], draft / "pointer", file, progress, hint)
        if digests.of_file(file) != sha256:
            raise BenchError("git-failed", f"{file.name} isn't what its pointer says.", hint)

    def uses_lfs(self, commit: str) -> bool:
        found = git.ask(self.top, "grep", "-l", "filter=lfs", commit, "--", "*.gitattributes")
        return bool(found)

    def between(self, good: str, bad: str) -> dict[str, list[str]]:
        """The commits that `bad` has and `good` lacks, the oldest first, each with its parents."""
        if good == bad:
            cause = f"--good and --bad are the same commit ({good[:12]})."
            raise BenchError("not-an-ancestor", cause, "Give --good an earlier commit.")
        if git.ask(self.top, "merge-base", "--is-ancestor", good, bad) is None:
            base = (git.ask(self.top, "merge-base", good, bad) or "").strip()
            hint = "Give --good an earlier commit of --bad's history; a shallow clone may lack it."
            if base and base not in (good, bad):
                hint = f"Their branches part at {base[:12]}, so try that as --good."
            cause = f"--good ({good[:12]}) is no ancestor of --bad ({bad[:12]})."
            raise BenchError("not-an-ancestor", cause, hint)
        limit = f"--max-count={MOST_COMMITS + 1}"
        listed = self._ask("rev-list", "--topo-order", "--parents", limit, bad, f"^{good}")
        if len(lines := listed.splitlines()) > MOST_COMMITS:
            cause = f"There are over {MOST_COMMITS:,} commits between the two; that is the limit."
            raise BenchError("too-many-commits", cause, "Give a later --good.")
        return {commit: parents for commit, *parents in map(str.split, reversed(lines))}

    def subjects(self, commits: list[str]) -> list[str]:
        """The first line of each one's message."""
        words = (
            "rev-list",
            "--no-walk=unsorted",
            "--no-commit-header",
            "--format=%s%x00",
            "--stdin",
        )
        said = self._ask(*words, given="\n".join(commits)).split("\0\n")[:-1]
        return [os.fsencode(text).decode(errors="replace") for text in said]

    def _ask(self, *words: str, given: str = "") -> str:
        if (said := git.ask(self.top, *words, given=given)) is None:
            cause = f"git can't read {self.top} (`git {' '.join(words[:2])}` failed)."
            raise BenchError("git-failed", cause, "Check the repository with `git fsck`.")
        return said

    def _into(
        self, words: list[str], given: str | Path, target: Path, progress: Progress, hint: str
    ) -> None:
        env = git.environment() | {"GIT_LFS_SKIP_SMUDGE": "0", "IN": str(given), "OUT": str(target)}
        process.run(
            ["sh", "-c", 'exec "$@" <"$IN" >"$OUT"', "sh", *git.command(self.top), *words],
            log=eviction.entry("logs", "git") / "git.log",
            progress=progress,
            what=f"Reading {target.name} from git",
            code="git-failed",
            hint=hint,
            env=env,
        )
