"""The report's two pictures, as coordinates from 0 to 1."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dgi.embeddings import Embeddings
from dgi.evaluate.clusters import CLUSTERS, k_means
from dgi.evaluate.score import sample, unit_rows
from dgi.io import Labels
from dgi.typing import Floats

_MAP_NODES = 2000
_CURVE_POINTS = 500
_AXES = 50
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
    """A node on the map."""

    x: float
    y: float
    id: str
    group: str
    colour: str


def node_map(embeddings: Embeddings, labels: Labels | None) -> tuple[list[Point], dict[str, str]]:
    """Return a sample of the nodes, placed by t-SNE, and the colour of each group.

    A node's group is its label (of several, the first), or with no labels its cluster.
    """
    rows = sample(len(embeddings.ids), _MAP_NODES, 0)
    ids = [embeddings.ids[row] for row in rows]
    units = unit_rows(embeddings.vectors[rows])
    if labels is None:
        groups = [f"cluster {number + 1}" for number in k_means(units, CLUSTERS)]
    else:
        values = labels.values
        firsts = values if values.ndim == 1 else np.where(values.any(1), values.argmax(1), -1)
        pairs = zip(labels.ids, firsts, strict=True)
        group_of = {name: labels.names[first] for name, first in pairs if first >= 0}
        groups = [group_of.get(name, "") for name in ids]
    commonest = Counter(sorted(filter(None, groups))).most_common(len(_COLOURS))
    legend = dict(zip(sorted(group for group, _ in commonest), _COLOURS, strict=False))
    points = [
        Point(x, y, name, group, legend.get(group, _GREY))
        for (x, y), name, group in zip(_layout(units).tolist(), ids, groups, strict=True)
    ]
    if any(point.colour == _GREY for point in points):
        legend["other or none"] = _GREY
    return points, legend


def loss_curve(losses: Sequence[float]) -> list[tuple[float, float]]:
    """Return the points of the curve. A long run's steps are averaged in groups."""
    if not losses:
        return []
    groups = np.array_split(np.asarray(losses), min(len(losses), _CURVE_POINTS))
    last = max(len(groups) - 1, 1)
    lowest = min(losses)
    span = max(losses) - lowest or 1
    return [(place / last, (group.mean() - lowest) / span) for place, group in enumerate(groups)]


def _layout(units: Floats) -> Floats:
    """Return a place for each row, [rows, 2], by t-SNE of the leading principal components."""
    from sklearn.manifold import TSNE

    left, lengths, _ = np.linalg.svd(units - units.mean(0), full_matrices=False)
    components = np.pad(left[:, :_AXES] * lengths[:_AXES], [(0, 0), (0, 2)])  # two or more
    if len(units) < 10 or lengths[0] < 1e-5:  # too few rows for t-SNE, or all alike
        places = components[:, :2]
    else:
        tsne = TSNE(
            perplexity=min(20, len(units) / 4),
            early_exaggeration=2,  # a mild one leaves little to undo, so few steps are needed
            max_iter=275,
            angle=0.8,
            init="pca",
            random_state=0,
        )
        places = tsne.fit_transform(components)
    spans = np.ptp(places, 0)
    return np.asarray((places - places.min(0)) / np.where(spans > 0, spans, 1))
