"""When a backend's share of the graph is worth a warning."""

import pytest

from benchtasks.results import setups
from benchtasks.runtimes import placement

ON_CPU = ("builtin", "xnnpack")


@pytest.mark.parametrize(
    ("asked", "nodes", "said"),
    [
        ("gpu", "gpu=9", None),
        ("gpu", "gpu=0,xnnpack=9", "gpu took none"),
        ("gpu,xnnpack", "xnnpack=9", "gpu took none"),
        ("gpu", "gpu=8,xnnpack=1", "accept it with --backends gpu,xnnpack."),
        ("gpu,xnnpack", "gpu=8,xnnpack=1", None),
        ("gpu,xnnpack", "gpu=9", None),
        ("gpu,xnnpack", "gpu=8,builtin=1", "fell back"),
        ("xnnpack", "xnnpack=8,builtin=1", None),
        ("xnnpack", "builtin=9", "xnnpack took none"),
        ("builtin", "builtin=9", None),
    ],
)
def test_a_fallback_is_what_the_user_didn_t_name(asked, nodes, said):
    found = placement.warnings(placement.parse(nodes), asked.split(","), ON_CPU)
    assert [(one.code, said in one.message) for one in found] == [("cpu-fallback", True)] * bool(
        said
    )


@pytest.mark.parametrize(
    ("nodes", "asked", "absent", "codes"),
    [
        (None, ["gpu"], "", ["backends-unknown"]),
        (None, ["xnnpack"], "", ["backends-unknown"]),
        (None, ["builtin"], "", []),
        (None, ["xnnpack"], "xnnpack", ["cpu-fallback"]),
        ({"gpu": 9}, ["npu", "gpu"], "", ["setting-ignored"]),
    ],
)
def test_what_is_unknown_or_no_fallback_has_its_own_code(nodes, asked, absent, codes):
    assert [one.code for one in placement.warnings(nodes, asked, ON_CPU, absent)] == codes


def test_a_share_never_rounds_to_all_or_nothing():
    assert setups.placement({"gpu": 999, "cpu": 1}) == "gpu 999 of 1000 nodes (99%), cpu 1 (1%)"
