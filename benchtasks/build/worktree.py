"""A repository's work tree in the cache, which holds one of its refs at a time.

The tree, and each submodule in it, is a shallow repository of its own that fetches single
commits. So the user's repository is only ever read, and nothing here depends on it afterwards.
"""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from benchtasks.build import git, process
from benchtasks.cache import digests, eviction, locks, records
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from benchtasks.urls import without_credentials

KIND = "sources"
_COMMIT = re.compile(r"[0-9a-f]{40}")


class Revision(Struct, frozen=True):
    commit: str
    pinned: bool  # a tag or a commit, which won't mean another one tomorrow


class WorkTree:
    """One ref of a source. Whoever calls `resolve` or `sync` holds the lock on `home`."""

    def __init__(self, source: str, ref: str, name: str) -> None:
        self._logins: list[str] = []
        self.source = self._public(source)
        self.ref = ref
        self.remote = git.is_url(source)
        self.home = eviction.locate(KIND, digests.of([self.source, name])[:16])
        self.folder = self.home / name
        self._stamp = self.home / "revisions" / digests.of(ref)[:32]
        self._log = self.home / "git.log"

    def known(self) -> str | None:
        """The ref's commit, if it takes no network to tell."""
        if not self.remote:
            return self._local_commit()
        if _COMMIT.fullmatch(self.ref):
            return self.ref
        revision = records.read(self._stamp, Revision)
        return revision.commit if revision and revision.pinned else None

    def resolve(self, progress: Progress) -> str:
        """Ask the remote repository what the ref means now."""
        if _COMMIT.fullmatch(self.ref):
            return self.ref
        self.home.mkdir(parents=True, exist_ok=True)
        revision = self._advertised(progress) or self._from_history(progress)
        records.write(self._stamp, revision)
        return revision.commit

    def with_history(self, progress: Progress) -> Path:
        """The folder, once it has all that the remote has now. This takes the lock itself."""
        with locks.locked(eviction.entry(KIND, self.home.name), progress, self.source):
            progress.note(f"Fetching the history of {self.source}.")
            self._init(self.folder, progress)
            self._fetch_history(
                self.folder, self.source, progress, "+HEAD:refs/remotes/origin/HEAD"
            )
        return self.folder

    def sync(
        self, commit: str, required: Sequence[str], generated: Sequence[str], progress: Progress
    ) -> None:
        """Make the tree that commit, rewriting only the files that differ.

        A submodule that isn't `required` is left out if the user's checkout lacks it, or if it
        can't be fetched.
        """

        def place(path: str, commit: str, url: str) -> None:
            top = self.folder / path
            self._check_out(top, commit, url, progress)
            spared = [f"--exclude=/{posixpath.relpath(name, path or '.')}" for name in generated]
            self._git(top, ["clean", "-qffd", "--exclude=__pycache__", *spared], progress)
            for name, child_commit, child_url in _submodules(top, url):
                child = posixpath.join(path, name)
                if any(f"{child}/".startswith(f"{needed}/") for needed in required):
                    place(child, child_commit, self._public(child_url))
                    continue
                if self.remote or git.is_repository(Path(self.source, child)):
                    with suppress(BenchError):
                        place(child, child_commit, self._public(child_url))
                        continue
                    progress.note(f"Going on without the submodule {child}; see {self._log}.")
                eviction.remove(self.folder / child)
                (self.folder / child).mkdir(parents=True)

        place("", commit, self.source if self.remote else self._origin())

    def _local_commit(self) -> str:
        top = Path(self.source)
        if not git.is_repository(top):
            raise BenchError(
                "not-a-repository",
                f"{top} is not a git repository, so it has no ref {self.ref!r}.",
                "Leave out --ref to build its files as they are, or name a clone with --source.",
            )
        if commit := git.commit(top, self.ref) or git.commit(top, f"origin/{self.ref}"):
            return commit
        raise self._unknown_ref("Check the name with `git branch --all`, or `git fetch` it first.")

    def _origin(self) -> str:
        """What the user's relative submodule URLs start from."""
        url = git.ask(Path(self.source), "config", "--get", "remote.origin.url")
        return self._public((url or self.source).strip())

    def _public(self, url: str) -> str:
        """The URL without its credentials, which are set aside for git's environment."""
        if (shown := without_credentials(url)) != url and url not in self._logins:
            self._logins.append(url)
        return shown

    def _advertised(self, progress: Progress) -> Revision | None:
        listing = self.home / "refs.log"
        listing.unlink(missing_ok=True)
        argv = ["git", "ls-remote", "--", self.source, self.ref, f"{self.ref}^{{}}"]
        self._run(argv, f"Looking up {self.ref} in {self.source}", listing, progress)
        found = re.findall(r"^([0-9a-f]{40,})\t(.+)$", listing.read_text(errors="replace"), re.M)
        commits = {name: commit for commit, name in found}
        for prefix in ("", "refs/", "refs/tags/", "refs/heads/"):  # git's own order
            name = prefix + self.ref
            if commit := commits.get(name + "^{}") or commits.get(name):
                return Revision(commit, name.startswith("refs/tags/"))
        return None

    def _from_history(self, progress: Progress) -> Revision:
        """Resolve what only the history can tell: an abbreviated commit, or `main~3`."""
        abbreviated = bool(re.fullmatch(r"[0-9a-f]{4,}", self.ref))
        if abbreviated or re.search(r"[~^]", self.ref):
            progress.note(f"Fetching the history of {self.source} to find {self.ref}.")
            self._init(self.folder, progress)
            self._fetch_history(self.folder, self.source, progress)
            for name in (self.ref, f"origin/{self.ref}"):
                if commit := git.commit(self.folder, name):
                    return Revision(commit, abbreviated)
        raise self._unknown_ref("`git ls-remote` with its URL lists the branches and tags.")

    def _check_out(self, top: Path, commit: str, url: str, progress: Progress) -> None:
        def attempt() -> None:
            self._init(top, progress)
            if not git.commit(top, commit):
                self._fetch(top, commit, url, progress)
            arguments = ["checkout", "-qf", "--detach", "--no-recurse-submodules", commit]
            self._git(top, arguments, progress)

        try:
            attempt()
        except BenchError:
            if not git.commit(top, commit) and git.ask(top, "fsck", "--no-dangling") is not None:
                raise  # nothing is wrong at our end
            eviction.remove(top / ".git")
            attempt()

    def _init(self, top: Path, progress: Progress) -> None:
        for lock in top.glob(".git/*.lock"):  # a killed git's
            lock.unlink()
        if not git.is_repository(top):
            top.mkdir(parents=True, exist_ok=True)
            self._git(top, ["init", "-q", "--template="], progress)

    def _fetch(self, top: Path, commit: str, url: str, progress: Progress) -> None:
        """Fetch one commit, from the user's own copy of this repository if that has it."""
        own = Path(self.source, top.relative_to(self.folder))
        places = [str(own), url] if not self.remote and git.commit(own, commit) else [url]
        shallow = ["fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--depth=1", "--"]
        for place in places:
            with suppress(BenchError):
                self._git(top, [*shallow, place, commit], progress)
                return
        self._fetch_history(top, url, progress)  # some servers hand out only what they advertise

    def _fetch_history(self, top: Path, url: str, progress: Progress, *more: str) -> None:
        deepen = ["--unshallow"] if (top / ".git/shallow").exists() else []
        refs = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*", *more]
        options = ["--progress", "--no-recurse-submodules", *deepen]
        self._git(top, ["fetch", *options, "--", url, *refs], progress)

    def _git(self, top: Path, arguments: list[str], progress: Progress) -> None:
        what = f"Checking out {top.relative_to(self.home)} for {self.ref}"
        self._run([*git.command(top), *arguments], what, self._log, progress)

    def _run(self, argv: list[str], what: str, log: Path, progress: Progress) -> None:
        process.run(
            argv,
            log=log,
            progress=progress,
            what=what,
            code="git-failed",
            hint=self._offline_hint(),
            cwd=self.home,
            env=git.environment(*self._logins),
        )

    def _unknown_ref(self, hint: str) -> BenchError:
        return BenchError(
            "unknown-ref", f"{self.source} has no branch, tag or commit {self.ref!r}.", hint
        )

    def _offline_hint(self) -> str:
        if not self.remote:
            return "Check the network: submodule commits that your checkout lacks come from there."
        name = self.folder.name
        commands = (
            ["git", "clone", "--", self.source, name],
            ["git", "-C", name, "checkout", self.ref],
            ["git", "-C", name, "submodule", "update", "--init", "--recursive"],
        )
        clone = " && ".join(map(shlex.join, commands))
        hint = f"Check the URL and the network, or run `{clone}` elsewhere and pass --source {name}"
        if last := git.commit(self.folder, "HEAD"):
            return f"{hint}; --ref {last} is in the cache."
        return f"{hint}."


def _submodules(top: Path, parent_url: str) -> list[tuple[str, str, str]]:
    """The path, commit and URL of each."""
    if not (top / ".gitmodules").is_file():
        return []
    listed = git.ask(top, "config", "-z", "--file=.gitmodules", "--list") or ""
    settings = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    urls = {
        path.rstrip("/"): settings.get(key.removesuffix("path") + "url", "")
        for key, path in settings.items()
        if key.endswith(".path")
    }
    index = git.ask(top, "ls-files", "-z", "--stage") or ""
    links = re.findall(r"(?:^|\0)160000 (\w+) 0\t([^\0]+)", index)
    return [
        (path, commit, _absolute(urls[path], parent_url)) for commit, path in links if path in urls
    ]


def _absolute(url: str, parent: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    host = re.match(r"\w+://[^/]*|[^/]+:|", parent)
    assert host
    return host[0] + posixpath.normpath(posixpath.join(parent[host.end() :], url))
