"""Bounds on mutual information, and their relatives, as losses over scored pairs.

A bound has two stages because some normalise over all pairs: `reduce` turns a block of scores into
a few numbers per anchor, and `combine` turns those of all anchors into the loss. Below, p and n are
the scores of positive and negative pairs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import final

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from dgi.errors import DGIError
from dgi.mi.pairings import ABSENT, Pairs
from dgi.ops import cross_entropies


class Bound(ABC):
    """A loss over scored pairs. It has no weights: anything learned belongs to the critic."""

    @abstractmethod
    def reduce(self, pairs: Pairs) -> tuple[Tensor, ...]:
        """Return the statistics of one block of anchors, each of shape [block]."""

    @abstractmethod
    def combine(self, *statistics: Tensor) -> Tensor:
        """Return the loss, from the statistics of all anchors."""

    def estimator(self) -> Bound:
        """Return the bound whose loss is minus the information, for scores that this trained."""
        raise DGIError(f"{type(self).__name__} does not estimate mutual information")


class Averaged(Bound):
    """It reduces each anchor to a loss and a count, so a block's gradient needs no other block."""

    @final
    def combine(self, *statistics: Tensor) -> Tensor:
        return _mean(*statistics)


class JensenShannon(Bound):
    """The loss is mean softplus(-p) + mean softplus(n): cross-entropy with balanced classes."""

    def reduce(self, pairs: Pairs) -> tuple[Tensor, ...]:
        missed = pairs.sum_positive(softplus(-pairs.positive))
        return missed, pairs.positive_count, softplus(pairs.negative).sum(1), pairs.negative_count

    def combine(self, *statistics: Tensor) -> Tensor:
        missed, positives, fooled, negatives = statistics
        return _mean(missed, positives) + _mean(fooled, negatives)

    def estimator(self) -> Bound:
        return NWJ(offset=0)


@dataclass
class SMILE(JensenShannon):
    """Trains as Jensen-Shannon, and estimates as Donsker-Varadhan with n clipped to ±`clip`."""

    clip: float = 5.0

    def estimator(self) -> Bound:
        return DonskerVaradhan(self.clip)


class NCE(Averaged):
    """The loss is [sum softplus(log k - p) + sum softplus(n - log k)] / positives.

    k is an anchor's negatives per positive, so that scores tend to the log density ratio.
    """

    def reduce(self, pairs: Pairs) -> tuple[Tensor, ...]:
        log_k = (pairs.negative_count.clamp(min=1) / pairs.positive_count.clamp(min=1)).log()
        missed = pairs.sum_positive(softplus(log_k[:, None] - pairs.positive))
        return missed + softplus(pairs.negative - log_k[:, None]).sum(1), pairs.positive_count

    def estimator(self) -> Bound:
        return NWJ(offset=0)


class InfoNCE(Averaged):
    """The loss is logsumexp(p and n) - mean p, averaged over the anchors that have a positive."""

    def reduce(self, pairs: Pairs) -> tuple[Tensor, ...]:
        counted = pairs.positive_count.clamp(max=1)
        if pairs.target is not None:  # the same, in far fewer passes over the scores
            return cross_entropies(pairs.compared, pairs.target), counted
        mean_positive = pairs.sum_positive(pairs.positive) / pairs.positive_count.clamp(min=1)
        return (pairs.compared.logsumexp(1) - mean_positive) * counted, counted

    def estimator(self) -> Bound:
        return _CentredInfoNCE()


class _CentredInfoNCE(InfoNCE):
    """InfoNCE less the log of the number of candidates."""

    def reduce(self, pairs: Pairs) -> tuple[Tensor, ...]:
        if (pairs.positive_count > 1).any():
            raise DGIError("InfoNCE estimates mutual information only with one positive per anchor")
        losses, counted = super().reduce(pairs)
        return losses - pairs.negative_count.log1p() * counted, counted


@dataclass
class DonskerVaradhan(Bound):
    """The loss is log mean exp(n) - mean p, with n clipped to ±`clip`."""

    clip: float = inf

    def reduce(self, pairs: Pairs) -> tuple[Tensor, ...]:
        negative = pairs.negative
        if self.clip < inf:
            negative = negative.clamp(-self.clip, self.clip).where(negative > ABSENT, ABSENT)
        return _moments(pairs, negative)

    def combine(self, *statistics: Tensor) -> Tensor:
        mean_positive, log_mean_exp = _pool_moments(*statistics)
        return log_mean_exp - mean_positive

    def estimator(self) -> Bound:
        return self


@dataclass
class NWJ(Bound):
    """Nguyen-Wainwright-Jordan's loss is mean exp(n - 1) - mean p, lowest at scores 1 + log ratio.

    `offset` replaces that 1 for scores that tend to another constant plus the log ratio.
    """

    offset: float = 1.0

    def reduce(self, pairs: Pairs) -> tuple[Tensor, ...]:
        return _moments(pairs, pairs.negative)

    def combine(self, *statistics: Tensor) -> Tensor:
        mean_positive, log_mean_exp = _pool_moments(*statistics)
        return (log_mean_exp - self.offset).exp() - (mean_positive - self.offset + 1)

    def estimator(self) -> Bound:
        return self


@dataclass
class HingeRank(Averaged):
    """A positive's loss is the sum of max(0, `margin` - p + n) over its anchor's negatives.

    These are averaged. With `first_violator`, a sum stops at its first term above zero, in the
    candidates' order.
    """

    margin: float = 0.1
    first_violator: bool = False

    def reduce(self, pairs: Pairs) -> tuple[Tensor, ...]:
        limit = (pairs.positive - self.margin).contiguous()  # a negative above this is a violator
        negative = pairs.negative
        # Binary search serves many positives without a positives-by-negatives matrix.
        if self.first_violator:
            first = torch.searchsorted(negative.detach().cummax(1).values, limit, right=True)
            losses = (negative.gather(1, first.clamp(max=negative.shape[1] - 1)) - limit).relu()
        elif limit.shape[1] == 1:
            losses = (negative - limit).relu().sum(1, keepdim=True)
        else:
            falling = negative.sort(1, descending=True).values
            violators = torch.searchsorted(-falling, -limit)
            losses = pad(falling.cumsum(1), (1, 0)).gather(1, violators) - violators * limit
        return pairs.sum_positive(losses), pairs.positive_count


class Attraction(Averaged):
    """The loss is -mean p, without negatives. On `Distance` it is least squares: fix one side."""

    def reduce(self, pairs: Pairs) -> tuple[Tensor, ...]:
        return -pairs.sum_positive(pairs.positive), pairs.positive_count


def _mean(totals: Tensor, counts: Tensor) -> Tensor:
    return totals.sum() / counts.sum().clamp(min=1)


def _moments(pairs: Pairs, negative: Tensor) -> tuple[Tensor, ...]:
    total = pairs.sum_positive(pairs.positive)
    return total, pairs.positive_count, negative.logsumexp(1), pairs.negative_count


def _pool_moments(*statistics: Tensor) -> tuple[Tensor, Tensor]:
    totals, positives, log_sums, negatives = statistics
    return _mean(totals, positives), log_sums.logsumexp(0) - negatives.sum().log()


BOUNDS: dict[str, Callable[[], Bound]] = {
    "jensen-shannon": JensenShannon,
    "nce": NCE,
    "infonce": InfoNCE,
    "nwj": NWJ,
    "donsker-varadhan": DonskerVaradhan,
    "smile": SMILE,
    "hinge": HingeRank,
}
