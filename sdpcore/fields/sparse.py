"""The bisquare smoother on a grid of knots, where each site takes noise from a few knots only."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from sdpcore.arrays import Array
from sdpcore.fields import convolution, geometry
from sdpcore.fields.terms import Term
from sdpcore.models.sites import Sites


@dataclass(frozen=True)
class Sparse:
    loadings: csr_array
    """(sites, knots), in float32."""

    @classmethod
    def of(cls, sites: Sites, term: Term) -> "Sparse":
        coordinates, widths = sites.coordinates(), convolution.stencil(term.kernel)
        bands = geometry.bands(sites.size, math.prod(widths))
        return cls(vstack([_loadings(term, coordinates[band], widths) for band in bands], format="csr"))

    @property
    def dimension(self) -> int:
        return self.loadings.shape[1]

    @property
    def energies(self) -> Array:
        return (
            np.bincount(self.loadings.indices, self.loadings.data**2, self.dimension) / self.loadings.shape[0]
        )

    def colour(self, white: Array) -> Array:
        return np.ascontiguousarray((self.loadings @ white.T).T, np.float32)

    def adjoint(self, vector: Array) -> Array:
        return (self.loadings.T @ vector.astype(np.float32)).astype(float)

    def rows(self, sites: Array) -> Array:
        """Those rows of the covariance."""
        return self.colour(self.loadings[sites].toarray())


def _loadings(term: Term, coordinates: Array, widths: list[int]) -> csr_array:
    knots = term.kernel.knots
    assert knots
    units = np.broadcast_to(np.asarray(term.kernel.lengthscale), len(widths))
    columns, squared = np.zeros((len(coordinates), 1), int), np.zeros((len(coordinates), 1))
    for at, axis, unit, width in zip(coordinates.T, knots.axes(), units, widths, strict=True):
        near = np.minimum(np.searchsorted(axis, at - unit), len(axis) - width)[:, None] + np.arange(width)
        columns = _row_sums(columns * len(axis), near)
        squared = _row_sums(squared, np.square(abs(axis[near] - at[:, None]).clip(max=unit) / unit))
    shares = convolution.shares(term.kernel.smoother, squared) * math.sqrt(term.variance)
    starts = shares.shape[1] * np.arange(len(shares) + 1, dtype=np.int32)
    matrix = csr_array(
        (shares.astype(np.float32).ravel(), columns.astype(np.int32).ravel(), starts),
        (len(shares), knots.size),
    )
    matrix.eliminate_zeros()
    return matrix


def _row_sums(first: Array, second: Array) -> Array:
    return (first[:, :, None] + second[:, None, :]).reshape(len(first), -1)
