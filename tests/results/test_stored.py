"""What a release has stored opens whole in every later one. Never regenerate these files."""

import json
from pathlib import Path

import pytest

from benchtasks.results import journal

STORED = sorted((Path(__file__).parents[1] / "data/stored").glob("schema-*.json"))


def within(old, new):
    """Later releases may add fields."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_result_loses_nothing(path):
    stored = json.loads(path.read_text())
    del stored["journal_bytes"]  # how much of a journal it held; there is none here
    assert within(stored, json.loads(journal.encode(journal.load(path))))
