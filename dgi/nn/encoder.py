"""The contract that every graph encoder meets."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from dgi.graph import Edges
from dgi.graph.device import Adjacency, GraphSource, Lazy, Sweep, View
from dgi.ops import Rows, Table, dense
from dgi.typing import Record


class Encoder(nn.Module, ABC):
    """Turns a graph into *patches*: a vector for each node, made from it and its surroundings.

    A subclass needs only `encode`. Callers use the members below, and never ask for the class.
    """

    # What trains it: "summary", the paper's contrast with the whole graph, or "neighbourhood".
    objective: ClassVar[str] = "summary"
    # Whether it reads dense features only, so that sparse ones are best expanded once.
    dense_features: ClassVar[bool] = False
    # Whether it reads `GraphSource.positions`. Otherwise any positions follow the features.
    position_channel: ClassVar[bool] = False
    # How many hops `stream` reads the graph through its sweep.
    hops = 0

    @abstractmethod
    def encode(self, *views: View) -> Rows:
        """Do as `forward` does, but the last activation may be left for its reader to fuse."""

    def forward(self, *views: View) -> Tensor:
        """Return the patches of all the views, stacked: [targets of all views, dim]."""
        return dense(self.encode(*views))

    def prepare(self, source: GraphSource) -> None:
        """Measure whatever training starts from. `fit` calls it once, before the first step."""

    def calibrate(self, source: GraphSource) -> None:
        """Measure whatever inference needs. `fit` calls it once, after the last step."""

    def patch_lookup(
        self, source: GraphSource, dropout: Callable[[Table], Table] | None = None
    ) -> Callable[[Tensor], Tensor]:
        """Return a function from node numbers to their patches, [nodes, width], for one step.

        `dropout` is noise for an encoder that computes each patch from one row of features. This
        version has no use for it, as it encodes the whole graph.
        """
        patches = self(source.view())
        return lambda nodes: patches.index_select(0, nodes.to(patches.device))

    def for_critic(self, patches: Tensor) -> Tensor:
        """Return patches from `patch_lookup`, or means of them, at the width `output_dim`."""
        return patches

    def stream(self, sweep: Sweep) -> Lazy:
        """Return the embeddings of the nodes that `sweep` wants.

        This version knows no bound on its reach, so it encodes the whole graph at once.
        """
        vectors = self(sweep.source.view())
        return lambda rows: vectors[sweep.nodes(rows)]

    @torch.no_grad()
    def output_dim(self, source: GraphSource) -> int:
        """Return the patches' width. Running on two linked nodes also builds any lazy layers."""
        pair = Adjacency(Edges.from_adjacency(1 - np.eye(2), False), source.device)
        view = View(source.features(slice(0, 2)), pair)
        return int(self.to(source.device, torch.float32).eval()(view).shape[1])

    def get_constants(self) -> Record:
        """Return all that the vectors depend on besides the tensors. The model file keeps it."""
        return {}

    def set_constants(self, constants: Record) -> None:
        """Take what `get_constants` gave, in any release, before the tensors are loaded."""
