"""Draws and rows of the covariance, term by term, for fields whose covariance is never formed."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sdpcore.arrays import Array
from sdpcore.fields import convolution, embedding, geometry, kernels, smooth
from sdpcore.fields.plan import Part, Plan
from sdpcore.fields.samplers import Product, Sampler, Sum, White
from sdpcore.fields.sparse import Sparse
from sdpcore.fields.terms import Term, Terms
from sdpcore.models.sites import Sites


def sampler(sites: Sites, plan: Plan, white: float) -> Sampler:
    """The sum of the plan's parts and of white noise with this variance."""
    parts: list[Sampler] = [White(math.sqrt(white), sites.size)] if white or not plan.parts else []
    parts += [each for part in plan.parts for each in _samplers(sites, part)]
    return parts[0] if len(parts) == 1 else Sum(tuple(parts))


@dataclass(frozen=True)
class Rows:
    """K[s, t] = by_lag[t - s] + (radii[s] + radii[t]) / 2 + what the knots give, in float32."""

    by_lag: Array
    """At every offset, negative ones included. Scattered sites are numbered along a line."""
    radii: Array | None
    knots: tuple[Product | Sparse, ...]

    @classmethod
    def of(cls, sites: Sites, terms: Terms, plan: Plan) -> "Rows":
        table = kernels.by_lag(terms, sites) if sites.grid else terms.white * np.eye(1, sites.size)[0]
        table = np.pad(table.astype(np.float32), [(count - 1, 0) for count in table.shape], "reflect")
        brownian = [term for term in terms.correlated if term.kernel.hurst]
        radii = [term.variance * kernels.radii(term.kernel, sites.coordinates()) for term in brownian]
        knots = tuple(_knots(sites, part) for part in plan.parts if part.term.kernel.knots)
        return cls(table, np.sum(radii, axis=0).astype(np.float32) if radii else None, knots)

    def __call__(self, sites: Array) -> Array:
        shape = [(count + 1) // 2 for count in self.by_lag.shape]
        size = math.prod(shape)
        rows = sliding_window_view(self.by_lag, shape)[np.unravel_index(size - 1 - sites, shape)]
        rows = rows.reshape(len(sites), size)
        if self.radii is not None:
            rows += (self.radii[sites, None] + self.radii) / 2
        for part in self.knots:
            rows += part.rows(sites)
        return rows


def _samplers(sites: Sites, part: Part) -> list[Sampler]:
    if part.layout:
        return embedding.samplers(part.term, part.layout)
    return [_knots(sites, part) if part.term.kernel.knots else _kronecker(sites, part.term)]


def _knots(sites: Sites, part: Part) -> Product | Sparse:
    term = part.term
    if part.method == "sparse":
        return Sparse.of(sites, term)
    matrices = convolution.loadings_by_axis(sites, term.kernel)
    matrices[0] *= math.sqrt(term.variance)
    return Product.of(*(matrix.T for matrix in matrices))


def _kronecker(sites: Sites, term: Term) -> Product:
    assert sites.grid
    units = np.broadcast_to(np.asarray(term.kernel.lengthscale), sites.dimension)
    axes = [step * np.arange(count) for step, count in zip(geometry.steps(sites), sites.grid, strict=True)]
    orders = [geometry.coarse_to_fine(axis[:, None]) for axis in axes]
    return Product.of(*smooth.gaussian_factors(term.variance, axes, orders, units), slots=tuple(sites.grid))
