"""DeViSE's labels: which input has which, and the vector of each."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dgi.errors import DGIError, few
from dgi.estimators.backbones import Items
from dgi.estimators.inference import as_rows
from dgi.estimators.skipgram import SkipGram
from dgi.features.sentences import sentence_vectors
from dgi.io import Embeddings, Images, Labels, read_embeddings, read_labels

log = logging.getLogger(__name__)


def labels_of(items: Items, labels: Any) -> dict[int, str]:
    """The label of each row that has one."""
    if labels is None and not (isinstance(items.data, Images) and (labels := items.data.folders())):
        raise DGIError("give the labels; only images can take them from their folders")
    if isinstance(labels, str | os.PathLike):
        labels = read_labels(labels, ids=items.ids, most=None)
    if isinstance(labels, Labels):
        if labels.values.ndim > 1:
            raise DGIError("an input has several labels, and DeViSE takes one for each")
        labels = dict(zip(labels.ids, np.array(labels.names)[labels.values], strict=True))
    if isinstance(labels, Mapping) or hasattr(labels, "iloc"):
        by_id = {str(name): label for name, label in labels.items()}
        if len({*items.ids}) < len(items.ids) or len(by_id) < len(labels):
            raise DGIError(
                "ids repeat, so labels cannot go by them; pass a list in the rows' order"
            )
        if unknown := by_id.keys() - {*items.ids}:
            raise DGIError(f"there are labels for {few(sorted(unknown))}, which are not inputs")
        labels = [by_id.get(name) for name in items.ids]
    labels = labels.tolist() if hasattr(labels, "tolist") else [*labels]
    if len(labels) != len(items.ids):
        raise DGIError(f"{len(labels):,} labels do not match {len(items.ids):,} inputs")
    import pandas as pd

    known = {row: str(label) for row, label in enumerate(labels) if not pd.isna(label)}
    if not known:
        raise DGIError("no input has a label")
    if len(known) < len(labels):
        log.info("%s of the %s inputs have a label", f"{len(known):,}", f"{len(labels):,}")
    return known


def is_text(source: Any) -> bool:
    """Whether it has names or descriptions, and no vectors."""
    if isinstance(source, str | os.PathLike | Embeddings | SkipGram):
        return False
    values = source.values() if isinstance(source, Mapping) else source
    return all(isinstance(value, str) for value in values)


def unit_vectors(source: Any, text_model: str) -> Embeddings:
    """From a file, `Embeddings`, a skip-gram, names, or a mapping to vectors or descriptions."""
    if isinstance(source, str | os.PathLike):
        source = read_embeddings(source)
    elif isinstance(source, SkipGram):
        source = source.embed()
    elif is_text(source):
        described = source if isinstance(source, Mapping) else dict.fromkeys(source, "")
        texts = [f"{k}".replace("_", " ") + f": {v}" * bool(v) for k, v in described.items()]
        vectors = sentence_vectors(pa.array(texts, pa.large_string()), text_model)
        source = Embeddings([*map(str, described)], vectors)
    elif isinstance(source, Mapping):
        source = _stacked(source)
    elif not isinstance(source, Embeddings):
        raise DGIError("label vectors need names: pass a dict, or dgi.Embeddings(names, vectors)")
    vectors = np.asarray(source.vectors, np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    if not (finite := np.isfinite(lengths)).all():
        raise DGIError(f"the vector of the label {source.ids[finite.argmin()]!r} is not finite")
    return Embeddings(source.ids, vectors / lengths.clip(min=np.float32(1e-30)))


def chosen_vectors(known: Embeddings, names: Sequence[str]) -> Embeddings:
    chosen = known.select(names)
    if not (filled := chosen.vectors.any(1)).all():
        raise DGIError(f"the vector of the label {names[int(filled.argmin())]!r} is all zeros")
    return chosen


def _stacked(vectors: Mapping[Any, Any]) -> Embeddings:
    names = [*map(str, vectors)]
    rows = [
        as_rows(f"the vector of the label {k!r}", v).flatten()
        for k, v in zip(names, vectors.values(), strict=True)
    ]
    for name, row in zip(names, rows, strict=True):
        if len(row) != len(rows[0]):
            raise DGIError(
                f"the label {name!r} has {len(row)} numbers, and {names[0]!r} {len(rows[0])}"
            )
    return Embeddings(names, np.stack(rows))
