"""The runtimes. A new one is one module and one line here."""

from __future__ import annotations

from benchtasks.runtimes import executorch, iree, onert, openvino
from benchtasks.runtimes.base import Runtime

# Where several can load a kind of model, the first is the default.
_ALL: tuple[Runtime, ...] = (executorch, iree, onert, openvino)

RUNTIMES = {runtime.NAME: runtime for runtime in _ALL}
