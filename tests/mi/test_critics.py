import pytest
import torch
from torch.nn.functional import cosine_similarity

from dgi import DGIError
from dgi.mi import CRITICS, Cosine, Dot

NAIVE = {
    "dot": lambda critic, a, c: a @ c,
    "cosine": lambda critic, a, c: cosine_similarity(a, c, dim=0),
    "bilinear": lambda critic, a, c: c @ critic.anchor_map.weight @ a,
    "separable": lambda critic, a, c: critic.anchor_map(a) @ critic.candidate_map(c),
}


@pytest.mark.parametrize("name", CRITICS)
@pytest.mark.parametrize("count", [1, 3])
def test_scores(name, count, assert_same):
    width = 5 if name in ("dot", "cosine") else 2
    critic = CRITICS[name](5, width)
    anchors = torch.randn(count, 5, requires_grad=True)
    candidates = torch.randn(4, width, requires_grad=True)
    queries, keys = critic(anchors, candidates)
    expected = torch.stack([NAIVE[name](critic, a, c) for a in anchors for c in candidates])
    leaves = [anchors, candidates, *critic.parameters()]
    assert_same((queries @ keys.T).flatten(), expected, leaves)


def test_temperature_divides_the_score():
    queries, keys = Cosine(temperature=0.1)(torch.tensor([[3.0, 0]]), torch.tensor([[6.0, 8]]))
    assert (queries @ keys.T).item() == pytest.approx(6)
    with pytest.raises(DGIError, match="temperature"):
        Dot(temperature=0)
