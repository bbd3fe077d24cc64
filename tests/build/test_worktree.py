import base64
import functools
import http.server
import shutil
import threading

import pytest

from benchtasks.build import git as product_git
from benchtasks.build.worktree import WorkTree
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT
from benchtasks.runtimes.executorch.source import RELEASE
from tests.standins.checkout import SUBMODULE, Notes, commit, git, make_checkout

FLAGS = f"{SUBMODULE}/flags.c"


@pytest.fixture
def top(tmp_path, cache_dir):
    return make_checkout(tmp_path / "user")


def check_out(source, ref, required=(SUBMODULE,), progress=SILENT):
    tree = WorkTree(str(source), ref, "executorch")
    tree.sync(tree.known() or tree.resolve(progress), required, (), progress)
    return tree.folder


def everything(folder):
    return {path: path.lstat().st_ctime_ns for path in folder.rglob("*")}


def test_a_ref_is_checked_out_from_local_objects_without_touching_the_users(top, monkeypatch):
    (top / FLAGS).write_text("never pushed")
    commit(top / SUBMODULE)
    commit(top)
    shutil.rmtree(top.with_name("gflags"))
    (top / "version.txt").write_text("uncommitted")
    monkeypatch.setenv("GIT_INDEX_FILE", str(top / ".git/index"))  # as in a hook
    before = everything(top)
    folder = check_out(top, "main")
    assert product_git.describe(top)["dirty"]
    assert everything(top) == before
    assert folder.name == "executorch"
    assert (folder / "version.txt").read_text() == "1.4.1\n"
    assert (folder / FLAGS).read_text() == "never pushed"


def test_the_tree_follows_its_branch_and_rewrites_only_what_differs(top):
    folder = check_out(top.as_uri(), "main")
    untouched = (folder / FLAGS).stat().st_mtime_ns
    (top / "operators.txt").rename(top / "renamed.txt")
    commit(top)
    assert check_out(top.as_uri(), "main") == folder
    assert (folder / "renamed.txt").exists()
    assert not (folder / "operators.txt").exists()
    assert (folder / FLAGS).stat().st_mtime_ns == untouched


def test_tags_and_commits_need_the_remote_only_once(top):
    first = git(top, "rev-parse", "HEAD")
    commit(top)
    refs = (f"v{RELEASE}", first[:8])
    for ref in (*refs, "main~1"):
        assert git(check_out(top.as_uri(), ref), "rev-parse", "HEAD") == first
    shutil.rmtree(top.parent)
    for ref in (*refs, first):
        assert (check_out(top.as_uri(), ref) / FLAGS).is_file()
    with pytest.raises(BenchError, match=f"--ref {first} is in the cache"):
        check_out(top.as_uri(), "main~1")


def test_only_a_required_submodule_must_be_had(top):
    shutil.rmtree(top.with_name("gflags"))
    notes = Notes()
    assert not (check_out(top.as_uri(), "main", (), notes) / FLAGS).exists()
    assert SUBMODULE in notes.said[0]
    with pytest.raises(BenchError, match="git-failed"):
        check_out(top.as_uri(), "main")


@pytest.mark.parametrize("victims", [".git/HEAD", ".git/index", ".git/objects/*/*", "*.txt"])
def test_a_damaged_tree_heals(top, victims):
    folder = check_out(top, "main")
    for path in folder.glob(victims):
        path.unlink()
        path.write_text("damaged")
    (folder / ".git/index.lock").touch()
    (folder / "version.txt").unlink()
    (folder / "stray.c").touch()
    check_out(top, "main")
    assert git(folder, "status", "--porcelain") == ""
    assert (folder / "version.txt").read_text() == "1.4.1\n"


def test_refs_and_urls_stay_text(top, tmp_path):
    marker = tmp_path / "ran"
    for source, ref in (
        (top, f"--output={marker}"),
        (top, "^main"),
        (top.as_uri(), f"--upload-pack=touch {marker}"),
        (top.as_uri(), f"$(touch {marker})"),
        (f"ext::touch {marker}", "main"),
    ):
        with pytest.raises(BenchError, match=r"unknown-ref|git-failed"):
            check_out(source, ref)
    assert not marker.exists()


def test_credentials_reach_the_server_and_nothing_else(top, cache_dir, monkeypatch):
    class Private(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64encode(b"me:s3cret/").decode()
            if self.headers["Authorization"] == f"Basic {login}":
                super().do_GET()
            else:
                self.send_response(401)
                self.send_header("WWW-Authenticate", "Basic")
                self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("executorch", "gflags"):
        git(top.parent, "clone", "--quiet", "--bare", name, f"served/{name}")
        git(top.parent / "served" / name, "update-server-info")
    handler = functools.partial(Private, directory=top.parent / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        place, notes = f"127.0.0.1:{server.server_port}/executorch", Notes()
        try:
            folder = check_out(f"http://me:s3cret%2F@{place}", "main", progress=notes)
            with pytest.raises(BenchError) as caught:
                check_out(f"http://s3cret@{place}", "main")
        finally:
            server.shutdown()
    assert (folder / FLAGS).is_file()
    assert "s3cret" not in f"{notes.said} {caught.value} {caught.value.detail}"
    assert not [p for p in cache_dir.rglob("*") if p.is_file() and b"s3cret" in p.read_bytes()]
