"""DeViSE (Frome et al., NIPS 2013)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from dgi.methods.method import Method
from dgi.mi import Contrast, Infomax, Targets
from dgi.ops import matmul


class LabelEmbedding(Method):
    """Maps an input nearer to its own label's vector than to the others'.

    With `learn_labels`, the vectors move too, as in WSABIE (Weston et al., 2011).
    """

    centre: Tensor

    def __init__(
        self, centre: Tensor, labels: Tensor, infomax: Infomax, learn_labels: bool = False
    ) -> None:
        super().__init__(infomax)
        self.register_buffer("centre", centre)
        # From zero, so that directions which no seen label uses stay empty.
        self.weight = nn.Parameter(labels.new_zeros(len(centre), labels.shape[1]))
        self.labels = nn.Parameter(labels.clone(), requires_grad=learn_labels)

    def project(self, inputs: Tensor) -> Tensor:
        """Map inputs, [items, features], into the labels' space, [items, dim]."""
        return matmul(normalize(inputs - self.centre), self.weight)

    def contrast(self, batch: tuple[Tensor, Tensor]) -> Contrast:
        inputs, targets = batch
        # In a new order each time, since a loss may stop at the first label that violates it.
        order = torch.randperm(len(self.labels), device=targets.device)
        labels = normalize(self.labels.index_select(0, order))
        return Contrast(self.project(inputs), labels, Targets(order.argsort()[targets]))
