"""The one way to take credentials out of a URL before it is shown or stored."""

from __future__ import annotations

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*://"
_PLAIN_HOST = re.compile(r"(\[[^\]]*\]|[^:@]*)(:\d*)?")
# As in user:12/34@example.com, where the password begins with digits and holds a slash.
_LOGIN_LIKE_A_PORT = re.compile(
    r"(?!localhost:)[^.:/@\[]+:\d*/[^?]*@[\w.-]+\.[a-z]{2,}(:\d+)?(/|$)"
)
_SECRET_NAME = re.compile(r"token|key|sig|secret|pass|auth|credential", re.IGNORECASE)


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
    """Return the text with every URL in it less its password, token and secret parameters."""
    if re.match(rf"(--[\w-]+=)?{_SCHEME}", text):  # all one URL, whose password may hold spaces
        return re.sub(rf"(?s){_SCHEME}.*", lambda url: _public(url[0]), text, count=1)
    return re.sub(rf"{_SCHEME}[^\s'\"]*", lambda url: _public(url[0]), text)


def _public(url: str) -> str:
    scheme, login, rest = split_login(url)
    # Over HTTP a lone user name is usually a token; elsewhere it is part of the address.
    user = "" if scheme.lower().startswith("http") else login.partition(":")[0]
    place, _, query = rest.partition("?")
    kept = [part for part in query.split("&") if not _SECRET_NAME.search(part.partition("=")[0])]
    return "".join([scheme, user and f"{user}@", place, f"?{'&'.join(kept)}" if any(kept) else ""])
