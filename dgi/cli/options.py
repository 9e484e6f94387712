"""What several subcommands share."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from dgi.errors import DGIError

Steps = Annotated[int | None, Option(help="Train for exactly this many steps.")]
Device = Annotated[str | None, Option(help="auto (the default), cpu, cuda or cuda:N.")]
OUTPUT = Option("-o", "--output", help="Write the embeddings here: .parquet, .npz or .csv.")

SourceColumn = Annotated[str | None, Option(help="Default: source, or the first.")]
TargetColumn = Annotated[str | None, Option(help="Default: target, or the next.")]
WeightColumn = Annotated[str | None, Option(help="Default: weight, if there is one.")]
IdColumn = Annotated[str | None, Option(help="Default: id, or the first.")]
LabelColumn = Annotated[list[str] | None, Option(help="Never used as a feature.")]
Exclude = Annotated[list[str] | None, Option(help="A node column to leave out; repeatable.")]
Directed = Annotated[bool, Option("--directed", help="Only targets see their sources.")]
NODES = Option(help="CSV with an id and numeric features in each row.")
Checkpoint = Annotated[Path | None, Option(help="Keep the state of training in this file.")]
Resume = Annotated[bool, Option("--resume", help="Go on from the checkpoint, if it exists.")]


def is_leader() -> bool:
    """Under torchrun, only the first worker reports and writes."""
    return not is_distributed() or os.environ["RANK"] == "0"


def is_distributed() -> bool:
    # Clusters set RANK and WORLD_SIZE for their own ends; this one is torchrun's alone.
    return "TORCHELASTIC_RUN_ID" in os.environ


def one_file(nodes: list[Path]) -> Path:
    if len(nodes) != 1:
        raise DGIError("--nodes takes one file of features; join several tables by id first")
    return nodes[0]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set. Defaults stay where the settings are declared."""
    return {name: value for name, value in options.items() if value is not None}


def check_export(output: Path, *others: Path | None, inputs: list[Path | None]) -> None:
    """Refuse, before any training, outputs that could not be written after it."""
    from dgi.io import check_outputs, writer_for

    writer_for(output)
    if is_leader():
        check_outputs([output, *filter(None, others)], filter(None, inputs))
