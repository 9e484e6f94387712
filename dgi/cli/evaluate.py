"""`dgi evaluate` and `dgi similar`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from dgi.cli import options
from dgi.cli.options import EmbeddingsFile, Json, printable
from dgi.cli.reading import DIALECT, EDGES, take_dialect, with_reading
from dgi.errors import DGIError


@with_reading(EDGES | DIALECT)
def evaluate(
    embeddings: EmbeddingsFile,
    labels: Annotated[Path | None, Option(help="A table of ids and labels.")] = None,
    label_column: options.LabelColumns = None,
    id_column: options.LabelIdColumn = None,
    split: Annotated[
        Path | None, Option(help="A table of ids, each with train, validation or test.")
    ] = None,
    sizes: Annotated[
        str, Option(help="Otherwise split at random: three shares, or numbers of nodes.")
    ] = "0.6,0.2,0.2",
    repeats: Annotated[int, Option(help="The number of random splits.")] = 10,
    seed: Annotated[int, Option(min=0, help="Of the first random split.")] = 0,
    clusters: Annotated[int | None, Option(help="Default: the number of classes, or 8.")] = None,
    edges: Annotated[Path | None, Option(help="The graph, for the alignment.")] = None,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Score any embeddings: with probes, by clustering, and by their geometry."""
    try:
        shares = [float(size) for size in sizes.split(",")]
    except ValueError as error:
        raise DGIError(f"--sizes takes three numbers, as in 0.6,0.2,0.2, not {sizes!r}") from error
    if not labels and (label_column or id_column):
        raise DGIError("--label-column and --id-column need --labels")
    from dgi import io
    from dgi.evaluate import score_embeddings
    from dgi.io.graphs.folder import is_converted
    from dgi.io.graphs.plan_file import is_plan_file
    from dgi.io.tables import Dialects

    dialects = Dialects(take_dialect(reading), [labels, split, edges])
    vectors = io.read_embeddings(embeddings)
    labelled = graph = split_ids = None
    if labels:
        dialect = dialects.keywords([labels])
        labelled = io.read_labels(
            labels, label_column, id_column=id_column, ids=vectors.ids, **dialect
        )
        options.warn_of_unknown_features(embeddings, vectors, labelled.columns)
    if edges:
        dialect = {} if is_converted(edges) or is_plan_file(edges) else dialects.keywords([edges])
        graph = io.read_graph(edges, **reading, **dialect)
    if split:
        split_ids = io.read_split(split, vectors.ids, **dialects.keywords([split]))
    scores = score_embeddings(
        vectors,
        labelled,
        graph=graph,
        split=split_ids,
        sizes=shares,
        repeats=repeats,
        clusters=clusters,
        seed=seed,
    )
    if as_json:
        echo(json.dumps({score.name: asdict(score) for score in scores}))
        return
    for score in scores:
        title = f"{score.name} (%)" if score.unit else score.name
        echo(f"{title:<15} {score!s:<17} {score.split}")


def similar(
    embeddings: EmbeddingsFile,
    ids: Annotated[list[str] | None, Argument(help="One node or several.")] = None,
    k: Annotated[int, Option("-k", "--k", help="How many to list.")] = 10,
    only: Annotated[Path | None, Option(help="More ids, one on each line.")] = None,
    node_type: options.NodeType = None,
    output: Annotated[Path | None, options.TABLE] = None,
    as_json: Json = False,
) -> None:
    """List the nodes nearest to one, or to each of several, with their cosines."""
    if not (ids or only):
        raise DGIError("name a node, or a file of them with --only")
    if output:
        options.check_table(output, inputs=[embeddings, only])
    from dgi.io import read_embeddings, read_ids

    ids = [*(ids or []), *(read_ids(only) if only else [])]
    nearest = read_embeddings(embeddings).similar(ids, k, node_type)
    several = bool(only) or len(ids) > 1
    rows = [(query, *found) for query in nearest for found in nearest[query]]
    if output:
        import pandas as pd

        options.write(pd.DataFrame(rows, columns=["id", "similar", "cosine"]), output)
    elif as_json:
        by_id = {query: dict(found) for query, found in nearest.items()}
        echo(json.dumps(by_id if several else by_id[ids[0]]))
    else:
        for query, name, cosine in rows:
            line = f"{printable(name)}\t{cosine:.4f}"
            echo(f"{printable(query)}\t{line}" if several else line)
