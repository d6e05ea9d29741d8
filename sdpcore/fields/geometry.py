"""Distances, and the shape of a grid. Needs only NumPy."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from sdpcore.arrays import Array
from sdpcore.models.sites import Sites

# In lengthscales. Any farther is the same, and its square would overflow.
FARTHEST = 1e150
ENTRIES_IN_CACHE = 2**16


def distances(first: Array, second: Array, lengthscale: ArrayLike | None = None) -> Array:
    """From differences, since expanding the square loses all accuracy between close sites."""
    total = np.zeros((len(first), len(second)))
    units = np.broadcast_to(1.0 if lengthscale is None else lengthscale, first.shape[1])
    with np.errstate(over="ignore"):
        for one, other, unit in zip(first.T, np.ascontiguousarray(second.T), units, strict=True):
            gaps = np.subtract.outer(one, other)
            gaps /= unit
            gaps *= gaps
            total += gaps
    return np.minimum(np.sqrt(total, out=total), FARTHEST, out=total)


def bands(rows: int, columns: int) -> Iterator[slice]:
    """A matrix's rows, few enough at a time that temporaries stay in the processor's cache."""
    step = max(ENTRIES_IN_CACHE // max(columns, 1), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def lattice(axes: list[Array]) -> Array:
    """Every combination, one a row; the last axis runs fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def lags(sites: Sites) -> Array:
    """The offset of each site of a grid from the first."""
    assert sites.grid
    return lattice([step * np.arange(count) for step, count in zip(steps(sites), sites.grid, strict=True)])


def steps(sites: Sites) -> Array:
    """A grid's spacing along each axis."""
    low, high = np.array(sites.completed().bounds).T
    return (high - low) / np.maximum(np.array(sites.grid) - 1, 1)


def coarse_to_fine(coordinates: Array, count: int = 256) -> Array:
    """The sites' numbers, each of the first `count` as far as can be from those before it."""
    gaps, first = np.full(len(coordinates), np.inf), []
    columns = np.ascontiguousarray(coordinates.T)
    site = int(np.square(coordinates - coordinates.mean(axis=0)).sum(axis=1).argmin())
    for _ in range(min(len(coordinates), count)):
        first.append(site)
        np.minimum(gaps, np.square(columns - columns[:, site, None]).sum(axis=0), out=gaps)
        gaps[site] = -1
        site = int(gaps.argmax())
    return np.concatenate([first, np.flatnonzero(gaps >= 0)])
