"""`dgi convert`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from dgi.cli import options


def convert(
    edges: Annotated[Path, Argument(help="CSV with a source and a target in each row.")],
    nodes: Annotated[list[Path], options.NODES],
    output: Annotated[Path, Option("-o", "--output", help="A new folder.")],
    source_column: options.SourceColumn = None,
    target_column: options.TargetColumn = None,
    weight_column: options.WeightColumn = None,
    id_column: options.IdColumn = None,
    label_column: options.LabelColumn = None,
    exclude: options.Exclude = None,
    directed: options.Directed = False,
) -> None:
    """Stream a graph that is larger than memory into a folder, for dgi embed."""
    import dgi

    reading = options.given(
        source_column=source_column,
        target_column=target_column,
        weight_column=weight_column,
        id_column=id_column,
        label_column=label_column,
        exclude=exclude,
    )
    graph = dgi.convert(edges, options.one_file(nodes), output, directed=directed, **reading)
    echo(f"wrote {graph} to {output}", err=True)
