"""One profile from several traced processes."""

from benchtasks.results.model import Module, Operator, Profile, SourceLine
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


def test_modules_and_lines_get_their_medians_too():
    several = [traced(3.0, 1.0), traced(3.0, 1.0), traced(3.0, 30.0)]
    for profile in several:
        whole, add = profile.total_ms, profile.operators[1].mean_ms
        profile.modules = [
            Module(name="", mean_ms=whole, share=1, own_ms=3.0, spanning_ms=add / 10),
            Module(name="add", mean_ms=add, share=add / whole, own_ms=add, kind="Add"),
        ]
        profile.lines = [SourceLine(file="m.py", line=1, mean_ms=add, share=add / whole)]
    several[0].modules.append(Module(name="rare", mean_ms=0.5, share=0.125))
    found = profiles.median(several)
    assert found.modules == [
        Module(name="", mean_ms=4.0, share=1, own_ms=3.0, spanning_ms=0.1),
        Module(name="add", mean_ms=1.0, share=0.25, own_ms=1.0, kind="Add"),
        Module(name="rare", mean_ms=0, share=0),
    ]
    assert found.lines == [SourceLine(file="m.py", line=1, mean_ms=1.0, share=0.25)]
