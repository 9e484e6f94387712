"""The options and checks that several subcommands share."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, echo

from dgi.errors import DGIError

if TYPE_CHECKING:
    import pandas as pd

    from dgi.embeddings import Embeddings
    from dgi.estimators.base import Estimator


Steps = Annotated[int | None, Option(help="Train for exactly this many steps.")]
Seed = Annotated[int | None, Option(help="The same seed repeats a run.")]
Save = Annotated[Path | None, Option(help="Write the model to this file.")]
Device = Annotated[str | None, Option(help="auto (the default), cpu, cuda or cuda:N.")]
OUTPUT = Option(
    "-o",
    "--output",
    help="The embeddings: .parquet, .npz, .csv, .tsv, .txt (word2vec) or .projector.tsv.",
)
TABLE = Option("-o", "--output", help="The results: .csv, .tsv, .parquet or .npz.")
EmbeddingsFile = Annotated[Path, Argument(help="In any format that dgi embed writes.")]
NodeType = Annotated[
    str | None, Option(help="Only the nodes whose ids read TYPE:id.", metavar="TYPE")
]
LabelColumns = Annotated[
    list[str] | None, Option(help="Classes or tags; repeat it for columns of yes and no.")
]
LabelIdColumn = Annotated[str | None, Option(help="Of the labels. Default: id, or the first.")]
Edges = Annotated[
    list[Path],
    Argument(help="Tables of edges, or one graph file, graph.toml or converted folder."),
]
Nodes = Annotated[
    list[Path] | None,
    Option(help="A table of nodes or a feature matrix; several join by id.", metavar="FILE"),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Checkpoint = Annotated[Path | None, Option(help="Keep the state of training in this file.")]
Resume = Annotated[bool, Option("--resume", help="Go on from the checkpoint, if it exists.")]


def is_leader() -> bool:
    """Tell whether this process reports and writes. Under torchrun, only the first worker does."""
    return not is_distributed() or os.environ["RANK"] == "0"


def is_distributed() -> bool:
    """Tell whether torchrun started this process."""
    # Clusters set RANK and WORLD_SIZE for their own ends; this one is torchrun's alone.
    return "TORCHELASTIC_RUN_ID" in os.environ


def given(**options: object) -> dict[str, Any]:
    """Return the options that the user set. Defaults stay where the settings are declared."""
    return {name: value for name, value in options.items() if value is not None}


def refuse(names: Collection[str], reason: str) -> None:
    """If there are any `names` of options, fail with the first one's flag and `reason`."""
    if names:
        flag = min(names).replace("_", "-").replace("types", "type")
        raise DGIError(f"--{flag} {reason}")


def check_export(output: Path, *others: Path | None, inputs: list[Path | None]) -> None:
    """Do as `check_files` does, for `others` and every file of an export to `output`."""
    from dgi.storage.exports import export_paths

    check_files(*export_paths(output), *others, inputs=inputs)


def check_table(output: Path | None, *others: Path | None, inputs: list[Path | None]) -> None:
    """Do as `check_files` does, and refuse an `output` whose name is not a table's."""
    from dgi.storage.tables import table_format

    if output:
        table_format(output)
    check_files(output, *others, inputs=inputs)


def check_files(*outputs: Path | None, inputs: list[Path | None]) -> None:
    """Refuse, before any training, outputs that could not be written after it."""
    from dgi.io.graphs.plan_file import input_files
    from dgi.storage.atomic import check_outputs

    if is_leader():
        check_outputs(filter(None, outputs), input_files(filter(None, inputs)))


def loaded[EstimatorT: Estimator[Any, Any]](
    path: Path, wanted: type[EstimatorT], run_options: dict[str, Any]
) -> EstimatorT:
    """Return the model that is saved at `path`, which must be of the class `wanted`."""
    from dgi import load

    model: EstimatorT = load(path, **run_options)
    if model.kind != wanted.kind:
        raise DGIError(
            f"{path} holds a {model.kind} model, and this command takes a {wanted.kind} one"
        )
    return model


def write(table: pd.DataFrame, path: Path) -> None:
    """Write a table of results, and say so."""
    from dgi.storage.tables import write_table

    write_table(path, table)
    echo(f"wrote {len(table):,} rows to {path}", err=True)


def printable(text: str) -> str:
    """Return a user's text so that it neither breaks its line nor steers the terminal."""
    return text if text.isprintable() else repr(text)


def warn_of_unknown_features(path: Path, vectors: Embeddings, columns: Sequence[str]) -> None:
    """Say so if nobody can tell whether the labels in `columns` were among the features."""
    if columns and vectors.origin is None:
        echo(
            f"{path} does not say which columns were features, as .parquet and .npz from "
            "dgi do; if the labels were one, these scores mean nothing",
            err=True,
        )


def save(model: Estimator[Any, Any], path: Path | None) -> None:
    """Write the model and say so, if there is a `path`."""
    if path:
        model.save(path)
        if is_leader():
            echo(f"wrote the model to {path}", err=True)
