"""What several subcommands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

Steps = Annotated[int | None, Option(help="Train for exactly this many steps.")]
Device = Annotated[str | None, Option(help="auto (the default), cpu, cuda or cuda:N.")]
OUTPUT = Option("-o", "--output", help="Write the embeddings here: .parquet, .npz or .csv.")


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set. Defaults stay where the settings are declared."""
    return {name: value for name, value in options.items() if value is not None}


def check_export(output: Path, *others: Path | None, inputs: list[Path | None]) -> None:
    """Refuse, before any training, outputs that could not be written after it."""
    from dgi.io import check_outputs, writer_for

    writer_for(output)
    check_outputs([output, *filter(None, others)], filter(None, inputs))
