"""A step's forward and backward pass, run as usual or replayed from a CUDA graph."""

import torch
from torch import Tensor, nn

_WARM_UP_STEPS = 3


class Gradients:
    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.parameters = list(model.parameters())

    def __call__(self, batch: object) -> Tensor:
        """Set every parameter's `grad` for this batch, and return the loss."""
        for parameter in self.parameters:
            parameter.grad = None
        loss: Tensor = self.model(batch)
        loss.backward()
        return loss.detach()


class RecordedGradients(Gradients):
    """Launches a whole step at once. The batch must stay the same, and no part may use the host."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__(model)
        self.steps = 0
        self.stream = torch.cuda.Stream(self.parameters[0].device)
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self, batch: object) -> Tensor:
        self.steps += 1
        with torch.cuda.device(self.stream.device):
            if self.steps <= _WARM_UP_STEPS:
                # Libraries and cached transposes set themselves up here, on the recording stream.
                self.stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self.stream):
                    loss = super().__call__(batch)
                torch.cuda.current_stream().wait_stream(self.stream)
                return loss
            if self.steps == _WARM_UP_STEPS + 1:
                with torch.cuda.graph(self.graph, stream=self.stream):
                    self.loss = super().__call__(batch)
            self.graph.replay()
        return self.loss
