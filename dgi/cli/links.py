"""`dgi links`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from dgi.cli import options
from dgi.cli.options import given
from dgi.cli.reading import DIALECT, EDGES, NODES, with_reading
from dgi.errors import DGIError


@with_reading(EDGES | NODES | DIALECT)
def links(
    edges: Annotated[
        list[Path] | None, Argument(help="As for dgi embed. With --load, they may be left out.")
    ] = None,
    output: Annotated[Path | None, options.TABLE] = None,
    nodes: options.Nodes = None,
    k: Annotated[int, Option("-k", "--k", min=1, help="How many targets for each source.")] = 10,
    only: Annotated[Path | None, Option(help="List only these sources, one on each line.")] = None,
    pairs: Annotated[Path | None, Option(help="Score this table's pairs of ids instead.")] = None,
    relation: Annotated[str | None, Option(help="Predict only the edges of this name.")] = None,
    holdout_edges: Annotated[
        float | None, Option(help="Train without this share of the edges, and predict them.")
    ] = None,
    by_time: Annotated[bool, Option("--by-time", help="Hold out the latest edges.")] = False,
    source_vectors: Annotated[Path | None, Option(help="Export the queries for a store.")] = None,
    target_vectors: Annotated[Path | None, Option(help="Export what the store holds.")] = None,
    seed: options.Seed = None,
    device: options.Device = None,
    save: options.Save = None,
    load: Annotated[Path | None, Option(help="Use this model, with no training.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """List each node's likeliest new links, such as what to recommend, or score given pairs."""
    if not (edges or load):
        raise DGIError("name the edges, or a saved model with --load")
    if not (output or save or source_vectors or target_vectors or holdout_edges is not None):
        raise DGIError("name a file for the links with -o")
    if not output:
        options.refuse(given(only=only, pairs=pairs), "needs a file for the links; name it with -o")
    if pairs and only:
        raise DGIError("choose one of --only and --pairs")
    if by_time and holdout_edges is None:
        raise DGIError("--by-time needs --holdout-edges")
    if load:
        fixed = given(relation=relation, holdout_edges=holdout_edges, seed=seed)
        options.refuse(fixed, "cannot change a model opened with --load")
    if not edges:
        options.refuse(reading | given(nodes=nodes), "needs edges to read")
    if options.is_distributed():
        raise DGIError("dgi links needs one process; run it without torchrun")
    from dgi.storage.exports import check_ids, export_paths

    exports = [source_vectors, target_vectors]
    files = [file for path in filter(None, exports) for file in export_paths(path)]
    sources = [*(edges or []), *(nodes or []), load, only, pairs]
    options.check_table(output, save, *files, inputs=sources)
    import pandas as pd

    import dgi
    from dgi.evaluate.recommending import compare_recommendations
    from dgi.io import read_ids
    from dgi.io.pairs import pair_rows, source_rows

    if load:
        model = options.loaded(load, dgi.LinkPredictor, given(device=device))
        if edges:
            model = model.on(dgi.read_graph(edges, nodes, like=model, **reading))
    else:
        model = dgi.LinkPredictor(**given(relation=relation, seed=seed, device=device))
        graph = dgi.read_graph(edges or [], nodes, **reading)
        if graph.seems_bipartite:
            echo("no source is also a target, so --bipartite is assumed", err=True)
            reading["bipartite"] = True
            graph = dgi.read_graph(edges or [], nodes, **reading)
        # Whatever can fail should do so before training.
        if only:
            source_rows(read_ids(only), graph.ids, graph.columns)
        if pairs:
            pair_rows(pairs, graph.ids, graph.columns)
        for path in filter(None, exports):
            check_ids(path, graph.ids)
        if holdout_edges is None:
            model.fit(graph)
        else:
            seed = model.settings.seed
            holdout = dgi.evaluate.hold_out(graph, holdout_edges, seed, by_time, relation)
            model.fit(holdout.graph)
            scores = compare_recommendations(holdout, model.scorer(), model.score_rows, k, relation)
            for name, row in scores.items():
                echo(f"{name} (%), on {row['dgi'].split}")
                echo("\n".join(f"  {side:<22} {score}" for side, score in row.items()))
            model = model.on(graph)
    options.save(model, save)

    if output and pairs:
        rows = pair_rows(pairs, model.ids_, model.preprocessor_.columns)
        sources, targets = pd.Index(model.ids_).to_numpy()[rows]
        table = {"source": sources, "target": targets, "score": model.score_rows(rows)}
        options.write(pd.DataFrame(table), output)
    elif output:
        options.write(model.top(k, read_ids(only) if only else None), output)
    if files:
        for export, vectors in zip(exports, model.vectors(), strict=True):
            if export:
                vectors.save(export)
                echo(f"wrote {len(vectors):,} vectors to {export}", err=True)
