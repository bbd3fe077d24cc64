"""Keeping secrets out of what is stored or shown, and away from the programs that we start."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from benchtasks.urls import without_credentials

T = TypeVar("T")

SSH_PASSWORD = "BENCHTASKS_SSH_PASSWORD"
_HIDDEN = "***"
_NAME = r"(?:[\w.-]*[_.-])?(?:token|secret|password|passwd|(?:api|access|secret)[_-]?key)"
_VALUE = r"""'[^']*'|"[^"]*"|[^\s'"&;|]+"""
# What comes before a secret in a command or a definition. A `$VARIABLE` in its place is no secret.
_SECRET = re.compile(
    rf"""(
        (?<![\w.-]) (?:-D)? {_NAME} (?:=|:\s*)
      | (?<![\w.-]) (?=--) {_NAME} \s+
      | \b authorization: \s* (?:(?:bearer|basic|token)\s+)?+
      | \b curl \b [^|;&]*? \s (?:-u|--user) [=\s]* ['"]? [^\s:'"]* :
    ) (?!"?\$) (?:{_VALUE})""",
    re.IGNORECASE | re.VERBOSE,
)


def public(value: T) -> T:
    """Text, or a list or mapping of texts, less its passwords and tokens."""
    hidden: Any = value
    if isinstance(value, str):
        hidden = _SECRET.sub(rf"\1{_HIDDEN}", without_credentials(value))
    elif isinstance(value, list | tuple):
        hidden = type(value)(map(public, value))
    elif isinstance(value, dict):
        hidden = {
            key: _HIDDEN if re.fullmatch(_NAME, key, re.IGNORECASE) else public(own)
            for key, own in value.items()
        }
    return cast(T, hidden)


def environment(whole: Mapping[str, str] | None = None) -> dict[str, str]:
    """The environment for a program other than ssh: ours or `whole`, less the ssh password."""
    given = os.environ if whole is None else whole
    return {name: value for name, value in given.items() if name != SSH_PASSWORD}
