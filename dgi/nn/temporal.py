"""CPC's encoders and context models. Each maps [batch, steps, ...] to [batch, steps, width]."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dgi.graph.device import NodeBatch
from dgi.nn.corruptions import FeatureDropout
from dgi.nn.encoder import Encoder
from dgi.ops import Linear, fast_gru, suits_fast_gru

_WAVEFORM_LAYERS = ((10, 5), (8, 4), (4, 2), (4, 2), (4, 2))  # width and stride
_WALK_DROPOUT = 0.3
_MOST_RECURRENT_STEPS = 1 << 15  # cuDNN refuses sequences of over 65,535


class Dense(nn.Sequential):
    """A perceptron on each step alone, so that a latent shares no input with its past."""

    def __init__(self, inputs: int, dim: int) -> None:
        layers = [Linear(inputs, 2 * dim), nn.ReLU(True), Linear(2 * dim, dim)]
        super().__init__(nn.Flatten(1), *layers)

    def forward(self, frames: Tensor) -> Tensor:
        # As one matrix, since autograd copies a view that the ReLU changes in place.
        latents = frames.flatten(0, 1)
        for layer in self:
            latents = layer(latents)
        return latents.view(*frames.shape[:2], -1)


class Waveform(nn.Module):
    """The paper's five convolutions. A step is 160 samples, and no latent sees a later one."""

    def __init__(self, _: int, dim: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for depth, (width, stride) in enumerate(_WAVEFORM_LAYERS):
            convolution = nn.Conv1d(dim if depth else 1, dim, width, stride)
            nn.init.kaiming_normal_(convolution.weight)
            self.layers.extend([nn.ZeroPad1d((width - stride, 0)), convolution, nn.ReLU()])

    def forward(self, frames: Tensor) -> Tensor:
        latents: Tensor = self.layers(frames.flatten(1)[:, None])
        return latents.transpose(1, 2)


class AlongWalks(nn.Module):
    """A graph encoder's patches, in the order in which walks visit their nodes."""

    def __init__(self, nodes: Encoder) -> None:
        super().__init__()
        self.nodes = nodes
        self.dropout = FeatureDropout(_WALK_DROPOUT)

    def forward(self, walks: NodeBatch) -> Tensor:
        """Return the patches of each walk's nodes, [walks, steps, dim]."""
        lookup = self.nodes.patch_lookup(walks.source, self.dropout.of_table)
        patches = self.nodes.for_critic(lookup(walks.nodes.flatten()))
        return patches.view(*walks.nodes.shape, -1)


class Context(nn.Module):
    """Any model over latents. Of a tuple, as recurrent layers return, the first part counts."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, latents: Tensor) -> Tensor:
        if getattr(self.module, "batch_first", True):
            return self._run(latents, axis=1)
        return self._run(latents.transpose(0, 1), axis=0).transpose(0, 1)

    def _run(self, latents: Tensor, axis: int) -> Tensor:
        if suits_fast_gru(self.module, latents):
            return fast_gru(self.module, latents)
        if latents.shape[axis] <= _MOST_RECURRENT_STEPS or not isinstance(self.module, nn.RNNBase):
            return _first(self.module(latents))
        outputs = []
        state = None
        for piece in latents.split(_MOST_RECURRENT_STEPS, axis):
            output, state = self.module(piece.contiguous(), state)
            outputs.append(output)
        return torch.cat(outputs, axis)

    @torch.no_grad()
    def is_causal(self, like: Tensor) -> bool:
        """Tell whether it ignores later steps and other sequences, on latents `like` these."""
        half = like.shape[1] // 2
        latents = torch.randn_like(like)
        changed = torch.randn_like(like)
        changed[0, :half] = latents[0, :half]
        before = self(latents)[0, :half]
        after = self(changed)[0, :half]
        return bool((before - after).abs().max() <= 1e-4 * before.abs().max())


def _first(result: Tensor | tuple[Tensor, ...]) -> Tensor:
    return result[0] if isinstance(result, tuple) else result


# Each entry builds a module from the widths of its inputs and its outputs.
STEP_ENCODERS: dict[str, Callable[[int, int], nn.Module]] = {"dense": Dense, "waveform": Waveform}
CONTEXTS: dict[str, Callable[[int, int], nn.Module]] = {"gru": nn.GRU, "lstm": nn.LSTM}
