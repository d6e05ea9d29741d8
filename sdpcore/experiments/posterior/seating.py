"""The prior on partitions, with alpha integrated out where it is learned.

With a discount d, a partition of T replicates into k clusters has probability w_k(alpha) times the product
over clusters of Gamma(n - d) / Gamma(1 - d), where w_k = (alpha + d) ... (alpha + (k - 1) d) / ((alpha + 1)
... (alpha + T - 1)). A chain that carried alpha would have to drag it along with k.
"""

import math
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import betaln, gammaln, logsumexp

from sdpcore.arrays import Array
from sdpcore.experiments.posterior.priors import REACH

FINER = 16  # alpha is drawn on a grid this much finer than the quadrature's


class Seating:
    """Log alpha is N(`log_alpha`, `log_sd`^2), which is a point if `log_sd` is 0."""

    def __init__(self, replicates: int, log_alpha: float, log_sd: float, discount: float) -> None:
        self.replicates, self.log_alpha, self.log_sd, self.discount = replicates, log_alpha, log_sd, discount
        self._given = lru_cache(maxsize=256)(self._alpha_given)
        sizes = np.arange(1, replicates + 2)
        self.cohesion = np.r_[0.0, gammaln(sizes - discount) - gammaln(1 - discount)]

    @cached_property
    def opening(self) -> Array:
        """log E w_k, for k from 0 to T + 1, up to a constant."""
        logs, weights = self._grid(1)
        opening = np.zeros(self.replicates + 2)
        for first in range(1, self.replicates + 2, 256):
            clusters = np.arange(first, min(first + 256, self.replicates + 2))
            steps = np.log(np.exp(logs) + self.discount * clusters[:, None])
            table = weights + np.cumsum(steps, axis=0)
            opening[clusters] = logsumexp(table - steps, axis=1)
            weights = table[-1]
        return opening

    def next_seat(self, sizes: Array) -> Array:
        """The chance that one more replicate joins each of these clusters, and last that it opens its own."""
        alphas, density = self._given(len(sizes))
        each = density / (alphas + self.replicates) / density.sum()
        return np.append((sizes - self.discount) * each.sum(), each @ (alphas + len(sizes) * self.discount))

    def draw_alpha(self, rng: np.random.Generator, clusters: Array) -> Array:
        """Alpha given each of these numbers of clusters."""
        drawn, uniforms = np.empty(len(clusters)), rng.random(len(clusters))
        for count in np.unique(clusters):
            alphas, density = self._given(count)
            mass = (np.cumsum(density) - density / 2) / density.sum()
            drawn[clusters == count] = np.interp(uniforms[clusters == count], mass, alphas)
        return drawn

    def _alpha_given(self, clusters: int) -> tuple[Array, Array]:
        """Values of alpha, evenly spaced in logs, and their relative probabilities."""
        logs, weights = self._fine_grid
        density = weights + _log_rising(np.exp(logs) + self.discount, clusters - 1, self.discount)
        density = np.exp(density - density.max())
        return np.exp(logs[density > 1e-30]), density[density > 1e-30]

    @cached_property
    def _fine_grid(self) -> tuple[Array, Array]:
        return self._grid(FINER)

    def _grid(self, finer: int) -> tuple[Array, Array]:
        """Values of log alpha, and there the log of the prior times w_1.

        Given k, log alpha has an sd above the step, so the trapezoid rule is exact to nine digits.
        """
        if self.log_sd == 0:
            return np.array([self.log_alpha]), np.zeros(1)
        reach = min(REACH, 10 * self.log_sd + self.replicates * self.log_sd**2)
        step = min(self.log_sd / 2, self.replicates**-0.5, 0.25)
        offsets = np.linspace(-reach, reach, math.ceil(2 * reach / step) * finer + 1)
        logs = self.log_alpha + offsets
        return logs, -((offsets / self.log_sd) ** 2) / 2 - _log_rising(
            np.exp(logs) + 1, self.replicates - 1, 1.0
        )


def _log_rising(first: Array, terms: int, step: float) -> Array:
    """The log of first x (first + step) x ..., by the beta function, which keeps a huge `first` exact."""
    if terms == 0 or step < 1e-100:
        return terms * np.log(first)
    return terms * math.log(step) + gammaln(terms) - betaln(first / step, terms)
