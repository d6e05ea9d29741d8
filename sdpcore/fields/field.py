"""A centred Gaussian field at given sites."""

import hashlib
from collections.abc import Callable
from functools import cached_property, reduce, wraps
from typing import TypeVar

import numpy as np
from pydantic_core import to_json

from sdpcore.arrays import Array
from sdpcore.fields import cache, factors, geometry, kernels, principal, structured, triangular
from sdpcore.fields.noise import normals as normals
from sdpcore.fields.plan import Plan, choose
from sdpcore.fields.samplers import Product
from sdpcore.fields.samplers import Sampler as Sampler
from sdpcore.fields.terms import Terms
from sdpcore.models.base import Norm
from sdpcore.models.kernel import Kernel
from sdpcore.models.sites import Sites

DIAGONALISED_UP_TO = 1024

T = TypeVar("T")


def shared(build: Callable[["Field"], T]) -> Callable[["Field"], T]:
    """Keep a function's value in the process's cache, for every field with the same sites and kernel."""

    @wraps(build)
    def fetch(field: "Field") -> T:
        return cache.fetch((field.key, build), lambda: build(field))

    return fetch


class Field:
    """N(0, K). One costs nothing to make or to keep: what is heavy is computed on first use, and cached.

    `path` is where the kernel stands in the request, for the one error that submission may not catch: a large
    matrix that is no covariance.
    """

    def __init__(self, sites: Sites, kernel: Kernel, path: str = "kernel") -> None:
        self.sites, self.kernel, self.path, self.size = sites, kernel, path, sites.size

    @cached_property
    def key(self) -> bytes:
        return hashlib.sha256(to_json([self.sites, self.kernel])).digest()

    @property
    @shared
    def variances(self) -> Array:
        return kernels.variances(self.kernel, self.sites)

    @cached_property
    def scale(self) -> float:
        """The largest sd, or 1 if that is 0. Draws are in this unit, so that float32 has the range."""
        return float(np.sqrt(self.variances.max())) or 1.0

    @cached_property
    def plan(self) -> Plan:
        """How it is drawn."""
        return choose(self.sites, self._terms)

    @property
    @shared
    def sampler(self) -> Sampler:
        """The quickest way to draw."""
        if self.plan.method == "terms":
            return structured.sampler(self.sites, self.plan, self._terms.white)
        if self.plan.method == "mirror":
            return triangular.of_lags(kernels.by_lag(self._terms, self.sites))
        return self.sampler_at(np.arange(self.size))

    def check(self) -> None:
        """Refuse a matrix that is no covariance, as any draw would, for a job that may make none."""
        if self._terms.matrix_path:
            _ = self.sampler

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """(count, sites) in float32, in units of `scale`."""
        sampler = self.sampler
        return sampler.colour(normals(rng, count, sampler.dimension))

    def sampler_at(self, sites: Array) -> Sampler:
        """For those sites alone."""
        factor, places = self._upper_factor(sites)
        factor /= self.scale
        return triangular.of_factor(factor, places)

    def among(self, sites: Array) -> Array:
        """The covariance of those sites alone."""
        return kernels.covariance(self.kernel, self.sites.coordinates(), sites, sites)

    def rows(self, sites: Array) -> Array:
        """Those rows of K / scale^2, in float32."""
        return (
            self._dense_rows[sites] if self.plan.method == "dense" else self._rows(np.asarray(sites, np.intp))
        )

    def weak_variance(self, norm: Norm) -> float:
        """The sigma^2 of the Borell-TIS inequality: max K_tt for `sup`, else lambda_max(K) / sites."""
        return float(self.variances.max() if norm == "sup" else self._top_energy * self.scale**2)

    @property
    def principal_sampler(self) -> Sampler:
        """One whose white coordinates are the principal axes of K, from the largest.

        Past `DIAGONALISED_UP_TO` sites only the first few are; the others are those of `sampler`.
        """
        if self.size <= DIAGONALISED_UP_TO:
            return self._diagonalised
        return principal.Rotated(self.sampler, *self._leading_axes)

    @property
    @shared
    def covariance(self) -> Array:
        """K itself, for fields that pass `check_dense`."""
        return self.among(np.arange(self.size))

    @property
    @shared
    def factor(self) -> Array:
        """(rank, sites) in float64 with factor.T @ factor = K, for fields that pass `check_dense`."""
        factor, places = self._upper_factor(np.arange(self.size))
        return factor.take(places, axis=1)

    @cached_property
    def _terms(self) -> Terms:
        """Of K / scale^2."""
        return Terms.of(self.kernel, self.path, min(1 / self.scale / self.scale, 1e308))

    def _upper_factor(self, sites: Array) -> tuple[Array, Array]:
        """A triangular factor over the distinct sites, coarse to fine, and each site's column in it."""
        coordinates, given_at = self.sites.coordinates()[sites], self._terms.matrix_path
        first = twin = np.arange(len(sites))
        if not (self._terms.white or given_at):
            _, first, twin = np.unique(coordinates, axis=0, return_index=True, return_inverse=True)
        order = geometry.coarse_to_fine(coordinates[first])
        return factors.scaled_factor(self.among(sites[first[order]]), given_at), np.argsort(order)[twin]

    @property
    @shared
    def _dense_rows(self) -> Array:
        covariance = self.among(np.arange(self.size))
        covariance /= self.scale**2
        return covariance.astype(np.float32)

    @property
    @shared
    def _rows(self) -> structured.Rows:
        return structured.Rows.of(self.sites, self._terms, self.plan)

    @property
    @shared
    def _diagonalised(self) -> Sampler:
        factor = self.factor / self.scale
        return Product.of(factors.with_fixed_signs(factors.principal_axes(factor @ factor.T)[1] @ factor))

    @property
    @shared
    def _leading_axes(self) -> tuple[Array, Array]:
        return principal.leading_axes(self.sampler, self._start())

    @property
    @shared
    def _top_energy(self) -> float:
        if self.size <= DIAGONALISED_UP_TO:
            factor = self.factor / self.scale
            return float(np.linalg.eigvalsh(factor @ factor.T).max(initial=0)) / self.size
        return principal.largest_eigenvalue(self.sampler, self._start()) / self.size

    def _start(self) -> Array:
        """A guess at the first principal axis. A bump is nearly that of any stationary field on a grid."""
        if self.sites.grid and self._terms.are_stationary:
            bumps = [np.sin(np.pi * np.arange(1, count + 1) / (count + 1)) for count in self.sites.grid]
            return reduce(np.multiply.outer, bumps).ravel()
        return 1 + np.random.default_rng(0).standard_normal(self.size)
