"""Models from git, and --baseline in a repository that holds models."""

import hashlib
import json
import shlex
import shutil

import pytest

from tests.e2e.command import MODELS
from tests.needs import need
from tests.standins.checkout import commit, git, state

LOCAL = ("--device", "local", "--iterations", "2")
FAST, SLOW = MODELS / "conv_xnnpack.pte", MODELS / "conv_portable.pte"


@pytest.fixture
def top(tmp_path):
    (top := tmp_path / "my models").mkdir()
    git(top, "init", "--quiet", "--initial-branch=main", "--template=")
    (top / "nets").mkdir()
    return top


def put(top, model, name="nets/net.pte"):
    shutil.copyfile(model, top / name)
    return commit(top)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def hashes(ran):
    return [case["model"]["sha256"] for case in ran.cases]


def test_a_commit_s_model_is_read_without_touching_the_repository(bench, top):
    old = put(top, FAST)
    put(top, SLOW)
    (top / "nets/net.pte").write_text("half edited")
    before = state(top)
    ran = bench("git:HEAD~:nets/net.pte", "git:main:./net.pte", *LOCAL, cwd=top / "nets").ok()
    assert hashes(ran) == [sha256(FAST), sha256(SLOW)]
    assert [case["model"]["name"] for case in ran.cases] == ["net.pte@HEAD~", "net.pte@main"]
    assert ran.cases[0]["model"]["commit"] == old
    assert state(top) == before


def test_every_commit_continues_the_file_s_series(bench, top):
    commits = [put(top, FAST), put(top, SLOW)]
    given = [*(f"git:{one}:nets/net.pte" for one in commits), "nets/net.pte"]
    assert len({bench(one, *LOCAL, cwd=top).ok().case["series_id"] for one in given}) == 1


@pytest.mark.parametrize("data", [(), ("--data", "nets/external.ptd")])
def test_its_weights_come_from_the_same_commit(bench, top, data):
    for name in ("external.pte", "external.ptd"):
        put(top, MODELS / name, f"nets/{name}")
    (top / "nets/external.ptd").write_text("half edited")
    ran = bench("git:HEAD:nets/external.pte", *data, *LOCAL, cwd=top).ok()
    assert [file["sha256"] for file in ran.case["files"]["data"]] == [
        sha256(MODELS / "external.ptd")
    ]


def test_weights_that_the_commit_lacks_are_not_taken_from_the_working_tree(bench, top):
    put(top, MODELS / "external.pte")
    put(top, MODELS / "external.ptd", "nets/new.ptd")
    bench("git:HEAD~:nets/net.pte", "--data=nets/new.ptd", *LOCAL, cwd=top).refused(
        "data-not-found"
    )


@pytest.mark.parametrize("given", ["net.pte", "git:HEAD:./net.pte"])
def test_the_command_that_history_prints_works_from_another_folder(bench, top, tmp_path, given):
    sink = f"--sink=sqlite={tmp_path}/h.db"
    for model in (MODELS / "add.pte", FAST):  # the second is larger, and needs another backend
        culprit = put(top, model)
        for _ in range(2):
            bench(given, *LOCAL, sink, cwd=top / "nets").ok()
    changes = bench(tmp_path / "h.db", session="history", cwd=top).ok().result["changes"]
    _, session, *words = shlex.split(next(c["command"] for c in changes if c["metric"] == "size"))
    assert bench(*words, session=session, cwd=top).ok().result["bisect"]["culprit"] == culprit


def test_a_git_lfs_file_comes_from_the_store_or_else_the_remote(bench, top, tmp_path, cache_dir):
    need(shutil.which("git-lfs"), "git-lfs is not installed")
    git(top, "lfs", "install", "--local", "--skip-repo")
    git(top, "lfs", "track", "*.pte")
    put(top, FAST)
    put(top, SLOW)
    assert git(top, "show", "HEAD:nets/net.pte").startswith("version https://git-lfs")
    git(tmp_path, "clone", "--quiet", top.as_uri(), "clone")
    before = state(clone := tmp_path / "clone")

    def read(folder, ref):
        return bench(f"git:{ref}:nets/net.pte", "--device", "local", session="plan", cwd=folder)

    assert "xnnpack" in read(clone, "HEAD~").ok().output
    assert state(clone) == before
    top.rename(moved := tmp_path / "moved")
    assert "git lfs fetch" in read(clone, "HEAD").output
    assert "would fail" not in read(moved, "HEAD").output


def test_an_exported_model_is_made_once_for_each_commit(bench, top, tmp_path):
    for model in (FAST, SLOW):
        (top / "recipe.txt").write_text(str(model))
        commit(top)
    before, counter = state(top), tmp_path / "exports"
    command = f'echo >>{counter}; mkdir -p out && cp "$(cat recipe.txt)" out/net.pte'
    given = ("git:HEAD~:out/net.pte", "git:HEAD:out/net.pte", "--export", command, *LOCAL)
    for _ in range(2):
        assert hashes(bench(*given, cwd=top).ok()) == [sha256(FAST), sha256(SLOW)]
    assert (counter.read_text(), state(top)) == ("\n\n", before)


def test_an_export_that_fails_or_makes_nothing_is_no_model(bench, top):
    put(top, FAST)
    given = ("git:HEAD:out.pte", *LOCAL, "--export")
    bench(*given, "cp nets/net.pte out.pte", cwd=top).ok()
    assert "left no such file" in bench(*given, "true", cwd=top).refused("export-failed").output
    assert (
        "no torch" in bench(*given, "echo no torch; false", cwd=top).refused("export-failed").output
    )


def test_what_git_does_not_have_is_refused(bench, top, tmp_path):
    put(top, FAST)
    bench("git:nope:nets/net.pte", *LOCAL, cwd=top).refused("unknown-ref")
    bench("git:--output=x:nets/net.pte", *LOCAL, cwd=top).refused("unknown-ref")
    bench("git:HEAD:nets/other.pte", *LOCAL, cwd=top).refused("model-not-found")
    bench("git:HEAD:../net.pte", *LOCAL, cwd=top).refused("model-not-found")
    assert "git:REF:PATH" in bench("git:net.pte", *LOCAL, cwd=top).output
    outside = {"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    bench("git:HEAD:net.pte", *LOCAL, env=outside).refused("not-a-repository")


def test_baseline_sets_each_model_against_its_earlier_self(bench, top):
    put(top, MODELS / "add.pte", "nets/add.pte")
    put(top, FAST)
    shutil.copyfile(SLOW, top / "nets/net.pte")
    shutil.copyfile(FAST, top / "nets/loose.pte")
    words = ("--baseline", "HEAD", "--pairs", 2, *LOCAL)
    ran = bench("nets/net.pte", "nets/add.pte", *words, session="compare", cwd=top).ok()
    names = {case["id"]: case["model"]["name"] for case in ran.cases}
    pairs = [(names[one["baseline"]], names[one["candidate"]]) for one in ran.result["comparisons"]]
    assert pairs == [("net.pte@HEAD", "net.pte"), ("add.pte@HEAD", "add.pte")]
    assert hashes(ran)[:2] == [sha256(FAST), sha256(SLOW)]
    bench("nets/loose.pte", *words, session="compare", cwd=top).refused("model-not-found")
    commit(top)
    words = ("--baseline", "HEAD~", "--pairs", 2, *LOCAL)
    assert "baseline-gone" in bench("nets/loose.pte", *words, session="compare", cwd=top).warnings


def test_a_replay_measures_the_commit_that_the_ref_named_then(bench, top):
    put(top, FAST)
    first = bench("git:main:nets/net.pte", *LOCAL, cwd=top).ok()
    put(top, SLOW)
    again = bench("--replay", first.folder, "--device", "local", cwd=top).ok()
    assert hashes(again) == [sha256(FAST)]


def test_an_experiment_may_name_them(bench, top):
    put(top, FAST)
    (top / "nets/e.yaml").write_text(json.dumps({"models": ["git:HEAD:./net.pte"]}))
    assert hashes(bench("--config", "nets/e.yaml", *LOCAL, cwd=top).ok()) == [sha256(FAST)]
