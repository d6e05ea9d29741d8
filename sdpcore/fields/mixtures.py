"""Kernels as sums of Gaussians: the sum over k of weight_k exp(-distance^2 / (2 scale_k^2)).

Each is an integral over the scale, and in the log of the scale the trapezoid rule has about twelve digits.
"""

import math
from dataclasses import dataclass

import numpy as np

from sdpcore.arrays import Array
from sdpcore.models.kernel import Kernel

LOG_STEP = 1 / 6


@dataclass(frozen=True)
class Mixture:
    weights: Array
    log_scales: Array

    @property
    def scales(self) -> Array:
        return np.exp(self.log_scales)

    def __getitem__(self, kept: Array | slice) -> "Mixture":
        return Mixture(self.weights[kept], self.log_scales[kept])

    def within(self, least: float, most: float) -> "Mixture":
        """With the log scales outside a range, which sites cannot tell apart, gathered at its ends."""
        log_scales, place = np.unique(self.log_scales.clip(least, most), return_inverse=True)
        return Mixture(np.bincount(place, self.weights), log_scales)


def of_correlation(kernel: Kernel, log_unit: float = 0.0) -> Mixture:
    """In a unit of exp(log_unit) lengthscales.

    In lengthscales, scale^2 is G for Matern and 1 / G for rational quadratic, with G ~ Gamma(shape) / shape.
    The nodes stay put in the unit, so a change of lengthscale changes only the weights.
    """
    shape = 0.5 if kernel.family == "exponential" else kernel.nu or kernel.power or math.inf
    if shape > 1e15:
        return Mixture(np.ones(1), np.array([-log_unit]))
    sign = -1 if kernel.power else 1
    shape = max(shape, 1e-30)
    step, spread = 1 / math.sqrt(9 + 2.5 * shape), 8 / math.sqrt(shape) + 32 / shape
    top = math.log1p(spread) + (2 * sign * log_unit - math.log1p(spread)) % step
    logs = top - step * np.arange(math.ceil((top + min(spread, 2500)) / step) + 1)
    # exp(x) - 1 - x, by its series where the difference would lose its digits.
    series = logs**2 / 2 * (1 + logs / 3 * (1 + logs / 4 * (1 + logs / 5)))
    weights = np.exp(-shape * np.where(abs(logs) < 1e-3, series, np.expm1(logs) - logs))
    # A small shape has mass beyond the last node, where the weights fall geometrically.
    weights[-1] /= -math.expm1(-shape * step) if shape < 1 else 1
    return Mixture(weights / weights.sum(), sign * logs / 2 - log_unit)


def of_power(hurst: float, least: float, most: float) -> Mixture:
    """distance^(2 hurst) / 2 as the sum of weight_k (1 - Gaussian_k), well inside these log scales."""
    log_scales = LOG_STEP * np.arange(math.floor(least / LOG_STEP), math.ceil(most / LOG_STEP) + 1)
    weights = LOG_STEP * hurst * 2**hurst / math.gamma(1 - hurst) * np.exp(2 * hurst * log_scales)
    # Shorter scales all act as white noise, and longer ones as a random plane: two geometric series.
    weights[0] /= -math.expm1(-2 * hurst * LOG_STEP)
    weights[-1] /= -math.expm1(-2 * (1 - hurst) * LOG_STEP)
    return Mixture(weights, log_scales)
