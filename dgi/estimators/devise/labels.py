"""DeViSE's labels: which input has which, and the vector of each."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
import pyarrow as pa
from torch import Tensor

from dgi.embeddings import Embeddings
from dgi.errors import DGIError, few
from dgi.estimators.devise.items import Items
from dgi.estimators.rows import as_numbers
from dgi.estimators.skipgram import SkipGram
from dgi.evaluate.leaks import leaked_by_name, leaked_by_value
from dgi.features.sentences import sentence_vectors
from dgi.graph import Graph
from dgi.io import Labels, read_embeddings, read_labels
from dgi.typing import PathLike

log = logging.getLogger(__name__)

# A name for each input, a mapping from ids to names, or a table of both.
type InputLabels = Labels | PathLike | Iterable[Any] | None
# Vectors or a file of them, a list of names, or a mapping from names to vectors or descriptions.
type LabelSource = Embeddings | SkipGram | PathLike | Iterable[Any]


def labels_of(items: Items, labels: InputLabels) -> dict[int, str]:
    """Return the label of each row that has one. Images' labels default to their folders."""
    import pandas as pd

    if labels is None:
        labels = items.folders()
        if not labels:
            raise DGIError(
                "give the labels (--labels or --label-column); "
                "only images have them in their folders"
            )
    if isinstance(labels, str | os.PathLike | pd.DataFrame):
        labels = read_labels(labels, ids=items.ids, exact=True)
    leaked = leaked_by_name(
        labels.columns if isinstance(labels, Labels) else [getattr(labels, "name", None)],
        items.columns(),
    )
    if isinstance(labels, Labels):
        labels = _by_id(labels)
    # As in scikit-learn, a Series beside an array goes by place, whatever its index.
    by_index = isinstance(labels, pd.Series) and (items.named or len(labels) != len(items.ids))
    if by_index or isinstance(labels, Mapping):
        labels = _in_order(items.ids, labels)
    names = _names_of("labels", labels)
    if len(names) != len(items.ids):
        raise DGIError(f"{len(names):,} labels do not match {len(items.ids):,} inputs")
    known = {row: name for row, name in enumerate(names) if name}
    if not known:
        raise DGIError("no input has a label")
    if isinstance(items.data, Graph) and not leaked:
        leaked = leaked_by_value(items.data, items.columns(), np.array([*known]), [*known.values()])
    if leaked:
        raise DGIError(
            f"the labels in {few(leaked)} are also among the inputs' features; leave them out"
        )
    if len(known) < len(names):
        log.info("%s of the %s inputs have a label", f"{len(known):,}", f"{len(names):,}")
    return known


def _in_order(ids: Sequence[str], labels: Any) -> list[object]:
    """Return the label, or None, that a mapping or a Series gives each of `ids`."""
    by_id = {str(name): label for name, label in labels.items()}
    if len(set(ids)) < len(ids) or len(by_id) < len(labels):
        raise DGIError("ids repeat, so labels cannot go by them; pass a list in the rows' order")
    unknown = sorted(by_id.keys() - ids)
    if unknown:
        raise DGIError(
            f"there are labels for {few(unknown)}, but the inputs' ids are like {few(ids, 3)}"
        )
    return [by_id.get(name) for name in ids]


def _names_of(what: str, values: Any) -> list[str]:
    """Return each value as text, with "" for a blank. Errors call them `what`."""
    import pandas as pd

    values = values.tolist() if isinstance(values, Tensor) else values
    cells = np.array([*values] if isinstance(values, Set | Iterator) else values, object)
    if not cells.ndim or cells.size != len(cells):
        raise DGIError(f"{what} must be a list of names, not of shape {list(cells.shape)}")
    names = []
    for cell, is_blank in zip(cells.flat, pd.isna(cells).flat, strict=True):
        if isinstance(cell, float | np.floating) and cell.is_integer():
            cell = int(cell)  # beside a blank, pandas makes 7 into 7.0
        names.append("" if is_blank else str(cell))
    return names


def _by_id(labels: Labels) -> dict[str, str]:
    if labels.values.ndim > 1:
        raise DGIError("an input has several labels, and DeViSE takes one for each")
    return dict(zip(labels.ids, np.array(labels.names)[labels.values], strict=True))


def as_labels(source: LabelSource) -> Embeddings | dict[str, str]:
    """Return the labels' vectors if `source` has any, or else their descriptions, "" for none."""
    if isinstance(source, str | os.PathLike):
        return read_embeddings(source)
    if isinstance(source, SkipGram | Embeddings):
        return source.embed() if isinstance(source, SkipGram) else source
    given: Any = source
    if hasattr(given, "index_to_key"):  # gensim's KeyedVectors
        return Embeddings([*map(str, given.index_to_key)], given.vectors[: len(given)])
    if hasattr(given, "iloc") and given.ndim == 1 and given.index.dtype.kind not in "iu":
        source = given.to_dict()
    if not isinstance(source, Mapping):
        if np.ndim(given) > 1:
            raise DGIError(
                "label vectors need names: pass a dict, or dgi.Embeddings(names, vectors)"
            )
        source = dict.fromkeys(_names_of("label vectors and candidates", source), "")
    if not source or "" in source:
        raise DGIError("there are no labels to choose from, or one is blank")
    if all(isinstance(value, str) for value in source.values()):
        return {str(name): text for name, text in source.items()}
    return _stacked(source)


def unit_vectors(source: Embeddings | dict[str, str], text_model: str) -> Embeddings:
    """Return the labels' vectors at length 1. `text_model` encodes names and descriptions."""
    if isinstance(source, dict):
        numbers = [name for name, text in source.items() if not text and name.isdecimal()]
        if numbers:
            raise DGIError(f"the labels {few(numbers)} mean nothing as text; give them vectors")
        spaced = ((name.replace("_", " "), text) for name, text in source.items())
        texts = [f"{name}: {text}" if text else name for name, text in spaced]
        vectors = sentence_vectors(pa.array(texts, pa.large_string()), text_model)
        source = Embeddings([*source], vectors)
    vectors = np.asarray(source.vectors, np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    finite = np.isfinite(lengths)
    if not finite.all():
        raise DGIError(f"the vector of the label {source.ids[finite.argmin()]!r} is not finite")
    return Embeddings(source.ids, vectors / lengths.clip(min=np.float32(1e-30)))


def chosen_vectors(known: Embeddings, names: Sequence[str]) -> Embeddings:
    """Return the vectors of `names`, none of which may be all zeros."""
    chosen = known.select(names)
    filled = chosen.vectors.any(1)
    if not filled.all():
        raise DGIError(f"the vector of the label {names[int(filled.argmin())]!r} is all zeros")
    return chosen


def _stacked(vectors: Mapping[Any, Any]) -> Embeddings:
    names = [*map(str, vectors)]
    rows = [
        as_numbers(f"the vector of the label {name!r}", vector).flatten()
        for name, vector in zip(names, vectors.values(), strict=True)
    ]
    for name, row in zip(names, rows, strict=True):
        if len(row) != len(rows[0]):
            raise DGIError(
                f"the label {name!r} has {len(row)} numbers, and {names[0]!r} {len(rows[0])}"
            )
    return Embeddings(names, np.stack(rows))
