"""What a field costs, and what is refused. Light enough to run at submission."""

import math

import numpy as np

from sdpcore.errors import RequestError, invalid
from sdpcore.fields import convolution
from sdpcore.fields.costs import MAX_BYTES
from sdpcore.fields.plan import MAX_SCATTERED_SITES, Plan, choose
from sdpcore.fields.terms import Term, Terms
from sdpcore.models.kernel import Kernel
from sdpcore.models.sites import Sites

MAX_DENSE_SITES = 5000
MAX_VARIANCE = 1e200


def check_dense(sites: Sites, kernel: Kernel, path: str) -> None:
    """Refuse a field whose whole covariance is needed, and too large. `path` is the kernel's."""
    if sites.size > MAX_DENSE_SITES:
        raise invalid("sites", f"{sites.size:,} sites are too many here; the limit is {MAX_DENSE_SITES:,}")
    _check_terms(sites, Terms.of(kernel, path), whole=True)


def check_field(sites: Sites, kernel: Kernel, path: str) -> None:
    """Refuse a field that cannot be sampled within a worker's memory. `path` is the kernel's."""
    terms = Terms.of(kernel, path)
    plan = choose(sites, terms)
    if math.isinf(plan.cost.total):
        raise _too_large(sites, plan, path)
    if terms.white > MAX_VARIANCE:
        raise invalid(f"{path}.variance", f"the variance would pass {MAX_VARIANCE:g}; use larger units")
    _check_terms(sites, terms, whole=plan.method == "dense")


def draw_seconds(sites: Sites, kernel: Kernel) -> float:
    """Roughly what one draw takes."""
    return 2e-8 + choose(sites, Terms.of(kernel)).cost.draw


def _check_terms(sites: Sites, terms: Terms, *, whole: bool) -> None:
    for term in terms.correlated:
        kernel = term.kernel
        if _largest_variance(sites, term) > MAX_VARIANCE:
            raise invalid(
                f"{term.path}.variance", f"the variance would pass {MAX_VARIANCE:g}; use larger units"
            )
        if kernel.knots and whole and 8 * kernel.knots.size * sites.size > MAX_BYTES:
            raise _too_many_knots(term, MAX_BYTES // (8 * sites.size), sites)
        if kernel.knots and kernel.lengthscale:
            convolution.check_reach(sites, kernel, term.path)


def _largest_variance(sites: Sites, term: Term) -> float:
    if values := term.kernel.values:
        return term.variance * max(row[site] for site, row in enumerate(values))
    if hurst := term.kernel.hurst:
        corners = sites.completed().bounds or sites.coordinates()
        return term.variance * float(np.abs(corners).max()) ** (2 * hurst)
    return term.variance


def _too_many_knots(term: Term, most: int, sites: Sites) -> RequestError:
    return invalid(
        f"{term.path}.knots",
        f"are too many for {sites.size:,} sites; use at most {most:,}, "
        "or the gaussian smoother with both knots and sites on grids",
    )


def _too_large(sites: Sites, plan: Plan, path: str) -> RequestError:
    part = max(plan.parts, key=lambda part: part.cost.memory)
    term = part.term
    if math.isfinite(part.cost.total):
        return invalid(f"{path}.terms", f"are too many for {sites.size:,} sites; use fewer of either")
    if part.method == "knots":
        return _too_many_knots(term, MAX_BYTES // (4 * sites.size), sites)
    if part.method == "none":
        remedy = "use fewer" if term.kernel.values else "use fewer, or a grid"
        return invalid(
            "sites", f"{sites.size:,} sites are too many; the limit is {MAX_SCATTERED_SITES:,}, so {remedy}"
        )
    if term.kernel.family == "spherical":
        return invalid(
            f"{term.path}.lengthscale",
            "is too long for spherical on a grid this fine; shorten it, use fewer sites, or use exponential",
        )
    return invalid(
        "sites.bounds" if term.kernel.hurst else f"{term.path}.lengthscale",
        "the grid is too much longer, in lengthscales, along one axis than along another to be drawn exactly; "
        "make them more alike, or use fewer sites",
    )
