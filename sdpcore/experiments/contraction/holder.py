"""A law on a Holder ball: a series of B-splines with bounded coefficients.

With a the smoothness and n = ceil(a) - 1, on the unit cube in d dimensions,

    f(x) = c sum over j < LEVELS of 2^(-j a) sum over k of u_jk B(2^j x - k),

where B is the tensor B-spline of degree n + 1 and the u_jk are uniform on [-1, 1]. The B-splines of a level
sum to 1, so its i-th derivatives are at most (2 * 2^j)^i, and c follows from `norm_bound`.
"""

import math

import numpy as np
from scipy import sparse
from scipy.interpolate import NdBSpline

from sdpcore.arrays import Array
from sdpcore.models.sites import Sites

LEVELS = 8


def unit_coordinates(sites: Sites) -> Array:
    """Moved and scaled, alike on every axis, to fit the unit cube, without the axes that have no extent."""
    coordinates = sites.coordinates()
    spans = np.ptp(coordinates, axis=0)
    if not spans.any():
        return np.zeros((sites.size, 1))
    return ((coordinates - coordinates.min(axis=0)) / spans.max()).compress(spans > 0, axis=1)


def series(points: Array, smoothness: float, radius: float) -> sparse.csr_array:
    """(points, coefficients): f at the points is this times the u_jk that reach any of them."""
    degree, dimension = math.ceil(smoothness), points.shape[1]
    levels = []
    for level in range(LEVELS):
        knots = np.arange(-degree, 2**level + degree + 1) / 2**level
        basis = NdBSpline.design_matrix(points, (knots,) * dimension, degree)
        used = np.unique(basis.indices, return_inverse=True)[1]
        levels.append(sparse.csr_array((basis.data * 2 ** (-level * smoothness), used, basis.indptr)))
    return sparse.hstack(levels, format="csr") * (radius / norm_bound(smoothness, dimension))


def norm_bound(smoothness: float, dimension: int) -> float:
    """At c = 1, of the sum over i <= n of the largest i-th derivative, plus the n-th's Holder constant."""
    order, frequencies = math.ceil(smoothness) - 1, 2.0 ** np.arange(LEVELS)
    derivatives = frequencies**-smoothness * (2 * frequencies) ** np.arange(order + 1)[:, None]
    # Over a step h, a level's n-th derivative moves by its bound times min(2, 2 sqrt(d) 2^j h). The quotient
    # by h^(a - n) is convex in log h between the kinks, so it is largest at one.
    steps = 1 / (frequencies * math.sqrt(dimension))
    moves = 2 * np.minimum(frequencies / frequencies[:, None], 1) @ derivatives[-1]
    return float(derivatives.sum() + (moves / steps ** (smoothness - order)).max())
