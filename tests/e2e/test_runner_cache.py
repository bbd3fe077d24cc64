"""Publishing runners, and using them on a machine that could build none."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from tests.e2e.command import MODELS, Command
from tests.standins import checkout

CONV = MODELS / "conv_xnnpack.pte"
TARGET = ("--target", f"android-{os.uname().machine}")


@pytest.fixture(scope="module")
def ci(tmp_path_factory):
    """A machine that has published the release's runners, traced and not."""
    home = tmp_path_factory.mktemp("ci")
    machine = Command(home)
    machine.top, machine.published = checkout.make_checkout(home), home / "runners"
    machine.env = checkout.environment(home) | {"BENCHTASKS_CACHE_DIR": str(home / "cache")}
    given = (*TARGET, "--etdump", "--publish", machine.published)
    machine(*given, session="build-runner", env=machine.env).ok()
    return machine


@pytest.fixture
def laptop(bench, rig, cache_dir, tmp_path):
    """`bench` for someone with a phone, an empty cache, and no program at all on PATH."""
    rig(android=True)
    gone = (tmp_path / "no-such-repository").as_uri()
    bare = {"PATH": "", "HOME": str(tmp_path), "BENCHTASKS_EXECUTORCH_URL": gone}
    return lambda *words, env=None, **how: bench(*words, env=bare | (env or {}), **how)


@pytest.fixture
def copy(ci, tmp_path):
    return Path(shutil.copytree(ci.published, tmp_path / "copy"))


def test_a_phone_is_measured_with_no_compiler_and_later_with_no_server(ci, laptop, serve):
    server = serve(ci.published, login=b"me:s3cret/")
    url = server.url.replace("//", "//me:s3cret%2F@") + "/?token=t0ken"
    ran = laptop(CONV, "--runner-cache", url, "--etdump", "--sink", "csv=run-1/rows.csv").ok()
    build = ran.case["runner"]["build"]
    assert build["commit"] == checkout.git(ci.top, "rev-parse", "HEAD")
    assert (build["runner_cache"], build["ndk"]) == (f"{server.url}/", "0.0.1")
    assert f"from the runner cache {server.url}" in ran.steps["build-runner"]["reason"]
    assert ran.case["profile"]["operators"]
    assert len(server.requests) == 3  # the index and two runners
    assert all(path.endswith("?token=t0ken") for path in server.requests)
    written = ran.output + "".join(p.read_text("latin-1") for p in ran.folder.glob("*.*"))
    assert ("s3cret" in written, "t0ken" in written) == (False, False)

    again = laptop(CONV, env={"BENCHTASKS_RUNNER_CACHE": url}).ok()
    assert (again.statuses["build-runner"], len(server.requests)) == ("cached", 3)
    assert again.case["runner"]["build"]["runner_cache"] == f"{server.url}/"
    laptop(CONV).refused("prerequisites-missing")  # nothing from a cache that wasn't named


def test_an_experiment_names_a_cache_by_a_path_from_its_own_folder(copy, laptop, tmp_path):
    (tmp_path / "study.yaml").write_text(f"models: {CONV}\nbuild: {{runner_cache: copy}}\n")
    ran = laptop("--config", tmp_path / "study.yaml", cwd=MODELS).ok()
    assert ran.case["runner"]["build"]["runner_cache"] == str(copy)
    laptop("--config", "study.yaml", "--runner-cache", "none").refused("prerequisites-missing")


def test_a_changed_byte_is_refused_and_publishing_again_mends_it(ci, copy, laptop):
    for path in copy.glob("?" * 64):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)
    ran = laptop(CONV, "--runner-cache", copy).refused("runner-cache-damaged")
    assert "push" not in ran.steps
    ci(*TARGET, "--publish", copy, session="build-runner", env=ci.env).ok()
    laptop(CONV, "--runner-cache", copy).ok()
    assert len(json.loads((copy / "index.json").read_text())["runners"]) == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"executor_runner"', '"../../outside"', "leaves the bundle"),
        ('"executor_runner"', '"/outside"', "leaves the bundle"),
        ('"."', '"lib/../.."', "leaves the bundle"),
        ('"sha256": "', '"sha256": "../', "malformed"),
        ('"0.0.1"', '"0.0.2"', "changed after"),
    ],
)
def test_an_altered_index_is_refused(copy, bench, cache_dir, old, new, cause):
    index = copy / "index.json"
    index.write_text(index.read_text().replace(old, new))
    ran = bench(*TARGET, "--runner-cache", copy, session="build-runner", env={"PATH": ""})
    assert cause in ran.refused("runner-cache-damaged").output
    assert not list(cache_dir.rglob("outside"))


def test_a_miss_or_a_cache_that_cannot_be_read_builds_and_says_why(ci, copy, bench, tmp_path):
    def said(cache, *more):
        own = ci.env | {"BENCHTASKS_CACHE_DIR": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}
        shutil.rmtree(tmp_path / "cache/entries.v1/receipts", ignore_errors=True)
        ran = bench(*TARGET, "--runner-cache", cache, *more, session="build-runner", env=own).ok()
        assert "runner cache" not in ran.steps["build-runner"]["reason"]
        return ran.output

    assert "differs in -D EXECUTORCH_BUILD_XNNPACK" in said(copy, "--backends", "portable")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "Connection refused" in said(f"http://127.0.0.1:{closed.getsockname()[1]}")
    for path in copy.glob("?" * 64):
        path.unlink()
    assert "lists this runner, but it can't be read" in said(copy)
    (copy / "index.json").write_text("<html>Please log in</html>")
    assert "is no index of runners" in said(copy)
    bench(*TARGET, "--publish", copy, session="build-runner", env=ci.env).refused("bad-publish-dir")


def test_a_miss_names_the_releases_that_the_cache_has(ci, bench, tmp_path, cache_dir):
    given = (*TARGET, "--runner-cache", ci.published, "--sdk-version=1.5.9")
    env = {"HOME": str(tmp_path), "BENCHTASKS_EXECUTORCH_URL": ci.top.as_uri()}
    assert "(it has --sdk-version 1.6.0)" in bench(*given, session="build-runner", env=env).output


def test_a_checkout_hits_only_while_its_files_are_the_published_ones(
    ci, bench, tmp_path, cache_dir
):
    top = Path(shutil.copytree(ci.top, tmp_path / "mine"))
    given = (*TARGET, "--source", top, "--runner-cache", ci.published)
    bare = {"HOME": str(tmp_path)}  # no NDK
    bench(*given, session="build-runner", env=bare).ok()
    bench(*given, "--ref", "main", session="build-runner", env=bare).ok()
    for other in (("-D", "CMAKE_C_FLAGS=-O1"), ("--android-api", 30), ("--upstream-tool",)):
        bench(*given, *other, session="build-runner", env=bare).refused("ndk-missing")
    bench(*given, session="build-runner", env=bare | {"CFLAGS": "-O1"}).refused("ndk-missing")
    checkout.set_work(top, 7)
    missed = bench(*given, session="build-runner", env=bare).refused("ndk-missing")
    assert "from these sources" in missed.output


def test_a_replay_fetches_the_very_runners_that_were_compared(laptop, bench, tmp_path):
    top, env = checkout.make_checkout(tmp_path), checkout.environment(tmp_path)
    checkout.set_work(top, 200_000)
    checkout.commit(top)
    env["BENCHTASKS_CACHE_DIR"] = str(tmp_path / "ci-cache")
    sides = ("--source", top, "--ref", "main~1", "--ref", "main", "--pairs", 2)
    original = bench(CONV, *sides, "--publish", "runners", session="compare", env=env).ok()
    shutil.rmtree(top)

    laptop("--replay", original.folder, session="compare").refused("replay-needs-option")
    ran = laptop("--replay", original.folder, "--runner-cache", "runners", session="compare").ok()
    hashes = [[case["runner"]["sha256"] for case in each.cases] for each in (original, ran)]
    assert hashes[0] == hashes[1]
    assert len(set(hashes[0])) == 2
    assert not {"replay-differs", "replay-left-out"} & ran.warnings


def test_sides_from_two_compilers_get_a_warning(ci, bench, rig, tmp_path, cache_dir):
    rig(android=True)
    top = Path(shutil.copytree(ci.top, tmp_path / "mine"))
    checkout.set_work(top, 7)
    env = ci.env | {"BENCHTASKS_CACHE_DIR": str(cache_dir)}
    env["ANDROID_NDK"] = str(checkout.make_ndk(tmp_path / "newer", "0.0.2"))
    sides = ("--source", top, "--ref", "main", "--ref", "WORKTREE", "--pairs", 2)
    ran = bench(CONV, *sides, "--runner-cache", ci.published, session="compare", env=env).ok()
    assert "runners-differ" in ran.warnings
    assert "NDK: 0.0.1 and 0.0.2" in ran.output


def test_a_wheels_runner_is_shared_too(bench, tmp_path):
    built = bench(CONV, "--device", "local", "--publish", "runners").ok()
    elsewhere = {"BENCHTASKS_CACHE_DIR": str(tmp_path / "empty"), "CXX": "/no/compiler"}
    ran = bench(CONV, "--device", "local", "--runner-cache", "runners", env=elsewhere).ok()
    assert ran.case["runner"]["sha256"] == built.case["runner"]["sha256"]


def test_devices_tells_all_that_is_missing_and_the_shortest_way(ci, laptop, bench, cache_dir):
    bare = laptop(session="devices").ok().output
    for word in ("no runner", "ndk-missing", "make is needed", "git is needed", "--runner-cache"):
        assert word in bare
    equipped = bench(session="devices", env=ci.env | {"BENCHTASKS_CACHE_DIR": str(cache_dir)})
    for word in ("Nothing is missing", "Cloning", "ten minutes", "--runner-cache"):
        assert word in equipped.ok().output
    cached = laptop("--runner-cache", ci.published, session="devices").ok().output
    assert f"No long wait lies ahead (runner: from the runner cache {ci.published})" in cached
