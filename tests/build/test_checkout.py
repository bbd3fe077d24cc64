import os
import shutil

import pytest

from benchtasks.build import checkout, git
from benchtasks.build.base import RunnerChoice
from benchtasks.progress import SILENT
from benchtasks.urls import without_credentials
from tests.standins.checkout import SUBMODULE, commit, make_checkout


@pytest.fixture
def top(tmp_path, cache_dir):
    return make_checkout(tmp_path)


def write(top, *names):
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("text")


@pytest.mark.parametrize("repository", [True, False])
def test_sources_count_and_what_tools_leave_behind_does_not(top, repository, monkeypatch):
    if not repository:
        shutil.rmtree(top / ".git")
    monkeypatch.setenv("BENCHTASKS_CACHE_DIR", str(top / "cache"))
    before = checkout.snapshot(top, ["bin"], SILENT)
    write(top, "a/__pycache__/x.pyc", "bin/tool", "out/CMakeCache.txt", "out/x.o", "cache/x")
    write(top, "results/1/events.jsonl", "results/1/result.json", "env/pyvenv.cfg", "env/lib/x.py")
    os.mkfifo(top / "pipe")
    (top / "circle").symlink_to(top)
    assert checkout.snapshot(top, ["bin"], SILENT).content == before.content

    write(top, f"{SUBMODULE}/flags.c", f"{SUBMODULE}/new.c", "x\n'é.c")
    (top / "operators.txt").unlink()
    after = checkout.snapshot(top, ["bin"], SILENT)
    assert checkout.changes(before.files, after.files) == (
        f"{SUBMODULE}/flags.c changed; {SUBMODULE}/new.c and 1 other file appeared; "
        "operators.txt disappeared"
    )


def test_ignored_files_do_not_count(top):
    write(top, "cmake-out/x.c")
    files = checkout.snapshot(top, [], SILENT)
    assert "cmake-out/x.c" not in files.files
    assert not files.untracked


def test_a_run_s_own_files_count_only_if_tracked_or_named_by_a_define(top, tmp_path):
    (link := tmp_path / "link").symlink_to(top)
    named = ("out.csv", "in.bin", "package", "operators.txt")
    choice = RunnerChoice(
        run_files=tuple(str(link / name) for name in named), defines={"OPS": "models/ops.pte"}
    )
    before = checkout.snapshot(top, [], SILENT, choice=choice)
    write(top, "out.csv", "in.bin", "package/MANIFEST", "other.pte")
    after = checkout.snapshot(top, [], SILENT, choice=choice)
    assert (after.content, after.untracked) == (before.content, False)
    write(top, "operators.txt", "models/ops.pte", "table.csv")
    assert checkout.changes(
        after.files, checkout.snapshot(top, [], SILENT, True, choice).files
    ) == ("operators.txt changed; models/ops.pte and 1 other file appeared")


def test_describe_gives_commit_branch_and_dirt_from_any_folder(top, tmp_path):
    head = commit(top)
    assert git.describe(top / "kernels") == {
        "commit": head,
        "branch": "main",
        "dirty": False,
        "folder": "kernels",
    }
    write(top, f"{SUBMODULE}/flags.c")
    assert git.describe(top)["dirty"]
    assert git.describe("/") is None


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("https://token@host/a@b.git", "https://host/a@b.git"),
        ("https://me:p@ss@host:8/a", "https://host:8/a"),
        ("ssh://git:secret@host/a", "ssh://git@host/a"),
        ("git@host:a.git", "git@host:a.git"),
        ("/home/a@b", "/home/a@b"),
    ],
)
def test_the_public_form_of_a_source_has_no_secret(source, shown):
    assert without_credentials(source) == shown
