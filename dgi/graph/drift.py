"""Noticing the columns of a later graph that no longer mean what they did at `fit`."""

import logging
from dataclasses import replace

import numpy as np

from dgi.errors import few
from dgi.features import Encoding, Field
from dgi.graph.nodes import NodeFeatures
from dgi.graph.ranges import LEAST_VALUES
from dgi.graph.scaling import Scaling
from dgi.matrices import as_array
from dgi.typing import Features

log = logging.getLogger(__name__)

_SAMPLED_VALUES = 1 << 16


def without_drifted_columns(
    nodes: NodeFeatures, scaling: Scaling, encoding: Encoding | None, derived: int = 0
) -> Scaling:
    """Return the scaling without the columns that have left their range or gone blank.

    Such a column would move every vector the same way, until all looked alike. The last `derived`
    features come from the edges, and may drift.
    """
    width = len(scaling.gain)
    if scaling.ranges is None or derived == width:
        return scaling
    columns = nodes.matching(scaling.names, width)
    if not isinstance(columns, slice):
        nodes = NodeFeatures(nodes.read()[:, columns], nodes.featureless, types=nodes.types)
    used = scaling.gain != 0
    used[width - derived :] = False
    left = np.zeros(width, bool)
    blank = {}
    spans = {} if encoding is None else encoding.spans()
    for own, part in nodes.parts(scaling.owners):
        sample = part.read(part.sample_rows(_SAMPLED_VALUES))
        if sample.shape[0] < LEAST_VALUES or not used[own].any():
            continue
        left[own] = scaling.ranges.take(own).left_by(sample, scaling.shift[own] != 0) & used[own]
        for field, span in spans.items():
            if field.width or span.start not in own or not used[span].any():
                continue
            start = int(own.searchsorted(span.start))
            cells = slice(start, start + (len(field.tokens) or 1))
            # The sample may have missed the few filled cells, so all rows have the last word.
            suspect = _is_blank(field, sample[:, cells]) and used[own[cells]].any()
            if suspect and _is_blank(field, part.read()[:, cells][~part.featureless]):
                blank[field.title] = span
    if left.any():
        names = [scaling.names[n] if scaling.names else int(n) for n in np.flatnonzero(left)]
        nothing_remains = left[scaling.gain != 0].all()
        fate = "are cut off at its ends" if nothing_remains else "are left out"
        log.warning("columns that have left their fitted range, and %s: %s", fate, few(names))
        left &= not nothing_remains
    if blank:
        log.warning("columns that are now blank, and are left out: %s", few(blank))
    for span in blank.values():
        left[span] = True
    return replace(scaling, gain=np.where(left, 0, scaling.gain)) if left.any() else scaling


def _is_blank(field: Field, values: Features) -> bool:
    if field.tokens:
        return not abs(values).sum()
    return bool(np.isclose(as_array(values), field.fill, rtol=1e-12, atol=0).all())
