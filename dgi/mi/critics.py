"""Critics score a pair as the dot product of a mapped anchor and a mapped candidate."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from dgi.errors import DGIError
from dgi.ops import Linear, Rows, dense

Map = Callable[[Tensor], Tensor]


class Critic(nn.Module):
    """score(a, c) = anchor_map(a) · candidate_map(c) / temperature. Either map may be None."""

    def __init__(
        self,
        anchor_map: Map | None = None,
        candidate_map: Map | None = None,
        temperature: float = 1.0,
    ) -> None:
        super().__init__()
        if not temperature > 0:
            raise DGIError(f"temperature must be above 0, not {temperature}")
        self.anchor_map = anchor_map
        self.candidate_map = candidate_map
        self.temperature = temperature

    def forward(self, anchors: Tensor, candidates: Rows) -> tuple[Tensor, Rows]:
        """Queries and keys, whose dot products are the scores."""
        queries = anchors if self.anchor_map is None else self.anchor_map(anchors)
        keys = candidates if self.candidate_map is None else self.candidate_map(dense(candidates))
        return queries if self.temperature == 1 else queries / self.temperature, keys


class Dot(Critic):
    """a · c / temperature."""

    def __init__(self, temperature: float = 1.0) -> None:
        super().__init__(temperature=temperature)


class Cosine(Critic):
    """cos(a, c) / temperature."""

    def __init__(self, temperature: float = 1.0) -> None:
        unit = partial(normalize, dim=-1)
        super().__init__(unit, unit, temperature)


class Distance(Critic):
    """-|a - c|², as the dot product of (2a, -|a|², -1) and (c, 1, |c|²)."""

    def forward(self, anchors: Tensor, candidates: Rows) -> tuple[Tensor, Rows]:
        a, c = anchors, dense(candidates)
        own, other = a.square().sum(-1, keepdim=True), c.square().sum(-1, keepdim=True)
        queries = torch.cat([2 * a, -own, -torch.ones_like(own)], -1)
        return queries, torch.cat([c, torch.ones_like(other), other], -1)


class _Projection(nn.Linear):
    def forward(self, anchors: Tensor) -> Tensor:
        # BLAS is several times faster with one vector than with a matrix of one row.
        if len(anchors) == 1:
            return self.weight.mv(anchors.squeeze(0)).unsqueeze(0)
        return anchors @ self.weight.T


class Bilinear(Critic):
    """c · W a. W meets the anchors, which are usually far fewer than the candidates."""

    def __init__(self, anchor_dim: int, candidate_dim: int) -> None:
        linear = _Projection(anchor_dim, candidate_dim, bias=False)
        # Glorot for a form with one output, as in the DGI authors' code: scores start near zero.
        nn.init.xavier_uniform_(linear.weight[None])
        super().__init__(linear)


class Separable(Critic):
    """f(a) · g(c), where f and g are perceptrons with one hidden layer."""

    def __init__(
        self, anchor_dim: int, candidate_dim: int, hidden: int = 256, dim: int = 32
    ) -> None:
        f, g = (
            nn.Sequential(Linear(inputs, hidden), nn.ReLU(True), Linear(hidden, dim))
            for inputs in (anchor_dim, candidate_dim)
        )
        super().__init__(f, g)


# Each entry builds a critic for anchors and candidates of the given widths.
CRITICS: dict[str, Callable[[int, int], Critic]] = {
    "dot": lambda *_: Dot(),
    "cosine": lambda *_: Cosine(),
    "bilinear": Bilinear,
    "separable": Separable,
}
