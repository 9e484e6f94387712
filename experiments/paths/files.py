"""Reading and writing. A path takes a scale, 1 or 10, and returns our call and the peer's."""

import os
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
from gensim.models import KeyedVectors
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dgi

random = np.random.default_rng(7)


def edge_frame(edges):
    ids = np.array([f"n{number:x}" for number in random.choice(2**40, edges // 10, replace=False)])
    return pd.DataFrame(
        ids[random.integers(len(ids), size=(edges, 2))], columns=["source", "target"]
    )


def adjacency(frame):
    codes, ids = pd.factorize(pd.concat([frame.source, frame.target]))
    matrix = sp.csr_array((np.ones(len(frame)), tuple(codes.reshape(2, -1))), (len(ids),) * 2)
    return matrix.maximum(matrix.T), ids


def edge_table(name, write, read, edges, scale):
    write(edge_frame(edges * scale), name)
    return partial(dgi.read_graph, name), lambda: adjacency(read(name))


def graph_file(kind, scale):
    getattr(nx, f"write_{kind}")(
        nx.from_pandas_edgelist(edge_frame(5000 * scale)), name := f"g.{kind}"
    )
    read = getattr(nx, f"read_{kind}")
    return partial(dgi.read_graph, name), lambda: nx.to_scipy_sparse_array(read(name))


def matrix_market(scale):
    scipy.io.mmwrite("g.mtx", adjacency(edge_frame(100_000 * scale))[0])
    return partial(dgi.read_graph, "g.mtx"), lambda: (
        m := scipy.io.mmread("g.mtx", spmatrix=False).tocsr()
    ).maximum(m.T)


def features(kind, scale):
    rows, columns = {"numbers": (10_000 * scale, 50), "wide": (100, 1000 * scale)}.get(
        kind, (10_000 * scale, 5)
    )
    frame = pd.DataFrame(random.normal(size=(rows, columns)).round(4)).add_prefix("x")
    encoder, chosen = StandardScaler(), [*frame]
    if kind == "categories":
        frame, encoder = (frame * 9).round().map("kind {:.0f}".format), OneHotEncoder()
    if kind == "text":
        words = np.array([f"word{n}" for n in range(5000)])[random.zipf(1.3, (rows, 20)) % 5000]
        frame, encoder, chosen = pd.DataFrame({"x": map(" ".join, words)}), TfidfVectorizer(), "x"
    frame.to_csv("nodes.csv", index_label="id")
    edges = {"source": ["0"], "target": ["1"]}
    theirs = make_column_transformer((encoder, chosen))
    return partial(dgi.read_graph, edges, "nodes.csv"), lambda: theirs.fit_transform(
        pd.read_csv("nodes.csv")
    )


def vectors(rows):
    return dgi.Embeddings([f"n{n}" for n in range(rows)], random.standard_normal((rows, 128), "f"))


def keyed(embeddings):
    (table := KeyedVectors(128)).add_vectors(embeddings.ids, embeddings.vectors)
    return table


def export(name, write, rows, scale):
    embeddings = vectors(rows * scale)

    def theirs():
        write(embeddings, f"peer-{name}")
        with open(f"peer-{name}") as file:  # noqa: PTH123
            os.fsync(file)  # as ours does

    return partial(embeddings.save, name), theirs


def reread(name, read, rows, scale):
    vectors(rows * scale).save(name)
    return partial(dgi.read_embeddings, name), partial(read, name)


def similar(scale):
    table = keyed(embeddings := vectors(50_000 * scale))
    return partial(embeddings.similar, "n4321"), partial(table.most_similar, "n4321")


as_text = partial(pd.read_csv, dtype=str, keep_default_na=False)
to_csv, to_lines = partial(pd.DataFrame.to_csv, index=False), {"orient": "records", "lines": True}
TABLES = {
    "e.csv": (to_csv, as_text, 200_000),
    "e.csv.gz": (to_csv, as_text, 100_000),
    "e.txt": (partial(to_csv, sep=" "), partial(as_text, sep=r"\s+"), 100_000),
    "e.parquet": (pd.DataFrame.to_parquet, pd.read_parquet, 200_000),
    "e.jsonl": (
        partial(pd.DataFrame.to_json, **to_lines),
        partial(pd.read_json, **to_lines),
        50_000,
    ),
    "e.xlsx": (partial(pd.DataFrame.to_excel, index=False), pd.read_excel, 5000),
}
EXPORTS = {
    "v.parquet": (
        "pandas",
        lambda e, name: e.to_pandas().to_parquet(name),
        pd.read_parquet,
        20_000,
    ),
    "v.npz": (
        "NumPy",
        lambda e, name: np.savez(name, ids=e.ids, z=e.vectors),
        lambda n: dict(np.load(n)),
        20_000,
    ),
    "v.csv": ("pandas", lambda e, name: e.to_pandas().to_csv(name), pd.read_csv, 3000),
    "v.txt": (
        "gensim",
        lambda e, name: keyed(e).save_word2vec_format(name),
        KeyedVectors.load_word2vec_format,
        3000,
    ),
}
PATHS = {
    **{
        f"Read edges, {n[1:]}": ("pandas, SciPy", partial(edge_table, n, *t))
        for n, t in TABLES.items()
    },
    **{
        f"Read .{kind}": ("networkx", partial(graph_file, kind))
        for kind in ("graphml", "gexf", "gml")
    },
    "Read .mtx": ("SciPy", matrix_market),
    **{
        f"Encode {kind}": ("pandas, scikit-learn", partial(features, kind))
        for kind in ("numbers", "wide", "categories", "text")
    },
    **{
        f"Export {n[1:]}": (p, partial(export, n, w, rows))
        for n, (p, w, _, rows) in EXPORTS.items()
    },
    "Export .projector.tsv": (
        "NumPy",
        partial(
            export,
            "v.projector.tsv",
            lambda e, name: np.savetxt(name, e.vectors, "%.8g", "\t"),
            3000,
        ),
    ),
    **{
        f"Read vectors, {n[1:]}": (p, partial(reread, n, r, rows))
        for n, (p, _, r, rows) in EXPORTS.items()
    },
    "`similar`": ("gensim", similar),
}
