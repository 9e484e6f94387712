"""Which anchor-candidate pairs are positive, which are negative, and which are not compared."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from dgi.errors import DGIError

# Stands in for a score that must not count. It is finite so that a row of them has no NaN gradient.
ABSENT = -1e30


@dataclass
class Pairs:
    """The scores of a block of anchors, sorted out for a bound. Fields have a row per anchor."""

    compared: Tensor  # positives and negatives together, ABSENT elsewhere
    positive: Tensor  # holds the positives; reduce it with `sum_positive`
    make_negative: Callable[[], Tensor]
    positive_count: Tensor
    negative_count: Tensor
    positive_mask: Tensor | None = None
    target: Tensor | None = None  # where in `compared` the positive is, if there is always one

    @cached_property
    def negative(self) -> Tensor:
        """The negatives, ABSENT elsewhere. Made on demand: InfoNCE can do without the copy."""
        return self.make_negative()

    def sum_positive(self, values: Tensor) -> Tensor:
        """Sum `values`, which are shaped like `positive`, over each anchor's positives."""
        masked = values if self.positive_mask is None else values.where(self.positive_mask, 0)
        return masked.sum(1)


class Pairing(ABC):
    """Says which pairs of an anchor and a candidate are positive, and which are negative."""

    @abstractmethod
    def check(self, anchors: int, candidates: int) -> None:
        """Fail unless this pairing describes so many anchors and candidates."""

    @abstractmethod
    def split(self, scores: Tensor, rows: slice) -> Pairs:
        """Sort out `scores`, [block, candidates], which belong to the anchors `rows`."""


@dataclass(frozen=True)
class Noise(Pairing):
    """For every anchor, the first `real` candidates are positive and the rest are noise."""

    real: int

    def check(self, anchors: int, candidates: int) -> None:
        if not 0 < self.real < candidates:
            raise DGIError(f"{self.real} real candidates of {candidates} leave nothing to contrast")

    def split(self, scores: Tensor, rows: slice) -> Pairs:
        counts = (self.real, scores.shape[1] - self.real)
        real, noise = scores.split_with_sizes(counts, 1)
        return Pairs(scores, real, lambda: noise, *_for_each_anchor(scores, *counts))


@dataclass(frozen=True)
class Targets(Pairing):
    """Candidate `index[i]` is the one positive of anchor `i`, and all others are negative."""

    index: Tensor

    def check(self, anchors: int, candidates: int) -> None:
        _require_length("index", self.index, anchors)
        if candidates < 2:
            raise DGIError("one candidate leaves nothing to contrast")

    def split(self, scores: Tensor, rows: slice) -> Pairs:
        index = self.index[rows, None].long()
        make_negative = partial(scores.scatter, 1, index, ABSENT)
        counts = _for_each_anchor(scores, 1, scores.shape[1] - 1)
        return Pairs(scores, scores.gather(1, index), make_negative, *counts, target=index[:, 0])


@dataclass(frozen=True)
class Groups(Pairing):
    """A pair is positive when its group ids agree, and otherwise negative.

    Candidates flagged in `noise` are never positive. `scopes`, ids for anchors and for candidates,
    limits comparison to pairs whose ids agree. `skip_self` leaves out anchor i with candidate i.
    """

    anchors: Tensor
    candidates: Tensor
    noise: Tensor | None = None
    scopes: tuple[Tensor, Tensor] | None = None
    skip_self: bool = False

    def check(self, anchors: int, candidates: int) -> None:
        for pair in filter(None, [(self.anchors, self.candidates), self.scopes]):
            _require_length("the anchors' ids", pair[0], anchors)
            _require_length("the candidates' ids", pair[1], candidates)
        if self.noise is not None:
            _require_length("noise", self.noise, candidates)

    def split(self, scores: Tensor, rows: slice) -> Pairs:
        positive = self.anchors[rows, None] == self.candidates
        if self.noise is not None:
            positive &= self.noise.logical_not()
        negative = ~positive
        if self.scopes is not None or self.skip_self:
            compared = torch.ones_like(positive)
            if self.scopes is not None:
                compared &= self.scopes[0][rows, None] == self.scopes[1]
            if self.skip_self:
                compared.diagonal(rows.start).fill_(False)
            positive &= compared
            negative &= compared
            scores = scores.where(compared, ABSENT)
        counts = (positive.sum(1).to(scores.dtype), negative.sum(1).to(scores.dtype))
        return Pairs(scores, scores, lambda: scores.where(negative, ABSENT), *counts, positive)


def _for_each_anchor(scores: Tensor, positives: int, negatives: int) -> tuple[Tensor, Tensor]:
    block = scores.shape[:1]
    return scores.new_full(block, positives), scores.new_full(block, negatives)


def _require_length(name: str, ids: Tensor, length: int) -> None:
    if ids.shape != (length,):
        raise DGIError(f"{name} must have shape [{length}], not {list(ids.shape)}")
