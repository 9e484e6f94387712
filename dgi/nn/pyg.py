"""A user's PyG-style module as an encoder."""

from annotationlib import Format
from inspect import signature
from itertools import accumulate

import torch
from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.graph.device import View
from dgi.nn.encoder import Encoder


class PyGEncoder(Encoder):
    """Calls `module(x, edge_index)`, adding `edge_weight=` on a weighted graph.

    The views go in as one graph of disjoint parts. In separate calls, batch norm would let the
    module tell real from corrupted by their statistics.
    """

    dense_features = True

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self._uses_weights = False
        # With `cached=True`, PyG's layers answer for the first graph that they ever saw.
        for layer in module.modules():
            if getattr(layer, "cached", None) is True:
                state = vars(layer)
                state.update({name: None for name in state if name.startswith("_cached")})
                state["cached"] = False

    def encode(self, *views: View) -> Tensor:
        x = torch.cat([view.x for view in views])
        starts = accumulate((view.num_nodes for view in views[:-1]), initial=0)
        placed = zip(views, starts, strict=True)
        edge_index = torch.cat([view.adjacency.edge_index + start for view, start in placed], 1)
        if any(view.adjacency.edge_weight is not None for view in views):
            edge_weight = torch.cat(list(map(_weights, views)))
            self._uses_weights = self._uses_weights or self._heeds(x, edge_index, edge_weight)
            if not self._uses_weights:
                raise DGIError(
                    f"the graph has weights, but {type(self.module).__name__} uses no edge_weight; "
                    "pass them on in its forward, or drop them from the graph"
                )
            patches = self.module(x, edge_index, edge_weight=edge_weight)
        else:
            patches = self.module(x, edge_index)
        if not isinstance(patches, Tensor) or patches.ndim != 2 or len(patches) != len(x):
            raise DGIError(f"{type(self.module).__name__} must return one vector per node")
        by_view = zip(views, patches.split([view.num_nodes for view in views]), strict=True)
        return torch.cat([rows[: view.num_targets] for view, rows in by_view])

    @torch.no_grad()
    def _heeds(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> bool:
        """Tell whether weights change the output. PyG's GraphSAGE takes them, but ignores them."""
        # As text, since annotations may name what is imported only for a type checker.
        forward = signature(self.module.forward, annotation_format=Format.STRING)
        parameters = forward.parameters.values()
        if not any(p.name == "edge_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
            return False
        training = self.module.training
        self.module.eval()
        ramp = torch.linspace(0.1, 10, len(edge_weight), device=x.device)
        plain, ramped = (self.module(x, edge_index, edge_weight=edge_weight * k) for k in (1, ramp))
        self.module.train(training)
        # Not exact equality: sums on a GPU differ from call to call in the last digits.
        return bool((plain - ramped).abs().max() > 1e-5 * plain.abs().max())


def as_encoder(module: nn.Module) -> Encoder:
    """Return an `Encoder` as it is, and wrap any other module in a `PyGEncoder`."""
    return module if isinstance(module, Encoder) else PyGEncoder(module)


def _weights(view: View) -> Tensor:
    if view.adjacency.edge_weight is None:
        return torch.ones(view.adjacency.edge_index.shape[1], device=view.device)
    return view.adjacency.edge_weight
