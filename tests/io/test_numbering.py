import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dgi.io.graphs.numbering import Numbering


@given(st.lists(st.lists(st.text("ab\0é", max_size=3), max_size=80), max_size=4))
def test_numbers_follow_first_appearance(parts):
    numbering, naive = Numbering(), {}
    for part in parts:
        sliced = pa.array(["skipped", *part], pa.string())[1:]
        assert numbering.add(sliced).tolist() == [naive.setdefault(id, len(naive)) for id in part]
    assert numbering.ids.to_pylist() == [*naive]


def test_the_table_grows():
    drawn = np.random.default_rng(0).integers(60_000, size=100_000)
    ids, numbering = pa.array([*map(str, drawn), "long" * 200_000]), Numbering()
    expected = ids.dictionary_encode()
    early = (numbering.add(ids[:10]), numbering.ids)[1]
    assert numbering.add(ids).tolist() == expected.indices.to_pylist()
    assert numbering.ids.to_pylist() == expected.dictionary.to_pylist()
    assert early.to_pylist() == ids[:10].to_pylist()


def test_an_integer_is_the_id_that_reads_so():
    chunks = [["7", "a"], [3, 7, 0, 3], ["0", "9", "03"], [9, 1, 3], [10**12, -1, 1], ["-1"]]
    numbering, known = Numbering(), {}
    for ids in chunks:
        expected = [known.setdefault(str(name), len(known)) for name in ids]
        assert numbering.add(pa.array(ids)).tolist() == expected
    assert numbering.ids.to_pylist() == [*known]
    assert numbering.add(pa.array([3, 9], pa.uint64())).tolist() == [known["3"], known["9"]]
