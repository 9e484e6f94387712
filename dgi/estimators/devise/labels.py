"""DeViSE's labels: which input has which, and the vector of each."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
import pyarrow as pa
from torch import Tensor

from dgi.embeddings import Embeddings
from dgi.errors import DGIError, few
from dgi.estimators.devise.items import Items
from dgi.estimators.rows import as_numbers
from dgi.estimators.skipgram import SkipGram
from dgi.features.attributes import find_name
from dgi.features.sentences import sentence_vectors
from dgi.io import Labels, read_embeddings, read_labels

log = logging.getLogger(__name__)


def labels_of(items: Items, labels: Any) -> dict[int, str]:
    """The label of each row that has one."""
    import pandas as pd

    if labels is None and not (labels := items.folders()):
        raise DGIError(
            "give the labels (--labels or --label-column); only images have them in their folders"
        )
    if isinstance(labels, str | os.PathLike | pd.DataFrame):
        labels = read_labels(labels, ids=items.ids, exact=True)
    if isinstance(labels, Labels):
        labels = _by_id(items, labels)
    # As in scikit-learn, a Series beside an array goes by place, whatever its index.
    by_index = isinstance(labels, pd.Series) and (items.named or len(labels) != len(items.ids))
    if by_index or isinstance(labels, Mapping):
        by_id = {str(name): label for name, label in labels.items()}
        if len({*items.ids}) < len(items.ids) or len(by_id) < len(labels):
            raise DGIError(
                "ids repeat, so labels cannot go by them; pass a list in the rows' order"
            )
        if unknown := by_id.keys() - {*items.ids}:
            own = f"the inputs' ids are like {few(items.ids, 3)}"
            raise DGIError(f"there are labels for {few(sorted(unknown))}, but {own}")
        labels = [by_id.get(name) for name in items.ids]
    if len(names := names_of("labels", labels)) != len(items.ids):
        raise DGIError(f"{len(names):,} labels do not match {len(items.ids):,} inputs")
    if not (known := {row: name for row, name in enumerate(names) if name}):
        raise DGIError("no input has a label")
    if len(known) < len(names):
        log.info("%s of the %s inputs have a label", f"{len(known):,}", f"{len(names):,}")
    return known


def names_of(what: str, values: Any) -> list[str]:
    """As text, which for a blank is empty. Beside a blank, pandas makes 7 into 7.0."""
    import pandas as pd

    values = values.tolist() if isinstance(values, Tensor) else values
    cells = np.array([*values] if isinstance(values, Set | Iterator) else values, object)
    if not cells.ndim or cells.size != len(cells):
        raise DGIError(f"{what} must be a list of names, not of shape {list(cells.shape)}")
    whole = (
        int(c) if isinstance(c, float | np.floating) and c.is_integer() else c for c in cells.flat
    )
    return ["" if blank else str(c) for c, blank in zip(whole, pd.isna(cells).flat, strict=True)]


def _by_id(items: Items, labels: Labels) -> dict[str, str]:
    if labels.values.ndim > 1:
        raise DGIError("an input has several labels, and DeViSE takes one for each")
    if leaked := [name for name in labels.columns if find_name(name, items.columns())]:
        raise DGIError(
            f"the labels in {few(leaked)} are also among the inputs' features; leave them out"
        )
    return dict(zip(labels.ids, np.array(labels.names)[labels.values], strict=True))


def as_labels(source: Any) -> Embeddings | dict[str, str]:
    """Any form of label vectors as vectors, or else as each name's description, or ""."""
    if isinstance(source, str | os.PathLike):
        return read_embeddings(source)
    if isinstance(source, SkipGram | Embeddings):
        return source.embed() if isinstance(source, SkipGram) else source
    if hasattr(source, "iloc") and source.ndim == 1 and source.index.dtype.kind not in "iu":
        source = source.to_dict()
    if not isinstance(source, Mapping):
        if np.ndim(source) > 1:
            raise DGIError(
                "label vectors need names: pass a dict, or dgi.Embeddings(names, vectors)"
            )
        source = dict.fromkeys(names_of("label vectors and candidates", source), "")
    if not source or "" in source:
        raise DGIError("there are no labels to choose from, or one is blank")
    if all(isinstance(value, str) for value in source.values()):
        return {str(name): text for name, text in source.items()}
    return _stacked(source)


def unit_vectors(source: Embeddings | dict[str, str], text_model: str) -> Embeddings:
    if isinstance(source, dict):
        if numbers := [name for name, text in source.items() if not text and name.isdecimal()]:
            raise DGIError(f"the labels {few(numbers)} mean nothing as text; give them vectors")
        texts = [k.replace("_", " ") + f": {v}" * bool(v) for k, v in source.items()]
        vectors = sentence_vectors(pa.array(texts, pa.large_string()), text_model)
        source = Embeddings([*source], vectors)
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
        as_numbers(f"the vector of the label {k!r}", v).flatten()
        for k, v in zip(names, vectors.values(), strict=True)
    ]
    for name, row in zip(names, rows, strict=True):
        if len(row) != len(rows[0]):
            raise DGIError(
                f"the label {name!r} has {len(row)} numbers, and {names[0]!r} {len(rows[0])}"
            )
    return Embeddings(names, np.stack(rows))
