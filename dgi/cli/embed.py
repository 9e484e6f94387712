"""`dgi embed`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from dgi.cli.options import OUTPUT, Device, Steps, check_export, given
from dgi.errors import DGIError


def embed(
    edges: Annotated[Path, Argument(help="CSV with a source and a target in each row.")],
    nodes: Annotated[list[Path], Option(help="CSV with an id and numeric features in each row.")],
    output: Annotated[Path, OUTPUT],
    source_column: Annotated[str | None, Option(help="Default: source, or the first.")] = None,
    target_column: Annotated[str | None, Option(help="Default: target, or the next.")] = None,
    weight_column: Annotated[str | None, Option(help="Default: weight, if there is one.")] = None,
    id_column: Annotated[str | None, Option(help="Default: id, or the first.")] = None,
    label_column: Annotated[list[str] | None, Option(help="Never used as a feature.")] = None,
    exclude: Annotated[
        list[str] | None, Option(help="A node column to leave out; repeatable.")
    ] = None,
    directed: Annotated[bool, Option("--directed", help="Only targets see their sources.")] = False,
    preset: Annotated[str | None, Option(help="auto, or transductive for the paper's.")] = None,
    dim: Annotated[int | None, Option(help="Width of the embeddings.")] = None,
    steps: Steps = None,
    seed: Annotated[int | None, Option(help="The same seed repeats a run.")] = None,
    device: Device = None,
    save: Annotated[Path | None, Option(help="Write the model to this file.")] = None,
    load: Annotated[
        Path | None, Option(help="Use this model; it trains only with --steps.")
    ] = None,
) -> None:
    """Train on your graph and export a vector for each node."""
    if len(nodes) > 1:
        raise DGIError("--nodes takes one file; join the tables by id first")
    if load and (fixed := given(preset=preset, dim=dim)):
        raise DGIError(f"--{next(iter(fixed))} cannot change a model opened with --load")
    check_export(output, save, inputs=[edges, *nodes, load])
    import dgi

    reading = given(
        source_column=source_column,
        target_column=target_column,
        weight_column=weight_column,
        id_column=id_column,
        label_column=label_column,
        exclude=exclude,
    )
    if load:
        model = dgi.load(load, **given(device=device))
        model.settings = replace(model.settings, **given(seed=seed))
        reading.update(like=model.columns_, feature_columns=model.scaling_.names)
        graph = dgi.read_graph(edges, nodes[0], directed=directed or model.directed_, **reading)
        if steps:
            model.partial_fit(graph, steps)
    else:
        model = dgi.DGI(**given(device=device, preset=preset, dim=dim, steps=steps, seed=seed))
        graph = dgi.read_graph(edges, nodes[0], directed=directed, **reading)
        model.fit(graph)
    if save:
        model.save(save)
        echo(f"wrote the model to {save}", err=True)
    embeddings = model.embed(graph)
    embeddings.save(output)
    echo(f"wrote {embeddings} to {output}", err=True)
