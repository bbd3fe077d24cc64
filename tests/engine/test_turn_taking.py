"""When variants can't take turns, and what counts as disturbance."""

from unittest.mock import Mock

import pytest

from benchtasks.engine import disturbance, turns
from benchtasks.engine.sizing import Size
from benchtasks.results.model import Usage

GB = 10**9


@pytest.mark.parametrize(
    ("peaks", "reason"),
    [
        ([GB, GB], None),
        ([GB, 2 * GB], "together they take 3.0 GB of 4.0 GB of memory"),
        ([GB, None], "it isn't known whether they fit in memory together"),
        ([1] * 33, "it takes from 2 to 32 variants"),
    ],
)
def test_variants_take_turns_only_if_they_fit_in_memory_together(peaks, reason):
    described = {"connection.facts.memory_bytes": 4 * GB, "settings.timeout": None}
    sizes = {Mock(**described): Size(1, 10, peak_bytes=peak) for peak in peaks}
    assert turns.obstacle(sizes) == reason


@pytest.mark.parametrize(
    ("cpu", "waiting", "wall", "cores", "on_cpu", "cause"),
    [
        (99, 1, 100, 1, True, None),
        (50, 50, 100, 1, True, "waited for a core 50% of the time"),
        (100, 300, 100, 1, True, None),  # four threads of its own on one core
        (1000, 0, 6000, 1, True, "for 5 s it neither ran nor waited"),
        (1000, 0, 6000, 1, False, None),  # it waits for its accelerator
        (50, None, 100, 1, True, None),
    ],
)
def test_disturbance_is_told_by_the_kernel_s_counts(cpu, waiting, wall, cores, on_cpu, cause):
    found = disturbance.evidence(Usage(cpu_ms=cpu, waiting_ms=waiting, wall_ms=wall), cores, on_cpu)
    assert cause in found if cause else found is None
