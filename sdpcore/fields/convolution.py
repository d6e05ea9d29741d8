"""White noise at knots, smoothed. Needs only NumPy."""

import numpy as np
from numpy.typing import ArrayLike

from sdpcore.arrays import Array
from sdpcore.errors import invalid
from sdpcore.fields import geometry
from sdpcore.models.kernel import Kernel
from sdpcore.models.sites import Sites


def loadings(kernel: Kernel, coordinates: Array, dtype: type = float) -> Array:
    """(sites, knots): how much of each knot's noise each site takes, scaled to unit variance."""
    assert kernel.knots
    return _loadings(kernel.smoother, coordinates, kernel.knots.coordinates(), kernel.lengthscale, dtype)


def separates(sites: Sites, kernel: Kernel) -> bool:
    """Whether the loadings are a product over the axes."""
    return bool(kernel.smoother == "gaussian" and sites.grid and kernel.knots and kernel.knots.grid)


def loadings_by_axis(sites: Sites, kernel: Kernel) -> list[Array]:
    """Matrices in float32 whose Kronecker product is `loadings`."""
    assert kernel.knots
    if not separates(sites, kernel):
        return [loadings(kernel, sites.coordinates(), np.float32)]
    units = np.broadcast_to(np.asarray(kernel.lengthscale), sites.dimension)
    return [
        _loadings(kernel.smoother, axis[:, None], knots[:, None], unit, np.float32)
        for axis, knots, unit in zip(sites.axes(), kernel.knots.axes(), units, strict=True)
    ]


def check_reach(sites: Sites, kernel: Kernel, path: str) -> None:
    """Refuse a site that takes no noise, and so cannot be scaled to unit variance."""
    assert kernel.knots
    if kernel.smoother != "bisquare":
        return
    gaps = _nearest(sites.coordinates(), kernel.knots, kernel.lengthscale)
    if gaps.max() >= 1:
        raise invalid(
            f"{path}.lengthscale",
            f"no knot reaches site {gaps.argmax()}, which is {gaps.max():.3g} lengthscales from the nearest; "
            "lengthen it, or add knots",
        )


def stencil(kernel: Kernel) -> list[int]:
    """The most knots of a grid, along each axis, that the bisquare smoother reaches from one site."""
    assert kernel.knots
    with np.errstate(over="ignore", divide="ignore"):
        across = 2 * np.asarray(kernel.lengthscale) / geometry.steps(kernel.knots)
    return np.minimum(across + 1 + 1e-9, np.array(kernel.knots.grid)).astype(int).tolist()


def shares(smoother: str | None, squared: Array) -> Array:
    """Rows of unit length, from squared distances in lengthscales."""
    if smoother == "gaussian":
        values = np.exp((squared.min(axis=1, keepdims=True) - squared) / 2)
        values[values < 1e-20] = 0  # subnormal floats slow products down
    else:
        values = np.maximum(1 - squared, 0) ** 2
    size = np.linalg.norm(values, axis=1, keepdims=True)
    if not size.all():
        raise invalid("kernel.lengthscale", "some site is out of every knot's reach; lengthen it")
    return values / size


def _loadings(smoother: str | None, at: Array, knots: Array, unit: ArrayLike | None, dtype: type) -> Array:
    matrix: Array = np.empty((len(at), len(knots)), dtype)
    for band in geometry.bands(*matrix.shape):
        matrix[band] = shares(smoother, geometry.distances(at[band], knots, unit) ** 2)
    return matrix


def _nearest(coordinates: Array, knots: Sites, unit: ArrayLike | None) -> Array:
    """Each site's distance from the knots, in lengthscales."""
    if knots.grid:
        axes = zip(coordinates.T, knots.axes(), strict=True)
        closest = np.transpose([axis[np.searchsorted((axis[1:] + axis[:-1]) / 2, at)] for at, axis in axes])
        return geometry.distances(np.zeros((1, len(knots.grid))), coordinates - closest, unit)[0]
    places, bands = knots.coordinates(), geometry.bands(len(coordinates), knots.size)
    return np.concatenate([geometry.distances(coordinates[band], places, unit).min(axis=1) for band in bands])
