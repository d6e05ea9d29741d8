"""Covariances between sites."""

import math

import numpy as np
from scipy.special import gammaln, kve

from sdpcore.arrays import Array
from sdpcore.errors import invalid
from sdpcore.models.kernel import Kernel


def covariance(kernel: Kernel, coordinates: Array, rows: Array | None = None) -> Array:
    """The covariance of the sites numbered `rows` (all, by default) with every site."""
    rows = np.arange(len(coordinates)) if rows is None else rows
    matrix = (kernel.variance or 1.0) * _correlation(kernel, coordinates, rows)
    matrix[np.arange(len(rows)), rows] += kernel.nugget
    return matrix


def distances(first: Array, second: Array) -> Array:
    """From differences, since expanding the square loses all accuracy between close sites."""
    return np.sqrt(sum(np.subtract.outer(a, b) ** 2 for a, b in zip(first.T, second.T, strict=True)))


def stationary(kernel: Kernel, distance: Array) -> Array:
    """The correlation at a distance measured in lengthscales."""
    match kernel.family:
        case "matern":
            return matern(kernel.nu or 0.5, distance)
        case "exponential":
            return np.exp(-distance)
        case "squared_exponential":
            return np.exp(-(distance**2) / 2)
        case "rational_quadratic":
            power = kernel.power or 1.0
            return np.exp(-power * np.log1p(distance**2 / (2 * power)))
        case "spherical":
            within = np.minimum(distance, 1)
            return 1 - 1.5 * within + 0.5 * within**3
    raise ValueError(f"{kernel.family} is not a function of distance")


def matern(nu: float, distance: Array) -> Array:
    """2^(1 - nu) x^nu K_nu(x) / Gamma(nu) at x = sqrt(2 nu) distance."""
    x = math.sqrt(2 * nu) * distance
    if nu in (0.5, 1.5, 2.5):
        return (1 + (nu > 1) * x + (nu > 2) * x**2 / 3) * np.exp(-x)
    with np.errstate(all="ignore"):
        value = np.exp((1 - nu) * math.log(2) - gammaln(nu) + nu * np.log(x) + np.log(kve(nu, x)) - x)
    return np.where(np.isfinite(value), value, np.exp(-(distance**2) / 2))


def _correlation(kernel: Kernel, coordinates: Array, rows: Array) -> Array:
    match kernel.family:
        case "white":
            return np.equal.outer(rows, np.arange(len(coordinates))).astype(float)
        case "matrix":
            return np.array(kernel.values)[rows]
        case "sum":
            return np.sum([covariance(term, coordinates, rows) for term in kernel.terms or ()], axis=0)
        case "brownian":
            power = 2 * (kernel.hurst or 0.5)
            radius = np.linalg.norm(coordinates, axis=1) ** power
            return (radius[rows, None] + radius - distances(coordinates[rows], coordinates) ** power) / 2
        case "convolution":
            loadings = _loadings(kernel, coordinates)
            return loadings[rows] @ loadings.T
    scaled = coordinates / np.asarray(kernel.lengthscale)
    return stationary(kernel, distances(scaled[rows], scaled))


def _loadings(kernel: Kernel, coordinates: Array) -> Array:
    """How much of each knot's noise each site takes, scaled to unit variance."""
    assert kernel.knots
    scale = np.asarray(kernel.lengthscale)
    squared = distances(coordinates / scale, kernel.knots.coordinates() / scale) ** 2
    if kernel.smoother == "gaussian":
        loadings = np.exp((squared.min(axis=1, keepdims=True) - squared) / 2)
    else:
        loadings = np.maximum(1 - squared, 0) ** 2
    size = np.linalg.norm(loadings, axis=1, keepdims=True)
    if not size.all():
        raise invalid(
            "kernel.lengthscale", f"no knot reaches site {size.argmin()}; lengthen it, or add knots"
        )
    return loadings / size
