"""One profile from several traced processes."""

from benchtasks.results.model import Operator, Profile
from benchtasks.runtimes import profiles


def traced(conv, add):
    operators = [
        Operator(name=name, backend="portable", calls=1, mean_ms=ms, share=ms / (conv + add))
        for name, ms in (("conv", conv), ("add", add))
    ]
    return Profile(operators=operators, total_ms=conv + add)


def test_one_preempted_process_moves_no_operator():
    found = profiles.median([traced(3.0, 1.0), traced(3.0, 1.0), traced(3.0, 30.0)])
    times = [(one.name, one.mean_ms, one.share) for one in found.operators]
    assert times == [("conv", 3.0, 0.75), ("add", 1.0, 0.25)]
    assert (found.total_ms, found.processes) == (4.0, 3)
