"""`dgi embed`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from dgi.cli import options
from dgi.cli.options import given
from dgi.errors import DGIError


def embed(
    edges: Annotated[
        Path, Argument(help="CSV with a source and a target in each row, or a converted folder.")
    ],
    output: Annotated[Path, options.OUTPUT],
    nodes: Annotated[list[Path] | None, options.NODES] = None,
    source_column: options.SourceColumn = None,
    target_column: options.TargetColumn = None,
    weight_column: options.WeightColumn = None,
    id_column: options.IdColumn = None,
    label_column: options.LabelColumn = None,
    exclude: options.Exclude = None,
    directed: options.Directed = False,
    preset: Annotated[
        str | None, Option(help="auto, or the paper's transductive or sampled.")
    ] = None,
    dim: Annotated[int | None, Option(help="Width of the embeddings.")] = None,
    steps: options.Steps = None,
    batch_size: Annotated[int | None, Option(help="Train on samples of this many nodes.")] = None,
    seed: Annotated[int | None, Option(help="The same seed repeats a run.")] = None,
    device: options.Device = None,
    checkpoint: options.Checkpoint = None,
    resume: options.Resume = False,
    save: Annotated[Path | None, Option(help="Write the model to this file.")] = None,
    load: Annotated[
        Path | None, Option(help="Use this model; it trains only with --steps.")
    ] = None,
    only: Annotated[Path | None, Option(help="Embed only these ids, one on each line.")] = None,
) -> None:
    """Train on your graph and export a vector for each node."""
    edges.stat()  # for a plain error about a missing file
    table = None if edges.is_dir() and not nodes else options.one_file(nodes or [])
    if load and (fixed := given(preset=preset, dim=dim)):
        raise DGIError(f"--{next(iter(fixed))} cannot change a model opened with --load")
    inputs = [*edges.iterdir()] if edges.is_dir() else [edges]
    options.check_export(output, save, checkpoint, inputs=[*inputs, table, load, only])
    import dgi
    from dgi.io import read_ids

    reading = given(
        source_column=source_column,
        target_column=target_column,
        weight_column=weight_column,
        id_column=id_column,
        label_column=label_column,
        exclude=exclude,
    )
    running = given(device=device, distributed=options.is_distributed())
    training = given(seed=seed, batch_size=batch_size)
    if load:
        model = dgi.load(load, **running)
        model.settings = replace(model.settings, **training)
        reading.update(like=model.columns_, feature_columns=model.scaling_.names)
        directed = directed or model.directed_
    else:
        model = dgi.DGI(**running, **training, **given(preset=preset, dim=dim, steps=steps))
    graph = dgi.read_graph(edges, table, directed=directed, **reading)
    if ids := read_ids(only) if only else None:
        graph.rows(ids)  # an unknown id should fail before training
    if not load:
        model.fit(graph, checkpoint=checkpoint, resume=resume)
    elif steps:
        model.partial_fit(graph, steps, checkpoint=checkpoint, resume=resume)
    if save:
        model.save(save)
        if options.is_leader():
            echo(f"wrote the model to {save}", err=True)
    model.export(graph, output, ids)
