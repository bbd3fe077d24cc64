"""The settings that `tune` races on a device, and the options that ask for each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from benchtasks.devices import cpus
from benchtasks.devices.base import Facts
from benchtasks.errors import BenchError
from benchtasks.request import cases
from benchtasks.request.base import ModelSpec, Request
from benchtasks.request.cases import DEFINE, Case
from benchtasks.request.table import OPTIONS

MOST_CANDIDATES = 64


def candidates(request: Request, model: ModelSpec, facts: Facts | None) -> tuple[Case, ...]:
    """The model's cases on a device, the default first.

    Threads and cores that the user left open are searched. The default leaves both to the runtime
    unless they are fixed, and has the first value of every other option.
    """
    said = cases.axes(request.settings) | cases.axes(model.values)
    threads, cores = said.get("threads"), said.get("cpus")
    default = (_fixed(threads), _fixed(cores))
    wanted = list(dict.fromkeys([default, *_placements(threads, cores, facts)]))
    searched = {
        key: tuple(dict.fromkeys(values))
        for key, values in zip(("threads", "cpus"), zip(*wanted, strict=True), strict=True)
    }
    own = {key: value for key, value in model.values.items() if key not in searched}
    others = tuple(other for other in request.models if other != model)
    alone = replace(model, values=own | searched, name=model.name or cases.name(model, others))
    rules = cases.Exclusions(request.exclude)
    found = [
        case
        for case in cases.expand(replace(request, models=(alone,), devices=()))
        if (case.settings.threads, case.settings.cpus) in wanted and not rules.match(case, "")
    ]
    if len(found) > MOST_CANDIDATES:
        raise BenchError(
            "too-many-cases",
            f"There are {len(found)} combinations to race; the limit is {MOST_CANDIDATES}.",
            "Repeat fewer options, or fix --num-threads or --cpus.",
        )
    if facts and len(found) == 1:
        raise BenchError(
            "nothing-to-tune",
            f"There is only one way to run {found[0].name}, so nothing can be raced.",
            "Leave --num-threads out, or give some option several times.",
        )
    return tuple(found)


def options(chosen: Case, group: Sequence[Case]) -> list[str]:
    """The words that single a case out from those that it was raced against."""
    words = []
    for key, value in chosen.values.items():
        if value is None or all(other.values.get(key) == value for other in group):
            continue
        if key.startswith(DEFINE):
            words.append(f"{key}={value}")
        elif isinstance(value, bool):
            flag = OPTIONS[key].flags[0]
            words.append(flag if value else f"--no-{flag.removeprefix('--')}")
        elif OPTIONS[key].many == "list":
            words += [word for part in value for word in (OPTIONS[key].flags[0], str(part))]
        else:
            parts = value if isinstance(value, tuple) else (value,)
            words += [OPTIONS[key].flags[0], ",".join(map(str, parts))]
    return words


def _fixed(values: Sequence[object] | None) -> object:
    return values[0] if values and len(values) == 1 else None


def _placements(
    threads: Sequence[int | None] | None, cores: Sequence[str] | None, facts: Facts | None
) -> Iterator[tuple[object, object]]:
    """Pairs of a thread count and a set of cores, with no more threads than cores."""
    if not facts:
        return
    every = sum(len(cluster.cpus) for cluster in facts.clusters)
    sets: list[tuple[str | None, int]] = [(None, every), *_core_sets(facts).items()]
    if cores:
        sets = [(text, len(cpus.resolve(text, facts))) for text in cores]
    for text, size in sets:
        if threads:
            counts = [n for n in threads if cores or text is None or (n and n <= size)]
        elif text is None:
            counts = [*_doubling(every), len(cpus.fast(facts) or (0,))]
        else:
            counts = [*_doubling(size)] if cores else [(size + 1) // 2, size]
        yield from ((count, text) for count in counts)


def _core_sets(facts: Facts) -> dict[str, int]:
    """Each cluster, and each together with all that are faster. None where the cores are alike."""
    if len(facts.clusters) < 2 or "taskset" not in facts.tools:
        return {}
    found = []
    for index, cluster in enumerate(facts.clusters):
        found.append(cluster.cpus)
        if index:
            found.append(tuple(sorted(cpu for one in facts.clusters[index:] for cpu in one.cpus)))
    return {cpus.as_option(cores): len(cores) for cores in reversed(found)}


def _doubling(most: int) -> list[int]:
    """1, 2, 4 and so on, and `most` itself."""
    return sorted({1 << power for power in range(most.bit_length())} | {max(most, 1)})
