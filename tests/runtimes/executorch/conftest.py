import pytest

from benchtasks.progress import SILENT
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.executorch import ExecuTorch
from tests.wheelhouse import HOST


@pytest.fixture(scope="session")
def bundle():
    """Our runner, built against the real wheel."""
    build = ExecuTorch().runner(Settings(), HOST, False, frozenset())
    build.configure(False, SILENT)
    return build.build(False, SILENT)[1]
