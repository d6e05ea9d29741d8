"""From one posterior draw of the mixing law to the truth."""

import math

import numpy as np
from numpy.random import Generator

from sdpcore.arrays import Array
from sdpcore.experiments.contraction.truths import Discrete, Gaussian, Truth
from sdpcore.measures.transport import ground_distances, solve, wasserstein
from sdpcore.models.base import Norm

DENSITY_DRAWS = 1024
# The bracket's width goes as atoms / draws of the truth.
DRAWS_PER_ATOM, FEWEST_DRAWS, MOST_ARCS = 24, 1024, 2 * 10**6


def true_draws(atoms: int) -> int:
    """How many draws of a continuous truth each half of the bracket takes."""
    return max(min(DRAWS_PER_ATOM * atoms, MOST_ARCS // atoms), FEWEST_DRAWS)


def mixing_distance(
    rng: Generator, drawn: Discrete, truth: Truth, norm: Norm, r: float
) -> tuple[float, float]:
    """Two numbers whose means lie below and above W_r. For a discrete truth both are W_r itself.

    Transport to a sample of the truth costs at least W_r^r on average, since that cost is convex in the law.
    The atoms' potentials g from that problem give E min_j (cost(x, j) - g_j) + sum of w_j g_j <= W_r^r,
    where x is a fresh draw. Two samples each serve as the other's fresh draws.
    """
    if isinstance(truth, Discrete):
        exact = wasserstein(truth.weights, drawn.weights, ground_distances(truth.atoms, drawn.atoms, norm), r)
        return exact, exact
    count = true_draws(len(drawn.weights))
    distances = ground_distances(truth.draw(rng, 2 * count), drawn.atoms, norm)
    unit = distances.max() or 1.0
    halves = np.split((distances / unit) ** r, 2)
    fits = [solve(np.ones(count), drawn.weights, costs) for costs in halves]
    duals = [
        (costs - fit.second_potentials).min(axis=1).mean() + drawn.weights @ fit.second_potentials
        for costs, fit in zip(halves, fits[::-1], strict=True)
    ]
    upper = (_tangent(fits[0].cost, fits[1].cost, r) + _tangent(fits[1].cost, fits[0].cost, r)) / 2
    return unit * max(float(np.mean(duals)), 0.0) ** (1 / r), unit * upper


def _tangent(cost: float, independent: float, r: float) -> float:
    """A line above the r-th root. The root of a noisy cost would be too low on average."""
    return independent ** (1 / r) * (1 + (cost / independent - 1) / r) if independent else cost ** (1 / r)


def density_distances(
    rng: Generator, drawn: Discrete, truth: Discrete | Gaussian, noise_variance: float
) -> tuple[float, float]:
    """Hellinger and total variation between the two laws of an observation.

    With L the log ratio of the densities, H^2 = E[1 - sech(L / 2)] and TV = E |tanh(L / 2)| under their even
    mixture. Both integrands lie between 0 and 1.
    """
    (first_weights, first), (second_weights, second) = (
        law.spread(rng, DENSITY_DRAWS) for law in (drawn, truth)
    )
    weights, fields = np.r_[first_weights, second_weights] / 2, np.vstack([first, second])
    observations = fields + math.sqrt(noise_variance) * rng.standard_normal(fields.shape)
    ratios: Array = drawn.log_density(observations, noise_variance) - truth.log_density(
        observations, noise_variance
    )
    quarter = np.tanh(ratios / 4) ** 2  # 1 - sech(2x) = 2 tanh(x)^2 / (1 + tanh(x)^2), which cannot overflow
    return math.sqrt(weights @ (2 * quarter / (1 + quarter))), float(weights @ abs(np.tanh(ratios / 2)))
