"""torch's fused Adam, called directly: `torch.optim.Adam` first imports the compiler (1.5 s)."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        self.learning_rate = learning_rate
        self.state = [
            (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros((), dtype=torch.float32))
            for p in parameters
            if p.requires_grad
        ]

    @torch.no_grad()
    def step(self) -> None:
        active = [(p, p.grad, *rest) for p, *rest in self.state if p.grad is not None]
        parameters, gradients, means, squares, steps = map(list, zip(*active, strict=True))
        adam(
            parameters,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
