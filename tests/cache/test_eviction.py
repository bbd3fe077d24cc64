import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from benchtasks.cache import eviction, locks
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT, Progress

pytestmark = pytest.mark.usefixtures("cache_dir")


def fill(key, used):
    path = eviction.locate("things", key)
    path.mkdir(parents=True)
    (path / "data").write_bytes(bytes(1000))
    os.utime(path, (used, used))
    return path


def left():
    return sorted(path.name for path in eviction.home().glob("things/*"))


@contextmanager
def another_run(code):
    """A process that has run `code`, and is killed afterwards."""
    script = (
        "from benchtasks.cache import eviction, locks\n"
        "from benchtasks.progress import SILENT\n"
        f"{code}\nprint(flush=True)\ninput()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            assert child.stdout.readline() == b"\n"
            yield child
        finally:
            child.kill()


def test_the_least_recently_used_go_until_the_cache_fits(monkeypatch):
    for used, key in enumerate("abcd"):
        fill(key, used)
    eviction.entry("things", "a")
    eviction.release()
    monkeypatch.setenv("BENCHTASKS_CACHE_MAX", "2kB")
    eviction.trim()
    assert left() == ["a", "d"]


def test_what_any_run_is_using_outlives_the_cap(monkeypatch):
    for key in ("ours", "theirs", "idle"):
        fill(key, 0)
    monkeypatch.setenv("BENCHTASKS_CACHE_MAX", "0")
    eviction.entry("things", "ours")
    with another_run("eviction.entry('things', 'theirs')"):
        eviction.trim()
        assert left() == ["ours", "theirs"]
        assert eviction.clear() == 1000
        assert left() == ["theirs"]
    eviction.trim()
    assert left() == []


def test_the_draft_of_a_killed_run_goes_even_below_the_cap():
    with another_run("draft = eviction.draft(); draft.__enter__()"):
        eviction.trim()
        assert len(list(eviction.home().glob("drafts/*"))) == 1
    eviction.trim()
    assert not list(eviction.home().glob("drafts/*"))


def test_clearing_deletes_only_what_is_ours(cache_dir):
    (cache_dir / "builds").mkdir()
    (cache_dir / "builds/thesis.tex").write_text("precious")
    (fill("a", 0) / "link").symlink_to(cache_dir / "builds")
    eviction.locate("things", "b").symlink_to(cache_dir / "builds")
    (eviction.home() / "kind").symlink_to(cache_dir / "builds")
    assert eviction.clear() >= 1000
    assert left() == []
    assert (cache_dir / "builds/thesis.tex").read_text() == "precious"


def test_clearing_creates_no_cache(cache_dir):
    assert eviction.clear() == 0
    assert not list(cache_dir.iterdir())


@pytest.mark.parametrize(
    ("text", "size"), [("123", 123), ("1.5 GB", 1_500_000_000), ("2g", 2 * 10**9), ("1MiB", 2**20)]
)
def test_the_cap_is_a_size(monkeypatch, text, size):
    monkeypatch.setenv("BENCHTASKS_CACHE_MAX", text)
    assert eviction.cap() == size


def test_a_cap_that_is_no_size_is_refused(monkeypatch):
    monkeypatch.setenv("BENCHTASKS_CACHE_MAX", "plenty")
    with pytest.raises(BenchError, match="bad-cache-cap"):
        eviction.trim()


class OnNote(Progress):
    def __init__(self, action):
        self.action, self.notes = action, []

    def note(self, text):
        self.notes.append(text)
        self.action()


def test_a_lock_is_waited_for_and_freed_by_a_kill():
    code = "lock = locks.locked(eviction.entry('things', 'a'), SILENT, ''); lock.__enter__()"
    with another_run(code) as holder:
        progress = OnNote(holder.kill)
        with locks.locked(eviction.entry("things", "a"), progress, "the build"):
            assert progress.notes == ["Waiting for another run to finish with the build."]


def test_a_lock_also_excludes_threads(tmp_path):
    order, waiting = [], threading.Event()

    def second():
        with locks.locked(tmp_path / "build", OnNote(waiting.set), "it"):
            order.append("second")

    thread = threading.Thread(target=second)
    with locks.locked(tmp_path / "build", SILENT, "it"):
        thread.start()
        assert waiting.wait(30)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]
