"""DeViSE (Frome et al., NIPS 2013)."""

import torch
from torch import Tensor, nn

from dgi.methods.method import Method
from dgi.mi import Contrast, Dot, Infomax, Targets
from dgi.ops import matmul, unit


class LabelEmbedding(Method):
    """Maps an input nearer to its own label's vector than to the others'.

    `labels` are unit vectors. With `learn_labels`, they move too, as in WSABIE (Weston et al.,
    2011).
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

    def directions(self, inputs: Tensor) -> Tensor:
        """Return inputs, [items, features], as the map reads them: centred, and of length 1."""
        return unit(inputs - self.centre)

    def project(self, inputs: Tensor) -> Tensor:
        """Map inputs, [items, features], into the labels' space, [items, dim]."""
        return matmul(self.directions(inputs), self.weight)

    def contrast(self, batch: tuple[Tensor, Tensor]) -> Contrast:
        """Set each input's own label against the others. `batch` has `directions` and targets."""
        directions, targets = batch
        labels = unit(self.labels) if self.labels.requires_grad else self.labels
        if getattr(self.infomax.bound, "first_violator", False):  # it must be a random one
            order = torch.randperm(len(labels), device=targets.device)
            labels = labels.index_select(0, order)
            targets = order.argsort()[targets]
        if type(self.infomax.critic) is Dot and len(labels) < len(directions):
            # A dot product is the same on either side of the map, so the fewer rows cross it.
            return Contrast(directions, matmul(labels, self.weight.T), Targets(targets))
        return Contrast(matmul(directions, self.weight), labels, Targets(targets))
