"""What a test needs of the machine it runs on."""

import os

import pytest

# Read at import, because the fixtures hide CI from the product.
IN_CI = bool(os.environ.get("CI"))


def need(condition: object, reason: str) -> None:
    """Skip unless `condition` holds. In CI fail instead, so that no test drops out unseen."""
    if not condition:
        (pytest.fail if IN_CI else pytest.skip)(reason)
