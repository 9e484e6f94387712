import csv
import errno
import os
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dgi import DGIError, Embeddings, as_graph, read_embeddings
from dgi.storage.atomic import atomic_write, check_outputs
from dgi.storage.spreadsheet import escape, unescape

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


def test_gensim_loads_word2vec_text(tmp_path):
    gensim = pytest.importorskip("gensim", reason=".ci/install_gensim builds it")
    ids = [*IDS[:9], '"quoted', "東京"]
    Embeddings(ids, VECTORS).save(tmp_path / "out.txt")
    loaded = gensim.models.KeyedVectors.load_word2vec_format(tmp_path / "out.txt")
    assert loaded.index_to_key == ids
    np.testing.assert_array_equal(loaded.vectors, VECTORS)


def test_the_projectors_pair_has_no_headers(tmp_path):
    Embeddings(IDS[:9], VECTORS[:9]).save(tmp_path / "a.projector.tsv")
    assert (tmp_path / "a.metadata.tsv").read_text().split() == [*IDS[:7], "'=1+1", "''=x"]
    stored = np.loadtxt(tmp_path / "a.projector.tsv", np.float32, delimiter="\t")
    np.testing.assert_array_equal(stored, VECTORS[:9])


@pytest.mark.parametrize(("name", "id"), [("a.txt", "a b"), ("a.projector.tsv", "a\tb")])
def test_an_id_that_a_format_cannot_hold(name, id, tmp_path):
    with pytest.raises(DGIError, match=r"write \.parquet"):
        Embeddings([id], VECTORS[:1]).save(tmp_path / name)
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("suffix", [".parquet", ".npz", ".csv", ".tsv", ".txt", ".projector.tsv"])
@given(data=st.data())
def test_every_format_reads_back(suffix, data):
    spaces = {".txt": "", ".projector.tsv": " "}.get(suffix, " \t\n")
    texts = st.text("'=+-@\"#%,;|{}07eNA.é東" + spaces, min_size=1, max_size=6).map(str.strip)
    ids = data.draw(
        st.lists(texts.filter(bool) | st.just("id"), min_size=1, max_size=6, unique=True)
    )
    floats = st.floats(width=32, allow_nan=False, allow_infinity=False)
    vectors = data.draw(
        arrays(np.float32, (len(ids), data.draw(st.integers(1, 3))), elements=floats)
    )
    with tempfile.TemporaryDirectory() as folder:
        Embeddings(ids, vectors).save(path := Path(folder, "out" + suffix))
        read = read_embeddings(path)
    assert read.ids == ids
    np.testing.assert_array_equal(read.vectors, vectors, strict=True)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("z.csv", "id,a\nx,1\nx,2\n", "'x' more than once"),
        ("z.csv", "id,a\nx,1\ny,\n", "'a' has blanks"),
        ("z.txt", "2 2\nx 1 2\ny 1\n", "line 3: 'y' must be followed by 2"),
        ("z.txt", "3 2\nx 1 2\ny 1 3\n", "cut off"),
    ],
)
def test_bad_vectors_are_named(name, text, message, write):
    with pytest.raises(DGIError, match=message):
        read_embeddings(write(name, text))


def test_other_libraries_get_each_vector_by_id():
    graph = nx.Graph([(2, 1, {"weight": 3}), (1, 0, {"weight": 1})])
    embeddings = Embeddings(["0", "1", "2"], VECTORS[:3])
    assert embeddings.to_pandas().loc["2"].tolist() == VECTORS[2].tolist()
    assert embeddings.to_networkx(graph).nodes[2]["embedding"].tolist() == VECTORS[2].tolist()
    data = embeddings.to_pyg(graph)
    assert (data.ids, data.x.tolist()) == (["2", "1", "0"], VECTORS[2::-1].tolist())
    assert (as_graph(data).adjacency != as_graph(graph).adjacency).nnz == 0
    with pytest.raises(DGIError, match="no vector for '9'"):
        embeddings.to_networkx(nx.Graph([(0, 9)]))


def test_similar_agrees_with_a_loop():
    units = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    expected = sorted(zip(IDS[1:], units[1:] @ units[0], strict=True), key=lambda pair: -pair[1])
    found = Embeddings(IDS, VECTORS).similar("007", 99)
    assert [*dict(found)] == [*dict(expected)]
    assert dict(found) == pytest.approx(dict(expected), abs=1e-6)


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
    assert target.read_bytes().startswith(b"id,")
    assert target.stat().st_mode & 0o777 == 0o600
    with pytest.raises(DGIError, match="also reads"):
        check_outputs([link], [target])


def test_word_vectors_keep_any_token(write):
    tokens = ["a\N{NO-BREAK SPACE}b", "\x85", ". . .", "é", "e\N{COMBINING ACUTE ACCENT}", '"', "#"]
    text = "".join(f"{token} {n} -1e-1 \r\n" for n, token in enumerate(tokens))
    read = read_embeddings(write("words.txt", text))
    assert (read.ids, read.vectors[:, 0].tolist()) == (tokens, [*range(7)])


def test_length_lookup_and_array():
    vectors = np.float32([[1, 2], [3, 4], [5, 6]])
    embeddings = Embeddings(["2", "ann", "0"], vectors)
    assert (len(embeddings), list(embeddings)) == (3, ["2", "ann", "0"])
    assert embeddings["ann"].tolist() == [3, 4]
    assert embeddings[0].tolist() == [5, 6]  # an id, and no row number
    assert embeddings[["ann", 2]].tolist() == [[3, 4], [1, 2]]
    assert (2 in embeddings, "bob" in embeddings) == (True, False)
    assert np.asarray(embeddings) is vectors
    assert np.array(embeddings, float).dtype == float
    for kind in (KeyError, DGIError):
        with pytest.raises(kind, match=r"^there is no vector for 'bob'$"):
            embeddings["bob"]
