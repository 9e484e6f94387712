"""The one training loop, its checkpoints, and the workers that share it."""

from dgi.train.checkpoint import Checkpoint
from dgi.train.distributed import ProcessGroup
from dgi.train.loop import train
from dgi.train.progress import counting

__all__ = ["Checkpoint", "ProcessGroup", "counting", "train"]
