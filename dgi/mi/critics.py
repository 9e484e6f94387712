"""Critics score a pair as the dot product of a mapped anchor and a mapped candidate."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.ops import Candidates, Linear, dense, unit

type Map = Callable[[Tensor], Tensor]


class Critic(nn.Module):
    """The score is anchor_map(a) · candidate_map(c) / temperature. Either map may be None."""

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

    def forward(self, anchors: Tensor, candidates: Candidates) -> tuple[Tensor, Candidates]:
        """Return the anchors' queries and the candidates' keys, whose dot products are scores."""
        queries = anchors if self.anchor_map is None else self.anchor_map(anchors)
        keys = candidates if self.candidate_map is None else self.candidate_map(dense(candidates))
        return queries if self.temperature == 1 else queries / self.temperature, keys


class Dot(Critic):
    """The score is a · c / temperature."""

    def __init__(self, temperature: float = 1.0) -> None:
        super().__init__(temperature=temperature)


class Cosine(Critic):
    """The score is cos(a, c) / temperature."""

    def __init__(self, temperature: float = 1.0) -> None:
        super().__init__(unit, unit, temperature)


class Distance(Critic):
    """The score is -|a - c|², as the dot product of (2a, -|a|², -1) and (c, 1, |c|²)."""

    def forward(self, anchors: Tensor, candidates: Candidates) -> tuple[Tensor, Candidates]:
        candidates = dense(candidates)
        a_squared, c_squared = (x.square().sum(-1, keepdim=True) for x in (anchors, candidates))
        queries = torch.cat([2 * anchors, -a_squared, -torch.ones_like(a_squared)], -1)
        return queries, torch.cat([candidates, torch.ones_like(c_squared), c_squared], -1)


class _Projection(nn.Linear):
    def forward(self, anchors: Tensor) -> Tensor:
        # BLAS is several times faster with one vector than with a matrix of one row.
        if len(anchors) == 1:
            return self.weight.mv(anchors.squeeze(0)).unsqueeze(0)
        return anchors @ self.weight.T


class Bilinear(Critic):
    """The score is c · W a. W meets the anchors, which are usually far fewer than candidates."""

    def __init__(self, anchor_dim: int, candidate_dim: int) -> None:
        linear = _Projection(anchor_dim, candidate_dim, bias=False)
        # Glorot for a form with one output, as in the DGI authors' code: scores start near zero.
        nn.init.xavier_uniform_(linear.weight[None])
        super().__init__(linear)


class Separable(Critic):
    """The score is f(a) · g(c), where f and g are perceptrons with one hidden layer."""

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
