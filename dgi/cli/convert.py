"""`dgi convert`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

from dgi.cli import options
from dgi.cli.reading import DIALECT, EDGES, NODES, with_reading


@with_reading(EDGES | NODES | DIALECT)
def convert(
    edges: options.Edges,
    output: Annotated[Path, Option("-o", "--output", help="A new folder.")],
    nodes: options.Nodes = None,
    like: Annotated[Path | None, Option(help="Read the files as this model's were read.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Stream a graph that is larger than memory into a folder, for dgi embed."""
    import dgi

    graph = dgi.convert(edges, nodes, output, like=like and dgi.load(like), **reading)
    echo(f"wrote {graph} to {output}", err=True)
