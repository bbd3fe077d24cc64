"""Where the cache lives."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def root() -> Path:
    """The cache's folder, outside the workspace that CI checkouts wipe. It may not exist."""
    if named := os.environ.get("BENCHTASKS_CACHE_DIR"):
        return Path(os.path.abspath(os.path.expanduser(named)))
    if sys.platform == "darwin":
        return Path.home() / "Library/Caches/benchtasks"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchtasks"
