"""The training loop."""

from collections.abc import Iterable
from itertools import islice
from math import isfinite

import torch
from torch import nn

from dgi.errors import DGIError
from dgi.ops import recycling
from dgi.settings import Settings
from dgi.train.adam import Adam
from dgi.train.gradients import Gradients, RecordedGradients
from dgi.train.progress import progress_bar
from dgi.train.stopping import EarlyStopping


def train(
    model: nn.Module,
    batches: Iterable[object],
    settings: Settings,
    *,
    progress: bool = False,
    cuda_graph: bool = False,
) -> list[float]:
    """Minimise `model(batch)` with Adam, and return each step's loss.

    With `settings.steps` it takes exactly that many. Otherwise it stops early, and leaves the model
    with the weights that had the lowest loss.
    """
    stopping = EarlyStopping(model, settings.patience) if settings.steps is None else None
    limit = settings.max_steps if settings.steps is None else settings.steps
    gradients = RecordedGradients(model) if cuda_graph else Gradients(model)
    optimiser = Adam(model.parameters(), settings.learning_rate)
    losses: list[float] = []
    model.train()
    with torch.enable_grad(), recycling(), progress_bar(settings.steps, progress) as advance:
        for batch in islice(batches, limit):
            losses.append(loss := gradients(batch).item())
            if not isfinite(loss):
                raise DGIError(
                    f"the loss became {loss} at step {len(losses)}; "
                    "lower learning_rate, or use scaling='columns'"
                )
            if stopping and stopping.should_stop(loss):
                break
            optimiser.step()
            advance(loss)
    if stopping:
        stopping.restore()
    model.zero_grad()
    model.eval()
    return losses
