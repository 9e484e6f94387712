import csv
import errno
import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgi import DGIError, Embeddings
from dgi.io import atomic_write, check_outputs
from dgi.io.spreadsheet import escape, unescape
from dgi.io.table import Table

IDS = ["007", "7", "NA", "null", "1e3", "-5", "@ann", "=1+1", "'=x", 'a,"b"\nc', "東京"]
VECTORS = np.random.default_rng(0).standard_normal((len(IDS), 3), np.float32)


def saved(path):
    Embeddings(IDS, VECTORS).save(path)
    return path


def test_parquet(tmp_path):
    table = pq.read_table(saved(tmp_path / "out.parquet"))
    assert table.schema.types == [pa.string(), pa.list_(pa.float32(), 3)]
    assert table.to_pydict() == {"id": IDS, "embedding": VECTORS.tolist()}


def test_npz(tmp_path):
    with np.load(saved(tmp_path / "out.NPZ"), allow_pickle=False) as arrays:
        assert arrays["ids"].tolist() == IDS
        np.testing.assert_array_equal(arrays["embeddings"], VECTORS, strict=True)


def test_csv(tmp_path):
    with saved(tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "dim_0", "dim_1", "dim_2"]
    assert [row[0] for row in rows] == [*IDS[:7], "'=1+1", "''=x", *IDS[9:]]
    np.testing.assert_array_equal(np.array([row[1:] for row in rows], np.float32), VECTORS)
    table = Table(tmp_path / "out.csv")
    assert [table.ids("id").to_pylist() for _ in table.parts(lambda: 99)] == [IDS]


@pytest.mark.parametrize("text", ["=A1", "+SUM(1)", "-2+3", "@SUM(A1)", "\t=1", "-cmd|' /C x'!A0"])
def test_formulas_are_escaped(text):
    assert escape(pa.array([text])).to_pylist() == ["'" + text]


@settings(max_examples=200)
@given(st.lists(st.text("'=+-@ \ta1(é", max_size=5)))
def test_escaping_can_always_be_undone(texts):
    assert unescape(escape(pa.array(texts, pa.string()))).to_pylist() == texts


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_changes_nothing(failure, write):
    def half_write():
        with atomic_write(path) as file:
            file.write(b"half")
            raise failure

    path = write("out.csv", "earlier")
    with pytest.raises(type(failure)):
        half_write()
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and permissions")
def test_a_rewrite_keeps_links_and_permissions(write, tmp_path):
    target, link = write("target.csv", "earlier"), tmp_path / "link.csv"
    target.chmod(0o600)
    link.symlink_to(target)
    assert saved(link).is_symlink()
    assert target.read_bytes().startswith(b'"id"')
    assert target.stat().st_mode & 0o777 == 0o600
    with pytest.raises(DGIError, match="also reads"):
        check_outputs([link], [target])
