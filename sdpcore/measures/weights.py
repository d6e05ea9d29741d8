"""Stick-breaking weights: pi_j = V_j prod_{k<j} (1 - V_k), with V_j ~ Beta(1 - d, alpha + j d)."""

import math
from dataclasses import dataclass

import numpy as np

from sdpcore.arrays import Array
from sdpcore.models.laws import Process


@dataclass(frozen=True)
class Sticks:
    """The law of the weights: Dirichlet when `discount` is 0, and Pitman-Yor otherwise."""

    alpha: float
    discount: float = 0.0

    @classmethod
    def of(cls, process: Process) -> "Sticks":
        assert process.alpha is not None
        return cls(process.alpha, process.discount)

    def after(self, level: int) -> "Sticks":
        """The law of the weights past `level`, divided by their sum. They are independent of those before."""
        return Sticks(self.alpha + level * self.discount, self.discount)

    @property
    def mean_energy(self) -> float:
        """E of the sum of the squared weights."""
        return (1 - self.discount) / (1 + self.alpha)

    def count_until(self, leftover: float) -> float:
        """About how many sticks it takes to leave less than `leftover`."""
        depth = -math.log(leftover)
        if self.discount == 0:
            return 1 + self.alpha * depth
        growth = min(depth * self.discount / (1 - self.discount), 500)
        return 1 + (self.alpha + self.discount) / self.discount * math.expm1(growth)

    def log_remainders(self, rng: np.random.Generator, sticks: int, count: int) -> Array:
        """log(1 - V_j) for j = 1 to `sticks`, shaped (sticks, count). Logs keep a tiny alpha finite."""
        if self.discount == 0:
            return rng.standard_exponential((sticks, count)) / -self.alpha
        kept = (self.alpha + self.discount * np.arange(1, sticks + 1))[:, None]
        shape = (sticks, count)
        return -np.logaddexp(0, log_gamma(rng, 1 - self.discount, shape) - log_gamma(rng, kept, shape))

    def draw(self, rng: np.random.Generator, sticks: int, count: int) -> tuple[Array, Array]:
        """The first weights, shaped (sticks, count), and the mass left after each of them."""
        steps = self.log_remainders(rng, sticks, count)
        left = np.exp(np.cumsum(steps, axis=0))
        weights = -np.expm1(steps)
        weights[1:] *= left[:-1]
        return weights, left


def log_gamma(rng: np.random.Generator, shape: float | Array, size: tuple[int, ...]) -> Array:
    """Logs of Gamma(shape) draws, which stay finite where the draws themselves underflow."""
    return np.log(rng.standard_gamma(shape + 1, size)) - rng.standard_exponential(size) / shape
