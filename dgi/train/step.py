"""Taking a step: the forward and backward pass, and then Adam's update."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

_WARM_UP_STEPS = 2


class Gradients:
    """Runs a step's forward and backward pass."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.parameters = list(model.parameters())

    def __call__(self, batches: Iterable[object], count: int) -> Tensor:
        """Set each parameter's `grad` to its mean over `count` batches. Return the mean loss."""
        for parameter in self.parameters:
            parameter.grad = None
        losses = []
        for batch in batches:
            loss: Tensor = self.model(batch) if count == 1 else self.model(batch) / count
            loss.backward()
            losses.append(loss.detach())
        return sum(losses[1:], losses[0])


class RecordedGradients(Gradients):
    """Replays a step from a CUDA graph. The batch must not change, and no part may use the host."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__(model)
        self.steps = 0
        self.stream = torch.cuda.Stream(self.parameters[0].device)
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self, batches: Iterable[object], count: int) -> Tensor:
        self.steps += 1
        with torch.cuda.device(self.stream.device):
            if self.steps <= _WARM_UP_STEPS:
                # Libraries and cached transposes set themselves up here.
                with self._on_recording_stream():
                    return super().__call__(batches, count)
            if self.steps == _WARM_UP_STEPS + 1:
                # `torch.cuda.graph` would first empty the caches, which outlasts a small fit.
                with self._on_recording_stream():
                    self.graph.capture_begin(capture_error_mode="thread_local")
                    try:
                        self.loss = super().__call__(batches, count)
                    finally:
                        self.graph.capture_end()
            self.graph.replay()
        return self.loss.clone()

    @contextmanager
    def _on_recording_stream(self) -> Iterator[None]:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            yield
        torch.cuda.current_stream().wait_stream(self.stream)


class Adam:
    """Calls torch's fused Adam directly: `torch.optim.Adam` first imports the compiler (1.5 s)."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        self.learning_rate = learning_rate
        # Each parameter, its gradient's running mean and mean square, and its number of steps.
        self.state = [
            (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros((), dtype=torch.float32))
            for p in parameters
            if p.requires_grad
        ]

    @torch.no_grad()
    def step(self) -> None:
        """Update each parameter that has a gradient."""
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
