"""Processes that share one job, as started by torchrun. Alone, every method is a no-op."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

from dgi.errors import DGIError

# A dead worker is noticed at once. This only bounds the wait for one that is busy with files.
_PATIENCE = timedelta(hours=6)


class ProcessGroup:
    """The workers of one job. All must make the same calls in the same order. Rank 0 leads."""

    def __init__(self, device: torch.device | None = None) -> None:
        """With a `device`, join the process group, and start it if nobody has."""
        self.rank = 0
        self.size = 1
        if device is None:
            return
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if not dist.is_initialized():
            if "RANK" not in os.environ:
                raise DGIError("distributed=True needs a process that torchrun started")
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
            atexit.register(_leave)
        self.rank = dist.get_rank()
        self.size = dist.get_world_size()

    @property
    def leads(self) -> bool:
        """Whether this member is the leader."""
        return self.rank == 0

    def from_leader[T](self, make: Callable[[], T]) -> T:
        """Return what `make` gives on the leader. If it raises a `DGIError`, all members do."""
        if self.size == 1:
            return make()
        box: list[T | DGIError | None] = [None]
        try:
            box[0] = make() if self.leads else None
        except DGIError as error:
            box[0] = error
        with _connected():
            dist.broadcast_object_list(box)
        if isinstance(box[0], DGIError):
            raise box[0]
        return box[0]  # type: ignore[return-value]

    def in_turn[T](self, make: Callable[[], T]) -> T:
        """Return what `make` gives on this member, while no other runs it."""
        for rank in range(self.size):
            if rank == self.rank:
                made = make()
            if self.size > 1:
                with _connected():
                    dist.barrier()
        return made

    def follow(self, module: torch.nn.Module) -> None:
        """Take the leader's weights and buffers."""
        if self.size > 1:
            state = self.from_leader(lambda: {k: v.cpu() for k, v in module.state_dict().items()})
            module.load_state_dict(state)

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the members."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            with _connected():
                dist.all_reduce(flat)
            means = flat.div_(self.size).split([tensor.numel() for tensor in tensors])
            for tensor, mean in zip(tensors, means, strict=True):
                tensor.copy_(mean.view_as(tensor))

    def map(self, lazy: Callable[[slice], Tensor], chunks: Sequence[slice]) -> Iterator[Tensor]:
        """Yield `lazy` of each chunk, on every member. The members take the chunks in turn."""
        if self.size == 1:
            yield from map(lazy, chunks)
            return
        # This also makes all members store, together, any table that `lazy` stores on first use.
        first_row = lazy(slice(0, 1))
        for start in range(0, len(chunks), self.size):
            turn = chunks[start : start + self.size]
            results = [
                lazy(rows).contiguous()
                if rank == self.rank
                else first_row.new_empty(rows.stop - rows.start, first_row.shape[1])
                for rank, rows in enumerate(turn)
            ]
            for rank, result in enumerate(results):
                with _connected():
                    dist.broadcast(result, rank)
            yield from results


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise DGIError(f"lost another worker: {str(error).splitlines()[0]}") from error


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()
