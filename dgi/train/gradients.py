"""A step's forward and backward pass, run as usual or replayed from a CUDA graph."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_WARM_UP_STEPS = 3


class Gradients:
    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.parameters = list(model.parameters())

    def __call__(self, batches: Iterable[object], count: int) -> Tensor:
        """Set every parameter's `grad` to its mean over so many batches, and return the loss's."""
        for parameter in self.parameters:
            parameter.grad = None
        losses = []
        for batch in batches:
            loss: Tensor = self.model(batch) if count == 1 else self.model(batch) / count
            loss.backward()
            losses.append(loss.detach())
        return sum(losses[1:], losses[0])


class RecordedGradients(Gradients):
    """Launches a whole step at once. The batch must stay the same, and no part may use the host."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__(model)
        self.steps = 0
        self.stream = torch.cuda.Stream(self.parameters[0].device)
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self, batches: Iterable[object], count: int) -> Tensor:
        self.steps += 1
        with torch.cuda.device(self.stream.device):
            if self.steps <= _WARM_UP_STEPS:
                # Libraries and cached transposes set themselves up here, on the recording stream.
                self.stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self.stream):
                    loss = super().__call__(batches, count)
                torch.cuda.current_stream().wait_stream(self.stream)
                return loss
            if self.steps == _WARM_UP_STEPS + 1:
                with torch.cuda.graph(self.graph, stream=self.stream):
                    self.loss = super().__call__(batches, count)
            self.graph.replay()
        return self.loss
