"""The estimator for unnormalised densities."""

from math import log
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.distributions import Distribution, MultivariateNormal

from dgi.errors import DGIError
from dgi.estimators.base import Estimator, Record
from dgi.estimators.batching import in_steps
from dgi.estimators.inference import Vectors, as_rows
from dgi.estimators.parts import check_parts, copy_parts
from dgi.graph import Indices
from dgi.methods import DataOrNoise
from dgi.mi import NCE as NCEBound
from dgi.mi import Dot, Infomax
from dgi.settings import NCESettings, counted
from dgi.train import seeded

_FINAL_BATCHES = 50


class NCE(Estimator[NCESettings, DataOrNoise], kind="NCE"):
    """Fits `density`, a module from rows to unnormalised log densities, and its normaliser."""

    def __init__(self, density: nn.Module, **settings: Any) -> None:
        super().__init__(density=density, **settings)

    @property
    def density_(self) -> nn.Module:
        """The trained copy of your module."""
        return self.model_.density

    @property
    def log_normaliser_(self) -> float:
        """The logarithm of the integral of `exp(density_)`."""
        return self.model_.log_normaliser.item()

    def fit(self, data: Any, noise: Distribution | None = None) -> Self:
        """`noise` must cover the data. The default is the Gaussian of its mean and covariance."""
        rows, settings = as_rows("the data", data).to(self.device), self.settings
        drawn = _gaussian_like(rows) if noise is None else noise
        if drawn.batch_shape + drawn.event_shape != rows.shape[1:]:
            found = list(drawn.batch_shape + drawn.event_shape)
            raise DGIError(f"the noise has shape {found}, and a row {list(rows.shape[1:])}")
        order = Indices(len(rows), settings.batch_size or len(rows), settings.seed)

        def batch(data: Tensor) -> tuple[Tensor, Tensor, int]:
            fresh = drawn.sample((max(round(settings.noise * len(data)), 1),))
            points = torch.cat([data.to(fresh), fresh])
            try:
                log_noise = drawn.log_prob(points).reshape(len(points), -1).sum(1)
            except ValueError as error:
                raise DGIError("the noise must cover all of the data") from error
            return points.to(rows), log_noise.to(rows), len(data)

        with seeded(settings.seed, self.device):
            model = self._restore({}, {}).to(self.device)
            steps = in_steps(settings, order, self.team)
            losses = self._train(model, lambda number: batch(rows[order(number)]), steps)
            with torch.no_grad():  # one batch's normaliser is too rough to keep
                rounds = (model.contrast(batch(rows[order(n)])) for n in range(_FINAL_BATCHES))
                constants = [model.log_normaliser.clone() for _ in rounds]
                model.log_normaliser.copy_(torch.stack(constants).mean())
        self.model_, self.losses_ = model, losses
        return self

    @torch.no_grad()
    def log_prob(self, data: Any) -> Vectors:
        """The normalised log density of each row."""
        self._require_fitted()
        values = self.model_.unnormalised(as_rows("the data", data).to(self.device))
        return (values - self.model_.log_normaliser).cpu().numpy()

    def _resolve(self, given: Record) -> NCESettings:
        settings = NCESettings.of(counted(given))
        check_parts({"density": {}}, settings, self.parts)
        return settings

    def _measured(self) -> tuple[Record, dict[str, Tensor]]:
        return {}, {}

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> DataOrNoise:
        return DataOrNoise(copy_parts(self.parts)["density"], Infomax(Dot(), NCEBound())).float()


def _gaussian_like(rows: Tensor) -> Distribution:
    wide = rows.double()
    if rows.ndim == 2 and len(rows) > rows.shape[1]:
        root, failed = torch.linalg.cholesky_ex(torch.atleast_2d(wide.T.cov()))
        if not failed and (root.diagonal() > 1e-6 * wide.std(0)).all():
            return MultivariateNormal(rows.mean(0), scale_tril=root.float(), validate_args=False)
    raise DGIError("Gaussian noise needs a matrix whose columns vary freely; pass your own noise")
