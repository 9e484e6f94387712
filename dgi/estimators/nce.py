"""The estimator for unnormalised densities."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.distributions import Distribution, MultivariateNormal

from dgi.batches import RowBatches
from dgi.devices import seeded
from dgi.errors import DGIError
from dgi.estimators.base import Estimator
from dgi.estimators.parts import copy_parts
from dgi.estimators.rows import Rows, RowsLike
from dgi.isolation import isolated
from dgi.methods import DataOrNoise
from dgi.mi import NCE as NCEBound
from dgi.mi import Dot, Infomax
from dgi.settings import NCESettings
from dgi.typing import Record, Vectors

_FINAL_BATCHES = 50


class NCE(Estimator[NCESettings, DataOrNoise], kind="NCE"):
    """Fits `density`, a module from rows to unnormalised log densities, and its normaliser."""

    def __init__(self, density: nn.Module, **settings: object) -> None:
        super().__init__(density=density, **settings)

    @property
    def density_(self) -> nn.Module:
        """The trained copy of your module."""
        self._require_fitted()
        return self.model_.density

    @property
    def log_normaliser_(self) -> float:
        """The logarithm of the integral of `exp(density_)`."""
        self._require_fitted()
        return self.model_.log_normaliser.item()

    @isolated
    def fit(self, data: RowsLike, noise: Distribution | None = None) -> Self:
        """Train against `noise`, which must cover the data: by default, a Gaussian fitted to it."""
        settings = self.settings
        given = Rows.of("the data", data)
        rows = given.values.to(self.device)
        distribution = _gaussian_like(rows) if noise is None else _checked_noise(noise, rows)
        order = RowBatches(len(rows), settings.batch_size or len(rows), settings.seed)

        def batch(number: int) -> tuple[Tensor, Tensor, int]:
            real = rows[order(number)]
            fake = distribution.sample((max(round(settings.noise_ratio * len(real)), 1),))
            points = torch.cat([real.to(fake), fake.view(-1, *real.shape[1:])])
            try:
                log_noise = distribution.log_prob(points).reshape(len(points), -1).sum(1)
            except ValueError as error:
                raise DGIError("the noise must cover all of the data") from error
            return points.to(rows), log_noise.to(rows), len(real)

        with seeded(settings.seed, self.device):
            model = self._assemble().to(self.device)
            losses = self._train(model, batch, self._in_steps(settings, order))
            with torch.no_grad():  # one batch's normaliser is too rough to keep
                constants = []
                for number in range(_FINAL_BATCHES):
                    model.contrast(batch(number))  # solves for this batch's normaliser
                    constants.append(model.log_normaliser.clone())
                model.log_normaliser.copy_(torch.stack(constants).mean())
            self.workers.follow(model)
        self._layout = given.layout
        self._keep(model, losses, settings)
        return self

    @isolated
    @torch.no_grad()
    def log_prob(self, data: RowsLike) -> Vectors:
        """Return the normalised log density of each row, [rows]."""
        self._require_fitted()
        points = Rows.of("the data", data).as_in(self._layout).to(self.device)
        return (self.model_.unnormalised(points) - self.model_.log_normaliser).cpu().numpy()

    def _resolve(self, given: Record, parts: Record) -> NCESettings:
        density = parts.get("density")
        if not (isinstance(density, nn.Module) and [*density.parameters()]):
            raise DGIError("the density must be a torch module with weights to learn")
        return NCESettings.of(given)

    def _statistics(self) -> tuple[Record, dict[str, Tensor]]:
        return {"layout": self._layout}, {}

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> DataOrNoise:
        self._layout = record["layout"]
        return self._assemble()

    def _assemble(self) -> DataOrNoise:
        return DataOrNoise(copy_parts(self.parts)["density"], Infomax(Dot(), NCEBound())).float()


def _checked_noise(noise: object, rows: Tensor) -> Distribution:
    if not isinstance(noise, Distribution):
        raise DGIError(f"noise must be a torch distribution, not {noise!r}; see also noise_ratio")
    shape = [*noise.batch_shape, *noise.event_shape]
    wanted = [*rows.shape[1:]]
    if (shape or [1]) != wanted:
        raise DGIError(f"the noise has shape {shape}, and a row {wanted}")
    return noise


def _gaussian_like(rows: Tensor) -> Distribution:
    """Return the Gaussian with the mean and covariance of `rows`."""
    wide = rows.double()
    if rows.ndim == 2 and len(rows) > rows.shape[1]:
        root, failed = torch.linalg.cholesky_ex(torch.atleast_2d(wide.T.cov()))
        if not failed and (root.diagonal() > 1e-6 * wide.std(0)).all():
            return MultivariateNormal(rows.mean(0), scale_tril=root.float(), validate_args=False)
    raise DGIError("Gaussian noise needs a matrix whose columns vary freely; pass your own noise")
