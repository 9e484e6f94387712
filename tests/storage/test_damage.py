"""A damaged model, checkpoint or folder is refused, and never gives other vectors."""

import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import dgi
from dgi import DGI, DGIError, read_graph
from dgi.storage import checksums
from tests.groups import group_edges

EDGES, GROUPS = group_edges(300)
NODES = {"id": GROUPS.index, "x": np.arange(300.0) % 17, "y": np.arange(300.0) % 5}


def flip(path, place):
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(checksums, "BLOCK_BYTES", 64)
    monkeypatch.setattr(checksums, "SMALL_BYTES", 0)


@given(st.lists(st.binary(max_size=40), max_size=6))
def test_block_sums_do_not_depend_on_the_pieces(pieces):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checksums, "BLOCK_BYTES", 16)
        blocks = checksums.BlockSums()
        for piece in pieces:
            blocks.add(np.frombuffer(piece, np.uint8))
    whole = b"".join(pieces)
    assert blocks.sums == [zlib.crc32(whole[at : at + 16]) for at in range(0, len(whole), 16)]


@pytest.mark.parametrize("kind", ["model", "checkpoint"])
def test_one_changed_bit_anywhere_is_refused(kind, tmp_path):
    graph = read_graph(EDGES, NODES)
    model = DGI(dim=16, steps=2, device="cpu").fit(graph, checkpoint=tmp_path / "checkpoint")
    model.save(tmp_path / "model")
    path = tmp_path / kind
    whole = path.read_bytes()
    for place in np.random.default_rng(0).integers(len(whole), size=150):
        path.write_bytes(whole)
        flip(path, place)
        with pytest.raises(DGIError, match=r"damaged|upgrade dgi"):
            dgi.load(path) if kind == "model" else model.fit(graph, checkpoint=path, resume=True)


def test_large_positions_are_checked_as_they_are_read(small_blocks, tmp_path):
    graph = read_graph(EDGES)
    model = DGI(dim=64, steps=0).fit(graph)
    model.save(tmp_path / "model")
    codes = model.preprocessor_.positions.codes.tobytes()
    flip(tmp_path / "model", (tmp_path / "model").read_bytes().index(codes) + 5000)
    opened = dgi.load(tmp_path / "model")
    with pytest.raises(DGIError, match="damaged"):
        opened.transform(graph)


def test_every_file_of_a_folder_is_checked(tmp_path):
    dgi.convert(EDGES.assign(weight=2.0), NODES, tmp_path / "graph")
    for path in (tmp_path / "graph").iterdir():
        place = path.read_bytes().find(b'"x"') + 1 if path.suffix == ".json" else -1
        flip(path, place)
        with pytest.raises(DGIError, match=f"{path.name} is damaged"):
            read_graph(tmp_path / "graph")
        flip(path, place)


def test_large_features_are_checked_as_they_are_read(small_blocks, tmp_path):
    path = {"source": range(299), "target": range(1, 300)}
    model = DGI(dim=8, steps=0).fit(dgi.convert(path, NODES, tmp_path / "graph"))
    flip(tmp_path / "graph" / "features.bin", -1)
    graph = read_graph(tmp_path / "graph")
    assert_array_equal(graph.nodes.read(np.arange(290)), np.c_[NODES["x"], NODES["y"]][:290])
    for call in (model.transform, model.fit):
        with pytest.raises(DGIError, match=r"features\.bin is damaged"):
            call(graph)


@pytest.mark.parametrize("name", ["offsets", "id_offsets", "sources"])
def test_a_folder_of_format_1_has_its_indices_checked(name, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "io" / "stored-format-1", tmp_path / "old")
    flip(folder / f"{name}.bin", 11)
    with pytest.raises(DGIError, match="damaged"):
        DGI(dim=4, steps=0).fit_transform(read_graph(folder))
