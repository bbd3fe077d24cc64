"""The one way to take credentials out of a URL before it is shown or stored."""

from __future__ import annotations

import re

HIDDEN = "***"

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*://"
_PLAIN_HOST = re.compile(r"(\[[^\]]*\]|[^:@]*)(:\d*)?")
# As in user:12/34@example.com, where the password begins with digits and holds a slash.
_LOGIN_LIKE_A_PORT = re.compile(
    r"(?!localhost:)[^.:/@\[]+:\d*/[^?]*@([\w.-]+\.[a-z]{2,}|\d+(\.\d+){3})(:\d+)?(/|$)"
)
# Each ends a word, so `AccessKeyId` is a secret and `keyframe` is none.
_SECRET_NAME = re.compile(
    r"(?i:token|key|sig(nature)?|secret|pass(word|wd)?|pwd|auth(orization)?|credentials?)(?![a-z])"
)
_PARAMETER = re.compile(r"(?<=[?&])([^?&=]*)=([^&;|)]+)")


def split_login(url: str) -> tuple[str, str, str]:
    """Split one URL into its `scheme://`, what stands before the `@` if anything, and the rest."""
    scheme, mark, rest = url.partition("://")
    authority = re.split(r"[/?#]", rest)[0]
    if not mark or (_PLAIN_HOST.fullmatch(authority) and not _LOGIN_LIKE_A_PORT.match(rest)):
        return scheme + mark, "", rest
    # A password may hold a / or an @, typed as it is.
    has_password = ":" in authority.partition("@")[0]
    login = (rest if has_password else authority).rpartition("@")[0]
    return scheme + mark, login, rest.removeprefix(f"{login}@")


def without_credentials(text: str) -> str:
    """Return the text with every URL in it less its password, token and secret parameters.

    A text that is one URL stays a URL that can be used. In a longer text, such as a command, each
    secret is marked where it stood, and a `$VARIABLE` in its place is left as it is.
    """
    if re.match(rf"(--[\w-]+=)?{_SCHEME}", text):  # all one URL, whose password may hold spaces
        return re.sub(rf"(?s){_SCHEME}.*", lambda url: _stripped(url[0]), text, count=1)
    return re.sub(rf"{_SCHEME}[^\s'\"]*", lambda url: _marked(url[0]), text)


def _stripped(url: str) -> str:
    scheme, login, rest = split_login(url)
    user = "" if _is_http(scheme) else login.partition(":")[0]
    place, _, query = rest.partition("?")
    kept = [part for part in query.split("&") if not _SECRET_NAME.search(part.partition("=")[0])]
    return "".join([scheme, user and f"{user}@", place, f"?{'&'.join(kept)}" if any(kept) else ""])


def _marked(url: str) -> str:
    scheme, login, rest = split_login(url)
    user, colon, password = login.partition(":")
    if not (password or user).startswith("$"):
        if _is_http(scheme):
            login = login and HIDDEN
        elif colon:
            login = f"{user}:{HIDDEN}"
    return "".join([scheme, login and f"{login}@", _PARAMETER.sub(_marked_parameter, rest)])


def _marked_parameter(parameter: re.Match[str]) -> str:
    name, value = parameter.groups()
    is_secret = _SECRET_NAME.search(name) and not value.startswith("$")
    return f"{name}={HIDDEN}" if is_secret else parameter[0]


def _is_http(scheme: str) -> bool:
    """Over HTTP a user name is often a token itself; elsewhere it is part of the address."""
    return "http" in scheme.lower()
