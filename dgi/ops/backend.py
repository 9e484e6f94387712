"""All that the code does differently on the CPU and on a GPU, in one table."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dgi.matrices import SPARSE_BELOW


@dataclass(frozen=True)
class Backend:
    """How to compute on one kind of device. Other code reads these, and never the device's type."""

    # Whether NumPy, SciPy and the compiled kernels can read its tensors in place.
    on_host: bool
    # Features with a smaller share of non-zeros multiply faster as sparse.
    sparse_below: float
    # A layer's memory, relative to the kernels', which store no activations.
    memory_factor: int
    # Reading a loss makes the host wait for the device, so a GPU takes several steps first.
    steps_between_reads: int
    # Sparse features are expanded up to so many values, if that gives all batches one shape.
    most_expanded_values: int
    # The share of its memory in which inference keeps edges and features for the next pass.
    kept_share: float


_CPU = Backend(
    on_host=True,
    sparse_below=SPARSE_BELOW,
    memory_factor=1,
    steps_between_reads=1,
    most_expanded_values=0,
    kept_share=0.004,
)
_ACCELERATOR = Backend(
    on_host=False,
    sparse_below=0.05,
    memory_factor=3,
    steps_between_reads=16,
    most_expanded_values=1 << 27,
    kept_share=0.15,
)


def backend_of(device: torch.device) -> Backend:
    """Return the way to compute on `device`."""
    return _CPU if device.type == "cpu" else _ACCELERATOR


def tuned(tensor: Tensor) -> bool:
    """Tell whether the compiled kernels take this tensor. Any other goes to plain torch."""
    return tensor.is_cpu and tensor.dtype == torch.float32
