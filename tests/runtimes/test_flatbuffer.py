import struct
from pathlib import Path

import pytest

from benchtasks.runtimes.formats import flatbuffer
from benchtasks.runtimes.formats.modelfile import Malformed

PROGRAM = (Path(__file__).parents[1] / "data/executorch/add.pte").read_bytes()


def test_it_reads_a_real_file_anywhere_in_a_buffer():
    [plan] = flatbuffer.root(b"xyz" + PROGRAM, 3).tables(1)
    assert (plan.string(0), plan.scalars(3, "i"), plan.length(4)) == ("forward", (0, 1), 1)
    assert plan.tables(6)[0].string(0) == "aten::add"


def test_absent_fields_read_as_their_defaults():
    root = flatbuffer.root(PROGRAM)
    assert (root.scalar(99, "i", -1), root.string(99), root.table(99)) == (-1, None, None)
    assert (root.scalars(99, "q"), list(root.tables(99))) == ((), [])


@pytest.mark.parametrize("index", [-1, 1])
def test_an_index_outside_a_vector_is_malformed(index):
    with pytest.raises(Malformed):
        flatbuffer.root(PROGRAM).tables(1)[index]


def test_nothing_past_the_given_end_is_read():
    with pytest.raises(Malformed):
        flatbuffer.root(PROGRAM, 0, 200).tables(1)[0].string(0)


def test_a_small_file_cannot_describe_endless_work():
    """Every entry of the root's vector is a table with that same number of entries."""
    count = 2000
    vector = struct.pack(f"<{count + 1}I", count, *range(4 * count, 0, -4))
    data = struct.pack("<I4HiI", 12, 6, 8, 4, 0, 8, 4) + vector
    data += struct.pack("<iI", len(data) - 4, 4) + vector
    data += struct.pack("<iI", len(data) - 4, 0)
    tables = (inner for outer in flatbuffer.root(data).tables(0) for inner in outer.tables(0))
    with pytest.raises(Malformed, match="far more than it holds"):
        sum(1 for _ in tables)
