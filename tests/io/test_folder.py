import errno
import os
import tempfile
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import dgi
from dgi import DGI, DGIError
from dgi.cli import main
from dgi.graph.device import sweep
from dgi.io.graphs import converting, folder_writer
from dgi.io.tables import table, text
from dgi.matrices import as_array

EXAMPLE = Path(__file__).parents[2] / "datasets" / "example"
FILES = (EXAMPLE / "edges.csv", EXAMPLE / "nodes.csv")


@pytest.fixture(autouse=True, scope="module")
def _tiny_parts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_BLOCK_BYTES", 128)
        patch.setattr(table, "CHUNK_CELLS", 8)
        patch.setattr(folder_writer, "EDGES_AT_ONCE", 8)
        patch.setattr(sweep, "SPILL_BYTES", 0)
        patch.setattr(sweep, "CHUNK_EDGES", 30)
        yield


@given(st.integers(0, 999), st.booleans(), st.booleans())
def test_a_folder_holds_the_graph_that_the_files_do(seed, directed, weighted):
    """With repeats, loops, zero weights, and nodes that only one file has."""
    random = np.random.default_rng(seed)
    rows = np.c_[random.integers(5, 30, (120, 2)), random.integers(0, 4, 120)]
    edges = "".join(f"n{a},n{b}{f',{w}' * weighted}\n" for a, b, w in rows)
    nodes = "".join(f"n{n},{1.7e12 + n},{random.random()}\n" for n in random.permutation(25))
    with tempfile.TemporaryDirectory() as name:
        files = Path(name, "edges.csv"), Path(name, "nodes.csv")
        files[0].write_text(f"source,target{',weight' * weighted}\n{edges}")
        files[1].write_text(f"id,stamp,x\n{nodes}")
        held = dgi.read_graph(*files, directed=directed)
        mapped = dgi.convert(*files, Path(name, "graph"), directed=directed)
        assert (list(mapped.ids), mapped.columns, repr(mapped)) == (
            held.ids,
            held.columns,
            repr(held),
        )
        assert (mapped.adjacency != held.adjacency).nnz == 0
        assert_array_equal(mapped.features, held.features)
        assert_array_equal(mapped.nodes.featureless, held.nodes.featureless)
        for ours, theirs in zip(astuple(mapped.edges), astuple(held.edges), strict=True):
            assert ours is theirs is None or np.allclose(ours, theirs)


@pytest.mark.parametrize("preset", ["auto", "sampled"])
def test_a_folder_trains_and_embeds_as_the_files_do(preset, tmp_path):
    mapped, held = dgi.convert(*FILES, tmp_path / "graph"), dgi.read_graph(*FILES)
    ours, theirs = (DGI(preset, dim=8, steps=3, batch_size=8, device="cpu") for _ in range(2))
    expected = theirs.fit_transform(held)
    assert_allclose(ours.fit_transform(mapped), expected, atol=1e-3)
    assert_allclose(theirs.embed(mapped, held.ids[5:2:-1]).vectors, expected[5:2:-1], atol=1e-5)
    assert "adjacency" not in vars(mapped)


@pytest.mark.parametrize("cell", ["kind{}", "{}|x", "{}"])
def test_a_sorted_table_is_encoded_from_all_of_its_rows(cell, write, tmp_path, caplog):
    edges = write("e.csv", "source,target\nn1,n2\nn2,new\nn1,n2\n")
    rows = "".join(f"n{n},{n},{cell.format(n // 20)}\n" for n in range(60))
    nodes = write("n.csv", f"id,x,y\n{rows}n60,,\n")
    held, mapped = dgi.read_graph(edges, nodes), dgi.convert(edges, nodes, tmp_path / "graph")
    assert caplog.text.count("repeated rows, counted once: 1") == 2
    assert mapped.nodes.encoding == held.nodes.encoding
    assert_allclose(as_array(mapped.features), as_array(held.features), rtol=1e-6)
    model = DGI(dim=8, steps=2, device="cpu").fit(held)
    assert_allclose(model.transform(mapped), model.transform(held), atol=1e-5)


def test_a_long_table_is_sampled_evenly(write, tmp_path, monkeypatch):
    monkeypatch.setattr(converting, "SAMPLED_CELLS", 60)
    nodes = write("n.csv", "id,kind\n" + "".join(f"n{n},k{n // 100}\n" for n in range(300)))
    graph = dgi.convert(write("e.csv", "source,target\nn1,n2\n"), nodes, tmp_path / "graph")
    assert graph.features.sum(0).tolist() == [100, 100, 100]


def test_next_weeks_folder_takes_the_models_encoding(write, tmp_path):
    edges = write("e.csv", "source,target\na,b\nb,c\n")
    model = DGI(dim=8, steps=0).fit(dgi.read_graph(edges, write("n.csv", "id,k\na,x\nb,y\nc,z\n")))
    later = write("later.csv", "id,k\na,x\nb,y\nc,w\n")
    with pytest.raises(DGIError, match="convert --like"):
        model.transform(dgi.convert(edges, later, tmp_path / "own"))
    mapped = dgi.convert(edges, later, tmp_path / "like", like=model)
    assert_allclose(
        model.transform(mapped), model.transform(dgi.read_graph(edges, later)), atol=1e-5
    )


def test_a_folder_needs_no_node_table(tmp_path):
    held, mapped = dgi.read_graph(FILES[0]), dgi.convert(FILES[0], None, tmp_path / "graph")
    model = DGI(dim=8, steps=2, device="cpu").fit(mapped)
    assert_allclose(model.transform(mapped), model.transform(held), atol=1e-5)


def test_from_the_command_line(tmp_path, monkeypatch, write, capsys):
    monkeypatch.chdir(tmp_path)
    ids = dgi.read_graph(*FILES).ids[:-3:-1]
    write("ids.txt", "\ufeff" + "\r\n\r\n".join(ids))
    assert main(["convert", str(FILES[0]), "--nodes", str(FILES[1]), "-o", "graph"]) == 0
    assert (
        main(
            [
                "embed",
                "graph",
                "-o",
                "all.npz",
                "--dim",
                "8",
                "--save",
                "model",
                "--checkpoint",
                "run",
            ]
        )
        == 0
    )
    assert main(["embed", "graph", "-o", "some.npz", "--load", "model", "--only", "ids.txt"]) == 0
    everyone, some = np.load("all.npz"), np.load("some.npz")
    assert some["ids"].tolist() == ids
    assert_allclose(some["embeddings"], everyone["embeddings"][:-3:-1], atol=1e-5)
    for flags, message in [
        ("--exclude x", "give 'exclude' to dgi convert"),
        ("--save graph/graph.json", "also reads or writes"),
        ("--only graph/graph.json", "has no node"),
    ]:
        assert main(f"embed graph -o other.npz {flags}".split()) == 1
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("last", "message"),
    [("z,oops", "line 52: 'oops'"), ("n3,1", "line 52: .* already the id on line 5")],
)
def test_an_error_in_a_later_part_names_its_line_and_leaves_nothing(last, message, write):
    edges = write("edges.csv", "source,target\nn1,n2\n")
    nodes = write("nodes.csv", "id,x\n" + "".join(f"n{n},{n}\n" for n in range(50)) + last)
    with pytest.raises(DGIError, match=message):
        dgi.convert(edges, nodes, edges.with_name("graph"))
    assert sorted(edges.parent.iterdir()) == [edges, nodes]


def test_a_full_disk_leaves_nothing(tmp_path, monkeypatch):
    def fsync(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"No space.*graph"):
        dgi.convert(*FILES, tmp_path / "graph")
    assert not list(tmp_path.iterdir())


def test_a_folder_is_never_replaced_and_damage_is_noticed(tmp_path):
    dgi.convert(*FILES, folder := tmp_path / "graph")
    with pytest.raises(DGIError, match="exists"):
        dgi.convert(*FILES, folder)
    with pytest.raises(DGIError, match="not one that dgi convert wrote"):
        dgi.read_graph(tmp_path)
    os.truncate(folder / "sources.bin", 12)
    with pytest.raises(DGIError, match=r"sources\.bin is damaged or cut off"):
        dgi.read_graph(folder)


def test_a_stored_folder_of_format_1_still_opens():
    stored, held = (
        dgi.read_graph(Path(__file__).with_name("stored-format-1")),
        dgi.read_graph(*FILES),
    )
    assert (list(stored.ids), stored.feature_names) == (held.ids, held.feature_names)
    assert (stored.adjacency != held.adjacency).nnz == 0
    assert_allclose(stored.features, held.features, rtol=1e-6)
