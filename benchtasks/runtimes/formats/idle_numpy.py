"""NumPy, imported so that its threads sleep at once.

Otherwise they spin for some 60 ms, when a runner may be timed here.
"""

from benchtasks import startup

with startup.variable("OPENBLAS_THREAD_TIMEOUT", "4"):  # 2**4 cycles
    import numpy as np
    from numpy.lib import format
    from numpy.typing import NDArray

__all__ = ["NDArray", "format", "np"]
