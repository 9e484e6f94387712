"""`dgi devise fit` and `dgi devise predict`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer, echo

from dgi.cli import options
from dgi.cli.options import given
from dgi.cli.reading import DIALECT, EDGES, NODES, take_dialect, with_reading
from dgi.errors import DGIError

if TYPE_CHECKING:
    from dgi import io
    from dgi.estimators.devise.items import Items

devise = Typer(help="Name inputs with labels that training never saw.", rich_markup_mode=None)


@devise.callback()
def _require_one_process() -> None:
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
    from_text = descriptions is not None or label_model is not None
    if sum([vectors is not None, from_text, learned]) > 1:
        raise DGIError("choose one of --vectors, --learned, and a text model with --descriptions")
    import dgi
    from dgi.io.graphs.plan_file import is_plan_file

    graph = graph or is_plan_file(inputs) or bool(nodes)
    saved = Path(backbone) if backbone and graph else None
    sources = [inputs, labels, vectors, descriptions, saved, *(nodes or [])]
    options.check_files(output, inputs=sources)
    encoder = options.loaded(saved, dgi.DGI, given(device=device)) if saved else backbone
    design = given(bound=bound, fine_tune=fine_tune, steps=steps, seed=seed, text_model=label_model)
    model = dgi.DeViSE(encoder, **given(device=device), **design)
    items, answers, texts = _read(inputs, labels, descriptions, nodes, graph, encoder, reading)
    default = "learned" if learned else "names"
    model.fit(items, answers, label_vectors=vectors or texts or default)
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

    if output:
        others = [labels, candidates, vectors, descriptions, hierarchy, *(nodes or [])]
        options.check_table(output, inputs=[model_file, inputs, *others])
    model = options.loaded(model_file, dgi.DeViSE, given(device=device))
    graph = graph or bool(nodes) or isinstance(model.backbone_, Nodes)
    items, answers, texts = _read(inputs, labels, descriptions, nodes, graph, model, reading)
    among: Any = dgi.read_embeddings(vectors) if vectors else texts
    if candidates:
        names = io.read_ids(candidates)
        described = {name: texts.get(name, "") for name in names} if texts else names
        among = among.select(names) if vectors else described
    elif not (vectors or texts):
        among = None
        echo(f"choosing among the {len(model.labels_):,} seen labels; see --candidates", err=True)
    ranking = model.rank(items, among, k, seen_penalty=seen_penalty)
    if output:
        ranking.save(output)
        echo(f"wrote {len(ranking.ids):,} inputs' labels to {output}", err=True)
    if score:
        links = None
        if hierarchy:
            tree = dgi.read_graph(hierarchy)
            parents, children = tree.adjacency.nonzero()
            links = [(tree.ids[a], tree.ids[b]) for a, b in zip(parents, children, strict=True)]
        true = labels_of(items, answers)
        scores = dgi.evaluate.ranking_scores(
            ranking.labels[[*true]], [*true.values()], ranking.candidates, model.labels_, links
        )
        lines = (f"{name + ' (%)':<30} {value:.1f}" for name, value in scores.items())
        echo(json.dumps(scores) if as_json else "\n".join(lines))


def _read(
    inputs: Path,
    labels: Path | None,
    descriptions: Path | None,
    nodes: list[Path] | None,
    is_graph: bool,
    like: object,
    reading: dict[str, Any],
) -> tuple[Items, io.Labels | None, dict[str, str]]:
    """Return the inputs, their labels, and the labels' descriptions."""
    from dgi import io
    from dgi.estimators.devise.items import as_items
    from dgi.features.attributes import find_name
    from dgi.io.graphs.plan_file import is_plan_file
    from dgi.io.tables import Dialects

    dialects = Dialects(take_dialect(reading), [inputs, labels, descriptions, *(nodes or [])])
    keywords: dict[str, Any] = reading | {"like": like}
    if is_plan_file(inputs):  # then --id-column and the dialect are for the other tables
        keywords.pop("id_column", None)
    else:
        keywords |= dialects.keywords([inputs, *(nodes or [])])
    answers = None
    if not is_graph:
        options.refuse(reading.keys() - {"id_column", "label_column"}, "is for graphs; add --graph")
        items = as_items(inputs)
    elif labels:
        keywords["label_column"] = None
        items = as_items(io.read_graph(inputs, nodes, **keywords))
    else:
        graph, answers = io.read_labelled(inputs, nodes, exact=True, **keywords)
        items = as_items(graph)
    if labels:
        column = reading.get("label_column")
        id_column = reading.get("id_column", [None])[0]
        dialect = dialects.keywords([labels])
        answers = io.read_labels(
            labels, column, id_column=id_column, ids=items.ids, exact=True, **dialect
        )
        leaked = [name for name in answers.columns if find_name(name, items.columns())]
        if leaked and is_graph:
            keywords["label_column"] = leaked
            items = as_items(io.read_graph(inputs, nodes, **keywords))
    if not descriptions:
        return items, answers, {}
    return items, answers, io.read_descriptions(descriptions, **dialects.keywords([descriptions]))
