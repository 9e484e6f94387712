"""What can be measured without labels, on unit vectors."""

import numpy as np

from dgi.evaluate.score import Score, sample, sampled, squared_distances, unit_rows
from dgi.matrices import as_array
from dgi.typing import Features, Integers

_RUNS = 5
_NODES = 2000
_EDGES = 10_000


def geometry_scores(vectors: Features, edges: Integers | None = None) -> list[Score]:
    """Return alignment and uniformity (Wang and Isola, 2020), and the effective rank.

    Alignment is the mean squared distance across `edges`, [2, edges]. Uniformity is the logarithm
    of the mean of exp(-2 distance²) over pairs of nodes. The effective rank is the exponential of
    the entropy of the singular values, as shares of their sum.
    """
    count = vectors.shape[0]
    uniformities = []
    ranks = []
    for seed in range(_RUNS if count > _NODES else 1):
        units = unit_rows(vectors[sample(count, _NODES, seed)])
        # Small singular values are lost in float32.
        tall = (units if units.shape[1] < units.shape[0] else units.T).astype(float)
        energies = np.linalg.eigvalsh(as_array(tall.T @ tall))
        singular = np.sqrt(energies[energies > 1e-12 * energies.max()])
        shares = singular / singular.sum()
        ranks.append(np.exp(-shares @ np.log(shares)) if len(shares) else 0)
        kernel = squared_distances(units)
        np.exp(np.multiply(kernel, -2, out=kernel), out=kernel)
        np.fill_diagonal(kernel, 0)
        uniformities.append(np.log(kernel.sum() / (len(kernel) * (len(kernel) - 1))))
    where = sampled(count, _NODES, "nodes", _RUNS)
    scores = [
        Score.of("uniformity", uniformities, "", where),
        Score.of("effective rank", ranks, "", where),
    ]
    if edges is None or not edges.size:
        return scores
    total = edges.shape[1]
    alignments = []
    for seed in range(_RUNS if total > _EDGES else 1):
        sources, targets = edges[:, sample(total, _EDGES, seed)]
        differences = unit_rows(vectors[sources]) - unit_rows(vectors[targets])
        alignments.append((differences**2).sum(1).mean())
    return [Score.of("alignment", alignments, "", sampled(total, _EDGES, "edges", _RUNS)), *scores]
