"""What several subcommands share."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from dgi.errors import DGIError

Steps = Annotated[int | None, Option(help="Train for exactly this many steps.")]
Seed = Annotated[int | None, Option(help="The same seed repeats a run.")]
Save = Annotated[Path | None, Option(help="Write the model to this file.")]
Device = Annotated[str | None, Option(help="auto (the default), cpu, cuda or cuda:N.")]
OUTPUT = Option(
    "-o",
    "--output",
    help="The embeddings: .parquet, .npz, .csv, .tsv, .txt (word2vec) or .projector.tsv.",
)
Edges = Annotated[
    Path, Argument(help="A table of edges, a graph file, or a graph.toml from dgi inspect.")
]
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


def refuse(options: dict[str, Any], reason: str) -> None:
    """Fail if there are any."""
    for name in options:
        raise DGIError(f"--{name.replace('_', '-').replace('types', 'type')} {reason}")


def check_export(output: Path, *others: Path | None, inputs: list[Path | None]) -> None:
    from dgi.storage.exports import export_paths

    check_files(*export_paths(output), *others, inputs=inputs)


def check_files(*outputs: Path | None, inputs: list[Path | None]) -> None:
    """Refuse, before any training, outputs that could not be written after it."""
    from dgi.io.graphs.plan_file import input_files
    from dgi.storage.atomic import check_outputs

    if is_leader():
        check_outputs(filter(None, outputs), input_files(filter(None, inputs)))


def loaded(path: Path, kind: str, running: dict[str, Any]) -> Any:
    from dgi import load

    if (model := load(path, **running)).kind != kind:
        raise DGIError(f"{path} holds a {model.kind} model, and this command takes a {kind} one")
    return model


def save(model: Any, path: Path | None) -> None:
    if path:
        model.save(path)
        if is_leader():
            echo(f"wrote the model to {path}", err=True)
