"""Estimating the mutual information between two tables of paired rows."""

import logging
from copy import deepcopy
from dataclasses import dataclass
from itertools import count
from math import log as ln

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from dgi.batches import RowBatches
from dgi.devices import pick_device, seeded
from dgi.errors import DGIError, require_known
from dgi.isolation import isolated
from dgi.matrices import as_array, checked_features, from_tensor
from dgi.methods import Method
from dgi.mi import BOUNDS, NCE, SMILE, Bound, Contrast, Critic, Infomax, InfoNCE, Targets
from dgi.settings import Training
from dgi.train import train

log = logging.getLogger(__name__)

_LEAST_ROWS = 100
_HELD_OUT_SHARE = 0.2
_TEST_ROWS = 10_000
_VALIDATION_ROWS = 2500
_BATCH = 256
_HIDDEN = 128
_SPARE_WIDTH = 16
_MAX_WIDTH = 128
_FIRST_STEPS = 20
_MOST_STEPS = 300
_ROUNDS = 30
_PATIENCE = 5
_LEARNING_RATE = 4e-3
_SHARPENING = 3
_HEADROOM = 1.5


@dataclass(frozen=True)
class MutualInformation:
    """`nats` was measured on `rows` held-out rows, which can show `ceiling` at most.

    If it is `saturated`, the true value may be far higher.
    """

    nats: float
    ceiling: float
    saturated: bool
    rows: int


@isolated
def mutual_information(
    x: ArrayLike,
    y: ArrayLike,
    *,
    bound: str | Bound | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> MutualInformation:
    """Estimate I(x; y) from independent draws of the pair. Each is [rows] or [rows, columns].

    A critic learns from most rows, stops on some others, and is measured on the rest. By default
    it learns the density ratio by NCE, and is measured as in SMILE. A `bound` takes over both.
    """
    device = pick_device(device)
    x_scores = _normal_scores("x", x)
    y_scores = _normal_scores("y", y)
    rows = len(x_scores)
    if rows != len(y_scores):
        raise DGIError(f"x has {rows:,} rows and y has {len(y_scores):,}; they must be paired")
    if rows < _LEAST_ROWS:
        raise DGIError(f"{rows} rows are too few to hold any out; it takes {_LEAST_ROWS}")
    chosen = BOUNDS[require_known("bound", bound, BOUNDS)]() if isinstance(bound, str) else bound
    held = [min(round(_HELD_OUT_SHARE * rows), most) for most in (_TEST_ROWS, _VALIDATION_ROWS)]
    # InfoNCE compares a row with the others. A ratio is measured on all pairs, of which there
    # are the square as many, but the few largest terms would then decide it; so it is clipped.
    ceiling = ln(held[0]) * (1 if isinstance(chosen, InfoNCE) else 1.5)
    measuring = chosen or SMILE(clip=ceiling)
    measuring.estimator()  # a ranking loss fails here
    with seeded(seed, device):
        test, validation, training = torch.randperm(rows).split([*held, rows - sum(held)])
        model = _Pairs(x_scores.to(device), y_scores.to(device), chosen or NCE()).to(device)
        _fit(model, training, validation, seed)
    contrast = model.contrast(test)
    critic = model.infomax.critic
    nats = min(max(Infomax(critic, measuring).nats(contrast), 0.0), ceiling)
    # Once nearly every row picks out its own partner, these rows can show little more.
    saturated = Infomax(critic, InfoNCE()).nats(contrast) > ln(held[0]) - _HEADROOM
    if saturated:
        log.warning("%.1f nats is near all that these rows can show; the truth may be higher", nats)
    return MutualInformation(nats, ceiling, saturated, held[0])


def _normal_scores(name: str, values: ArrayLike) -> Tensor:
    """Return each column's ranks as Gaussian quantiles: as informative, with no scale or tails."""
    from scipy.special import ndtri
    from scipy.stats import rankdata

    values = from_tensor(values)
    matrix = np.asarray(values)[:, None] if np.ndim(values) == 1 else values
    try:
        table = as_array(checked_features(matrix))
    except DGIError as error:
        raise DGIError(f"{name}: {error}") from error
    if not table.shape[1]:
        raise DGIError(f"{name} has no columns")
    return torch.tensor(ndtri(rankdata(table, axis=0) / (len(table) + 1)), dtype=torch.float32)


class _Side(nn.Module):
    """A linear map plus a perceptron, and a term of its own, which meets a 1 on the other side."""

    def __init__(self, columns: int, width: int, first: bool) -> None:
        super().__init__()
        self.first = first
        self.linear = nn.Linear(columns, width + 1)
        hidden = [nn.Linear(columns, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU()]
        self.sharpness = nn.Parameter(torch.zeros(()))
        self.deep = nn.Sequential(*hidden, nn.Linear(_HIDDEN, width + 1))

    def forward(self, rows: Tensor) -> Tensor:
        place, offset = (self.linear(rows) + self.deep(rows)).tensor_split([-1], 1)
        place = place * (_SHARPENING * self.sharpness).exp() / 2
        # With these, the dot product is the sum of the two sides' offsets, less distance² / 2.
        terms = [offset - place.square().sum(1, keepdim=True) / 2, torch.ones_like(offset)]
        return torch.cat([place, *(terms if self.first else terms[::-1])], 1)


class _Pairs(Method):
    def __init__(self, x: Tensor, y: Tensor, bound: Bound) -> None:
        width = min(min(x.shape[1], y.shape[1]) + _SPARE_WIDTH, _MAX_WIDTH)
        critic = Critic(_Side(x.shape[1], width, True), _Side(y.shape[1], width, False))
        super().__init__(Infomax(critic, bound))
        self.x = x
        self.y = y

    def contrast(self, rows: Tensor) -> Contrast:
        partners = Targets(torch.arange(len(rows), device=self.x.device))
        return Contrast(self.x[rows], self.y[rows], partners, marginal=True)


def _fit(model: _Pairs, training: Tensor, validation: Tensor, seed: int) -> None:
    """Train in rounds. One that does no better on `validation` is undone, and halves the rate."""
    steps = _FIRST_STEPS
    misses = 0
    best_loss = float("inf")
    best_weights = deepcopy(model.state_dict())
    batches = map(RowBatches(len(training), _BATCH, seed), count())
    for _ in range(_ROUNDS):
        settings = Training(steps=steps, learning_rate=_LEARNING_RATE / 2**misses)
        train(model, lambda _: training[next(batches)], settings)
        with torch.no_grad():
            loss = float(model(validation))
        if loss < best_loss:
            best_loss = loss
            best_weights = deepcopy(model.state_dict())
            steps = min(round(1.5 * steps), _MOST_STEPS)
        else:
            model.load_state_dict(best_weights)
            misses += 1
            if misses == _PATIENCE:
                break
