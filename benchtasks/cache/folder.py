"""Where the cache lives."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def root() -> Path:
    """Outside the workspace, which CI checkouts wipe. Asking doesn't create it."""
    if named := os.environ.get("BENCHTASKS_CACHE_DIR"):
        return Path(os.path.abspath(os.path.expanduser(named)))
    if sys.platform == "darwin":
        return Path.home() / "Library/Caches/benchtasks"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchtasks"
