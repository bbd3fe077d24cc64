"""The searches go by bytes or by made-up times, so that no test depends on the load."""

import shutil
import signal

import pytest

from tests.e2e import scripted
from tests.e2e.command import MODELS
from tests.standins import checkout
from tests.standins.checkout import commit, git, state

ADD = (MODELS / "add.pte").read_bytes()


class Models:
    """A repository of one model. The runner takes a millisecond for each byte after add.pte's."""

    def __init__(self, folder, bench):
        self.top, self._bench = folder / "models", bench
        self.top.mkdir()
        git(self.top, "init", "--quiet", "--initial-branch=main", "--template=")
        ms = f'$(($(wc -c <"$model") - {len(ADD)})).0'
        self.runner = scripted.runner(folder, ms=ms)

    def commit(self, *each):
        """A commit for each time, or for None one whose model is no model."""
        made = []
        for ms in each:
            count = len(git(self.top, "rev-list", "--all").split())
            padding = f"{count:03}".encode().ljust(ms or 0)
            (self.top / "net.pte").write_bytes(ADD + padding if ms else padding)
            made.append(commit(self.top, f"Change {count}"))
        return made

    def start(self, good, *words, **how):
        given = ("net.pte", "--good", good, "--device", "local", "--runner", self.runner, *words)
        return self._bench.start(*given, "--iterations=3", session="bisect", cwd=self.top, **how)

    def bisect(self, good, *words, **how):
        return self.start(good, *words, **how).wait()


@pytest.fixture
def models(tmp_path, bench):
    return Models(tmp_path, bench)


def suspects(ran):
    return [one["commit"] for one in ran.result["bisect"]["suspects"]]


def sides(ran):
    return {one["commit"]: one["side"] for one in ran.result["bisect"]["steps"]}


def test_it_names_the_model_s_commit_and_confirms_it_against_its_parent(models):
    commits = models.commit(*[100] * 3, *[120] * 5)
    (models.top / "net.pte").write_text("half edited")
    before = state(models.top)
    ran = models.bisect(commits[0], nox=[]).ok()
    assert (ran.result["bisect"]["culprit"], suspects(ran)) == (commits[3], [commits[3]])
    assert [case["model"]["commit"] for case in ran.cases] == commits[2:4]
    assert ran.result["comparisons"][0]["ratio"] == pytest.approx(1.2)
    assert f"The commit that changed latency is {commits[3][:12]}" in ran.output
    assert "gave +20.0% against its parent, and +20.0% from --good to --bad." in ran.output
    assert state(models.top) == before


def test_it_follows_any_metric_either_way_and_across_a_merge(models):
    (good,) = models.commit(900)
    git(models.top, "switch", "--quiet", "--create", "side")
    *_, culprit, _ = models.commit(900, 100, 100)
    git(models.top, "switch", "--quiet", "main")
    for name in "ab":
        (models.top / name).write_text(name)
        commit(models.top)
    git(models.top, "merge", "--quiet", "--no-edit", "side")
    found = models.bisect(good, "--metric", "size").ok().result["bisect"]
    assert (found["culprit"], found["metric"], found["verdict"]) == (culprit, "size", "better")


def test_a_commit_with_an_end_s_bytes_is_not_measured(models):
    commits = [*models.commit(100), *(commit(models.top) for _ in range(4))]
    commits += [*models.commit(120), *(commit(models.top) for _ in range(3))]
    found = models.bisect(commits[0]).ok().result["bisect"]
    assert found["culprit"] == commits[5]
    assert all("the same bytes" in one["note"] for one in found["steps"][2:])


def test_a_broken_commit_is_skipped_and_beside_the_change_gives_a_range(models):
    commits = models.commit(100, 100, None, 100, None, 120)
    ran = models.bisect(commits[0]).ok()
    assert (ran.result["bisect"]["culprit"], suspects(ran)) == (None, commits[4:])
    assert (sides(ran)[commits[2]], sides(ran)[commits[4]]) == ("skipped", "skipped")
    assert "no-culprit" in ran.warnings
    assert "some don't build or run" in ran.output


def test_a_change_that_is_spread_out_gives_a_range(models):
    commits = models.commit(100, 100, 112, 124, 136, 136)
    ran = models.bisect(commits[0], "--fail-on", "no-culprit").refused("no-culprit")
    assert (ran.result["bisect"]["culprit"], suspects(ran)) == (None, commits[2:5])
    assert "spread over several" in ran.output


def test_a_larger_change_that_was_undone_is_not_the_culprit(models):
    commits = models.commit(100, 100, *[200] * 4, 100, 120)
    assert models.bisect(commits[0]).ok().result["bisect"]["culprit"] == commits[-1]


def test_an_interrupted_search_goes_on_where_it_was(models, bench):
    commits = models.commit(*[100] * 11, *[120] * 6)
    first = models.start(commits[0]).until("16 commits left): good")
    first.process.send_signal(signal.SIGINT)
    assert first.wait().status
    done = first.result["bisect"]["steps"]
    models.commit(100)  # HEAD moves on
    ran = bench("--resume", first.folder, session="bisect", cwd=models.top, folder=first.folder)
    found = ran.ok().result["bisect"]
    assert (found["culprit"], found["steps"][: len(done)]) == (commits[11], done)
    assert "16 commits left" not in ran.output


def test_it_refuses_what_it_cannot_search(models, bench):
    old, same, new = models.commit(100, 100, 120)
    models.bisect(old, "--bad", same).refused("no-difference")
    twin = commit(models.top)
    assert "same model" in models.bisect(new, "--bad", twin).refused("no-difference").output
    models.bisect(new, "--bad", old).refused("not-an-ancestor")
    assert "same commit" in models.bisect(new, "--bad", new).refused("not-an-ancestor").output
    models.bisect("nope").refused("unknown-ref")
    models.bisect(old, "--metric=p99", "--metric=size").refused("options-clash")
    models.bisect(old, "--metric=decode").refused("metric-not-measured")
    models.bisect(old, "--num-threads=1", "--num-threads=2").refused("too-many-cases")
    bench("net.pte", "--device=local", session="bisect", cwd=models.top).refused("no-commits")


def test_it_searches_a_runtime_s_commits_with_source(bench, tmp_path):
    top, env = checkout.make_checkout(tmp_path), checkout.environment(tmp_path)
    runner, good = top / "runner/executor_runner.c", git(top, "rev-parse", "HEAD")
    text = runner.read_text()
    (top / "README").write_text("No change to the runner.")
    same = commit(top)
    runner.write_text(text + "does not compile")
    broken = commit(top)
    runner.write_text(text)
    commit(top)
    (top / "kernels/table.c").write_text(
        '#include "kernel.h"\nstatic volatile char table[1 << 26];\n'
        "static void fill(void) { for (int i = 0; i < sizeof table; i += 4096) table[i] = 1; }\n"
        'KERNEL("fill", fill)\n'
    )
    culprit = commit(top, "Keep a table")
    commit(top)
    before = state(top)
    shutil.copy(MODELS / "conv_xnnpack.pte", tmp_path)
    words = ("--source", top, "--upstream-tool", "--good", good, "--metric", "memory")
    ran = bench("conv_xnnpack.pte", "--device", "local", *words, session="bisect", env=env).ok()
    assert ran.result["bisect"]["culprit"] == culprit
    assert sides(ran)[broken] == "skipped"
    assert sides(ran).get(same, "good") == "good"
    assert state(top) == before
