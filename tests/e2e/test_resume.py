"""What a resumed run takes from its result, and what a result never holds."""

import json
import shutil

import pytest

from benchtasks.private import public
from tests.e2e.command import MODELS

ADD = (MODELS / "add.pte", "--device=local")


def resume(bench, ran, *words, **how):
    return bench("--resume", ran.folder, *words, folder=ran.folder, **how)


def edit(ran, change):
    stored = ran.result
    change(stored)
    (ran.folder / "result.json").write_text(json.dumps(stored))


def test_a_command_is_resumed_exactly_as_it_was_typed(bench):
    said = "http://localhost:8080/check -d @out.bin"
    ran = bench(*ADD, "--validate", f"echo {said} >said; test -e go").refused("validation-failed")
    (bench.cwd / "go").touch()
    (bench.cwd / "said").unlink()
    resume(bench, ran).ok()
    assert (bench.cwd / "said").read_text() == f"{said}\n"


def test_secrets_reach_no_file_or_child_and_are_asked_for_again(bench):
    check = "env >env; echo https://me:hunter/2@example.com/ API_TOKEN=hunter3 >said; test -e go"
    tags = ("--tag=ci=https://example.com/a?private_token=hunter4", "--tag=password=hunter5")
    sinks = [f"--sink={kind}=out/{kind}" for kind in ("csv", "sqlite", "markdown", "html")]
    env = {"BENCHTASKS_SSH_PASSWORD": "hunter6"}
    ran = bench(*ADD, "--validate", check, *tags, *sinks, env=env).refused("validation-failed")
    assert "hunter" not in ran.output + (bench.cwd / "env").read_text()

    (bench.cwd / "go").touch()
    assert "Pass --validate again" in resume(bench, ran).refused("cannot-resume").output
    resume(bench, ran, "--validate", check).ok()
    assert "hunter3" in (bench.cwd / "said").read_text()
    for file in (*ran.folder.rglob("*"), *bench.cwd.glob("out/*")):
        assert file.is_dir() or b"hunter" not in file.read_bytes(), file


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:12/34@example.com/x.git", "https://example.com/x.git"),
        ("curl -s -u me:pw https://example.com", "curl -s -u me:*** https://example.com"),
        ("curl -H 'Authorization: Bearer abc' x", "curl -H 'Authorization: Bearer ***' x"),
        ('curl -H "PRIVATE-TOKEN: abc" x', 'curl -H "PRIVATE-TOKEN: ***" x'),
        ("check --api-key 'a b' --fast", "check --api-key *** --fast"),
        ("HF_TOKEN=abc ./check", "HF_TOKEN=*** ./check"),
        ("-DSECRET=abc", "-DSECRET=***"),
        *(
            (harmless, harmless)
            for harmless in (
                'curl -H "Authorization: Bearer $TOKEN" http://localhost:8080/a@b.io',
                "check --token-count 5 --tokenizer=bpe tokens=128",
                "docker run -u 1000:1000 check",
                "http://nas.example.com:8080/@scope/x",
            )
        ),
    ],
)
def test_only_secrets_are_hidden(text, shown):
    assert public(text) == public(shown) == shown


@pytest.mark.parametrize("how", ["downloaded", "edited", "unsigned"])
def test_a_run_that_isn_t_ours_does_nothing_until_it_is_trusted(how, bench, cache_dir):
    given = ("--validate", "touch ran; test -e go", "--sink=csv=mine.csv")
    ran = bench(MODELS / "nowhere.pte", "--device=local", *given).refused("model-not-found")
    (bench.cwd / "mine.csv").write_text("mine")
    if how == "downloaded":
        shutil.rmtree(cache_dir)
    elif how == "edited":
        edit(ran, lambda result: result["request"]["options"].update(repeats=["2"]))
    else:
        edit(ran, lambda result: result["request"].pop("signature"))

    refused = resume(bench, ran).refused("untrusted-run")
    assert "--validate=touch ran; test -e go" in refused.output
    assert "--sink=csv=mine.csv" in refused.output
    assert (bench.cwd / "mine.csv").read_text() == "mine"
    resume(bench, ran, "--trust").refused("model-not-found")
    assert "nowhere.pte" in (bench.cwd / "mine.csv").read_text()


def test_a_run_that_only_measures_needs_no_trust(bench):
    ran = bench(*ADD, "--repeats=2", "--num-threads=1").ok()
    edit(ran, lambda result: result["request"].update(signature=None, found=None))
    resume(bench, ran).ok()
    edit(ran, lambda result: result["request"].update(found=["ssh://localhost:1"]))
    assert "--device=ssh://localhost:1" in resume(bench, ran).refused("untrusted-run").output


@pytest.mark.parametrize("changed", ["model.pte", "input.bin"])
def test_a_finished_case_whose_files_changed_says_so(changed, bench):
    shutil.copy(MODELS / "conv_xnnpack.pte", bench.cwd / "model.pte")
    shutil.copy(MODELS / "conv_xnnpack.input0.bin", bench.cwd / "input.bin")
    ran = bench("model.pte", "--input=input.bin", "--device=local").ok()
    assert "changed-since" not in resume(bench, ran).ok().warnings
    other = MODELS / "conv_portable.pte" if changed == "model.pte" else None
    size = (bench.cwd / changed).stat().st_size
    (bench.cwd / changed).write_bytes(other.read_bytes() if other else bytes(size))
    assert "changed-since" in resume(bench, ran).ok().warnings


def test_a_refused_resume_leaves_a_finished_run_as_it_was(bench):
    study = bench.cwd / "study.yaml"
    study.write_text(f"models: [{ADD[0]}]\ndevices: local\nreport: {{sinks: [csv=rows.csv]}}")
    ran = bench("--config", study).ok()
    files = [ran.folder / "result.json", ran.folder / "journal.jsonl", bench.cwd / "rows.csv"]
    before = [file.read_bytes() for file in files]
    study.write_text(f"{study.read_text()}\nrun: {{iterations: 3}}")
    resume(bench, ran).refused("cannot-resume")
    assert [file.read_bytes() for file in files] == before
