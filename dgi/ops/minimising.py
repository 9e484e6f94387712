"""L-BFGS for several smooth problems at once. torch's own first imports its compiler (2 s)."""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

_HISTORY = 20
_SUFFICIENT_DECREASE = 1e-4
_SHRINK = 0.3

# Takes the numbers of some problems and a point for each, and returns each one's loss, from 0 up.
type Losses = Callable[[Tensor, Tensor], Tensor]


def minimise(losses: Losses, start: Tensor, evaluations: int, tolerance: float) -> Tensor:
    """Return a minimum for each row of `start`, [problems, unknowns].

    A problem drops out once a step promises to gain under the share `tolerance` of its first loss.
    """
    points = start.clone()
    active = torch.arange(len(points))
    values, gradients = _evaluated(losses, active, points)
    searches = [_Search(*state) for state in zip(values, gradients, strict=True)]
    for _ in range(evaluations):
        active = torch.tensor([n for n, one in enumerate(searches) if one.promises(tolerance)])
        if not len(active):
            break
        trials = points[active] + torch.stack([searches[number].step for number in active])
        results = zip(active, trials, *_evaluated(losses, active, trials), strict=True)
        for number, trial, value, gradient in results:
            if searches[number].accepts(value, gradient):
                points[number] = trial
    return points


def _evaluated(losses: Losses, active: Tensor, points: Tensor) -> tuple[list[float], Tensor]:
    with torch.enable_grad():
        leaf = points.detach().requires_grad_()
        values = losses(active, leaf)
        return values.tolist(), torch.autograd.grad(values.sum(), leaf)[0]


class _Search:
    """One problem's state, and the `step` to try next."""

    def __init__(self, value: float, gradient: Tensor) -> None:
        self.first_value = value
        self.value = value
        self.gradient = gradient
        self.history: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=_HISTORY)
        # The first step need not promise more than the whole loss.
        self.step = -gradient * min(1, value / max(float(gradient @ gradient), 1e-30))

    def promises(self, tolerance: float) -> bool:
        """Tell whether the next step is worth trying."""
        slack = tolerance if len(self.history) > 1 else 1e-7  # the curvature is not yet known
        return -float(self.gradient @ self.step) > slack * self.first_value

    def accepts(self, value: float, gradient: Tensor) -> bool:
        """Take the result of trying `step`. Tell whether it is kept, and plan the next."""
        if not value <= self.value + _SUFFICIENT_DECREASE * float(self.gradient @ self.step):
            self.step = self.step * _SHRINK
            return False
        change = gradient - self.gradient
        curvature = float(change @ self.step)
        self.value = value
        self.gradient = gradient
        if curvature > 0:
            self.history.append((self.step, change, curvature))
            self.step = self._direction()
        else:  # the loss bends down here, so go on, and further
            self.step = -gradient * (2 * self.step.norm() / gradient.norm().clamp(min=1e-30))
        return True

    def _direction(self) -> Tensor:
        """Return minus the gradient, times the inverse Hessian that the history implies."""
        direction = -self.gradient
        shares = []
        for step, change, curvature in reversed(self.history):
            shares.append(float(step @ direction) / curvature)
            direction.sub_(change, alpha=shares[-1])
        _, change, curvature = self.history[-1]
        direction *= curvature / float(change @ change)
        for (step, change, curvature), share in zip(self.history, shares[::-1], strict=True):
            direction.add_(step, alpha=share - float(change @ direction) / curvature)
        return direction
