"""Keeping secrets out of what is stored or shown, and away from the programs that we start."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from benchtasks.urls import HIDDEN, without_credentials

T = TypeVar("T")

SSH_PASSWORD = "BENCHTASKS_SSH_PASSWORD"
_NAME = r"[\w.-]*(?:token|secret|password|passwd|(?:api|access|secret)[_-]?key)"
# A language model's tokens, as in max_token or eosToken.
_OF_A_MODEL = re.compile(
    r"(^-D|^|[_.-])(max|min|num|first|last|next|per|new|eos|bos|pad|unk|sep|cls|mask|stop|start|end)"
    r"[_.-]?token$",
    re.IGNORECASE,
)
_VALUE = r"""\*\*\*(?=[,}])|'[^']*'|"[^"]*"|\\"[^"]*"|[^\s'"&;|)]+"""
# What comes before a secret in a command or a definition. A `$VARIABLE` in its place is no secret.
_SECRET = re.compile(
    rf"""(?P<before>
        (?<![\w.-]) (?P<name>{_NAME}) (?: = | (?:\\?")? :\s*+ )
      | (?<![\w.-]) (?=--) (?P<flag>{_NAME}) \s++ (?!--)
      | \b authorization: \s*+ (?:(?:bearer|basic|token)\s+)?+
      | \b curl \b [^|;&]*? \s (?-i:-[a-zA-Z]*u|--user) [=\s]* ['"]? [^\s:'"]* :
    ) (?!\\?"?\$) (?P<value>{_VALUE})""",
    re.IGNORECASE | re.VERBOSE,
)


def public(value: T) -> T:
    """Text, or a list or mapping of texts, less its passwords and tokens."""
    hidden: Any = value
    if isinstance(value, str):
        hidden = _SECRET.sub(_marked, without_credentials(value))
    elif isinstance(value, list | tuple):
        hidden = type(value)(map(public, value))
    elif isinstance(value, dict):
        hidden = {
            key: HIDDEN if _is_secret(key, str(own)) else public(own) for key, own in value.items()
        }
    return cast(T, hidden)


def _marked(found: re.Match[str]) -> str:
    name = found["name"] or found["flag"]
    return found[0] if name and not _is_secret(name, found["value"]) else found["before"] + HIDDEN


def _is_secret(name: str, value: str) -> bool:
    is_count = name.lower().endswith("token") and re.fullmatch(r"-?\d{1,6}", value)
    return bool(re.fullmatch(_NAME, name, re.IGNORECASE)) and not (
        is_count or _OF_A_MODEL.search(name)
    )


def environment(whole: Mapping[str, str] | None = None) -> dict[str, str]:
    """The environment for a program other than ssh: ours or `whole`, less the ssh password."""
    given = os.environ if whole is None else whole
    return {name: value for name, value in given.items() if name != SSH_PASSWORD}
