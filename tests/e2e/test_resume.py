"""What a resumed run takes from its result, and what a result never holds."""

import json
import shutil

import pytest

from benchtasks.private import public
from tests.e2e import scripted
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
        ("PGPASSWORD=1234 psql", "PGPASSWORD=*** psql"),
        ("check accessToken=abc", "check accessToken=***"),
        ("""curl -d '{"token": "abc", "n": 1}'""", """curl -d '{"token": ***, "n": 1}'"""),
        (r'curl -d "{\"token\":\"abc\"}"', r'curl -d "{\"token\":***}"'),
        ("curl -su me:pw https://example.com", "curl -su me:*** https://example.com"),
        ("backend_token=abc", "backend_token=***"),
        *(
            (harmless, harmless)
            for harmless in (
                'curl -H "Authorization: Bearer $TOKEN" http://localhost:8080/a@b.io',
                "check --token-count 5 --tokenizer=bpe tokens=128",
                "check max_token=128 --eos-token '</s>' padToken=x --token 7",
                "-DMAX_TOKEN=five",
                "models/max_token=128/conv.pte",
                "check --no-token --fast",
                "docker run -u 1000:1000 check",
                "http://nas.example.com:8080/@scope/x",
            )
        ),
    ],
)
def test_only_secrets_are_hidden(text, shown):
    assert public(text) == public(shown) == shown


def test_a_model_whose_path_looks_secret_can_be_given_again(bench):
    (model := bench.cwd / "token=abc/add.pte").parent.mkdir()
    shutil.copy(ADD[0], model)
    ran = bench(model, "--device=local", "--tag=eos_token=2").ok()
    assert ran.result["tags"] == {"eos_token": "2"}
    resume(bench, ran).refused("cannot-resume")
    resume(bench, ran, model).ok()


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


def test_a_run_that_isn_t_ours_is_not_written_through_its_links(bench):
    ran = bench(*ADD).ok()
    edit(ran, lambda result: result["request"].update(signature=None))
    (mine := bench.cwd / "mine.txt").write_text("mine")
    (ran.folder / "events.jsonl").unlink()
    (ran.folder / "events.jsonl").symlink_to(mine)
    (ran.folder / "cases/elsewhere").symlink_to(bench.cwd)
    output = resume(bench, ran).refused("untrusted-run").output
    assert f"events.jsonl -> {mine}" in output
    assert f"elsewhere -> {bench.cwd}" in output
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("changed", ["model.pte", "input.bin", "expected.npy"])
def test_a_finished_case_whose_files_changed_says_so(changed, bench):
    shutil.copy(MODELS / "conv_xnnpack.pte", bench.cwd / "model.pte")
    shutil.copy(MODELS / "conv_xnnpack.input0.bin", bench.cwd / "input.bin")
    shutil.copy(MODELS / "conv_xnnpack.expected0.npy", bench.cwd / "expected.npy")
    ran = bench("model.pte", "--input=input.bin", "--expect=expected.npy", "--device=local").ok()
    assert "changed-since" not in resume(bench, ran).ok().warnings
    other = MODELS / "conv_portable.pte" if changed == "model.pte" else None
    first = (bench.cwd / changed).read_bytes()
    (bench.cwd / changed).write_bytes(other.read_bytes() if other else first[:-4] + b"abcd")
    assert "changed-since" in resume(bench, ran).ok().warnings
    (bench.cwd / changed).write_bytes(first)
    assert "changed-since" not in resume(bench, ran).ok().warnings


def test_a_finished_case_whose_runner_changed_says_so(bench, tmp_path):
    runner = scripted.runner(tmp_path)
    ran = bench(*ADD, "late.pte", "--runner", runner).refused("model-not-found")
    shutil.copy(ADD[0], bench.cwd / "late.pte")
    scripted.runner(tmp_path, before=": another build")
    early, late = resume(bench, ran).ok().cases
    assert early["runner"]["sha256"] != late["runner"]["sha256"]
    assert (
        "runner has changed"
        in {w["code"]: w["message"] for w in early["warnings"]}["changed-since"]
    )


def test_an_earlier_step_doesn_t_call_the_run_s_own_options_unused(bench):
    ran = bench(*ADD, "--iterations=3").ok()
    assert "option-unused" not in resume(bench, ran, session="push").ok().warnings


def test_a_refused_resume_leaves_a_finished_run_as_it_was(bench):
    study = bench.cwd / "study.yaml"
    study.write_text(f"models: [{ADD[0]}]\ndevices: local\nreport: {{sinks: [csv=rows.csv]}}")
    ran = bench("--config", study).ok()
    files = [ran.folder / "result.json", ran.folder / "journal.jsonl", bench.cwd / "rows.csv"]
    before = [file.read_bytes() for file in files]
    study.write_text(f"{study.read_text()}\nrun: {{iterations: 3}}")
    resume(bench, ran).refused("cannot-resume")
    assert [file.read_bytes() for file in files] == before
