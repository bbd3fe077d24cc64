"""Reading files from a folder or over HTTP, and proving what arrived by its hash."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from benchtasks import interrupts, urls
from benchtasks.progress import Progress

PATIENCE = 10.0  # seconds of silence from a server
_CHUNK = 1 << 18


class Unavailable(Exception):
    """The file couldn't be read. The text says why, and holds no credentials."""


def is_url(location: str) -> bool:
    return bool(re.match(r"(?i)https?://", location))


def within(site: str, path: str) -> str:
    """The location of a file in a folder, or under a URL, whose query stays at the end."""
    folder, mark, query = site.partition("?") if is_url(site) else (site, "", "")
    return f"{folder.rstrip('/')}/{path}{mark}{query}"


def chunks(location: str) -> Iterator[bytes]:
    """The content of a path or an HTTP URL."""
    from http.client import HTTPException

    try:
        with _open(location) as stream:
            while chunk := stream.read(_CHUNK):
                interrupts.check()
                yield chunk
            if getattr(stream, "length", None):  # what is left of an HTTP response
                raise Unavailable("the connection ended early")
    except (HTTPException, ValueError) as error:  # their texts may quote the URL
        raise Unavailable(f"{type(error).__name__}") from None
    except OSError as error:
        cause = getattr(error, "reason", error)
        status = f"HTTP {error.code} " if hasattr(error, "code") else ""
        raise Unavailable(f"{status}{getattr(cause, 'strerror', None) or cause}") from None


def save(location: str, path: Path, progress: Progress, doing: str, size: int | None = None) -> str:
    """Copy a file to `path` and return its SHA-256. Stops early if it is larger than `size`."""
    digest, done = hashlib.sha256(), 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for chunk in chunks(location):
            digest.update(chunk)
            done += file.write(chunk)
            progress.update(doing, done, size, "B")
            if size is not None and done > size:
                break
    return digest.hexdigest()


def _open(location: str) -> BinaryIO:
    if not is_url(location):
        return open(location, "rb")
    import base64
    import urllib.request

    scheme, login, rest = urls.split_login(location)
    request = urllib.request.Request(scheme + rest)
    if login:  # unredirected, so that it goes to this host alone
        user, _, password = map(unquote, login.partition(":"))
        token = base64.b64encode(f"{user}:{password}".encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    response: BinaryIO = urllib.request.urlopen(request, timeout=PATIENCE)
    return response
