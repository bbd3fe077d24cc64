"""Each command has its own options, and accepts the others' with a warning."""

import pytest

from benchtasks import cli
from benchtasks.request.table import OPTIONS
from benchtasks.steps.lifecycle.requesting import options_of
from benchtasks.steps.table import STEPS
from tests.e2e.command import MODELS


@pytest.mark.parametrize(
    ("command", "has", "lacks"),
    [
        ("build-runner", "--publish", "--repeats"),
        ("bench", "--repeats", "--pairs"),
        ("compare", "--pairs", "--repeats"),
        ("plan", "--job-matrix", "--nothing"),
        ("devices", "--runner-cache", "MODEL"),
        ("report", "--sink", "--device"),
        ("clean", "--push-dir", "--sink"),
    ],
)
def test_help_lists_a_command_s_own_options(command, has, lacks, capsys):
    assert cli.main([command, "--help"]) == 0
    printed = capsys.readouterr().out
    assert has in printed
    assert lacks not in printed


def test_every_option_has_a_command_and_every_command_s_option_exists():
    assert options_of(STEPS) == OPTIONS.keys()
    assert OPTIONS.keys() - options_of(STEPS.keys() - {"plan"}) == {"job_matrix"}


def test_another_command_s_option_is_accepted_with_a_warning(bench):
    ran = bench(MODELS / "add.pte", "--device=local", "--iterations=3", session="push").ok()
    assert [one["message"] for one in ran.result["warnings"]] == [
        "--iterations has no effect on push."
    ]
    merged = bench(ran.folder, "--pairs=3", session="report").ok()
    assert "[option-unused]: --pairs has no effect on report." in merged.output


def test_fail_on_makes_that_an_error_before_anything_is_done(cache_dir, capsys):
    assert cli.main(["clean", "--repeats=2", "--fail-on=option-unused"]) != 0
    printed = capsys.readouterr()
    assert "[option-unused]" in printed.err
    assert "freed" not in printed.out


@pytest.mark.parametrize(
    "words", [["--bridge=sdb"], ["--include-raw", "--sink=markdown=a.md"]], ids=" ".join
)
def test_an_option_without_anything_to_act_on_says_so(words, bench):
    ran = bench(MODELS / "add.pte", "--device=local", *words).ok()
    assert f"{words[0].partition('=')[0]} has no effect" in ran.output


def test_every_unused_option_is_named_however_many_there_are(bench):
    words = ["--iterations=3", "--repeats=2", "--pairs=3", "--threshold=1", "--warmup=1"]
    ran = bench(MODELS / "add.pte", "--device=local", *words, session="push").ok()
    summary = [line for line in ran.output.splitlines() if line.startswith("Warning [option")]
    assert len(summary) == len(words)
    assert all("has no effect" in line for line in summary)
