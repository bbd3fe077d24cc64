"""Choosing among a model's methods, and saying which was chosen."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.runtimes.base import Model, Settings, unused
from benchtasks.units import first_few

_MOST_NAMED = 8


def chosen(model: Model, names: Sequence[str], flag: str = "--method") -> Model:
    """Note that the model's method was chosen for the user, if `names` holds others."""
    if not (others := [name for name in names if name != model.method]):
        return model
    note = (
        f"{model.method} is the default; {flag} chooses another: {first_few(others, _MOST_NAMED)}"
    )
    return replace(model, assumed=model.assumed | {"methods": note})


def unknown(file: str, asked: str, names: Iterable[str], hint: str) -> BenchError:
    cause = f"{file} has no method {asked!r}; it has {', '.join(names)}."
    return BenchError("unknown-method", cause, hint)


def of_first_graph(
    model: Model, graphs: Mapping[str, int], settings: Settings, runtime: str
) -> Model:
    """Give a model its method, for a runtime that runs only a file's first graph.

    `graphs` has the graph of each method that the file names. Raises if another was asked for.
    """
    asked, runnable = settings.method, [name for name, graph in graphs.items() if graph == 0]
    if not graphs:
        return replace(model, warnings=unused(settings, runtime, "method") + model.warnings)
    if asked in runnable:
        return replace(model, method=asked)
    first = runnable[0] if runnable else "its first graph"
    if asked in graphs:
        raise BenchError(
            "unsupported-method",
            f"{runtime} runs only the first graph of {model.entry}, so {first} and not {asked}.",
            f"Export {asked} as a model of its own, or leave out --method to measure {first}.",
        )
    if asked:
        raise unknown(
            model.entry, asked, graphs, f"Leave out --method: {runtime} runs only {first}."
        )
    if not (others := [name for name in graphs if name not in runnable]):
        return model
    note = f"{runtime} runs only {first}; the model also has {first_few(others, _MOST_NAMED)}"
    method = runnable[0] if runnable else None
    return replace(model, method=method, assumed=model.assumed | {"methods": note})
