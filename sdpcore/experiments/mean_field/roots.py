"""Means of square roots, from Laplace transforms.

For X >= 0, E sqrt(X) = integral of (1 - E exp(-t X)) t^(-3/2) dt / (2 sqrt(pi)). In log t the integrand is
analytic and falls exponentially at both ends, so the trapezoid rule gives about twelve digits.
"""

import math
from functools import lru_cache

import numpy as np

from sdpcore.arrays import Array
from sdpcore.measures.weights import Sticks

RATE_STEP, JUMP_STEP = 0.3, 0.15
RATES = np.exp(np.arange(-75, 70, RATE_STEP))
JUMPS = np.exp(np.arange(-70, 4, JUMP_STEP))


@lru_cache(maxsize=1024)
def mean_root_energy(sticks: Sticks) -> float:
    """E sqrt(S), where S is the sum of the squared weights.

    The weights are jumps J divided by their sum, which is Gamma(alpha) and independent of them. So
    E sqrt(S) = E sqrt(sum J^2) / alpha, and E exp(-t sum J^2) = (1 + d psi(t))^(-alpha / d), with
    psi(t) = integral of (1 - exp(-t x^2)) x^(-d - 1) exp(-x) dx / Gamma(1 - d).
    """
    alpha, discount = sticks.alpha, sticks.discount
    intensity = JUMP_STEP * JUMPS**-discount * np.exp(-JUMPS) / math.gamma(1 - discount)
    psi = (-np.expm1(-np.outer(RATES, JUMPS**2)) * intensity).sum(axis=1)
    exponent = np.log1p(discount * psi) / discount if discount > 1e-18 else psi
    return min(_mean_root(alpha * exponent) / alpha, 1.0)


def mean_root_quadratic(coefficients: Array) -> float:
    """E sqrt(sum of c_k Z_k^2) for independent standard normals, with coefficients that sum to about 1."""
    return _mean_root(np.log1p(2 * np.outer(RATES, coefficients)).sum(axis=1) / 2)


def _mean_root(exponent: Array) -> float:
    """From -log E exp(-t X) at `RATES`."""
    return float((-np.expm1(-exponent) / np.sqrt(RATES)).sum() * RATE_STEP / (2 * math.sqrt(math.pi)))
