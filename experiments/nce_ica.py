"""NCE on four mixed Laplacian sources, beside other estimators, and with different noises."""

import argparse
from math import log, sqrt

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import nn
from torch.distributions import MultivariateNormal

import dgi
from common import header, row

SOURCES, SIZES, STEPS, RATE = 4, (500, 1000, 2000, 4000, 8000, 16_000), 500, 0.03


class ICA(nn.Module):
    """-√2 Σ|b·x|. Score matching needs a smooth kink."""

    def __init__(self, start, smooth=False):
        super().__init__()
        self.unmixing, self.smooth = nn.Parameter(start.clone()), smooth

    def forward(self, x):
        sources = x @ self.unmixing.T
        sizes = torch.logaddexp(10 * sources, -10 * sources) / 10 if self.smooth else sources.abs()
        return -sqrt(2) * sizes.sum(1)

    def log_normaliser(self):
        return SOURCES * log(2) / 2 - self.unmixing.slogdet()[1]


def gaussian(x, scale=1.0):
    return MultivariateNormal(x.mean(0), scale**2 * x.T.cov(), validate_args=False)


def descend(model, loss):
    """The optimiser and schedule that NCE gets."""
    optimiser = torch.optim.Adam(model.parameters())
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
        optimiser.zero_grad()
        loss(model).backward()
        optimiser.step()
    return model.unmixing, None


def nce(x, start, noise=None, ratio=1):
    settings = {"noise_ratio": ratio, "batch_size": None, "steps": STEPS, "learning_rate": RATE}
    model = dgi.NCE(ICA(start), seed=len(x), device="cpu", **settings).fit(x, noise)
    return model.density_.unmixing, model.log_normaliser_


def likelihood(x, start):
    return descend(ICA(start), lambda model: model.log_normaliser() - model(x).mean())


def score_matching(x, start):
    def loss(model):
        slopes = (10 * x @ model.unmixing.T).tanh()
        curvature = 10 * (1 - slopes.square()) @ model.unmixing.square().sum(1)
        return ((slopes @ model.unmixing).square().sum(1) - sqrt(2) * curvature).mean()

    return descend(ICA(start, smooth=True), loss)


def contrastive_divergence(x, start):
    """One Hamiltonian move of three leapfrog steps from the data."""

    @torch.no_grad()
    def moved(model, size=0.3):
        def force(points):
            return -sqrt(2) * (points @ model.unmixing.T).sign() @ model.unmixing

        points, momentum = x, (first := torch.randn_like(x))
        for _ in range(3):
            points = points + size * (momentum := momentum + size / 2 * force(points))
            momentum = momentum + size / 2 * force(points)
        gain = model(points) - model(x) + (first.square() - momentum.square()).sum(1) / 2
        return points.where((torch.rand(len(x)).log() < gain)[:, None], x)

    return descend(ICA(start), lambda model: (model(moved(model)) - model(x)).mean())


def importance_sampling(x, start):
    noise = gaussian(x)

    def loss(model):
        drawn = noise.sample((len(x),))
        return (model(drawn) - noise.log_prob(drawn)).logsumexp(0) - model(x).mean()

    return descend(ICA(start), loss)


def squared_error(estimator, size, seed):
    """Of the unmixing matrix, up to the order and signs of its rows; and of the log normaliser."""
    torch.manual_seed(seed)
    mixing = torch.eye(SOURCES) + 0.25 * torch.randn(SOURCES, SOURCES)
    x = torch.distributions.Laplace(0, 1 / sqrt(2)).sample((size, SOURCES)) @ mixing.T
    true = ICA(mixing.inverse())
    # Every estimator starts from the same whitening, which knows nothing of the sources.
    values, axes = torch.linalg.eigh(x.T.cov())
    found, constant = estimator(x, axes * values.rsqrt() @ axes.T)
    with torch.no_grad():
        costs = torch.minimum(*(torch.cdist(sign * found, true.unmixing) for sign in (1, -1))) ** 2
        missed = np.nan if constant is None else float(constant - true.log_normaliser()) ** 2
    return float(costs[linear_sum_assignment(costs)].sum()), missed


def errors(estimator, sizes, seeds):
    """The mean log10 of each error, [sizes, 2]."""
    return np.log10([[squared_error(estimator, n, s) for s in range(seeds)] for n in sizes]).mean(1)


def estimators(seeds):
    header("log₁₀ squared error", *(f"{size:,}" for size in SIZES), "Slope")
    for name, estimator in {
        "NCE": nce,
        "Maximum likelihood": likelihood,
        "Score matching": score_matching,
        "Contrastive divergence": contrastive_divergence,
        "Importance sampling": importance_sampling,
    }.items():
        found = errors(estimator, SIZES, seeds).T
        for label, logs in zip([name, f"{name}, the normaliser"], found, strict=True):
            if not np.isnan(logs).any():
                slope = np.polyfit(np.log10(SIZES), logs, 1)[0]
                row(label, *(f"{one:.2f}" for one in logs), f"{slope:.2f}")


def noises(seeds):
    header("Noise, for 4,000 rows", "Draws per row", "log₁₀ squared error", "Of the normaliser")
    for scale, ratio in [(1, 1), (1, 0.1), (1, 10), (0.3, 1), (3, 1), (10, 1)]:

        def estimator(x, start, scale=scale, ratio=ratio):
            return nce(x, start, gaussian(x, scale), ratio)

        (found,) = errors(estimator, [4000], seeds)
        row(f"Gaussian, {scale} times as wide", ratio, *(f"{one:.2f}" for one in found))


if __name__ == "__main__":
    tables = {"estimators": estimators, "noises": noises}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    tables[options.table](options.seeds)
