"""Asking git about a repository without changing it, and keeping credentials out of sight."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from benchtasks import urls

# A git hook exports these, and they would point every command at the user's repository.
_INHERITED = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
)
_SETTINGS = (  # no hook runs, and nothing lingers in the background
    ("core.fsmonitor", "false"),
    ("core.hooksPath", os.devnull),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
)


def is_url(source: str) -> bool:
    """Whether it is `scheme://...` or `[user@]host:path`, which is git's own rule."""
    return bool(re.match(r"[^/]+:", source))


def environment(*remotes: str) -> dict[str, str]:
    """The environment for git. The URLs' credentials travel here, so that no argument has them."""
    env = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    settings = list(_SETTINGS)
    for index, url in enumerate(remotes):
        scheme, login, rest = urls.split_login(url)
        if login and scheme.startswith("http"):
            user, _, password = map(unquote, login.partition(":"))
            env[f"GIT_LOGIN_{index}"] = f"username={user}\npassword={password}".replace("\0", "")
            helper = f"credential.{scheme}{rest.partition('/')[0]}.helper"
            # The empty value sets the user's own helpers aside for this host.
            settings += [(helper, ""), (helper, f"!printenv GIT_LOGIN_{index}; :")]
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    for index, (name, value) in enumerate(settings, first):
        env[f"GIT_CONFIG_KEY_{index}"], env[f"GIT_CONFIG_VALUE_{index}"] = name, value
    return env | {
        "GIT_ALLOW_PROTOCOL": env.get("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh"),
        "GIT_CONFIG_COUNT": str(first + len(settings)),
        "GIT_LFS_SKIP_SMUDGE": "1",
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_OPTIONAL_LOCKS": "0",  # or `status` would rewrite the user's index
        "GIT_TERMINAL_PROMPT": "0",
    }


def command(top: Path) -> list[str]:
    """git, for exactly this work tree: with a damaged `.git` it must not find one further up."""
    return ["git", "-C", str(top), "--git-dir=.git", "--work-tree=."]


def ask(top: Path, *args: str, given: str = "") -> str | None:
    """The output of a quick, local command. None if it fails, or there is no git."""
    try:
        done = subprocess.run(
            [*command(top), *args],
            env=environment(),
            input=os.fsencode(given),
            capture_output=True,
            start_new_session=True,  # Ctrl-C must not pass for an answer
        )
    except FileNotFoundError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout)


def is_repository(top: Path) -> bool:
    return os.path.exists(top / ".git")


def top_of(folder: str | Path) -> Path | None:
    """The top of the repository around `folder`."""
    start = Path(os.path.abspath(folder))
    return next((place for place in (start, *start.parents) if is_repository(place)), None)


def commit(top: Path, ref: str) -> str | None:
    if not is_repository(top):
        return None
    found = ask(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    return found.strip() if found and not found.startswith("^") else None


def describe(folder: str | Path) -> dict[str, Any] | None:
    """The commit and branch of the repository around `folder`, and whether tracked files differ."""
    top = top_of(folder)
    status = top and ask(top, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
    if not status:
        return None
    lines = status.splitlines()
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    if headers["branch.oid"] == "(initial)":
        return None
    return {
        "commit": headers["branch.oid"],
        "branch": None if headers["branch.head"] == "(detached)" else headers["branch.head"],
        "dirty": len(lines) > len(headers),
        "folder": os.path.relpath(os.path.abspath(folder), top),  # within the repository
    }
