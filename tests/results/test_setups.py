"""What lay behind a number, and sides that differ in it."""

import pytest

from benchtasks.results import advice, compare
from benchtasks.results.model import Result
from tests.results.measured import case

FULL, HALF = {"infer_precision": "f32"}, {"infer_precision": "bf16"}
OLD, NEW = {"version": "2026.4.0-1-abc"}, {"version": "2026.5.1-2-def"}


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ({"effective": FULL}, {"effective": HALF}, "precisions-differ"),
        ({}, {"effective": HALF}, "precisions-differ"),
        ({}, {"effective": FULL}, None),
        ({"effective": FULL, "params": FULL}, {"effective": HALF, "params": HALF}, None),
        ({"effective": OLD}, {"effective": NEW}, "versions-differ"),
        ({"effective": OLD, "params": {"sdk_version": "2026.4"}}, {"effective": NEW}, None),
        ({"effective": OLD, "runtime": "onert"}, {"effective": NEW}, None),
    ],
)
def test_sides_that_differ_unasked_get_a_warning(old, new, code):
    sides = [case([1.0], [1.1], [1.2], **fields) for fields in (old, new)]
    runs = [Result(run_id="run", cases=[side]) for side in sides]
    for (comparison,) in (compare.interleaved([sides], 0.03, 1), compare.stored(*runs, 0.03)):
        found = [notice.code for notice in comparison.warnings if notice.code.endswith("differ")]
        assert found == ([code] if code else [])


def test_drift_is_blamed_on_state_that_carries_over():
    growing = case([1 + index / 10 for index in range(60)], effective={"state": "carried"})
    (notice,) = advice.advise(growing, None)
    assert (notice.code, "state" in notice.message, "heat" in notice.message) == ("drift", 1, 0)
