"""Undoing a training run that made the model worse on data that it never saw."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import nn

from dgi.methods import Method
from dgi.ops import dense

log = logging.getLogger(__name__)


@contextmanager
def unless_it_does_harm(model: nn.Module, held_out: object) -> Iterator[None]:
    """Keep what the block trains only if it ranks the batch `held_out` better, if there is one."""
    if held_out is None:
        yield
        return
    assert isinstance(model, Method)
    before = _auc(model, held_out)
    untrained = deepcopy(model.state_dict())
    yield
    after = _auc(model, held_out)
    fate = "kept" if after > before else "undone"
    log.info("training took held-out edges' AUC from %.3f to %.3f, and is %s", before, after, fate)
    if after <= before:
        model.load_state_dict(untrained)


@torch.no_grad()
def _auc(model: Method, batch: object) -> float:
    """Return the chance that anchor i scores candidate i above another candidate."""
    contrast = model.eval().contrast(batch)
    queries, keys = model.infomax.critic(contrast.anchors, contrast.candidates)
    scores = queries @ dense(keys).T
    return float(((scores.diagonal()[:, None] - scores).sign().mean() + 1) / 2)
