import pytest

from tests.e2e.command import Command


@pytest.fixture
def bench(tmp_path):
    """`bench("model.pte", "--device", "local")` runs the real command in `tmp_path`."""
    command = Command(tmp_path)
    yield command
    command.stop_all()
