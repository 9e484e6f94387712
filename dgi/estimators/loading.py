"""From a model file back to an estimator."""

from typing import Any

import torch

from dgi.errors import DGIError
from dgi.estimators.assembly import assemble, copy_parts
from dgi.estimators.dgi import DGI
from dgi.graph import Scaling, Schema
from dgi.io import read_model
from dgi.io.atomic import PathLike
from dgi.settings import CUSTOM, PARTS
from dgi.train import seeded


def load(
    path: PathLike,
    *,
    device: str | torch.device = "auto",
    progress: bool = True,
    distributed: bool = False,
    **parts: Any,
) -> DGI:
    """Open a saved model.

    The file holds weights and no code. If the model has an encoder of your own, or another part of
    yours with weights, pass a like one (`encoder=...`) to take them.
    """
    record, tensors = read_model(path)
    if "checkpoint" in record:
        raise DGIError(f"{path} is a checkpoint, not a model; resume from it, and save the result")
    try:
        saved = dict(record["settings"])
        scaling = tensors.pop("scaling.shift").numpy(), tensors.pop("scaling.gain").numpy()
        fitted = Scaling(saved["scaling"], record["feature_names"], *scaling)
        schema = Schema.from_json(record)
        custom = [kind for kind in PARTS if saved[kind] == CUSTOM]
    except (KeyError, TypeError) as error:
        raise DGIError(f"{path} is damaged: cannot read {error}") from error
    if extra := parts.keys() - custom:
        raise DGIError(f"{path} was not saved with a {extra.pop()} of your own")
    for kind in custom:
        weighty = any(name.startswith((f"{kind}.", f"infomax.{kind}.")) for name in tensors)
        if kind not in parts and (weighty or kind == "encoder"):
            raise DGIError(f"{path} has your own {kind}; open it with dgi.load(path, {kind}=...)")

    estimator = DGI(device=device, progress=progress, distributed=distributed, **saved | parts)
    with seeded(0, estimator.device):  # leaves the caller's random state alone
        model = assemble(estimator.settings, copy_parts(estimator.parts), len(fitted.gain))
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        detail = " ".join(str(error).split())
        raise DGIError(f"the weights in {path} do not fit the model: {detail}") from error
    estimator.model_, estimator.scaling_ = model.to(estimator.device).eval(), fitted
    estimator.schema_, estimator.losses_ = schema, []
    return estimator
