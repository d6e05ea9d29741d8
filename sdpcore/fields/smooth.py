"""The long scales of a kernel: drawn at Chebyshev nodes, and interpolated to the grid."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.polynomial import chebyshev

from sdpcore.arrays import Array
from sdpcore.fields import factors, geometry
from sdpcore.fields.layout import Layout
from sdpcore.fields.mixtures import Mixture
from sdpcore.fields.samplers import Product, Sampler, Sum, along_axes, separable


@dataclass(frozen=True)
class Interpolated:
    """A smooth field, drawn at a lattice of nodes and carried to the grid one axis at a time."""

    nodes: Sampler
    carry: Product
    energies: Array

    @property
    def dimension(self) -> int:
        return self.nodes.dimension

    def colour(self, white: Array) -> Array:
        return self.carry.colour(self.nodes.colour(white))

    def adjoint(self, vector: Array) -> Array:
        return self.nodes.adjoint(self.carry.adjoint(vector))


def interpolated(mixture: Mixture, layout: Layout) -> Sampler:
    assert layout.nodes
    nodes, carry = zip(*map(_interpolation, layout.shape, layout.nodes), strict=True)
    axes = [at * step for at, step in zip(nodes, layout.steps, strict=True)]
    grams = tuple(matrix @ matrix.T / matrix.shape[1] for matrix in carry)
    if layout.origin is None:
        orders = [geometry.coarse_to_fine(axis[:, None]) for axis in axes]
        terms = [
            Product.of(*gaussian_factors(weight, axes, orders, [scale] * len(axes)))
            for weight, scale in zip(mixture.weights, mixture.scales, strict=True)
        ]
        energies = [
            reduce(np.multiply.outer, map(_energies, term.matrices, [(gram,) for gram in grams])).ravel()
            for term in terms
        ]
        return Interpolated(Sum(tuple(terms)), Product.of(*carry), np.concatenate(energies))
    factor = _pinned_factor(mixture, axes, layout.origin * layout.steps, layout.aside)
    return Interpolated(Product.of(factor), Product.of(*carry), _energies(factor, grams))


def gaussian_factors(
    variance: float, axes: list[Array], orders: list[Array], scales: Iterable[float]
) -> list[Array]:
    """One factor an axis, whose Kronecker product is a factor of the squared exponential on the lattice."""
    matrices = []
    for axis, order, scale in zip(axes, orders, scales, strict=True):
        at = axis[order, None]
        factor = factors.upper_factor(np.exp(-(geometry.distances(at, at, scale) ** 2) / 2))
        matrices.append(factor[:, np.argsort(order)])
    matrices[0] *= math.sqrt(variance)
    return matrices


def _pinned_factor(mixture: Mixture, axes: list[Array], origin: Array, aside: float) -> Array:
    """Of the field less its value at the origin. It is factored whole, since its terms nearly cancel."""
    shape, count = [len(axis) for axis in axes], 2 * len(axes)
    pairs = _variogram(mixture, [np.subtract.outer(axis, axis).ravel() for axis in axes])
    pairs = pairs.reshape(np.repeat(shape, 2)).transpose(np.r_[0:count:2, 1:count:2])
    gaps = [axis - at for axis, at in zip(axes, origin, strict=True)]
    from_origin = _variogram(mixture, [*gaps, np.array([aside])]).ravel()
    covariance = from_origin + from_origin[:, None] - pairs.reshape(len(from_origin), -1)
    order = geometry.coarse_to_fine(geometry.lattice(axes))
    return factors.upper_factor(covariance[np.ix_(order, order)])[:, np.argsort(order)]


def _energies(factor: Array, grams: tuple[Array, ...]) -> Array:
    """The mean square of each row of a factor once it is carried to the sites."""
    weighted = along_axes(factor.reshape(len(factor), *map(len, grams)), grams)
    return np.einsum("ij,ij->i", weighted, factor, dtype=float).clip(0)


def _interpolation(count: int, nodes: int) -> tuple[Array, Array]:
    """The nodes' places in steps, and the (nodes, count) matrix that carries their values to the sites."""
    if nodes == count:
        return np.arange(count, dtype=float), np.eye(count)
    places, sites = chebyshev.chebpts1(nodes), np.linspace(-1, 1, count)
    coefficients = np.linalg.inv(chebyshev.chebvander(places, nodes - 1))
    carry = np.empty((nodes, count), np.float32)
    for band in geometry.bands(count, nodes):
        carry[:, band] = (chebyshev.chebvander(sites[band], nodes - 1) @ coefficients).T
    return (places + 1) * (count - 1) / 2, carry


def _variogram(mixture: Mixture, gaps: list[Array]) -> Array:
    """The sum of weight (1 - Gaussian) on a lattice of gaps.

    As 1 - a b = (1 - a) + a (1 - b), nothing cancels, and `brownian` has weights in the billions.
    """
    falls = [-np.expm1(-np.square((gap / mixture.scales[:, None]).clip(-40, 40)) / 2) for gap in gaps]
    total = np.zeros([len(gap) for gap in gaps])
    for axis, fall in enumerate(falls):
        part = separable(mixture.weights, [*(1 - earlier for earlier in falls[:axis]), fall])
        total += part.reshape(part.shape + (1,) * (total.ndim - part.ndim))
    return total
