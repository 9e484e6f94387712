"""A device that holds CPU data, and is as strict as a GPU. Run it as a script: it cannot be undone.

It refuses an operation on tensors from two devices, and `.numpy()`. The script fits every kind of
estimator on it, and prints how far each result lies from the CPU's.
"""

import json
import sys
import traceback

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("pretend")
DEVICE = torch.device("pretend:0")
aten = torch.ops.aten
# As on CUDA, these may copy between devices, or index with tensors that are on the CPU.
COPIES = (aten.copy_, aten._to_copy)
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class Pretend(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, **layout, dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    def tolist(self):
        return self.held.tolist()

    def __deepcopy__(self, memo):
        copy = Pretend(self.held.clone())
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(copy, self.requires_grad) if is_parameter else copy

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), keywords=None):
        return dispatch(operator, arguments, keywords or {})


def dispatch(operator, arguments, keywords):
    tensors = [leaf for leaf in tree_leaves((arguments, keywords)) if torch.is_tensor(leaf)]
    is_here = any(isinstance(tensor, Pretend) for tensor in tensors)
    checked = tensors
    if operator.overloadpacket in INDEXING and isinstance(arguments[0], Pretend):
        checked = arguments[2:3]
    is_mixed = is_here and any(t.ndim and not isinstance(t, Pretend) for t in checked)
    if is_mixed and operator.overloadpacket not in COPIES:
        raise RuntimeError(f"{operator} expected all tensors to be on the same device")
    if keywords.get("device") is not None:
        is_here = keywords["device"].type == DEVICE.type
        keywords = keywords | {"device": torch.device("cpu")}
    plain = tree_map_only(Pretend, lambda tensor: tensor.held, (arguments, keywords))
    result = operator(*plain[0], **plain[1])
    if operator is aten.copy_.default:
        return arguments[0]
    if not is_here:
        return result
    result = tree_map_only(torch.Tensor, Pretend, result)
    return return_and_correct_aliasing(operator, arguments, keywords, result)


class Factories(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        return dispatch(operator, arguments, keywords or {})


class Constructors(TorchFunctionMode):
    """Two constructors move their result unseen, and off the CPU a GRU needs a fused kernel."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        if function in (torch.tensor, torch.as_tensor) and keywords.get("device") is not None:
            device = keywords.pop("device")
            return function(*arguments, **keywords).to(device)
        if function is torch.gru:
            assert all(isinstance(x, Pretend) for x in tree_leaves(arguments) if torch.is_tensor(x))
            outputs = function(*tree_map_only(torch.Tensor, torch.Tensor.cpu, arguments))
            return tuple(output.to(DEVICE) for output in outputs)
        return function(*arguments, **keywords)


def is_refused(mistake):
    try:
        mistake(torch.ones(3, device=DEVICE))
    except RuntimeError, TypeError:
        return True
    return False


def main():
    import dgi.devices
    import dgi.estimators.base
    import dgi.estimators.information
    from dgi.ops import backend_of
    from tests.estimators.every_estimator import RUNS

    # Both devices expand the same features, or dropout would draw other numbers on each.
    for device in (torch.device("cpu"), DEVICE):
        vars(backend_of(device))["most_expanded_values"] = 20_000
    expected = {name: run("cpu") for name, run in RUNS.items()}
    dgi.estimators.base.pick_device = dgi.estimators.information.pick_device = lambda *_: DEVICE
    found = {}
    with Factories(), Constructors():
        mistakes = [lambda x: x + torch.ones(3), np.asarray, lambda x: torch.ones(3)[x.long()]]
        assert all(map(is_refused, mistakes))
        for name, run in RUNS.items():
            try:
                result = run(DEVICE).reshape(len(expected[name]), -1)
                wanted = expected[name].reshape(result.shape)
                # By inner products, since rounding may turn or flip a principal axis.
                gap = np.linalg.norm(result @ result.T - wanted @ wanted.T)
                found[name] = float(gap / np.linalg.norm(wanted @ wanted.T).clip(min=1e-6))
            except Exception:
                found[name] = traceback.format_exc()
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
