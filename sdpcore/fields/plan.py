"""Choosing how to draw a field, from its sites and kernel alone. Needs only NumPy."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sdpcore.fields import convolution, costs, geometry
from sdpcore.fields.costs import Cost
from sdpcore.fields.layout import Layout, lay_out
from sdpcore.fields.terms import Term, Terms
from sdpcore.models.sites import Sites

MAX_SCATTERED_SITES = 8000
# Up to these sizes the choice ignores the kernel's parameters, so all points of a sweep make the same one.
ALWAYS_FACTORED, ALWAYS_WHOLE = 1024, 100
MAX_KRONECKER_AXIS = 2048
IMPOSSIBLE = Cost(math.inf, math.inf, math.inf)


@dataclass(frozen=True)
class Part:
    """One term, drawn by a method that uses its structure."""

    term: Term
    method: Literal["kronecker", "knots", "sparse", "embedding", "none"]
    cost: Cost
    layout: Layout | None = None


@dataclass(frozen=True)
class Plan:
    method: Literal["dense", "mirror", "terms"]
    """One factor of the covariance; one for each symmetry of the grid; or each term on its own."""
    cost: Cost
    parts: tuple[Part, ...] = ()


def choose(sites: Sites, terms: Terms) -> Plan:
    """The quickest plan. Its total cost is infinite if none is within the limits."""
    size = sites.size
    if sites.grid and terms.are_stationary and size > ALWAYS_WHOLE:
        block = math.prod((count + 1) // 2 for count in sites.grid)
        factored = Plan("mirror", costs.of_blocks(2 ** sum(count > 1 for count in sites.grid), block))
    else:
        block = size
        factored = Plan("dense", costs.of_blocks(1, size) if size <= MAX_SCATTERED_SITES else IMPOSSIBLE)
    if size <= ALWAYS_WHOLE and terms.correlated:
        return factored
    parts = tuple(_part(sites, term, may_embed=block > ALWAYS_FACTORED) for term in terms.correlated)
    white = Cost(0, 2 * costs.NORMAL * size * bool(terms.white), 0)
    by_terms = Plan("terms", sum((part.cost for part in parts), white), parts)
    separable = all(part.method == "kronecker" for part in parts)
    return by_terms if separable or by_terms.cost.total <= factored.cost.total else factored


def _part(sites: Sites, term: Term, *, may_embed: bool) -> Part:
    kernel, grid = term.kernel, sites.grid or []
    if kernel.knots:
        apart = convolution.separates(sites, kernel)
        inner, outer = (kernel.knots.grid or [], grid) if apart else ([kernel.knots.size], [sites.size])
        options = [Part(term, "knots", costs.of_product(inner, outer))]
        if kernel.smoother == "bisquare" and kernel.knots.grid:
            options.append(
                Part(term, "sparse", costs.of_sparse(sites.size, math.prod(convolution.stencil(kernel))))
            )
        return min(options, key=lambda part: part.cost.total)
    if not grid or kernel.values:
        return Part(term, "none", IMPOSSIBLE)
    if kernel.family == "squared_exponential" and max(grid) < min(sites.size, MAX_KRONECKER_AXIS + 1):
        with np.errstate(over="ignore"):
            widths = geometry.steps(sites) * grid / np.asarray(kernel.lengthscale)
        return Part(term, "kronecker", costs.of_gaussians(widths[None].clip(max=1e9), grid))
    if not may_embed:
        return Part(term, "none", IMPOSSIBLE)
    layout = lay_out(sites, kernel)
    return Part(term, "embedding", layout.cost, layout)
