import pytest

from benchtasks.progress import SILENT
from benchtasks.runtimes import executorch
from benchtasks.runtimes.base import Settings
from tests.wheelhouse import HOST


@pytest.fixture(scope="session")
def bundle():
    """Our runner, built against the real wheel."""
    build = executorch.runner(Settings(), HOST, False, frozenset())
    build.configure(False, SILENT)
    return build.build(False, SILENT)[1]
