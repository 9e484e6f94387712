"""From a few labels to a label and a calibrated probability for every node."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize, one_hot

from dgi.embeddings import Embeddings
from dgi.errors import DGIError
from dgi.evaluate.multilabel import micro_f1
from dgi.evaluate.solver import MAX_COLUMNS, Map, solve
from dgi.evaluate.summary import matched, refuse_leaked
from dgi.features import Column
from dgi.io import Labels, read_labels
from dgi.isolation import isolated

if TYPE_CHECKING:
    from dgi.io.tables import TableSource

_STRENGTHS = (3, 30, 300)
_FOLDS = 5
_SCORED_NODES = 5000  # further folds would add time, and little to the estimate
_ROWS_AT_ONCE = 1 << 14


@isolated
def classify(
    embeddings: Embeddings,
    labels: Labels | Mapping[Any, Any] | pd.Series | TableSource,
    *,
    seed: int = 0,
) -> pd.DataFrame:
    """Return a table of id, label and probability, with a row for each node.

    `labels` maps some ids to a label or a list of them, or is a table of both. A labelled node
    keeps its label, with probability 1. Where nodes have several labels, each node has a row for
    its likeliest one, and for every other that is more likely than not.

    `attrs["scores"]` has the cross-validated score in percent, beside that of always naming the
    commonest label, and the number of `nodes` that it is over.
    """
    known = _as_labels(labels, embeddings)
    refuse_leaked(embeddings, known)
    rows = matched(embeddings, known.ids, "labelled nodes")
    values = torch.from_numpy(known.values[rows >= 0])
    rows = rows[rows >= 0]
    several = values.ndim > 1
    flags = (values if several else one_hot(values, len(known.names))).float()
    used = flags.any(0)
    if used.sum() < 2:
        raise DGIError("classifying needs two different labels among the nodes with a vector")
    flags = flags[:, used]
    names = np.array(known.names, object)[used.numpy()]

    vectors = torch.from_numpy(_narrow(embeddings))
    examples = normalize(vectors[rows])
    logits, true = _cross_validated(examples, flags, several, seed)
    tried = [_calibration(own, true, several) for own in logits]
    best = min(range(len(tried)), key=lambda number: tried[number][0])
    _, calibrated = tried[best]
    model = _fitted(examples, flags, several)[best]

    chunks = vectors.split(_ROWS_AT_ONCE)
    chances = torch.cat([calibrated(model(normalize(chunk))) for chunk in chunks])
    chances[rows] = flags
    chosen = _chosen(chances, several) & (chances > 0)
    nodes, places = chosen.numpy().nonzero()
    table = pd.DataFrame(
        {
            "id": np.array(embeddings.ids, object)[nodes],
            "label": names[places],
            "probability": chances[chosen].numpy(),
        }
    )
    guesses = {"vectors": calibrated(logits[best]), "commonest label": flags.mean(0)}
    table.attrs["scores"] = {
        "measure": "micro-F1" if several else "accuracy",
        "nodes": len(true),
        **{
            name: micro_f1(_chosen(guess.expand_as(true), several).numpy(), true.numpy())
            for name, guess in guesses.items()
        },
    }
    return table


def _as_labels(labels: Any, embeddings: Embeddings) -> Labels:
    if isinstance(labels, Labels):
        return labels
    is_table = isinstance(labels, Mapping) and "id" in labels and "id" not in embeddings
    if is_table or not isinstance(labels, Mapping | pd.Series):
        return read_labels(labels, ids=embeddings.ids)
    ids = []
    texts = []
    for name, value in labels.items():
        for label in value if pd.api.types.is_list_like(value) else [value]:
            ids.append(str(name))
            texts.append(None if pd.isna(label) else str(label))
    column = str(getattr(labels, "name", None) or "label")
    return Labels.of(ids, {column: Column(pa.array(texts, pa.string()), "category")})


def _narrow(embeddings: Embeddings) -> Any:
    """Return the vectors in float32, on their main axes if the solver cannot take them all."""
    from sklearn.decomposition import TruncatedSVD

    vectors = np.require(embeddings.vectors, np.float32, "W")
    if vectors.shape[1] <= MAX_COLUMNS:
        return vectors
    return TruncatedSVD(min(512, len(vectors)), n_iter=2, random_state=0).fit_transform(vectors)


def _loss(logits: Tensor, targets: Tensor, several: bool) -> Tensor:
    loss = binary_cross_entropy_with_logits if several else cross_entropy
    return loss(logits, targets, reduction="sum")


def _fitted(examples: Tensor, flags: Tensor, several: bool) -> list[Map]:
    """Return a logistic regression for each strength."""
    curvature = 0.3 / flags.shape[1]
    return solve(
        examples, flags.shape[1], lambda own: _loss(own.T, flags, several), curvature, _STRENGTHS
    )


def _cross_validated(
    examples: Tensor, flags: Tensor, several: bool, seed: int
) -> tuple[Tensor, Tensor]:
    """Return logits of nodes held out in turn, [strengths, nodes, labels], and their flags.

    A label's only example is never held out.
    """
    spare = np.flatnonzero(flags[:, flags.sum(0) == 1].sum(1) == 0)
    shuffled = torch.from_numpy(np.random.default_rng(seed).permutation(spare))
    by_label = shuffled[flags[shuffled].argmax(1).argsort(stable=True)]
    logits = [torch.empty(len(_STRENGTHS), 0, flags.shape[1])]
    true = [flags[:0]]
    for fold in range(min(_FOLDS, len(spare))):
        is_held = torch.zeros(len(flags), dtype=torch.bool)
        is_held[by_label[fold::_FOLDS]] = True
        models = _fitted(examples[~is_held], flags[~is_held], several)
        logits.append(torch.stack([model(examples[is_held]) for model in models]))
        true.append(flags[is_held])
        if sum(map(len, true)) >= _SCORED_NODES:
            break
    return torch.cat(logits, 1), torch.cat(true)


def _calibration(logits: Tensor, true: Tensor, several: bool) -> tuple[float, Map]:
    """Return the least loss that scaling the logits gives, and the map to those probabilities."""
    # As Platt does, so that a few nodes that are all right do not make the model certain.
    doubt = 1 / (len(true) + 2)
    targets = (1 - doubt) * true + doubt * true.mean()

    def scaled(own: Tensor, numbers: Any) -> Tensor:
        return own * float(np.exp(numbers[0])) + float(numbers[1])  # softmax ignores the shift

    def loss(numbers: Any) -> float:
        return float(_loss(scaled(logits.double(), numbers), targets.double(), several))

    found = minimize(loss, [0, 0], method="L-BFGS-B", bounds=[(-5, 5), (-10, 10)])

    def probabilities(own: Tensor) -> Tensor:
        return scaled(own, found.x).sigmoid() if several else scaled(own, found.x).softmax(1)

    return found.fun, probabilities


def _chosen(chances: Tensor, several: bool) -> Tensor:
    likeliest = one_hot(chances.argmax(1), chances.shape[1]).bool()
    return likeliest | (chances > 0.5) if several else likeliest
