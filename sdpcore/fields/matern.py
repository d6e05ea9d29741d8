"""The Matern correlation, for any smoothness."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammaln, kve

from sdpcore.arrays import Array
from sdpcore.fields import mixtures
from sdpcore.models.kernel import Kernel

# Past this, the Bessel function overflows at distances that matter.
LARGEST_BESSEL_ORDER = 20
# Cubics on this mesh of log distances are good to 1e-12, and twenty times as quick as the Bessel function.
TABLE_START, TABLE_STEP, TABLE_CELLS = -12.0, 5e-4, 36_000
TABLE_PAYS_FROM = 10_000


def matern(nu: float, distance: Array) -> Array:
    """2^(1 - nu) x^nu K_nu(x) / Gamma(nu) at x = sqrt(2 nu) distance."""
    if nu in (0.5, 1.5, 2.5):
        x = math.sqrt(2 * nu) * distance
        return np.exp(-x) if nu < 1 else (1 + x if nu < 2 else 1 + x * (1 + x / 3)) * np.exp(-x)
    if np.size(distance) < TABLE_PAYS_FROM:
        return _direct(nu, distance)
    position = (np.log(np.maximum(distance, 1e-300)) - TABLE_START) / TABLE_STEP
    cell = position.clip(0, TABLE_CELLS - 1).astype(np.intp)
    position -= cell
    value = np.zeros_like(position)
    for coefficients in _table(nu):
        value *= position
        value += coefficients.take(cell)
    outside = (position < 0) | (position > 1)
    value[outside] = _direct(nu, distance[outside])
    return value


def _direct(nu: float, distance: Array) -> Array:
    if nu > LARGEST_BESSEL_ORDER:
        mixture, half_square = (
            mixtures.of_correlation(Kernel(family="matern", nu=nu)),
            np.square(distance) / 2,
        )
        terms = zip(mixture.weights, mixture.scales, strict=True)
        value = sum(weight * np.exp(-half_square / scale**2) for weight, scale in terms)
    else:
        x = np.minimum(math.sqrt(2 * nu) * distance, 1e4)
        with np.errstate(all="ignore"):
            value = np.exp((1 - nu) * math.log(2) - gammaln(nu) + nu * np.log(x) + np.log(kve(nu, x)) - x)
    # The Bessel function overflows only where the correlation is 1 to the last digit.
    return np.where(distance > 0, np.fmin(value, 1), 1.0)


@lru_cache(maxsize=4)
def _table(nu: float) -> Array:
    """For each cell, highest power first, the cubic through the four nearest points of the mesh."""
    values = _direct(nu, np.exp(TABLE_START + TABLE_STEP * np.arange(-1, TABLE_CELLS + 2)))
    before, start, end, after = (values[shift : shift + TABLE_CELLS] for shift in range(4))
    cubic, square = (after - before) / 6 + (start - end) / 2, (before + end) / 2 - start
    return np.array([cubic, square, end - start - square - cubic, start])
