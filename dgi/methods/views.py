"""Contrasts for your own encoder and loop, which need no module of their own."""

import torch
from torch import Tensor

from dgi.mi import Contrast, Groups


def same_label(vectors: Tensor, labels: Tensor) -> Contrast:
    """Pair the vectors, [items, dim], whose labels agree.

    With a cosine critic and InfoNCE, this is supervised contrastive learning (Khosla et al., 2020).
    """
    return Contrast(vectors, vectors, Groups(labels, labels, skip_self=True))


def two_views(one: Tensor, other: Tensor) -> Contrast:
    """Pair row i of both views. A cosine critic and InfoNCE give NT-Xent (Chen et al., 2020)."""
    return same_label(torch.cat([one, other]), torch.arange(len(one), device=one.device).repeat(2))


def parts_and_wholes(patches: Tensor, owners: Tensor) -> Contrast:
    """Pair each sentence's mean with its own patches. `owners` numbers each patch's sentence.

    With Jensen-Shannon, this is Info-Sentence-BERT (Zhang et al., 2020).
    """
    sentences, places, sizes = owners.unique(return_inverse=True, return_counts=True)
    sums = patches.new_zeros(len(sentences), patches.shape[1]).index_add(0, places, patches)
    return Contrast(sums / sizes[:, None], patches, Groups(sentences, owners))
