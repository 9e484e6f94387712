"""`dgi classify`, `dgi cluster` and `dgi outliers`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, echo

from dgi.cli import options
from dgi.cli.options import printable
from dgi.cli.reading import DIALECT, EDGES, NODES, with_reading

if TYPE_CHECKING:
    from dgi.embeddings import Embeddings

_SHOWN_OUTLIERS = 5


@with_reading(DIALECT)
def classify(
    embeddings: options.EmbeddingsFile,
    labels: Annotated[Path, Option(help="A table of some ids and their labels.")],
    output: Annotated[Path, options.TABLE],
    label_column: options.LabelColumns = None,
    id_column: options.LabelIdColumn = None,
    node_type: options.NodeType = None,
    seed: Annotated[int, Option(min=0, help="Of the folds.")] = 0,
    *,
    reading: dict[str, Any],
) -> None:
    """Give every node a label and its probability, from the labels of a few."""
    options.check_table(output, inputs=[embeddings, labels])
    import dgi

    vectors = _vectors(embeddings, node_type)
    known = dgi.read_labels(labels, label_column, id_column=id_column, ids=vectors.ids, **reading)
    options.warn_of_unknown_features(embeddings, vectors, known.columns)
    table = dgi.classify(vectors, known, seed=seed)
    options.write(table, output)
    scores = table.attrs["scores"]
    if not scores["nodes"]:
        echo("no label has two examples, so there is no score, and no calibration")
        return
    echo(
        f"cross-validated {scores['measure']} on {scores['nodes']:,} labelled nodes: "
        f"{scores['vectors']:.1f}%, against {scores['commonest label']:.1f}% "
        "for always naming the commonest label"
    )


def cluster(
    embeddings: options.EmbeddingsFile,
    output: Annotated[Path, options.TABLE],
    k: Annotated[
        int | None, Option("-k", "--k", help="How many clusters. Default: chosen, up to 30.")
    ] = None,
    node_type: options.NodeType = None,
    seed: Annotated[int, Option(min=0, help="The same seed repeats a run.")] = 0,
) -> None:
    """Put each node in a cluster, and list each cluster's size and most typical members."""
    options.check_table(output, inputs=[embeddings])
    import dgi

    table = dgi.cluster(_vectors(embeddings, node_type), k, seed=seed)
    options.write(table, output)
    for number, found in enumerate(table.attrs["clusters"]):
        typical = ", ".join(map(printable, found["typical"]))
        echo(f"cluster {number}: {found['size']:,} nodes, such as {typical}")


@with_reading(EDGES | NODES | DIALECT)
def outliers(
    edges: Annotated[list[Path], Argument(help="Tables of edges, a graph file or a graph.toml.")],
    output: Annotated[Path, options.TABLE],
    nodes: options.Nodes = None,
    seed: Annotated[int, Option(min=0, help="The same seed repeats a run.")] = 0,
    *,
    reading: dict[str, Any],
) -> None:
    """Score how unusual each node is, and say why."""
    options.check_table(output, inputs=[*edges, *(nodes or [])])
    import dgi

    table = dgi.outliers(dgi.read_graph(edges, nodes, **reading), seed=seed)
    options.write(table, output)
    for name, score, reason in table[:_SHOWN_OUTLIERS].itertuples(index=False):
        echo(f"{printable(name)}\t{score:.1f}\t{printable(reason)}")


def _vectors(path: Path, node_type: str | None) -> Embeddings:
    from dgi.io import read_embeddings

    vectors = read_embeddings(path)
    return vectors if node_type is None else vectors.of_type(node_type)
