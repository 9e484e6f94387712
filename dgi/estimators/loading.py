"""From a model file back to an estimator."""

from typing import Any

import torch
from torch import Tensor

import dgi
from dgi.devices import seeded
from dgi.errors import DGIError
from dgi.estimators.base import ESTIMATORS
from dgi.isolation import isolated
from dgi.settings import CUSTOM, NEEDED_PARTS, PARTS
from dgi.storage.model_file import read_model
from dgi.typing import PathLike, Record


@isolated
def load(
    path: PathLike,
    *,
    device: str | torch.device = "auto",
    progress: bool = True,
    distributed: bool = False,
    **parts: object,
) -> Any:
    """Open a saved model, and return the fitted estimator, of whichever class the file names.

    The file holds weights and no code. If the model has an encoder of your own, or another part of
    yours with weights, pass a like one (`encoder=...`) to take them.
    """
    record, tensors = read_model(path)
    if "checkpoint" in record:
        raise DGIError(f"{path} is a checkpoint, not a model; resume from it, and save the result")
    run_options = {"device": device, "progress": progress, "distributed": distributed}
    return restored(str(path), record, tensors, parts, run_options)


def restored(
    path: str, record: Record, tensors: dict[str, Tensor], parts: Record, run_options: Record
) -> Any:
    """Return the estimator whose `state()` this is. Errors call it `path`."""
    try:
        kind = record["estimator"]
        getattr(dgi, kind, None)  # importing an estimator registers it
        if kind not in ESTIMATORS:
            raise DGIError(f"{path} holds a {kind!r}; upgrade dgi to read it")
        custom = [name for name in PARTS if record["settings"].get(name) == CUSTOM]
        # A DGI within DeViSE takes, and checks, any other parts.
        inner = {name: parts.pop(name) for name in parts.keys() - custom}
        if inner and "settings" not in record.get("backbone", ()):
            raise DGIError(f"{path} was not saved with a {min(inner)} of your own")
        for name in custom:
            has_weights = any(key.startswith((f"{name}.", f"infomax.{name}.")) for key in tensors)
            if name not in parts and (has_weights or name in NEEDED_PARTS):
                raise DGIError(
                    f"{path} has your own {name}; open it with dgi.load(path, {name}=...)"
                )
        with seeded(0, torch.device("cpu")):  # building modules must not move the random state
            record = record | {"inner parts": inner}
            return ESTIMATORS[kind].from_state(record, tensors, parts, run_options)
    except (AttributeError, KeyError, TypeError) as error:
        raise DGIError(f"{path} is damaged: cannot read {error}") from error
    except RuntimeError as error:
        detail = " ".join(str(error).split())
        raise DGIError(f"the weights in {path} do not fit the model: {detail}") from error
