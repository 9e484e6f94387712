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
    nodes: NodeFeatures, scaling: Scaling, encoding: Encoding | None, roles: int = 0
) -> Scaling:
    """Return the scaling without the columns that have left their range or gone blank.

    Such a column would move every vector the same way, until all looked alike. The last `roles`
    features come from the edges, and may drift.
    """
    width = len(scaling.gain)
    if scaling.ranges is None or roles == width:
        return scaling
    columns = nodes.matching(scaling.names, width)
    sample = nodes.read(nodes.sample_rows(_SAMPLED_VALUES))[:, columns]
    if sample.shape[0] < LEAST_VALUES:
        return scaling
    used = scaling.gain != 0
    left = scaling.ranges.left_by(sample, scaling.shift != 0) & used
    left[width - roles :] = False
    if left.any():
        names = [scaling.names[n] if scaling.names else int(n) for n in np.flatnonzero(left)]
        fate = "are cut off at its ends" if left[used].all() else "are left out"
        log.warning("columns that have left their fitted range, and %s: %s", fate, few(names))
        left &= not left[used].all()

    blank = []
    places = np.arange(nodes.values.shape[1])[columns]
    for field, span in ({} if encoding is None else encoding.spans()).items():
        cells = span if field.tokens else slice(span.start, span.start + 1)
        # The sample may have missed the few filled cells, so all rows have the last word.
        suspect = not field.width and used[cells].any() and _is_blank(field, sample[:, cells])
        if suspect and _is_blank(field, nodes.read()[:, places[cells]][~nodes.featureless]):
            blank.append(field.name)
            left[span] = True
    if blank:
        log.warning("columns that are now blank, and are left out: %s", few(blank))
    return replace(scaling, gain=np.where(left, 0, scaling.gain)) if left.any() else scaling


def _is_blank(field: Field, values: Features) -> bool:
    if field.tokens:
        return not abs(values).sum()
    return bool(np.isclose(as_array(values), field.fill, rtol=1e-12, atol=0).all())
