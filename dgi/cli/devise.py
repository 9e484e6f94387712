"""`dgi devise fit` and `dgi devise predict`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer, echo

from dgi.cli import options
from dgi.cli.options import given
from dgi.cli.reading import DIALECT, EDGES, NODES, with_reading
from dgi.errors import DGIError

devise = Typer(help="Name inputs with labels that training never saw.", rich_markup_mode=None)


@devise.callback()
def _alone() -> None:
    if options.is_distributed():
        raise DGIError("dgi devise needs one process; run it without torchrun")


Inputs = Annotated[
    Path, Argument(help="A folder of images, a file of vectors, or the edges of a graph.")
]
Labels = Annotated[
    Path | None, Option(help="A table of ids and labels. Default: each image's folder.")
]
Vectors = Annotated[
    Path | None, Option(help="Label vectors: GloVe, word2vec, or any export of ours.")
]
Descriptions = Annotated[
    Path | None, Option(help="A table of labels and their descriptions, for the text model.")
]
Graph = Annotated[bool, Option("--graph", help="INPUTS are edges; --nodes implies it.")]


@devise.command()
@with_reading(EDGES | NODES | DIALECT)
def fit(
    inputs: Inputs,
    output: Annotated[Path, Option("-o", "--output", help="The model file.")],
    labels: Labels = None,
    vectors: Vectors = None,
    descriptions: Descriptions = None,
    label_model: Annotated[
        str | None, Option(help="The sentence encoder for labels' names or descriptions.")
    ] = None,
    learned: Annotated[
        bool, Option("--learned", help="Train vectors for the seen labels alone (WSABIE).")
    ] = False,
    backbone: Annotated[
        str | None, Option(help="A Hugging Face image model, or for a graph a saved DGI model.")
    ] = None,
    bound: Annotated[
        str | None, Option(help="The loss.", metavar="hinge|first-violator|infonce|l2")
    ] = None,
    fine_tune: Annotated[
        int | None, Option(help="Then train the backbone for so many steps.")
    ] = None,
    nodes: options.Nodes = None,
    graph: Graph = False,
    steps: options.Steps = None,
    seed: options.Seed = None,
    device: options.Device = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Train on labelled inputs. With no --vectors, a sentence encoder places the labels."""
    if len(given(a=vectors, b=descriptions or label_model, c=learned or None)) > 1:
        raise DGIError("choose one of --vectors, --learned, and a text model with --descriptions")
    import dgi
    from dgi.io.graphs.plan_file import is_plan_file

    graph = graph or is_plan_file(inputs)
    saved = Path(backbone) if backbone and (graph or nodes) else None
    options.check_files(
        output, inputs=[inputs, labels, vectors, descriptions, saved, *(nodes or [])]
    )
    encoder = options.loaded(saved, "DGI", given(device=device)) if saved else backbone
    design = given(bound=bound, fine_tune=fine_tune, steps=steps, seed=seed, text_model=label_model)
    model = dgi.DeViSE(encoder, **given(device=device), **design)
    data, named, texts = _read(inputs, labels, descriptions, nodes, graph, encoder, reading)
    model.fit(data, named, label_vectors=vectors or texts or ("learned" if learned else "names"))
    options.save(model, output)


@devise.command()
@with_reading(EDGES | NODES | DIALECT)
def predict(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="From dgi devise fit.")],
    inputs: Inputs,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The predictions: .csv or .parquet.")
    ] = None,
    candidates: Annotated[
        Path | None, Option(help="Labels to choose from, one on each line. Default: the seen ones.")
    ] = None,
    vectors: Vectors = None,
    descriptions: Descriptions = None,
    k: Annotated[int, Option("-k", "--k", min=1, help="Labels for each input.")] = 5,
    seen_penalty: Annotated[
        float | None, Option(help="Take this off seen labels' cosines. Default: as calibrated.")
    ] = None,
    score: Annotated[bool, Option("--score", help="Print scores against the true labels.")] = False,
    labels: Labels = None,
    hierarchy: Annotated[
        Path | None, Option(help="Edges from parent to child labels, to score near misses.")
    ] = None,
    nodes: options.Nodes = None,
    graph: Graph = False,
    device: options.Device = None,
    as_json: options.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Rank labels for each input, and write the best or score them."""
    score = score or as_json or bool(labels or hierarchy)
    if not (output or score):
        raise DGIError("name a file for the predictions with -o, or ask for their --score")
    if vectors and descriptions:
        raise DGIError("choose one of --vectors and --descriptions")
    import dgi
    from dgi import io
    from dgi.estimators.devise.backbones import Nodes
    from dgi.estimators.devise.labels import labels_of
    from dgi.storage.rankings import is_parquet

    if output:
        is_parquet(output)
        others = [labels, candidates, vectors, descriptions, hierarchy, *(nodes or [])]
        options.check_files(output, inputs=[model_file, inputs, *others])
    model = options.loaded(model_file, "DeViSE", given(device=device))
    graph = graph or isinstance(model.backbone_, Nodes)
    data, named, texts = _read(inputs, labels, descriptions, nodes, graph, model, reading)
    among: Any = dgi.read_embeddings(vectors) if vectors else texts
    if candidates:
        names = io.read_ids(candidates)
        described = {name: texts.get(name, "") for name in names} if texts else names
        among = among.select(names) if vectors else described
    elif not (vectors or texts):
        among = None
        echo(f"choosing among the {len(model.labels_):,} seen labels; see --candidates", err=True)
    ranking = model.rank(data, among, k, seen_penalty=seen_penalty)
    if output:
        ranking.save(output)
        echo(f"wrote {len(ranking.ids):,} inputs' labels to {output}", err=True)
    if score:
        links = None
        if hierarchy:
            tree = dgi.read_graph(hierarchy)
            links = [
                (tree.ids[a], tree.ids[b]) for a, b in zip(*tree.adjacency.nonzero(), strict=True)
            ]
        true = labels_of(data, named)
        best, seen = ranking.labels[[*true]], model.labels_
        scores = dgi.evaluate.ranking_scores(
            best, [*true.values()], ranking.candidates, seen, links
        )
        lines = (f"{name + ' (%)':<30} {value:.1f}" for name, value in scores.items())
        echo(json.dumps(scores) if as_json else "\n".join(lines))


def _read(
    inputs: Path,
    labels: Path | None,
    descriptions: Path | None,
    nodes: list[Path] | None,
    graph: bool,
    like: Any,
    reading: dict[str, Any],
) -> tuple[Any, Any, dict[str, str]]:
    """The inputs, their labels, and the labels' descriptions."""
    from dgi import io
    from dgi.estimators.devise.items import as_items
    from dgi.features.attributes import find_name
    from dgi.io.graphs.plan_file import is_plan_file
    from dgi.io.tables import Dialects

    files = [inputs, labels, descriptions, *(nodes or [])]
    dialects = Dialects({name: reading[name] for name in DIALECT if name in reading}, files)
    own = {k: v for k, v in reading.items() if k not in DIALECT}
    if is_plan_file(inputs):  # then these flags are for the other tables
        own.pop("id_column", None)
    else:
        own |= dialects.keywords([inputs, *(nodes or [])])
    if graph or nodes:
        own["like"] = like
    if not (graph or nodes):
        flags = reading.keys() - {"id_column", "label_column", *DIALECT}
        options.refuse(dict.fromkeys(flags), "is for graphs; add --graph")
        data, named = as_items(inputs), None
    elif labels:
        own["label_column"] = None
        data, named = as_items(io.read_graph(inputs, nodes, **own)), None
    else:
        read, named = io.read_labelled(inputs, nodes, exact=True, **own)
        data = as_items(read)
    if labels:
        column, key = reading.get("label_column"), reading.get("id_column", [None])[0]
        dialect = dialects.keywords([labels])
        named = io.read_labels(labels, column, id_column=key, ids=data.ids, exact=True, **dialect)
        leaked = [name for name in named.columns if find_name(name, data.columns())]
        if leaked and (graph or nodes):
            own["label_column"] = leaked
            data = as_items(io.read_graph(inputs, nodes, **own))
    texts = (
        io.read_descriptions(descriptions, **dialects.keywords([descriptions]))
        if descriptions
        else {}
    )
    return data, named, texts
