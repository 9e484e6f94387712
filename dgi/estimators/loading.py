"""From a model file back to an estimator."""

from typing import Any

import torch
from torch import Tensor

from dgi.errors import DGIError
from dgi.estimators.base import ESTIMATORS, Record
from dgi.io import read_model
from dgi.io.atomic import PathLike
from dgi.settings import CUSTOM, NEEDED_PARTS, PARTS
from dgi.train import seeded


def load(
    path: PathLike,
    *,
    device: str | torch.device = "auto",
    progress: bool = True,
    distributed: bool = False,
    **parts: Any,
) -> Any:
    """Open a saved model of any kind.

    The file holds weights and no code. If the model has an encoder of your own, or another part of
    yours with weights, pass a like one (`encoder=...`) to take them.
    """
    record, tensors = read_model(path)
    if "checkpoint" in record:
        raise DGIError(f"{path} is a checkpoint, not a model; resume from it, and save the result")
    running = {"device": device, "progress": progress, "distributed": distributed}
    return restored(str(path), record, tensors, parts, running)


def restored(
    path: str, record: Record, tensors: dict[str, Tensor], parts: Record, running: Record
) -> Any:
    """The estimator whose `state()` this is."""
    try:
        saved = dict(record["settings"])
        if record["estimator"] not in ESTIMATORS:
            raise DGIError(f"{path} holds a {record['estimator']!r}; upgrade dgi to read it")
        custom = [kind for kind in PARTS if saved.get(kind) == CUSTOM]
        # A DGI within DeViSE takes, and checks, any other parts.
        inner = {kind: parts.pop(kind) for kind in parts.keys() - custom}
        if inner and "settings" not in record.get("backbone", ()):
            raise DGIError(f"{path} was not saved with a {min(inner)} of your own")
        for kind in custom:
            weighty = any(name.startswith((f"{kind}.", f"infomax.{kind}.")) for name in tensors)
            if kind not in parts and (weighty or kind in NEEDED_PARTS):
                raise DGIError(
                    f"{path} has your own {kind}; open it with dgi.load(path, {kind}=...)"
                )
        estimator = ESTIMATORS[record["estimator"]](**running | saved | parts)
        with seeded(0, estimator.device):  # leaves the caller's random state alone
            model = estimator._restore(record | {"inner parts": inner}, tensors)
        model.load_state_dict(tensors)
    except (KeyError, TypeError) as error:
        raise DGIError(f"{path} is damaged: cannot read {error}") from error
    except RuntimeError as error:
        detail = " ".join(str(error).split())
        raise DGIError(f"the weights in {path} do not fit the model: {detail}") from error
    estimator.model_, estimator.losses_ = model.to(estimator.device).eval(), []
    return estimator
