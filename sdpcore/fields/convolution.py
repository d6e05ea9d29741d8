"""White noise at knots, smoothed. Needs only NumPy."""

import numpy as np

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
    coordinates = sites.coordinates()
    if kernel.knots.grid:
        axes = zip(coordinates.T, kernel.knots.axes(), strict=True)
        closest = np.transpose([axis[np.searchsorted((axis[1:] + axis[:-1]) / 2, at)] for at, axis in axes])
        gaps = geometry.distances(np.zeros((1, sites.dimension)), coordinates - closest, kernel.lengthscale)[
            0
        ]
    else:
        knots = kernel.knots.coordinates()
        pieces = (coordinates[band] for band in geometry.bands(sites.size, len(knots)))
        gaps = np.concatenate(
            [geometry.distances(at, knots, kernel.lengthscale).min(axis=1) for at in pieces]
        )
    if gaps.max() >= 1:
        raise invalid(
            f"{path}.lengthscale",
            f"no knot reaches site {gaps.argmax()}, which is {gaps.max():.3g} lengthscales from the nearest; "
            "lengthen it, or add knots",
        )


def _loadings(
    smoother: str | None,
    coordinates: Array,
    knots: Array,
    lengthscale: float | list[float] | None,
    dtype: type,
) -> Array:
    matrix: Array = np.empty((len(coordinates), len(knots)), dtype)
    for band in geometry.bands(*matrix.shape):
        squared = geometry.distances(coordinates[band], knots, lengthscale) ** 2
        if smoother == "gaussian":
            shares = np.exp((squared.min(axis=1, keepdims=True) - squared) / 2)
            shares[shares < 1e-20] = 0  # subnormal floats slow products down
        else:
            shares = np.maximum(1 - squared, 0) ** 2
        size = np.linalg.norm(shares, axis=1, keepdims=True)
        if not size.all():
            raise invalid("kernel.lengthscale", "some site is out of every knot's reach; lengthen it")
        matrix[band] = shares / size
    return matrix
