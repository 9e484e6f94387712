"""`dgi cpc`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dgi.cli import options
from dgi.cli.options import given
from dgi.cli.reading import DIALECT, EDGES, NODES, take_dialect, with_reading
from dgi.errors import DGIError, require_known

_SERIES_FLAGS = {"id_column", "exclude", "label_column", "types"}


@with_reading(EDGES | NODES | DIALECT)
def cpc(
    source: Annotated[
        Path, Argument(metavar="INPUT", help="Audio files, series, or the edges of a graph.")
    ],
    output: Annotated[Path, options.OUTPUT],
    nodes: options.Nodes = None,
    kind: Annotated[
        str | None, Option(help="What a table holds, if it leaves doubt.", metavar="graph|series")
    ] = None,
    rows: Annotated[
        str | None, Option(help="What each row of a table of series is.", metavar="steps|series")
    ] = None,
    horizon: Annotated[int | None, Option(help="Predict this many steps ahead.")] = None,
    negatives: Annotated[
        str | None, Option(help="Where the false futures come from.", metavar="batch|sequence")
    ] = None,
    dim: Annotated[int | None, Option(help="Width of the context c.")] = None,
    latent_dim: Annotated[int | None, Option(help="Width of the latent z.")] = None,
    steps: options.Steps = None,
    batch_size: Annotated[int | None, Option(help="Sequences or walks in a step.")] = None,
    seed: options.Seed = None,
    device: options.Device = None,
    checkpoint: options.Checkpoint = None,
    resume: options.Resume = False,
    representation: Annotated[
        str | None, Option(help="What to export. Default: c, or z for a graph.", metavar="c|z")
    ] = None,
    per_step: Annotated[
        bool, Option("--per-step", help="A vector for each step, in place of their mean.")
    ] = False,
    save: options.Save = None,
    load: Annotated[Path | None, Option(help="Use this model, with no training.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn vectors for recordings, series or nodes by predicting what comes next."""
    source.stat()  # for a plain error about a missing file
    design = given(horizon=horizon, negatives=negatives, dim=dim, latent_dim=latent_dim)
    design |= given(steps=steps, batch_size=batch_size, seed=seed)
    if load:
        fixed = design | given(checkpoint=checkpoint)
        options.refuse(fixed, "cannot change a model opened with --load")
    require_known("representation", representation or "c", ["c", "z"])
    options.check_export(output, save, checkpoint, inputs=[source, *(nodes or []), load])
    import dgi
    from dgi.io.sequence_files import holds_graph
    from dgi.storage.exports import check_ids

    running = given(device=device, distributed=options.is_distributed())
    saved = options.loaded(load, dgi.CPC, running) if load else None
    model = saved or dgi.CPC(**running, **design)
    dialect = take_dialect(reading)
    time_column = reading.pop("time_column", None)
    graph_flags = [*given(nodes=nodes), *reading.keys() - _SERIES_FLAGS]
    if kind is not None:
        is_graph = require_known("kind", kind, ["graph", "series"]) == "graph"
    elif load:
        is_graph = model.settings.preset == "walks"
    elif graph_flags:
        is_graph = True
    else:
        is_graph = not (time_column or rows or "id_column" in reading) and holds_graph(
            source, dialect
        )
    data: Any
    if is_graph:
        options.refuse(given(rows=rows, per_step=per_step or None), "is for series")
        data = dgi.read_graph(
            source, nodes, time_column=time_column, **reading, **dialect, like=saved
        )
    else:
        options.refuse(graph_flags, "is for graphs")
        id_column, *others = reading.get("id_column", [None])
        if others:
            raise DGIError("series take one --id-column")
        left_out = [*reading.get("exclude", []), *reading.pop("label_column", [])]
        reading |= {"id_column": id_column, "time_column": time_column, "exclude": left_out}
        data = dgi.read_sequences(source, rows=rows, **reading, **dialect, like=saved)
    check_ids(output, data.ids)
    if is_graph and not load:
        data = model.fit_graph(data, checkpoint, resume)
    elif not load:
        model.fit(data, checkpoint=checkpoint, resume=resume)
    options.save(model, save)
    model.export(data, output, level="step" if per_step else None, representation=representation)
