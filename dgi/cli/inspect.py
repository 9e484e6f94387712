"""`dgi inspect`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

from dgi.cli import options
from dgi.cli.reading import DIALECT, EDGES, NODES, with_reading


@with_reading(EDGES | NODES | DIALECT)
def inspect(
    edges: options.Edges,
    nodes: options.Nodes = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="Write the plan here, as graph.toml say.")
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how the files would be read, as a graph.toml to edit and give to any command."""
    import dgi

    text = dgi.inspect(edges, nodes, output, **reading)
    if output:
        echo(f"wrote the plan to {output}", err=True)
    else:
        echo(text, nl=False)
