"""The docs against the code: their links, and their list of codes."""

import ast
import re
from pathlib import Path

import pytest

from benchtasks.request.warning_codes import CODES as WARNINGS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NODES = [
    node
    for file in (ROOT / "benchtasks").rglob("*.py")
    for node in ast.walk(ast.parse(file.read_text()))
]
TEXTS = {node.value for node in NODES if isinstance(node, ast.Constant)}
# Text that looks like a code, but is the name of a program, a target or the like.
NO_CODES = re.compile(
    r"(arm|bench|benchtasks|cuda|dylib|etdump|iree|llama|llvm|local|ls|metal|onnxruntime|rev|rocm"
    r"|vmvx|vulkan)-.*|ai-edge-litert|build-dir|build-runner|cat-file|conda-meta|edgetpu-custom-op"
    r"|ethos-u|github-action-benchmark|gpu-precision|last-green|map-axis|merge-base|non-delegated"
    r"|not-found|shader-tools|start-server|too-large|too-old|under-voltage"
)


def listed(heading):
    section = (ROOT / "docs/errors.md").read_text().split(f"## {heading}")[1].split("\n## ")[0]
    cells = re.findall(r"(?m)^\| (`.*?) \|", section)
    return {code for cell in cells for code in re.findall("`(.*?)`", cell)}


def test_the_listed_warnings_are_those_that_fail_on_takes():
    assert listed("Warnings") - {"left-out"} == set(WARNINGS)


def test_every_code_in_the_source_is_listed():
    firsts = {
        node.args[0].value
        for node in NODES
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("BenchError", "Notice")
        if node.args and isinstance(node.args[0], ast.Constant)
    }
    hyphened = {text for text in map(str, TEXTS) if re.fullmatch(r"[a-z]+(-[a-z]+)+", text)}
    codes = firsts | {text for text in hyphened if not NO_CODES.fullmatch(text)}
    assert codes - listed("Errors") - listed("Warnings") == set()


def test_every_listed_error_is_in_the_source():
    """Some are put together from a kind of file and its problem, as in model-empty."""
    others = listed("Errors") - TEXTS - set(re.findall(r"error \[(.*?)\]", str(TEXTS)))
    assert [code for code in others if not set(code.split("-", 1)) <= TEXTS] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in readme] == []
