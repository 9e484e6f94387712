import io
import tarfile
from collections import Counter

import numpy as np

from dgi import datasets, recipes


def test_fsdd_is_split_by_take(real_data):
    data = datasets.RECORDINGS["fsdd"]()
    assert [len(rows) for rows in data.split] == [2400, 300, 300]
    names = [data.sequences.ids[row] for row in data.split.test]
    assert {name.split("_")[2] for name in names} == {f"{take}.wav" for take in range(5)}
    assert [int(name[0]) for name in names] == data.labels[data.split.test].tolist()


def test_the_zero_shot_splits(real_data):
    cifar, cora = (load() for load in datasets.ZERO_SHOT.values())
    assert Counter(cifar.labels) == dict.fromkeys(cifar.descriptions, 60)
    assert sorted(cifar.descriptions.keys() - {*cifar.seen})[:2] == ["beaver", "bottle"]
    assert np.isin(cora.labels, cora.seen).sum() == 818 + 180 + 217


def test_cifar_from_the_published_layout(tmp_path, monkeypatch):
    monkeypatch.setenv("DGI_DATA", str(tmp_path))
    (tmp_path / "images").mkdir()
    red_row = bytes([9, 1]) + bytes([255] * 32).ljust(3072, b"\0")
    with tarfile.open(tmp_path / "images/cifar-100-binary.tar.gz", "w:gz") as archive:
        for name, content in {
            "train.bin": red_row,
            "fine_label_names.txt": b"apple\nbear\n",
        }.items():
            (member := tarfile.TarInfo(f"cifar-100-binary/{name}")).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    data = datasets.ZERO_SHOT["cifar100"]()
    assert data.labels.tolist() == ["bear"]
    assert np.asarray(data.inputs.open(0))[:2, 5].tolist() == [[255, 0, 0], [0, 0, 0]]


def test_the_familys_recipes_run(real_data, text_model):
    assert recipes.run(recipes.read_recipe("cpc-cora"), steps=10).mean > 78
    assert recipes.run(recipes.read_recipe("deepwalk-cora"), steps=60).gains[0] > 30
    audio = recipes.run(recipes.read_recipe("cpc-fsdd"), steps=1, dim=32, latent_dim=16)
    assert audio.baselines["raw"] > 80
    zero_shot = recipes.run(recipes.read_recipe("devise-cora"), steps=2, text_model=text_model)
    assert round(zero_shot.baselines["largest class"], 1) == 28.5
