"""Contrastive Predictive Coding (van den Oord, Li and Vinyals, 2018)."""

import torch
from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.methods.method import Method
from dgi.mi import Contrast, Groups, Infomax, Targets
from dgi.ops import Linear

# Neighbouring steps say nearly the same, so a batch predicts from only so many of them.
_STARTS = 256


class Futures(nn.Module):
    """Each context must pick its next `horizon` latents from the batch's, or its sequence's."""

    def __init__(
        self, context_dim: int, latent_dim: int, horizon: int, same_sequence: bool = False
    ) -> None:
        super().__init__()
        self.horizon = horizon
        self.same_sequence = same_sequence
        self.heads = Linear(context_dim, horizon * latent_dim, bias=False)

    def forward(self, latents: Tensor, contexts: Tensor) -> Contrast:
        """Contrast each prediction W_k c_t with the latents z, among which z_(t+k) is positive.

        `latents` and `contexts` are [batch, steps, width], and k runs from 1 to the horizon.
        """
        batch, steps, width = latents.shape
        device = latents.device
        if steps < 2:
            raise DGIError("a sequence of one latent has no future to predict")
        places = torch.arange(batch * steps, device=device)
        starts = places.view(batch, steps)[:, :-1].flatten()
        starts = starts[torch.randperm(len(starts), device=device)[:_STARTS]]
        ahead = torch.arange(1, self.horizon + 1, device=device)
        within = starts[:, None] % steps + ahead < steps  # [starts, horizon]
        guesses = self.heads(contexts.flatten(0, 1)[starts]).unflatten(1, (-1, width))[within]
        futures = (starts[:, None] + ahead)[within]
        candidates = latents.flatten(0, 1)
        if self.same_sequence:
            scopes = (futures // steps, places // steps)
            return Contrast(guesses, candidates, Groups(futures, places, scopes=scopes))
        return Contrast(guesses, candidates, Targets(futures))


class PredictiveCoding(Method):
    """`encoder` gives a latent z for each step, and `context` a summary c of the steps so far."""

    def __init__(
        self, encoder: nn.Module, context: nn.Module, futures: Futures, infomax: Infomax
    ) -> None:
        super().__init__(infomax)
        self.encoder = encoder
        self.context = context
        self.futures = futures

    def contrast(self, batch: object) -> Contrast:
        latents = self.encoder(batch)
        contrast: Contrast = self.futures(latents, self.context(latents))
        return contrast
