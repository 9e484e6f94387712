"""The training loop."""

from collections.abc import Callable
from math import isfinite

import torch
from torch import Tensor, nn

from dgi.devices import seed_torch
from dgi.errors import DGIError
from dgi.ops import recycling
from dgi.settings import Training
from dgi.train.adam import Adam
from dgi.train.checkpoint import Checkpoint
from dgi.train.distributed import ProcessGroup
from dgi.train.gradients import Gradients, RecordedGradients
from dgi.train.progress import progress_bar
from dgi.train.stopping import EarlyStopping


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
    saving = checkpoint if workers.leads else None
    gradients = RecordedGradients(model) if cuda_graph else Gradients(model)
    count = settings.accumulate
    model.train()
    bar = progress_bar(settings.steps, progress and workers.leads, len(run.losses))
    with torch.enable_grad(), recycling(), bar as advance:
        while not run.finished:
            first = (len(run.losses) * workers.size + workers.rank) * count
            if not workers.leads:  # only the leader's random state is in a checkpoint
                seed_torch(hash((settings.seed, first)), run.device)
            loss = gradients(map(batches, range(first, first + count)), count)
            workers.average([loss, *(p.grad for p in gradients.parameters if p.grad is not None)])
            run.step(loss.item())
            advance(run.losses[-1])
            if saving and (saving.due or run.finished):
                saving.save(run.state())
    if run.stopping:
        run.stopping.restore()
    workers.follow(model)  # batch norm's statistics are each member's own
    model.zero_grad()
    model.eval()
    return run.losses


class _Run:
    """All that changes from step to step."""

    def __init__(self, model: nn.Module, settings: Training) -> None:
        self.model, self.device, self.settings = model, next(model.parameters()).device, settings
        self.optimiser = Adam(model.parameters(), settings.learning_rate)
        self.stopping = EarlyStopping(model, settings.patience) if settings.steps is None else None
        self.limit = settings.max_steps if settings.steps is None else settings.steps
        self.losses: list[float] = []

    @property
    def finished(self) -> bool:
        return len(self.losses) >= self.limit or bool(self.stopping and self.stopping.stopped)

    def step(self, loss: float) -> None:
        self.losses.append(loss)
        if not isfinite(loss):
            raise DGIError(
                f"the loss became {loss} at step {len(self.losses)}; "
                "lower learning_rate, or scale the inputs down"
            )
        if self.stopping:
            self.stopping.observe(loss)
        if self.settings.schedule == "linear":
            left = 1 - (len(self.losses) - 1) / self.limit
            self.optimiser.learning_rate = self.settings.learning_rate * left
        self.optimiser.step()

    def state(self) -> dict[str, Tensor]:
        random = {"random.cpu": torch.get_rng_state()}
        if self.device.type == "cuda":
            random["random.cuda"] = torch.cuda.get_rng_state(self.device)
        return self._tensors() | random | {"losses": torch.tensor(self.losses, dtype=torch.float64)}

    def resume(self, state: dict[str, Tensor]) -> None:
        tensors = self._tensors()
        if any(name not in state or state[name].shape != t.shape for name, t in tensors.items()):
            raise DGIError("the checkpoint's weights do not fit the model")
        for name, tensor in tensors.items():
            tensor.copy_(state[name])
        self.losses = state["losses"].tolist()
        if self.stopping:
            for loss in self.losses:
                self.stopping.count(loss)
        torch.set_rng_state(state["random.cpu"])
        if self.device.type == "cuda" and "random.cuda" in state:
            torch.cuda.set_rng_state(state["random.cuda"], self.device)

    def _tensors(self) -> dict[str, Tensor]:
        moments = [tensor for _, *own in self.optimiser.state for tensor in own]
        lists = {"adam": moments, "best": self.stopping.best if self.stopping else []}
        numbered = {f"{name}.{n}": t for name, some in lists.items() for n, t in enumerate(some)}
        return {f"model.{name}": t for name, t in self.model.state_dict().items()} | numbered
