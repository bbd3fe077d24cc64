"""Which of a model's modules and source lines take the time."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from benchtasks.results.model import Module, Profile, SourceLine
from benchtasks.results.summary import text
from benchtasks.units import percent

_LEAST_SHARE = 0.01
_LEAST_REPEATS = 3
_LISTED = 5
_WIDEST = 60
_DEEPEST = 64

_Children = dict[str, list[Module]]  # by their parent's name


class _Row(Struct):
    """A module in the tree, or the same module of several repeated blocks."""

    label: str
    depth: int
    modules: list[Module]

    @property
    def share(self) -> float:
        return sum(module.share for module in self.modules)


def lines(profile: Profile, top: int, millis: Callable[[float], str]) -> list[str]:
    """The tree of modules, then the slowest modules and source lines. `top` sets the length."""
    whole = profile.total_ms or 1.0
    out = _tree(profile.modules, whole, 2 * top, millis)
    rows = [["Slowest modules, by own time", "Class", "Mean ms", "Share"]]
    for module in sorted(profile.modules, key=lambda one: -one.own_ms)[:_LISTED]:
        if module.own_ms:
            name, kind = _end(module.name) or "(model)", _end(module.kind or "")
            rows.append([name, kind, millis(module.own_ms), percent(module.own_ms / whole)])
    if rows[1:]:
        out += ["", *text.table(rows, "<<>>")]
    if profile.lines:
        out += ["", *_source_lines(profile.lines, millis)]
    return out


def _tree(
    modules: Sequence[Module], whole: float, most: int, millis: Callable[[float], str]
) -> list[str]:
    children: _Children = defaultdict(list)
    for module in modules:
        if module.name:
            children[module.name.rpartition(".")[0]].append(module)
    root = _Row("(model)", 0, [module for module in modules if not module.name])
    rows = list(_rows(root, children))
    largest = sorted(rows, key=lambda row: -row.share)[:most]  # a parent comes before its children
    kept = {id(row) for row in largest if row is root or row.share >= _LEAST_SHARE}

    table = [["Module", "Class", "Mean ms", "Share", "Own", "Spanning"]]
    for row in (row for row in rows if id(row) in kept):
        kind = _end(row.modules[0].kind or "") if row.modules else ""
        own = sum(module.own_ms for module in row.modules) / whole
        spanning = sum(module.spanning_ms for module in row.modules) / whole
        table.append(
            [
                "  " * row.depth + _end(row.label),
                f"{len(row.modules)} x {kind}" if kind and row.modules[1:] else kind,
                millis(sum(module.mean_ms for module in row.modules)),
                percent(row.share),
                *(percent(part) if part >= 0.0005 else "" for part in (own, spanning)),
            ]
        )
    rest = max(1 - root.share, 0)
    table.append(["(in no module)", "", millis(rest * whole), percent(rest), "", ""])
    out = text.table(table, "<<>>>>")
    if any(cells[-1] for cells in table[1:]):
        out.append("  Spanning: own time in delegate calls that cover several modules within it.")
    if len(kept) < len(rows):
        out.append(f"  Smaller modules are left out; result.json has all {len(modules)}.")
    return out


def _rows(row: _Row, children: _Children) -> Iterator[_Row]:
    """The row and all below it. A container with a single entry shares a row with that."""
    inner = _inner_rows(row, children) if row.depth < _DEEPEST else []
    if row.depth and len(inner) == 1 and not any(module.own_ms for module in row.modules):
        label = f"{row.label}.{inner[0].label}"
        if label.count(".") < _DEEPEST:
            yield from _rows(_Row(label, row.depth, inner[0].modules), children)
            return
    yield row
    for one in sorted(inner, key=lambda one: -one.share):
        yield from _rows(one, children)


def _inner_rows(row: _Row, children: _Children) -> list[_Row]:
    by_label: dict[str, list[Module]] = defaultdict(list)
    for parent in row.modules:
        for module in children[parent.name]:
            by_label[module.name.rpartition(".")[2]].append(module)
    modules = [module for own in by_label.values() for module in own]
    is_numbered = len(by_label) >= _LEAST_REPEATS and all(map(str.isdecimal, by_label))
    if is_numbered and _are_alike_blocks(modules, children):
        return [_Row("*", row.depth + 1, modules)]
    return [_Row(label, row.depth + 1, own) for label, own in by_label.items()]


def _are_alike_blocks(modules: Sequence[Module], children: _Children) -> bool:
    """Whether they are of one class and have parts of the same names, as a transformer's layers."""
    parts = {
        frozenset(child.name.removeprefix(module.name) for child in children[module.name])
        for module in modules
    }
    return len({module.kind for module in modules}) == len(parts) == 1 and all(parts)


def _source_lines(source: Sequence[SourceLine], millis: Callable[[float], str]) -> list[str]:
    rows = [["Source line", "Mean ms", "Share", "Code"]]
    for one in source[:_LISTED]:
        file = "/".join(re.split(r"[\\/]", one.file)[-2:])
        code = one.code or ""
        code = code if len(code) <= _WIDEST else code[: _WIDEST - 3] + "..."
        rows.append([_end(f"{file}:{one.line}"), millis(one.mean_ms), percent(one.share), code])
    return text.table(rows, "<>><")


def _end(name: str) -> str:
    """The name, without its start if it is too long for a column."""
    return name if len(name) <= _WIDEST else "..." + name[3 - _WIDEST :]
