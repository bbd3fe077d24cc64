"""Plans, made from real models for devices that are only described."""

import pytest

from benchtasks.devices.base import Target
from benchtasks.engine import found, planning
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT
from benchtasks.request import arguments
from benchtasks.request.compose import compose
from tests.e2e.command import MODELS

BOARD = Target("linux", "aarch64")


def planned(line, *devices, comparing=False, **defaults):
    request = compose(arguments.parse(line.split(), MODELS), MODELS, defaults)
    attached = [d if isinstance(d, found.FoundDevice) else found.named(d, BOARD) for d in devices]
    return planning.resolve(request, comparing, lambda: attached or pytest.fail("looked"), SILENT)


def groups(plan):
    return [[str(case) for case in group] for group in plan.groups]


def test_each_case_goes_to_each_device_and_they_share_a_build():
    plan = planned("add.pte --num-threads 1 --num-threads 2", "a", "b")
    assert groups(plan) == [[f"add.pte threads={n} on {d}"] for d in "ab" for n in (1, 2)]
    assert len({case.id for case in plan.cases}) == 4
    assert [case.builds for case in plan.cases] == [{"runner": plan.builds[0]}] * 4
    assert len(plan.builds) == 1


def test_another_target_is_another_build():
    plan = planned("add.pte", "a", found.named("b", Target("linux", "x86_64")))
    assert [case.builds["runner"] for case in plan.cases] == plan.builds
    assert len(plan.builds) == 2


def test_only_a_profile_needs_a_traced_runner():
    assert list(planned("add.pte --etdump", "a").cases[0].builds) == ["runner", "traced"]


def test_a_comparison_s_sides_are_one_group_on_one_device():
    plan = planned("add.pte nan.pte", "a", "b", comparing=True)
    assert groups(plan) == [[f"add.pte on {d}", f"nan.pte on {d}"] for d in "ab"]


def test_two_devices_can_be_the_sides():
    plan = planned("add.pte --device a --device b", "a", "b", comparing=True)
    assert groups(plan) == [["add.pte on a", "add.pte on b"]]
    plan = planned("add.pte --device all", "a", "b", "c", comparing=True)
    assert groups(plan) == [[f"add.pte on {device}" for device in "abc"]]
    with pytest.raises(BenchError, match="only 1 device to compare"):
        planned("add.pte --device all", "a", comparing=True)


def test_what_is_wrong_with_a_model_or_a_device_stays_with_its_cases():
    gone = found.named("b", error=BenchError("device-not-found", "Gone.", "Plug it in."))
    plan = planned("add.pte missing.pte", "a", gone)
    codes = [case.error and case.error.code for case in plan.cases]
    assert codes == [None, "model-not-found", "device-not-found", "model-not-found"]


def test_no_device_is_looked_for_without_a_usable_model():
    assert groups(planned("missing.pte --device a")) == [["missing.pte on a"]]


def test_a_target_that_the_device_cannot_run_is_refused():
    assert planned("add.pte --target linux-x86_64", "a").cases[0].error.code == "wrong-target"


def test_an_exclusion_can_name_a_device():
    rule = {"models": "add", "devices": "a"}
    plan = planned("add.pte nan.pte", "a", "b", exclude=(rule,))
    assert groups(plan) == [["nan.pte on a"], ["add.pte on b"], ["nan.pte on b"]]
    with pytest.raises(BenchError, match="no-cases"):
        planned("add.pte", "a", exclude=(rule,))


def test_shards_share_the_cases_out_and_may_be_empty():
    shards = [planned(f"add.pte nan.pte --shard {index}/3", "a") for index in (1, 2, 3)]
    assert sorted(str(c) for plan in shards for c in plan.cases) == ["add.pte on a", "nan.pte on a"]
    assert len({plan.shard_of for plan in shards}) == 1


@pytest.mark.parametrize(
    ("line", "comparing", "checked"),
    [("", False, True), ("--warmup 0", False, False), ("nan.pte --warmup 0", True, True)],
)
def test_a_first_run_is_left_out_only_if_nothing_needs_it(line, comparing, checked):
    plan = planned(f"add.pte {line}", "a", comparing=comparing)
    assert plan.wants_check(plan.cases[0]) == checked
