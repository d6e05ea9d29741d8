"""A centred Gaussian field at given sites."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from sdpcore.arrays import Array
from sdpcore.fields import kernels
from sdpcore.fields.noise import normals as normals
from sdpcore.models.base import Norm
from sdpcore.models.kernel import Kernel
from sdpcore.models.sites import Sites


class Sampler(Protocol):
    """A linear map from white noise to the field, in units of `Field.scale`."""

    @property
    def dimension(self) -> int:
        """The white coordinates that one draw takes."""

    @property
    def energies(self) -> Array:
        """What each white coordinate adds to the expected squared `l2` norm."""

    def colour(self, white: Array) -> Array:
        """(count, dimension) white noise to (count, sites) fields, in float32."""


@dataclass(frozen=True)
class DenseSampler:
    factor: Array

    @property
    def dimension(self) -> int:
        return len(self.factor)

    @property
    def energies(self) -> Array:
        return np.square(self.factor, dtype=float).mean(axis=1)

    def colour(self, white: Array) -> Array:
        return white @ self.factor

    def adjoint(self, vector: Array) -> Array:
        return self.factor @ vector


class Field:
    """N(0, K). Making one costs nothing: what is heavy is computed on first use."""

    def __init__(self, sites: Sites, kernel: Kernel) -> None:
        self.sites, self.kernel, self.size = sites, kernel, sites.size

    @cached_property
    def covariance(self) -> Array:
        """K itself, for fields that pass `check_dense`."""
        return kernels.covariance(self.kernel, self.sites.coordinates())

    @cached_property
    def variances(self) -> Array:
        return self.covariance.diagonal()

    @cached_property
    def scale(self) -> float:
        """The largest sd, or 1 if that is 0. Draws are in this unit, so that float32 has the range."""
        return float(np.sqrt(self.variances.max())) or 1.0

    def rows(self, sites: Array) -> Array:
        """Those rows of K / scale^2, in float32."""
        return (self.covariance[sites] / self.scale**2).astype(np.float32)

    def among(self, sites: Array) -> Array:
        """The covariance of those sites alone."""
        return self.covariance[np.ix_(sites, sites)]

    def multiply(self, vector: Array) -> Array:
        """K @ vector."""
        return self.covariance @ vector

    def weak_variance(self, norm: Norm) -> float:
        """The sigma^2 of the Borell-TIS inequality: max K_tt for `sup`, else lambda_max(K) / sites."""
        return float(self.variances.max() if norm == "sup" else self._spectrum[0][0] / self.size)

    @cached_property
    def factor(self) -> Array:
        """(rank, sites) in float64 with factor.T @ factor = K, for fields that pass `check_dense`."""
        upper, pivots, rank, _ = lapack.dpstrf(self.covariance)
        return np.triu(upper[:rank])[:, np.argsort(pivots)]

    @cached_property
    def sampler(self) -> Sampler:
        """The quickest way to draw."""
        return DenseSampler((self.factor / self.scale).astype(np.float32))

    @cached_property
    def principal_sampler(self) -> Sampler:
        """One whose white coordinates are the principal axes of K, or as near as the structure allows."""
        values, vectors = self._spectrum
        kept = values > 1e-14 * values[0]
        return DenseSampler(((vectors[:, kept] * np.sqrt(values[kept])).T / self.scale).astype(np.float32))

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """(count, sites) in float32, in units of `scale`."""
        return self.sampler.colour(normals(rng, count, self.sampler.dimension))

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(self.covariance)
        return values[::-1], vectors[:, ::-1]
