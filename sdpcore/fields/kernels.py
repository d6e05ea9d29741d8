"""Covariances between sites."""

import numpy as np

from sdpcore.arrays import Array
from sdpcore.fields import convolution, geometry
from sdpcore.fields.geometry import distances as distances
from sdpcore.fields.matern import matern
from sdpcore.fields.terms import Term, Terms
from sdpcore.models.kernel import Kernel
from sdpcore.models.sites import Sites


def covariance(
    kernel: Kernel, coordinates: Array, rows: Array | None = None, columns: Array | None = None
) -> Array:
    """The covariance of the sites numbered `rows` with those numbered `columns` (each all, by default)."""
    every = np.arange(len(coordinates))
    rows, columns = every if rows is None else rows, every if columns is None else columns
    terms = Terms.of(kernel)
    matrix = np.zeros((len(rows), len(columns)))
    for term in terms.correlated:
        _add(matrix, term, coordinates, rows, columns)
    if terms.white:
        matrix[np.equal.outer(rows, columns)] += terms.white
    return matrix


def variances(kernel: Kernel, sites: Sites) -> Array:
    """The diagonal of the covariance, without the rest."""
    terms = Terms.of(kernel)
    total = np.full(sites.size, terms.white)
    for term in terms.correlated:
        if values := term.kernel.values:
            total += term.variance * np.array([row[site] for site, row in enumerate(values)]).clip(0)
        else:
            total += term.variance * (radii(term.kernel, sites.coordinates()) if term.kernel.hurst else 1)
    return total


def by_lag(terms: Terms, sites: Sites) -> Array:
    """Shaped as the grid: the part of the covariance that depends on the offset between two sites alone."""
    lags = geometry.lags(sites)
    table = np.zeros(sites.size)
    table[0] = terms.white
    for term in terms.correlated:
        kernel = term.kernel
        if kernel.hurst:
            table -= term.variance * radii(kernel, lags) / 2
        elif not kernel.knots:
            table += term.variance * stationary(kernel, distances(lags[:1], lags, kernel.lengthscale)[0])
    return table.reshape(sites.grid or -1)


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
            with np.errstate(over="ignore"):
                return np.exp(-power * np.log1p(np.minimum(distance**2 / (2 * power), 1e308)))
        case "spherical":
            within = np.minimum(distance, 1)
            return (1 - within) ** 2 * (1 + within / 2)
    raise ValueError(f"{kernel.family} is not a function of distance")


def radii(kernel: Kernel, coordinates: Array) -> Array:
    """abs(t)^(2 hurst), the variance of `brownian`."""
    return distances(np.zeros_like(coordinates[:1]), coordinates)[0] ** (2 * (kernel.hurst or 0.5))


def _add(matrix: Array, term: Term, coordinates: Array, rows: Array, columns: Array) -> None:
    kernel, across = term.kernel, coordinates[columns]
    if kernel.knots:
        taken, given = convolution.loadings(kernel, coordinates[rows]), convolution.loadings(kernel, across)
    if kernel.hurst:
        radius = radii(kernel, coordinates)
    for band in geometry.bands(*matrix.shape):
        sites = rows[band]
        if kernel.values:
            part = np.array([kernel.values[site] for site in sites])[:, columns]
        elif kernel.knots:
            part = taken[band] @ given.T
        elif kernel.hurst:
            apart = distances(coordinates[sites], across) ** (2 * kernel.hurst)
            part = (radius[sites, None] + radius[columns] - apart) / 2
        else:
            part = stationary(kernel, distances(coordinates[sites], across, kernel.lengthscale))
        matrix[band] += term.variance * part
