"""The one training loop, its checkpoints, and the devices and workers that it runs on."""

from dgi.train.checkpoint import Checkpoint
from dgi.train.devices import fits, pick_device, seeded
from dgi.train.loop import train
from dgi.train.progress import counting
from dgi.train.team import Team

__all__ = ["Checkpoint", "Team", "counting", "fits", "pick_device", "seeded", "train"]
