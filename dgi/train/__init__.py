"""The one training loop, and the devices that it runs on."""

from dgi.train.devices import pick_device, seeded
from dgi.train.loop import train

__all__ = ["pick_device", "seeded", "train"]
