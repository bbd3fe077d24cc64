import contextlib

import pytest

from tests.e2e.conftest import bench  # noqa: F401
from tests.faults.world import World
from tests.needs import need
from tests.rig import unavailable


@pytest.fixture
def world(tmp_path, monkeypatch):
    reason = unavailable()
    need(reason is None, str(reason))
    with contextlib.ExitStack() as stack:
        yield World(tmp_path, stack, monkeypatch)
