"""The command line: words to values, and `--help`."""

from __future__ import annotations

import argparse
import re
import shlex
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from benchtasks import options
from benchtasks.errors import BenchError
from benchtasks.request.base import Sweep, Texts, Values
from benchtasks.request.table import GROUPS, MODELS, OPTIONS
from benchtasks.results import metrics
from benchtasks.urls import without_credentials

_SEE_HELP = "Pass --help to list the options."
# benchmark_android.sh takes an empty value for these as "the default", and a workflow's
# input that wasn't given is empty.
_MAY_BE_EMPTY = ("method", "devices", "build_dir", "labels", "baseline", "budgets")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BenchError("bad-option", f"{message[0].upper()}{message[1:]}.", _SEE_HELP)


def _parser(keys: Container[str] = OPTIONS, usage: str = "", description: str = "") -> _Parser:
    parser = _Parser(
        prog="benchtasks",
        usage=usage,
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,
    )
    parser.add_argument(MODELS.key, nargs="*", help=argparse.SUPPRESS)
    for title, members in GROUPS.items():
        group = parser.add_argument_group(title)
        for option in (option for option in members if option.key in keys):
            text = option.help.replace("%", "%%")
            if option.many.endswith("axis"):
                text, parser.epilog = f"{text} (*)", "(*) can be given several times, for each."
            how: dict[str, Any] = {"action": "append", "metavar": option.metavar}
            if option.type is options.SWITCH:
                how = {"action": argparse.BooleanOptionalAction}
            group.add_argument(*option.flags, dest=option.key, help=text, **how)
    return parser


def wants_help(words: Sequence[str]) -> bool:
    return "--help" in words or "-h" in words


def help_text(keys: Container[str], usage: str, description: str) -> str:
    """The help for a command that has the options with these keys."""
    return _parser(keys, usage, description).format_help()


def read(words: Sequence[str]) -> Texts:
    """Sort the words by option. Only what was said: defaults belong to `Request` and `Settings`."""
    if not words:
        return {}
    found, unknown = _parser().parse_known_intermixed_args(words)
    if unknown:
        name = next((word for word in unknown if word.startswith("-")), unknown[0]).split("=")[0]
        near = options.suggest(name, (flag for o in OPTIONS.values() for flag in o.flags))
        limited = re.fullmatch(r"--(?:max|min)-(.+)|--(.+)-(?:limit|budget)", name)
        metric = (limited[1] or limited[2]).replace("-", "_") if limited else None
        if metric in metrics.REGISTRY:
            near = f" (did you mean --budget {metric}=LIMIT?)"
        raise BenchError("unknown-option", f"There is no option {name}{near}.", _SEE_HELP)
    texts: Texts = {}
    for key, said in vars(found).items():
        if isinstance(said, bool):
            texts[key] = said
        elif kept := [text for text in said or () if text or key not in _MAY_BE_EMPTY]:
            if key == "budgets":  # a workflow has one input for all of them
                kept = [part for text in kept for part in text.split(",")]
            texts[key] = kept[-1:] if OPTIONS[key].many == "last" else kept
    return texts


def values(texts: Texts, base: Path) -> Values:
    """Parse the options' texts. Relative paths start at `base`."""
    parsed: Values = {}
    for key, said in texts.items():
        try:
            parsed[key] = said if isinstance(said, bool) else shape(OPTIONS[key], said, base)
        except ValueError as error:
            cause = f"{OPTIONS[key].flag} must be {error}."
            raise BenchError("bad-value", cause, _SEE_HELP) from None
    return parsed


def parse(words: Sequence[str], base: Path) -> Values:
    return values(read(words), base)


def shape(option: options.Option, texts: Sequence[str], base: Path) -> Any:
    """The value of an option that was said once per text. Raises ValueError as `Parse` does."""

    def one(text: str, kind: options.Type = option.type) -> Any:
        with _quoting(text):
            return kind.parse(text, base)

    if option.many in ("map", "map-axis"):
        named: dict[str, Any] = {}
        for text in texts:
            name, equals, said = text.partition("=")
            if not equals or not name.strip():
                raise ValueError(f"{option.metavar}, not {text!r}")
            with _quoting(name):
                name, kind = option.type.of_name(name.strip())
            value = one(said, kind)
            named[name] = value if option.many == "map" else (*named.get(name, ()), value)
        return named
    parsed = tuple(map(one, texts))
    if option.many == "last":  # only Python can give it several values
        return parsed[0] if len(parsed) == 1 else Sweep(parsed)
    return parsed


@contextmanager
def _quoting(text: str) -> Iterator[None]:
    """Have a ValueError inside end with the text that was wrong."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{error}, not {without_credentials(text)!r}") from None


def spliced(words: Sequence[str]) -> list[str]:
    """`words` with each `--args TEXT` replaced by the words of that text."""
    flat: list[str] = []
    rest = iter(words)
    for word in rest:
        flag, equals, text = word.partition("=")
        if flag != "--args":
            flat.append(word)
            continue
        try:
            flat += spliced(shlex.split(text if equals else next(rest, "")))
        except ValueError as error:
            cause = f"--args can't be split into words ({str(error).lower()})."
            raise BenchError("bad-value", cause, "Quote as in a shell.") from None
    return flat


def without(words: Sequence[str], *flags: str) -> list[str]:
    """`words` less these options, each of which takes a value."""
    kept: list[str] = []
    rest = iter(words)
    for word in rest:
        if word in flags:
            next(rest, None)
        elif word.partition("=")[0] not in flags:
            kept.append(word)
    return kept
