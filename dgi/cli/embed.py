"""`dgi embed`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

from dgi.cli import options
from dgi.cli.options import given
from dgi.cli.reading import DIALECT, EDGES, NODES, with_reading
from dgi.errors import DGIError


@with_reading(EDGES | NODES | DIALECT)
def embed(
    edges: options.Edges,
    output: Annotated[Path, options.OUTPUT],
    nodes: options.Nodes = None,
    preset: Annotated[
        str | None, Option(help="auto, the paper's transductive or sampled, or multiplex.")
    ] = None,
    dim: Annotated[int | None, Option(help="Width of the embeddings.")] = None,
    structure: Annotated[
        str | None,
        Option(help="When to use each node's position.", metavar="if-needed|always|never"),
    ] = None,
    steps: options.Steps = None,
    batch_size: Annotated[int | None, Option(help="Train on samples of this many nodes.")] = None,
    seed: options.Seed = None,
    device: options.Device = None,
    checkpoint: options.Checkpoint = None,
    resume: options.Resume = False,
    save: options.Save = None,
    load: Annotated[
        Path | None, Option(help="Use this model; it trains only with --steps.")
    ] = None,
    only: Annotated[Path | None, Option(help="Embed only these ids, one on each line.")] = None,
    unit: Annotated[bool, Option("--unit", help="Scale each vector to length 1.")] = False,
    report: Annotated[Path | None, Option(help="Write an HTML page on how well it worked.")] = None,
    holdout_edges: Annotated[
        float | None, Option(help="Train without this share of the edges, and predict them.")
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Train on your graph and export a vector for each node."""
    for path in edges:
        path.stat()  # for a plain error about a missing file
    design = given(preset=preset, dim=dim, structure=structure)
    if load:
        fixed = design | given(holdout_edges=holdout_edges)
        options.refuse(fixed, "cannot change a model opened with --load")
    if options.is_distributed() and (report or holdout_edges is not None):
        raise DGIError("--report and --holdout-edges need one process; run them without torchrun")
    sources = [*edges, *(nodes or []), load, only]
    options.check_export(output, save, checkpoint, report, inputs=sources)
    import dgi
    from dgi import io, reports
    from dgi.estimators.graph_estimator import require_room
    from dgi.logs import quietly
    from dgi.storage.exports import check_ids

    running = given(device=device, distributed=options.is_distributed())
    training = given(seed=seed, batch_size=batch_size)
    if load:
        model = options.loaded(load, dgi.DGI, running).set_params(**training)
        reading["like"] = model
    else:
        model = dgi.DGI(**running, **training, **design, **given(steps=steps))
    labels = None
    if report:
        graph, labels = io.read_labelled(edges, nodes, **reading)
    else:
        graph = dgi.read_graph(edges, nodes, **reading)

    # Whatever can fail should do so before training.
    ids = io.read_ids(only) if only else None
    if ids:
        graph.rows(ids)  # refuses an unknown id
    else:
        require_room(graph, model.settings.dim)
    check_ids(output, ids or graph.ids)
    if report:
        reports.require_reportable(graph)
    holdout = None
    if holdout_edges is not None:
        holdout = dgi.evaluate.hold_out(graph, holdout_edges, model.settings.seed)

    if load:
        source = model.prepare(graph)
        if steps:
            model.partial_fit(source, steps, checkpoint=checkpoint, resume=resume)
    elif holdout:
        source = model.fit(holdout.graph, checkpoint=checkpoint, resume=resume).prepare(graph)
    else:
        source = model.fit_graph(graph, checkpoint, resume)
    options.save(model, save)
    model.export(source, output, ids, unit=unit)

    links = None
    if holdout:
        with quietly():
            links = reports.compare_links(model, holdout)
        for name, row in links.scores.items():
            echo(f"{name} (%), on {row['trained'].split}")
            echo("\n".join(f"  {side:<22} {score}" for side, score in row.items()))
    if report:
        echo(reports.report(model, graph, report, labels, links, source))
        echo(f"wrote the report to {report}", err=True)
