"""The training loop, which stops early on the training loss and so needs no labels."""

from collections.abc import Callable
from math import inf, isfinite

import torch
from torch import Tensor, nn

from dgi.devices import seed_torch
from dgi.errors import DGIError
from dgi.ops import backend_of, recycling
from dgi.settings import Training
from dgi.train.checkpoint import Checkpoint
from dgi.train.distributed import ProcessGroup
from dgi.train.progress import progress_bar
from dgi.train.step import Adam, Gradients, RecordedGradients
from dgi.train.stopping import BestWeights


def train(
    model: nn.Module,
    batches: Callable[[int], object],
    settings: Training,
    *,
    progress: bool = False,
    cuda_graph: bool = False,
    workers: ProcessGroup | None = None,
    checkpoint: Checkpoint | None = None,
) -> list[float]:
    """Minimise `model(batches(number))` with Adam, and return each step's loss.

    With `settings.steps` it takes exactly that many. Otherwise it stops early, and leaves the model
    with the weights that had the lowest loss. A step averages `settings.accumulate` batches from
    each of the `workers`.
    """
    workers = workers or ProcessGroup()
    workers.follow(model)
    run = _Run(model, settings)
    if checkpoint and checkpoint.state:
        run.resume(checkpoint.state)
    gradients = RecordedGradients(model) if cuda_graph else Gradients(model)
    count = settings.accumulate
    model.train()
    bar = progress_bar(settings.steps, progress and workers.leads, len(run.losses))
    with torch.enable_grad(), recycling(), bar as advance:
        while not run.finished:
            first = (run.steps * workers.size + workers.rank) * count
            if not workers.leads:  # only the leader's random state is in a checkpoint
                seed_torch(hash((settings.seed, first)), run.device)
            loss = gradients(map(batches, range(first, first + count)), count)
            workers.average([loss, *(p.grad for p in gradients.parameters if p.grad is not None)])
            run.step(loss)
            if not run.must_read:
                continue
            for value in run.read():
                advance(value)
            if checkpoint and workers.leads and (checkpoint.due or run.finished):
                checkpoint.save(run.state())
    run.best.restore()
    workers.follow(model)  # batch norm's statistics are each member's own
    model.zero_grad()
    model.eval()
    return run.losses


class _Run:
    """All that changes from step to step: the weights, Adam's state and the losses so far."""

    def __init__(self, model: nn.Module, settings: Training) -> None:
        self.model = model
        self.settings = settings
        self.device = next(model.parameters()).device
        self.optimiser = Adam(model.parameters(), settings.learning_rate)
        self.limit = settings.max_steps if settings.steps is None else settings.steps
        self.losses: list[float] = []
        # A fixed number of steps turns early stopping off, so that no weights need be remembered.
        self.patience = settings.patience if settings.steps is None else inf
        weights = list(model.state_dict().values()) if settings.steps is None else []
        self.best = BestWeights(weights, self.patience, self.device)
        self.unread: list[Tensor] = []  # the losses of the latest steps, still on the device
        self.lowest_loss = inf
        self.steps_since_lowest = 0

    @property
    def finished(self) -> bool:
        """Whether the steps are used up, or the loss has stopped falling."""
        return len(self.losses) >= self.limit or self.steps_since_lowest >= self.patience

    @property
    def steps(self) -> int:
        """The number of steps taken."""
        return len(self.losses) + len(self.unread)

    @property
    def must_read(self) -> bool:
        """Whether it is time to `read` the losses."""
        most_unread = backend_of(self.device).steps_between_reads
        return len(self.unread) >= most_unread or self.steps >= self.limit

    def step(self, loss: Tensor) -> None:
        """Note the loss of the present weights, and then update them from their gradients."""
        if self.settings.schedule == "linear":
            left = 1 - self.steps / self.limit
            self.optimiser.learning_rate = self.settings.learning_rate * left
        self.best.consider(loss)
        self.optimiser.step()
        self.unread.append(loss)

    def read(self) -> list[float]:
        """Record and return the unread losses, up to the step at which the run was finished."""
        known = len(self.losses)
        for loss in torch.stack(self.unread).tolist():
            if self.finished:
                break
            self._record(loss)
            if not isfinite(loss):
                raise DGIError(
                    f"the loss became {loss} at step {len(self.losses)}; "
                    "lower learning_rate, or scale the inputs down"
                )
        self.unread.clear()
        return self.losses[known:]

    def state(self) -> dict[str, Tensor]:
        """Return the tensors that a checkpoint holds, by name."""
        state = self._tensors() | {"random.cpu": torch.get_rng_state()}
        if self.device.type == "cuda":
            state["random.cuda"] = torch.cuda.get_rng_state(self.device)
        return state | {"losses": torch.tensor(self.losses, dtype=torch.float64)}

    def resume(self, state: dict[str, Tensor]) -> None:
        """Go on from what `state` returned."""
        tensors = self._tensors()
        if any(name not in state or state[name].shape != t.shape for name, t in tensors.items()):
            raise DGIError("the checkpoint's weights do not fit the model")
        for name, tensor in tensors.items():
            tensor.copy_(state[name])
        for loss in state["losses"].tolist():
            self._record(loss)
        self.best.resume(self.lowest_loss, self.steps_since_lowest)
        torch.set_rng_state(state["random.cpu"])
        if self.device.type == "cuda" and "random.cuda" in state:
            torch.cuda.set_rng_state(state["random.cuda"], self.device)

    def _record(self, loss: float) -> None:
        self.losses.append(loss)
        self.steps_since_lowest = 0 if loss < self.lowest_loss else self.steps_since_lowest + 1
        self.lowest_loss = min(self.lowest_loss, loss)

    def _tensors(self) -> dict[str, Tensor]:
        adam = [tensor for _, *moments in self.optimiser.state for tensor in moments]
        tensors = {f"model.{name}": tensor for name, tensor in self.model.state_dict().items()}
        tensors |= {f"adam.{n}": tensor for n, tensor in enumerate(adam)}
        return tensors | {f"best.{n}": tensor for n, tensor in enumerate(self.best.best)}
