import re
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from benchtasks.results.escaping import printable
from benchtasks.results.merge import merge
from benchtasks.results.model import Notice
from benchtasks.results.sinks.markdown import render
from tests.results.examples import AWKWARD, BROKEN, awkward, case, comparison, failed, run, study


def parse(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)


def tables(text):
    """Each section's rows, as a reader sees them."""
    found, tokens = {}, parse(text)
    for before, token in pairwise(tokens):
        content = "".join(child.content for child in token.children or ())
        if before.type == "heading_open":
            rows = found[content] = []
        elif token.type == "tr_open":
            rows.append([])
        elif before.type in ("td_open", "th_open"):
            rows[-1].append(content)
    return {
        title: [dict(zip(r[0], row, strict=True)) for row in r[1:]] for title, r in found.items()
    }


def test_what_needs_attention_comes_first():
    text = render(study())
    assert list(tables(text))[:4] == ["Nightly", "Comparisons", "Failures", "Results"]
    assert (
        "**1 shard missing** · **1 slower** · **1 failed** · **1 pending**" in text.split("\n")[2]
    )
    assert text.index("Shard 2/2") < text.index("The runner crashed. Read its output.")
    first = tables(text)["Comparisons"][0]
    shown = [first[key] for key in ("Verdict", "Change", "Interval", "Threshold")]
    assert shown == ["🔴 slower", "+8.0%", "+6.0% to +10.0% (95%)", "±3%"]


def test_a_plain_run_has_one_table_and_a_failed_case_no_number():
    assert list(tables(render(run(case())))) == ["Benchmark results", "Results"]
    text = render(run(case(), failed()))
    good, bad = tables(text)["Results"]
    assert (good["Latency (ms)"], good["Mean"], good["Samples"]) == ("2.000", "3.000", "3")
    assert (good["Cold start"], bad["Cold start"]) == ("14.000 ms", "\N{EN DASH}")
    assert bad["Notes"] == "❌ runner-crashed"
    assert "777" not in text


def test_a_failed_comparison_has_no_verdict():
    a, b = case(), failed()
    result = run(a, b, comparisons=[comparison(a, b, "inconclusive", None, error=BROKEN)])
    [row] = tables(render(result))["Comparisons"]
    assert (row["Verdict"], row["Notes"]) == ("❌ failed", BROKEN.message)


def test_a_merged_runs_own_failure_and_warnings_are_shown():
    stopped = run(error=BROKEN, warnings=[Notice("low-battery", "It is low.")], runner_label="pi")
    text = render(merge([stopped, run(case(), run_id="run-2")], "m"))
    assert "**1 run ended in an error**" in text
    assert "**runner-crashed** in run `run-1, pi`" in text
    assert "It is low." in text


def test_one_failure_of_many_cases_is_told_once():
    text = render(run(*(failed(f"{index}.pte") for index in range(50))))
    assert text.count(BROKEN.message) == 1
    assert "and 45 more" in text


def test_users_text_stays_text():
    text = render(awkward())
    tokens = parse(text)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    assert "html_block" not in {token.type for token in tokens}
    assert len(tables(text)) == 7
    assert {row["Device"] for row in tables(text)["Results"]} == {"phone", *map(printable, AWKWARD)}
    prose = "".join(child.content for child in inline if child.type == "text")
    assert all(f"No {printable(name)} here." in prose for name in AWKWARD)


@pytest.mark.parametrize("limit", [0, 50, 200, 1500, 4000, 9000, 20_000])
def test_the_byte_limit_cuts_between_rows_and_says_so(limit):
    result = awkward()
    whole, text = render(result), render(result, limit)
    assert limit - 1000 < len(text.encode()) <= limit
    if text:
        kept, notice = re.fullmatch(r"(.*)\n(\*[^\n]*\*)\n", text, re.DOTALL).groups()
        assert whole.startswith(kept)
        assert "left out" in notice
        assert parse(text)[-2].content == notice  # a paragraph of its own


def test_a_command_that_is_not_utf8_can_be_written():
    assert b"bench caf\\udce9" in render(run(command="bench caf\udce9")).encode()


def test_a_limit_that_fits_cuts_nothing():
    whole = render(study())
    assert render(study(), len(whole.encode())) == whole
