"""Computing positions: random rows, smoothed over the graph and kept from collapsing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from dgi.graph.held_out import auc, auc_error, held_out_edges, held_out_share
from dgi.graph.position.hashing import random_signs
from dgi.graph.position.walks import Step, Walker
from dgi.ops import matmul
from dgi.ops.strips import LANES
from dgi.typing import Floats

# Each scale's share of the columns.
SHARES = {"fine": 8 / 14, "medium": 2 / 14, "coarse": 1 / 14, "shared neighbours": 3 / 14}
_SHARED_NEIGHBOURS_WEIGHT = 0.7
# The coarse scales' weight beside the fine one's 1, at these leads in AUC over it.
_COARSE_LEADS = (-0.1, 0.0, 0.05)
_COARSE_WEIGHTS = (0.25, 1.0, 1.25)

# Where linked nodes prove no nearer than others, as among words, shared neighbours count for more.
_LOW_SCORES = (0.53, 0.6)
_LINKED_WEIGHTS = (1 / 3, 1.0)
_DENSE = 8
_MANY_EDGES = 500

_ROUNDS = 8
_STEPS_PER_ROUND = 3
_COARSE_ROUNDS = {"medium": 1, "coarse": 7}
_STEPS_PER_COARSE_ROUND = 8
_CHECK_ROUNDS = 3
_CHECK_COARSE_ROUNDS = 2
# Whitening lifts no axis whose variance is below this share of the largest one's.
_VARIANCE_FLOOR = 1e-5
_STANDARD_ERRORS = 2


class Check(NamedTuple):
    """What rough positions, made without some edges, have shown on those edges."""

    auc: float  # against the same ends shuffled, less two standard errors; chance is 0.5
    coarse_weight: float = 1.0
    linked_weight: float = 1.0  # of the three scales, beside the columns of shared neighbours


def check_positions(walker: Walker, seed: int) -> Check:
    """Measure how much positions say about the walker's graph, and at which scale."""
    edges = walker.graph.edges
    share = held_out_share(edges)
    ends = held_out_edges(edges, share, walker.hashes)
    if ends.shape[1] < 2:
        return Check(0.5)
    sources, targets = ends[:, np.lexsort(walker.hashes[ends])]
    random = np.random.default_rng(0)
    partners = [targets, random.permutation(targets), random.choice(walker.sample, len(targets))]

    def cosines() -> Floats:
        """Return each source's cosine to its target, a shuffled one and any node, [3, edges]."""
        others = normalize(walker.table[np.stack(partners)], dim=2)
        return (normalize(walker.table[sources]) * others).sum(2).numpy()

    step = walker.matrix(walker.directions, share)
    _smooth(walker, step, LANES, _CHECK_ROUNDS, seed)
    fine = cosines()
    _coarsen(walker, step, _CHECK_COARSE_ROUNDS)
    coarse = cosines()
    lead = auc(coarse[0], coarse[2]) - auc(fine[0], fine[2])
    weight = float(np.interp(lead, _COARSE_LEADS, _COARSE_WEIGHTS))
    # Shuffled ends have the same degrees, so popularity alone earns nothing here.
    linked, shuffled, _ = fine + weight**2 * coarse
    distinct = len(sources) if edges.directed else len(sources) // 2
    score = max(auc(linked, shuffled) - _STANDARD_ERRORS * auc_error(distinct), 0.5)
    # In a sparse graph a held-out edge may be its node's only one, so a low score proves nothing.
    if np.median(walker.degree[walker.sample]) < _DENSE or distinct < _MANY_EDGES:
        return Check(score, weight)
    return Check(score, weight, float(np.interp(score, _LOW_SCORES, _LINKED_WEIGHTS)))


def scale_columns(width: int) -> dict[str, slice]:
    """Return each scale's columns in positions of that width."""
    ends = np.ceil(np.cumsum([0, *SHARES.values()]) * width - 1e-9).astype(int)
    return dict(zip(SHARES, map(slice, ends[:-1], ends[1:], strict=True), strict=True))


def position_blocks(
    walker: Walker, width: int, check: Check, seed: int
) -> Iterator[tuple[slice, slice, Tensor]]:
    """Yield every node's position, [nodes, width], in blocks with their rows and columns."""
    columns = scale_columns(width)

    def blocks(span: slice, weight: float) -> Iterator[tuple[slice, slice, Tensor]]:
        leading = _leading_axes(walker, span.stop - span.start)
        for rows in walker.rows():
            yield rows, span, weight * normalize(matmul(walker.table[rows], leading))

    step = walker.matrix(walker.directions)
    _smooth(walker, step, columns["fine"].stop, _ROUNDS, seed)
    yield from blocks(columns["fine"], check.linked_weight)

    medium = columns["medium"]
    _project(walker, _leading_axes(walker, _in_strips(medium.stop - medium.start)))
    _coarsen(walker, step, _COARSE_ROUNDS["medium"])
    yield from blocks(medium, check.linked_weight * min(check.coarse_weight, 1))
    _coarsen(walker, step, _COARSE_ROUNDS["coarse"])
    yield from blocks(columns["coarse"], check.linked_weight * check.coarse_weight)

    # Nodes with the same neighbours end up alike, linked or not. With direction, the steps go
    # each way in turn, and half of the columns are from before the last one.
    steps = [walker.matrix([edges]) for edges in walker.directions[1:]]
    steps.append(walker.matrix(walker.directions[:1]) if steps else step)
    shared = columns["shared neighbours"]
    halves = np.linspace(shared.start, shared.stop, len(steps) + 1).astype(int)
    _start(walker, shared.stop - shared.start, seed + 1)
    for number in range(-_ROUNDS + len(steps), len(steps)):
        _whiten(walker)
        walker.walk_without_staying(steps[number % len(steps)])
        if number >= 0:
            yield from blocks(slice(*halves[number : number + 2]), _SHARED_NEIGHBOURS_WEIGHT)


def _coarsen(walker: Walker, step: Step, rounds: int) -> None:
    """Smooth without whitening, so that only the largest groups remain."""
    for _ in range(rounds):
        _centre(walker)
        walker.walk(step, _STEPS_PER_COARSE_ROUND)


def _smooth(walker: Walker, step: Step, width: int, rounds: int, seed: int) -> None:
    _start(walker, width, seed)
    for number in range(rounds):
        if number:
            _whiten(walker)
        walker.walk(step, _STEPS_PER_ROUND)


def _start(walker: Walker, width: int, seed: int) -> None:
    """Give each node a random row that depends on its id alone."""
    width = _in_strips(width)
    walker.fill(
        width, lambda rows: torch.from_numpy(random_signs(walker.hashes[rows], width, seed))
    )


def _in_strips(width: int) -> int:
    """Round up to what the kernels compute anyway. The spare columns make the others better."""
    return max(-(-width // LANES), 1) * LANES


def _spectrum(rows: Tensor) -> Sequence[Tensor]:
    """Return the mean squares along the principal axes of `rows`, falling, and the axes."""
    values, axes = torch.linalg.eigh(matmul(rows.T, rows).double() / len(rows))
    return values.flip(0).clamp(min=0).float(), axes.flip(1).float()


def _centre(walker: Walker) -> None:
    """Scale the rows to unit length, and centre them."""
    mean = normalize(walker.sampled()).mean(0)
    walker.fill(len(mean), lambda rows: normalize(walker.table[rows]).sub_(mean))


def _whiten(walker: Walker) -> None:
    """Scale the rows to unit length, centre them, and give every axis the same variance."""
    sample = normalize(walker.sampled())
    mean = sample.mean(0)
    variances, axes = _spectrum(sample - mean)
    gains = (variances + _VARIANCE_FLOOR * variances[0] + 1e-12).rsqrt()
    # Turning back to the same axes leaves no choice of sign or order to rounding errors.
    _project(walker, axes * gains @ axes.T, mean)


def _project(walker: Walker, matrix: Tensor, mean: Tensor | int = 0) -> None:
    walker.fill(matrix.shape[1], lambda rows: matmul(normalize(walker.table[rows]) - mean, matrix))


def _leading_axes(walker: Walker, count: int) -> Tensor:
    """Return the `count` directions that hold most of the unit rows, [width, count]."""
    if count == walker.table.shape[1]:
        return torch.eye(count)
    axes = _spectrum(normalize(walker.sampled()))[1][:, :count]
    return axes * axes.pow(3).sum(0).sign()
