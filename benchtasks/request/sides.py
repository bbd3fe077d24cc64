"""Works out what `compare` sets against what."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.request import cases
from benchtasks.request.base import Request
from benchtasks.request.cases import Case
from benchtasks.request.table import OPTIONS


class Sides(Struct, frozen=True):
    baseline: Case
    candidate: Case
    across_devices: bool = False  # the same case on the request's two devices


def pair_up(request: Request) -> list[Sides]:
    expanded = cases.expand(request)
    if request.replayed:
        if len(expanded) != len(request.models):
            raise refusal("An option that is given several times multiplies the replayed sides.")
        if not request.replayed.across_devices:
            return [Sides(*pair) for pair in zip(expanded[::2], expanded[1::2], strict=True)]
    axis = "devices" if request.replayed else _axis(request)
    if axis == "devices":
        return [Sides(case, case, across_devices=True) for case in expanded]

    values = request.models if axis == "models" else cases.axes(request.settings)[axis]
    if values[0] == values[1]:
        return [Sides(case, _twin(case)) for case in expanded]
    groups: dict[str, list[Case]] = {}
    apart = _apart(expanded, axis)
    for case in expanded:
        shared = sorted((key, value) for key, value in case.values.items() if key not in apart)
        groups.setdefault(ascii([shared, axis == "models" or case.model]), []).append(case)
    for group in groups.values():
        if len(group) != 2:
            many = "no counterpart" if len(group) == 1 else f"{len(group) - 1} counterparts"
            raise refusal(f"{group[0].label} has {many} to be compared with, not one.")
    return [Sides(first, second) for first, second in groups.values()]


def _axis(request: Request) -> str:
    """The one thing that was given twice. Options count before an experiment's matrix."""
    several = {key: v for key, v in cases.axes(request.settings).items() if len(v) > 1}
    given_twice = [key for key in several if key in request.given_axes]
    for key, given in (("models", request.models), ("devices", request.devices)):
        if not given_twice and key in request.given_axes and len(given) == 2:
            return key
    doubled = given_twice or list(several)
    flags = [(OPTIONS[key].flags[0] if key in OPTIONS else key) for key in doubled]
    if len(doubled) > 1:
        raise refusal(f"{' and '.join(flags)} both vary, so it isn't clear what to compare.")
    if doubled and len(several[doubled[0]]) > 2:
        raise refusal(f"{flags[0]} has {len(several[doubled[0]])} values, not two.")
    if doubled:
        return doubled[0]
    if len(request.models) == 2:
        return "models"
    if len(request.devices) == 2 or [device.name for device in request.devices] == ["all"]:
        return "devices"
    raise refusal("There are no two sides to compare.")


def _apart(expanded: list[Case], axis: str) -> set[str]:
    """What the two sides needn't share: a runtime's or a model's own settings go with it."""
    apart = {axis}
    if axis == "models":
        apart.update(*(cases.axes(case.model.values) for case in expanded))
    if axis in ("runtime", "models") and len({case.runtime for case in expanded}) > 1:
        apart.update(["runtime"], *(case.settings.extra for case in expanded))
    return apart


def _twin(case: Case) -> Case:
    """The same case again, as a side of its own: the comparison then measures the noise."""
    return replace(case, key=f"{case.key}#2", label=f"{case.label} (again)")


def refusal(cause: str) -> BenchError:
    return BenchError(
        "nothing-to-compare",
        cause,
        "Give two models, two runs' folders, or one option twice (--ref main --ref my-branch).",
    )
