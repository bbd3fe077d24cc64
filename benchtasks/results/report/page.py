"""Puts the template, the styles, the scripts and the data into one file."""

from __future__ import annotations

import base64
import hashlib
import html
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

import msgspec

from benchtasks import atomic
from benchtasks.errors import BenchError
from benchtasks.results import findings
from benchtasks.results.escaping import printable
from benchtasks.results.model import Result
from benchtasks.results.report import data
from benchtasks.results.rows import Shape

_SCRIPTS = ("widgets", "plots", "cases", "studies", "lines", "gates", "tokens", "main")


def write(path: Path, result: Result, shape: Shape) -> None:
    scripts = {"plotly": _plotly(), "script": "\n".join(_asset(f"{one}.js") for one in _SCRIPTS)}
    page = Template(_asset("page.html")).substitute(
        scripts,
        script_hashes=" ".join(map(_permit, scripts.values())),
        style=_asset("style.css"),
        title=html.escape(printable(findings.title(result))),
        # Without "<", no text can end the element that holds it.
        data=msgspec.json.encode(data.build(result)).decode().replace("<", "\\u003c"),
    )
    atomic.write(path, page.encode())


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _plotly() -> str:
    """plotly.js, found without importing its package, whose Python side is slow."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise BenchError(
            "plotly-missing",
            "The HTML report embeds plotly.js, and the plotly package isn't installed.",
            "Install benchtasks with its dependencies.",
        )
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")


def _permit(script: str) -> str:
    """A script's hash for the page's Content-Security-Policy, which lets no other run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
