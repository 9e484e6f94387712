"""What several subcommands share."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Steps = Annotated[int | None, Option(help="Train for exactly this many steps.")]
Device = Annotated[str | None, Option(help="auto (the default), cpu, cuda or cuda:N.")]
OUTPUT = Option(
    "-o",
    "--output",
    help="The embeddings: .parquet, .npz, .csv, .tsv, .txt (word2vec) or .projector.tsv.",
)
Nodes = Annotated[
    list[Path] | None,
    Option(help="A table of nodes or a feature matrix; several join by id.", metavar="FILE"),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Checkpoint = Annotated[Path | None, Option(help="Keep the state of training in this file.")]
Resume = Annotated[bool, Option("--resume", help="Go on from the checkpoint, if it exists.")]


def is_leader() -> bool:
    """Under torchrun, only the first worker reports and writes."""
    return not is_distributed() or os.environ["RANK"] == "0"


def is_distributed() -> bool:
    # Clusters set RANK and WORLD_SIZE for their own ends; this one is torchrun's alone.
    return "TORCHELASTIC_RUN_ID" in os.environ


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set. Defaults stay where the settings are declared."""
    return {name: value for name, value in options.items() if value is not None}


def check_export(output: Path, *others: Path | None, inputs: list[Path | None]) -> None:
    """Refuse, before any training, outputs that could not be written after it."""
    from dgi.io import check_outputs, export_paths

    exports = export_paths(output)
    if is_leader():
        check_outputs([*exports, *filter(None, others)], filter(None, inputs))
