"""Works out what `compare` sets against what."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.request import cases
from benchtasks.request.base import Request
from benchtasks.request.cases import Case
from benchtasks.request.table import OPTIONS

# Where anything else varies too, that is compared under each value of these.
_WORKLOAD = ("shape", "duration", "rate")


class Sides(Struct, frozen=True):
    cases: tuple[Case, ...]  # the baseline first
    across_devices: bool = False  # then it is one case, on each of the request's devices


def pair_up(request: Request) -> list[Sides]:
    """The request's comparisons, each of two variants or more."""
    expanded = cases.expand(request)
    if request.replayed:
        if len(expanded) != len(request.models):
            raise refusal("An option that is given several times multiplies the replayed sides.")
        if not request.replayed.across_devices:
            left = iter(expanded)
            return [Sides(tuple(itertools.islice(left, n))) for n in request.replayed.sizes]
    if any(model.pair is not None for model in request.models):
        return _with_baselines(expanded)
    axis = "devices" if request.replayed else _axis(request)
    if axis == "devices":
        return [Sides((case,), across_devices=True) for case in expanded]

    values = request.models if axis == "models" else cases.axes(request.settings)[axis]
    if all(value == values[0] for value in values):
        return [Sides(_with_twins([case] * len(values))) for case in expanded]
    groups: dict[str, list[Case]] = {}
    apart = _apart(expanded, axis)
    for case in expanded:
        shared = sorted((key, value) for key, value in case.values.items() if key not in apart)
        groups.setdefault(ascii([shared, axis == "models" or case.model]), []).append(case)
    if axis == "models" and _deals_runtimes(request):  # a model is a side on each that takes it
        return [Sides(_as_given(group, axis, group)) for group in groups.values()]
    return [Sides(_as_given(group, axis, values)) for group in groups.values()]


def _with_baselines(expanded: list[Case]) -> list[Sides]:
    """Each case with the same of its model's counterpart. The two have their cases in one order."""
    own: dict[int | None, dict[str, list[Case]]] = {}
    for case in expanded:
        own.setdefault(case.model.pair, {}).setdefault(case.name, []).append(case)
    return [Sides(both) for sides in own.values() for both in zip(*sides.values(), strict=True)]


def _deals_runtimes(request: Request) -> bool:
    """Whether the runtimes that were named take different models, and so go with those."""
    asked = request.settings.get("runtime", ())
    taken = {tuple(cases.runtimes(asked, cases.able_to_load(m.path))) for m in request.models}
    return len(asked) > 1 and len(taken) > 1


def _as_given(group: list[Case], axis: str, values: Sequence[Any]) -> tuple[Case, ...]:
    """The group's cases, each as often as its value was given."""
    distinct = len(set(map(ascii, values)))
    if not 2 <= len(group) <= distinct:
        many = "no counterpart" if len(group) == 1 else f"{len(group) - 1} counterparts"
        wanted = "one" if distinct == 2 else distinct - 1
        raise refusal(f"{group[0].label} has {many} to be compared with, not {wanted}.")
    if distinct == len(values):
        return tuple(group)
    own = [(case, case.model if axis == "models" else case.values.get(axis)) for case in group]
    return _with_twins([case for value in values for case, its in own if its == value] or group)


def _axis(request: Request) -> str:
    """The one thing that was given several times. Options count before an experiment's matrix."""
    several = {key: v for key, v in cases.axes(request.settings).items() if len(v) > 1}
    if len(several.get("expect", ())) == len(several.get("inputs", ())):  # they pair up
        several.pop("expect", None)
    if _deals_runtimes(request):
        del several["runtime"]
    workloads = [key for key in _WORKLOAD if key in several]
    if max(len(request.models), len(request.devices), len(several) - len(workloads) + 1) > 1:
        several = {key: values for key, values in several.items() if key not in workloads}
    given_twice = [key for key in several if key in request.given_axes]
    for key, given in (("models", request.models), ("devices", request.devices)):
        # Beside a matrix that varies, more than two are each compared across it.
        is_meant = len(given) == 2 or (len(given) > 2 and not several)
        if not given_twice and key in request.given_axes and is_meant:
            if key == "models" and len(given) > 2 and _has_two_devices(request):
                continue
            return key
    doubled = given_twice or list(several)
    flags = [(OPTIONS[key].flags[0] if key in OPTIONS else key) for key in doubled]
    if len(doubled) > 1:
        raise BenchError(
            "nothing-to-compare",
            f"{' and '.join(flags)} both vary, so it isn't clear what to compare.",
            "Vary one at a time, or let tune find the best of all their combinations.",
        )
    if doubled:
        return doubled[0]
    if len(request.models) == 2:
        return "models"
    if _has_two_devices(request):
        return "devices"
    if len(request.models) > 2 or len(request.devices) > 2:
        return "models" if len(request.models) > 1 else "devices"
    raise refusal("There are no two sides to compare.")


def _has_two_devices(request: Request) -> bool:
    return len(request.devices) == 2 or [device.name for device in request.devices] == ["all"]


def _apart(expanded: list[Case], axis: str) -> set[str]:
    """What the sides needn't share: a runtime's or a model's own settings go with it."""
    apart = {axis, "budgets", *(["expect"] if axis == "inputs" else [])}
    if axis == "models":
        apart.update(*(cases.axes(case.model.values) for case in expanded))
    if axis in ("runtime", "models") and len({case.runtime for case in expanded}) > 1:
        apart.update(["runtime"], *(case.settings.extra for case in expanded))
    return apart


def _with_twins(group: Sequence[Case]) -> tuple[Case, ...]:
    """Make each repetition of a case a side of its own, which then measures the noise."""
    seen: Counter[str] = Counter()
    sides = []
    for case in group:
        seen[case.key] += 1
        number = seen[case.key]
        again = " (again)" if number == 2 else f" (again {number - 1})"
        twin = replace(case, key=f"{case.key}#{number}", label=case.label + again)
        sides.append(case if number == 1 else twin)
    return tuple(sides)


def refusal(cause: str) -> BenchError:
    return BenchError(
        "nothing-to-compare",
        cause,
        "Give two or more models, two runs' folders, or one option several times "
        "(--ref main --ref my-branch).",
    )
