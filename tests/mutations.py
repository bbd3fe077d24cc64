"""Seeded damage to files. MUTATIONS=20 tries twenty times as many, and MUTATION_SEED others."""

import copy
import os
import random
from contextlib import contextmanager

from benchtasks.errors import BenchError

ODD = (
    *(None, True, False, 0, -1, 2**63 - 1, 10**30, -(10**30), 10**400),
    *(0.0, -1.5, 5e-324, 9e18, -9e18, 1e300, -1e300, 1.7e308, float("inf")),
    *("", " ", "x", "-", "--x", "/", "../..", "\0", "\ud800", "\udcff", "{}", "[", "é" * 5000),
    *("0001-01-01T00:00:00", "9999-12-31T23:59:59-23:59"),
    *([], [None], [[]], ["x"], [0], [10**30], [{}], {}, {"x": None}, {"": {"": []}}, {"\0": "\0"}),
)


def trials(count):
    """A random generator for each trial."""
    seed = os.environ.get("MUTATION_SEED", "0")
    for number in range(int(count * float(os.environ.get("MUTATIONS", "1")))):
        yield random.Random(f"{seed} {number}")


def places(value, path=()):
    """The path of every value within a document."""
    if isinstance(value, dict | list):
        for key, own in value.items() if isinstance(value, dict) else enumerate(value[:2]):
            yield (*path, key)
            yield from places(own, (*path, key))


def changed(document, chance, within=()):
    """A copy with one value replaced, renamed or removed, and a description of that."""
    parent = document = copy.deepcopy(document)
    *path, last = chance.choice([p for p in places(document) if p[: len(within)] == within])
    for key in path:
        parent = parent[key]
    if chance.random() < 0.1:
        del parent[last]
        return document, f"without {[*path, last]}"
    if isinstance(parent, dict) and chance.random() < 0.1:
        name = chance.choice([*(odd for odd in ODD if isinstance(odd, str)), "status", "run_id"])
        parent[name] = parent.pop(last)
        return document, f"{[*path, last]} named {ascii(name)[:60]}"
    alike = [odd for odd in ODD if type(odd) is type(parent[last])]  # these get past the types
    parent[last] = chance.choice(alike if chance.random() < 0.5 else ODD)
    return document, f"{[*path, last]} = {ascii(parent[last])[:60]}"


def damaged(data, chance):
    """The bytes with a few changed, dropped or repeated, or cut short."""
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at, span = chance.randrange(len(data) + 1), chance.choice([1, 1, 4, 30])
        how = chance.choice(["change"] * 4 + ["drop", "repeat", "cut"])
        new = {"change": chance.randbytes(span), "repeat": data[at : at + span] * 2}.get(how, b"")
        data[at : len(data) if how == "cut" else at + span] = new
    return bytes(data)


@contextmanager
def works_or_is_refused(what):
    try:
        yield
    except BenchError as error:
        assert error.hint, what  # noqa: PT017
    except Exception as error:
        error.add_note(what)
        raise
