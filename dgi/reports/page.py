"""One self-contained HTML page about a fit."""

from importlib.resources import files

import numpy as np

from dgi import evaluate
from dgi.embeddings import Embeddings
from dgi.errors import DGIError, few
from dgi.estimators.dgi import DGI
from dgi.evaluate.leaks import leaked_by_name, leaked_by_value
from dgi.evaluate.links import own_edges
from dgi.evaluate.score import sample
from dgi.evaluate.summary import SIZES, edge_rows, matched
from dgi.graph import Graph, GraphLike, as_graph
from dgi.graph.device import GraphSource
from dgi.io import Labels
from dgi.isolation import isolated
from dgi.logs import quietly
from dgi.reports.comparison import Comparison, add_link_baselines, sides
from dgi.reports.pictures import loss_curve, node_map
from dgi.storage.atomic import atomic_write, check_outputs
from dgi.typing import Integers, PathLike

_PROBED_NODES = 5000
_SPLITS = 5
_NO_VERDICT = "No verdict: there is too little to score on."


@isolated
def report(
    model: DGI,
    graph: GraphLike,
    path: PathLike,
    labels: Labels | None = None,
    links: Comparison | None = None,
    source: GraphSource | None = None,
) -> str:
    """Write the page for a fitted model, and return its verdict.

    The verdict rests on `labels`, or else on `links`. With neither, it rests on how the vectors
    rank the graph's own edges. `source` is the graph as the model prepared it, if that is at hand.
    """
    check_outputs([path])
    graph = as_graph(graph)
    require_reportable(graph)
    from jinja2 import Environment, StrictUndefined

    source = source or model.prepare(graph)
    embeddings = model.embed(source)
    if labels is not None:
        _refuse_leaks(graph, embeddings, labels)
    with quietly():
        comparison, remarks = _compare(model, graph, source, embeddings, labels, links)
    helped, verdict = comparison.verdict() if comparison.decisive else (False, _NO_VERDICT)
    if model.preprocessor_.positions is None and comparison.misses_links:
        verdict += " The features may say too little; try --structure always."
    points, legend = node_map(embeddings, labels)
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = environment.from_string(template).render(
        model=model,
        graph=graph,
        helped=helped,
        verdict=verdict,
        remarks=remarks,
        comparison=comparison,
        curve=loss_curve(model.losses_),
        points=points,
        legend=legend,
        by_label=labels is not None,
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="backslashreplace"))
    return verdict


def require_reportable(graph: Graph) -> None:
    """Fail if the graph is in a folder, since a report needs it in memory."""
    if graph.mapped:
        raise DGIError("a report needs the graph in memory; for a folder, use dgi evaluate")


def _refuse_leaks(graph: Graph, embeddings: Embeddings, labels: Labels) -> None:
    assert embeddings.origin is not None
    features = embeddings.origin.features
    leaked = leaked_by_name(labels.columns, features)
    if not leaked and labels.values.ndim == 1:
        rows = embeddings.find(labels.ids)
        leaked = leaked_by_value(
            graph, features, rows[rows >= 0], labels.values[rows >= 0].tolist()
        )
    if leaked:
        raise DGIError(
            f"the labels are among the model's features, in {few(leaked)}, so any score would "
            f"mislead; fit again with --exclude {leaked[0]!r}"
        )


def _compare(
    model: DGI,
    graph: Graph,
    source: GraphSource,
    embeddings: Embeddings,
    labels: Labels | None,
    links: Comparison | None,
) -> tuple[Comparison, list[str]]:
    """Return the scores of every side, and remarks on those that could not be had as usual."""
    probes = Comparison()
    shapes = Comparison()  # clustering and geometry, which come last
    remarks: list[str] = []
    edges = edge_rows(graph, embeddings)
    rows: Integers = np.arange(graph.num_nodes)
    values = None
    if labels is not None:
        rows = matched(embeddings, labels.ids, "labelled nodes")
        known = np.flatnonzero(rows >= 0)
        known = known[sample(len(known), _PROBED_NODES, 0)]
        rows = rows[known]
        values = labels.values[known]
    classes = values if values is not None and values.ndim == 1 else None
    all_sides = dict(sides(model, source, embeddings.vectors))
    for side, vectors in all_sides.items():
        try:
            if values is not None and not remarks:
                splits = evaluate.random_splits(len(values), SIZES, _SPLITS)
                probes.add(side, evaluate.class_scores(vectors[rows], values, splits))
        except DGIError as error:
            remarks.append(f"The labels were not scored: {error}.")
        shapes.add(side, evaluate.cluster_scores(vectors[rows], classes))
        shapes.add(side, evaluate.geometry_scores(vectors, edges))
    if links is None and not probes.scores:
        try:
            pairs = own_edges(graph)
        except DGIError as error:
            remarks.append(f"Links were not scored: {error}.")
        else:
            links = Comparison(on_own_edges=True)
            for side, vectors in all_sides.items():
                links.add(side, pairs.scores(vectors))
            add_link_baselines(links, pairs)
    scores = probes.scores | (links.scores if links else {}) | shapes.scores
    return Comparison(scores, on_own_edges=bool(links and links.on_own_edges)), remarks
