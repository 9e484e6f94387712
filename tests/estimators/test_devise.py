import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file
from torch import nn

import dgi
from dgi import DGIError

NAMES = [f"c{n}" for n in range(24)]
COLOURS = {"red": [1, 0, 0], "green": [0, 1, 0], "blue": [0, 0, 1]}


@pytest.fixture
def world():
    """Inputs that are a noisy linear image of their labels' vectors. The last four are unseen."""
    random = np.random.default_rng(0)
    vectors, classes = random.normal(size=(24, 6)), np.arange(480) % 24
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    inputs = vectors[classes] @ random.normal(size=(6, 20)) + random.normal(0, 0.2, (480, 20))
    labels = np.array(NAMES, object)[classes]
    seen, unseen = np.where(classes < 20, labels, None), np.where(classes < 20, None, labels)
    return inputs, seen, unseen, dict(zip(NAMES, vectors, strict=True))


@pytest.mark.parametrize("bound", ["hinge", "first-violator", "infonce", "l2"])
def test_it_names_labels_that_it_never_saw(world, bound, device):
    inputs, seen, unseen, vectors = world
    model = dgi.DeViSE(bound=bound, steps=40, learning_rate=0.02, device=device)
    model.fit(inputs, seen, label_vectors=vectors)
    assert model.score(inputs, unseen, NAMES[20:])["hit@1"] > 85


def test_ranks_are_cosines_less_the_penalty_and_survive_saving(world, tmp_path):
    inputs, seen, _, vectors = world
    dgi.DeViSE(steps=20).fit(inputs, seen, label_vectors=vectors).save(tmp_path / "model")
    model = dgi.load(tmp_path / "model")
    ranking = model.rank(inputs, NAMES, k=3, seen_penalty=0.2)
    scores = model.transform(inputs) @ np.stack([*vectors.values()]).T - 0.2 * (np.arange(24) < 20)
    assert (ranking.labels == np.array(NAMES)[(-scores).argsort(1)[:, :3]]).all()
    assert_allclose(ranking.scores, -np.sort(-scores)[:, :3], atol=1e-5)
    assert {*model.predict(inputs)[:, 0]} <= {*NAMES[:20]}
    assert {*model.predict(inputs[:2], {"new": np.ones(6)}, k=5).ravel()} == {"new"}


def test_the_penalty_gives_unseen_labels_their_chance():
    random = np.random.default_rng(0)
    vectors, classes = (
        random.normal(size=(30, 8)) @ random.normal(size=(8, 40)),
        np.arange(900) % 30,
    )
    inputs = (
        vectors[classes] + random.normal(0, 2, (30, 40))[classes] + random.normal(size=(900, 40))
    )
    table = dgi.Embeddings([*map(str, range(30))], vectors + random.normal(0, 2, vectors.shape))
    model = dgi.DeViSE(steps=60, learning_rate=0.01)
    model.fit(inputs[classes < 24], classes[classes < 24], label_vectors=table)
    plain, corrected = (model.score(inputs, classes, table.ids, seen_penalty=p) for p in (0, None))
    assert corrected["harmonic mean"] > plain["harmonic mean"] + 5


def test_labels_go_by_id_in_any_container(world, write):
    inputs, seen, _, vectors = world
    frame = pd.DataFrame(inputs, [f"r{n}" for n in range(480)])
    by_id = pd.Series(seen, frame.index)[::-1]
    file = write("labels.csv", by_id.rename_axis("id").rename("label").to_csv())
    first, *others = (
        dgi.DeViSE(steps=2).fit(frame, labels, label_vectors=vectors).transform(inputs)
        for labels in (seen, by_id, by_id.dropna().to_dict(), file)
    )
    assert_allclose(others, [first] * 3)


def test_learned_vectors_fit_the_seen_labels_alone(world):
    inputs, seen, *_ = world
    model = dgi.DeViSE(steps=60, learning_rate=0.02).fit(inputs, seen, label_vectors="learned")
    assert model.score(inputs, seen)["hit@1"] > 85
    with pytest.raises(DGIError, match="no vector for 'c23'"):
        model.predict(inputs, ["c0", "c23"])


def test_fine_tuning_trains_a_copy_of_the_backbone(world, tmp_path):
    (inputs, seen, _, vectors), own = world, nn.Linear(20, 8)
    before = own.weight.clone()
    model = dgi.DeViSE(own, steps=3, fine_tune=3, fine_tune_rate=0.01)
    model.fit(inputs, seen, label_vectors=vectors).save(tmp_path / "model")
    assert torch.equal(own.weight, before)
    assert not torch.allclose(model.backbone_.module.weight.cpu(), before)
    again = dgi.load(tmp_path / "model", backbone=nn.Linear(20, 8))
    assert_allclose(again.transform(inputs), model.transform(inputs))


@pytest.mark.parametrize(("encoder", "fine_tune"), [("multiscale", 0), ("gcn", 2)])
def test_nodes_go_through_dgi(encoder, fine_tune, tmp_path, device):
    data = dgi.datasets.planted_graph(nodes=300, edges=1500, features=32)
    labels = {str(node): data.labels[node] for node in range(100)}
    backbone = dgi.DGI(encoder=encoder, dim=32, steps=3, device=device)
    model = dgi.DeViSE(backbone, steps=30, fine_tune=fine_tune, device=device)
    model.fit(data.graph, labels, label_vectors=dict(enumerate(np.eye(6)))).save(tmp_path / "m")
    assert_allclose(dgi.load(tmp_path / "m").transform(data.graph), model.transform(data.graph))
    assert model.score(data.graph, data.labels)["hit@1"] > 35
    assert not hasattr(backbone, "model_")


@pytest.mark.parametrize("fine_tune", [0, 2])
def test_images_take_labels_from_their_folders(pictures, image_model, fine_tune, tmp_path):
    model = dgi.DeViSE(image_model, steps=20, fine_tune=fine_tune, fine_tune_rate=1e-3)
    model.fit(pictures, label_vectors=COLOURS).save(tmp_path / "model")
    assert model.score(pictures)["hit@1"] == 100
    again = dgi.load(tmp_path / "model").embed([pictures / "blue/1.png"])
    assert_allclose(again.vectors, model.embed(pictures, ["blue/1.png"]).vectors, atol=1e-5)


def test_a_text_model_places_names_that_come_later(text_model):
    from sentence_transformers import SentenceTransformer

    model = dgi.DeViSE(text_model=text_model, steps=5)
    model.fit(np.eye(2), ["fox", "dog"], label_vectors={"fox": "red", "dog": ""})
    vectors = SentenceTransformer(text_model).encode(
        ["fox: red", "red dog"], normalize_embeddings=True
    )
    ranking = model.rank(np.eye(2), ["fox", "red_dog"], k=2, seen_penalty=0)
    assert_allclose(
        np.sort(ranking.scores), np.sort(model.transform(np.eye(2)) @ vectors.T), atol=1e-5
    )


@pytest.mark.parametrize(
    ("inputs", "labels", "vectors", "message"),
    [
        (np.eye(2), ["red", "pink"], COLOURS, "no vector for 'pink'"),
        (np.eye(2), ["red", "blue"], COLOURS | {"blue": [0, 0, 0]}, "'blue' is all zeros"),
        (np.eye(2), ["red", "blue"], COLOURS | {"blue": [0, 1]}, "'blue' has 2 numbers"),
        (np.eye(2), ["red", "blue"], COLOURS | {"blue": [0, 1, np.nan]}, "'blue' must be finite"),
        (np.eye(2), ["red", "blue"], np.eye(3), "need names"),
        (np.eye(2), ["red"], COLOURS, "1 labels do not match 2"),
        (np.eye(2), ["red", "red"], COLOURS, "two labels or more"),
        (np.eye(2), {0: "red", 5: "blue"}, COLOURS, "labels for '5'"),
        (np.eye(2), None, COLOURS, "give the labels"),
        ([[0, 1], [np.inf, 0]], ["red", "blue"], COLOURS, "row 1 is not"),
    ],
)
def test_bad_input_is_named(inputs, labels, vectors, message):
    with pytest.raises(DGIError, match=message):
        dgi.DeViSE().fit(inputs, labels, label_vectors=vectors)


@pytest.mark.parametrize("ragged", ["blue 0 1", "blue 0 1 2 3"])
@pytest.mark.parametrize("above", [1, 500])
def test_a_ragged_file_of_vectors_is_named(write, ragged, above):
    rows = [*(f"w{n} 1 0 {n}" for n in range(above)), ragged, "red 0 1 0", "green 1 1 0"]
    with pytest.raises(DGIError, match=rf"words.txt, line {above + 1}\b"):
        dgi.DeViSE().fit(
            np.eye(2), ["red", "green"], label_vectors=write("words.txt", "\n".join(rows))
        )


@pytest.mark.parametrize("as_file", [False, True])
def test_columns_go_by_name_and_ids_are_no_feature(world, as_file, write):
    inputs, seen, _, vectors = world
    frame = pd.DataFrame(inputs).add_prefix("x").assign(id=range(1000, 1480))
    one, other = frame, frame[frame.columns[::-1]]
    if as_file:
        one, other = (write(f"{n}.csv", f.to_csv(index=False)) for n, f in enumerate([one, other]))
    model = dgi.DeViSE(steps=2).fit(one, seen, label_vectors=vectors)
    assert_allclose(model.embed(other, [1007]).vectors, model.transform(inputs[7:8]), atol=1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([7, 8, None], index=[2, 1, 0]),
        np.array([[7], [8], [np.nan]]),
        ["7", "8", ""],
        pd.DataFrame({"id": [1, 0], "label": [8, 7]}),
    ],
)
def test_labels_as_people_hold_them(labels):
    model = dgi.DeViSE(steps=9).fit(np.eye(3), labels, label_vectors={7: [1, 0], 8: [0, 1]})
    assert model.predict(np.eye(3)[:2]).tolist() == [["7"], ["8"]]


def test_labels_from_a_file_keep_their_spelling(write):
    vectors = {"Apple": [1, 0], "Austin, TX": [0, 1]}
    labels = write("labels.csv", 'id,label\n0,Apple\n1,"Austin, TX"\n')
    assert dgi.DeViSE(steps=1).fit(np.eye(2), labels, label_vectors=vectors).labels_ == [*vectors]


def test_a_candidate_with_no_new_description_keeps_its_vector(text_model):
    model = dgi.DeViSE(text_model=text_model, steps=5)
    model.fit(np.eye(2), ["fox", "dog"], label_vectors={"fox": "red", "dog": "red"})
    assert_allclose(*(model.rank(np.eye(2), c).scores for c in (["fox"], {"fox": ""})))


def test_a_backbone_of_your_own_encoder_loads_and_clones(graph, tmp_path):
    own = dgi.nn.GCN(12, 8)
    model = dgi.DeViSE(dgi.DGI(encoder=own, steps=1), steps=1)
    model.fit(graph, {"0": "red", "1": "blue"}, label_vectors=COLOURS).save(tmp_path / "model")
    again = dgi.load(tmp_path / "model", encoder=own)
    assert_allclose(again.transform(graph), model.transform(graph))
    assert again.clone().backbone.settings == model.backbone_.model.settings


def test_a_changed_pretrained_model_is_noticed(pictures, image_model, tmp_path):
    folder = shutil.copytree(image_model, tmp_path / "vit")
    dgi.DeViSE(str(folder), steps=1).fit(pictures, label_vectors=COLOURS).save(tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    save_file({k: torch.randn_like(v) for k, v in weights.items()}, folder / "model.safetensors")
    with pytest.raises(DGIError, match="no longer the model"):
        dgi.load(tmp_path / "model")


def test_gensims_vectors_serve_as_label_vectors():
    gensim = pytest.importorskip("gensim", reason=".ci/install_gensim builds it")
    words = gensim.models.KeyedVectors(2)
    words.add_vectors(["a", "b"], np.eye(2))
    model = dgi.DeViSE(device="cpu").fit(np.eye(2), ["b", "a"], label_vectors=words)
    assert model.predict(np.eye(2), words).tolist() == [["b"], ["a"]]
