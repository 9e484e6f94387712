import networkx as nx
import numpy as np
import pytest

import dgi
from dgi import DGIError


def test_tokens_of_one_topic_end_up_together(tmp_path, device):
    random = np.random.default_rng(0)
    text = [[f"{topic}{n}" for n in random.integers(5, size=8)] for topic in "ab" * 50]
    dgi.SkipGram(dim=8, steps=60, device=device).fit(text).save(tmp_path / "model")
    model = dgi.load(tmp_path / "model")
    assert {name for name, _ in model.embed().similar("a0", 4)} == {"a1", "a2", "a3", "a4"}
    assert (model.transform(["b1"]) == model.embed().select(["b1"]).vectors).all()
    with pytest.raises(DGIError, match="no vector for 'c'"):
        model.transform(["c"])


def test_deepwalk_finds_communities():
    graph = nx.connected_caveman_graph(4, 6)
    vectors = dgi.SkipGram(dim=8, steps=100).fit(graph).embed(graph)
    assert all(int(vectors.similar(node, 1)[0][0]) // 6 == node // 6 for node in range(2, 24, 6))


def test_rare_tokens_stay_unless_asked():
    text = [["a", "b", "rare"], ["b", "a"]]
    sizes = [len(dgi.SkipGram(steps=1, min_count=n).fit_transform(text)) for n in (1, 2)]
    assert sizes == [3, 2]


@pytest.mark.parametrize(
    ("text", "message"), [(["a b"], "list of tokens"), ([["a"], ["b"]], "no two"), ([], "no two")]
)
def test_bad_text(text, message):
    with pytest.raises(DGIError, match=message):
        dgi.SkipGram().fit(text)
