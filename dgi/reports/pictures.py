"""The report's two pictures, as coordinates from 0 to 1."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgi.embeddings import Embeddings
from dgi.evaluate.clusters import CLUSTERS, k_means
from dgi.evaluate.score import sample, unit_rows
from dgi.io import Labels

_MAP_NODES, _CURVE_POINTS, _AXES = 2000, 500, 50
# The commonest groups get a colour each, and the rest share grey.
_COLOURS = (
    "#332288",
    "#cc6677",
    "#117733",
    "#ddcc77",
    "#88ccee",
    "#882255",
    "#44aa99",
    "#999933",
    "#aa4499",
)
_GREY = "#cccccc"


class Point(NamedTuple):
    x: float
    y: float
    id: str
    group: str
    colour: str


class Map(NamedTuple):
    points: list[Point]
    legend: dict[str, str]


def node_map(embeddings: Embeddings, labels: Labels | None) -> Map:
    """t-SNE of a sample, coloured by label (of several, the first) or else by cluster."""
    rows = sample(len(embeddings.ids), _MAP_NODES, 0)
    ids, units = [embeddings.ids[row] for row in rows], unit_rows(embeddings.vectors[rows])
    if labels is None:
        groups = [f"cluster {number + 1}" for number in k_means(units, CLUSTERS)]
    else:
        values = labels.values
        firsts = values if values.ndim == 1 else np.where(values.any(1), values.argmax(1), -1)
        named = {id: labels.names[at] for id, at in zip(labels.ids, firsts, strict=True) if at >= 0}
        groups = [named.get(name, "") for name in ids]
    counts = {group: groups.count(group) for group in sorted({*groups} - {""})}
    commonest = sorted(counts, key=lambda group: -counts[group])[: len(_COLOURS)]
    legend = dict(zip(sorted(commonest), _COLOURS, strict=False))
    points = [
        Point(x, y, name, group, legend.get(group, _GREY))
        for (x, y), name, group in zip(_spanned(_layout(units)).tolist(), ids, groups, strict=True)
    ]
    others = {"other or none": _GREY} if any(point.colour == _GREY for point in points) else {}
    return Map(points, legend | others)


def loss_curve(losses: Sequence[float]) -> list[tuple[float, float]]:
    """A long run's steps are averaged in groups."""
    groups = np.array_split(np.asarray(losses), min(len(losses), _CURVE_POINTS) or 1)
    means = [(at, group.mean()) for at, group in enumerate(groups) if len(group)]
    if not means:
        return []
    low, high = min(losses), max(losses)
    return [(at / max(len(means) - 1, 1), (mean - low) / (high - low or 1)) for at, mean in means]


def _layout(units: NDArray[Any]) -> NDArray[Any]:
    from sklearn.manifold import TSNE

    centred = units - units.mean(0)
    left, lengths, _ = np.linalg.svd(centred, full_matrices=False)
    scores = np.pad(left[:, :_AXES] * lengths[:_AXES], [(0, 0), (0, 2)])
    if len(units) < 10 or lengths[0] < 1e-5:
        return np.asarray(scores[:, :2])
    start = scores[:, :2] / scores[:, 0].std() * 1e-4
    tsne = TSNE(perplexity=min(30, len(units) / 4), max_iter=500, init=start, random_state=0)
    return np.asarray(tsne.fit_transform(scores))


def _spanned(points: NDArray[Any]) -> NDArray[Any]:
    spans = np.ptp(points, 0)
    return np.asarray((points - points.min(0)) / np.where(spans > 0, spans, 1))
