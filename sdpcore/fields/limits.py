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
MAX_MATRIX_SITES = 4096
MAX_KNOTS = 2**14
MAX_VARIANCE = 1e200


def check_dense(sites: Sites, kernel: Kernel, path: str) -> None:
    """Refuse a field whose whole covariance is needed, and too large. `path` is the kernel's."""
    if sites.size > MAX_DENSE_SITES:
        raise _too_many_sites(sites, MAX_DENSE_SITES, "use fewer")
    _check_terms(sites, kernel, path, whole=True)


def check_field(sites: Sites, kernel: Kernel, path: str) -> None:
    """Refuse a field that cannot be sampled within a worker's memory. `path` is the kernel's."""
    plan = choose(sites, Terms.of(kernel, path))
    if math.isinf(plan.cost.total):
        raise _too_large(sites, plan, path)
    _check_terms(sites, kernel, path, whole=plan.method == "dense")


def draw_seconds(sites: Sites, kernel: Kernel) -> float:
    """Roughly what one draw takes."""
    return 2e-8 + choose(sites, Terms.of(kernel)).cost.draw


def _check_terms(sites: Sites, kernel: Kernel, path: str, *, whole: bool) -> None:
    terms = Terms.of(kernel, path)
    if terms.white + sum(_largest_variance(sites, term) for term in terms.correlated) > MAX_VARIANCE:
        raise invalid(f"{path}.variance", f"the variance would pass {MAX_VARIANCE:g}; use larger units")
    if terms.matrix_path and sites.size > MAX_MATRIX_SITES:
        raise _too_many_sites(sites, MAX_MATRIX_SITES, "use fewer, or a family other than matrix")
    most = min(MAX_KNOTS, MAX_BYTES // (8 * sites.size)) if whole else MAX_KNOTS
    for term in terms.correlated:
        if term.kernel.knots and term.kernel.knots.size > most:
            raise invalid(f"{term.path}.knots", f"are too many; use at most {most:,}")
        if term.kernel.knots and term.kernel.lengthscale:
            convolution.check_reach(sites, term.kernel, term.path)


def _largest_variance(sites: Sites, term: Term) -> float:
    if values := term.kernel.values:
        return term.variance * max(abs(row[site]) for site, row in enumerate(values))
    if hurst := term.kernel.hurst:
        corners = sites.completed().bounds or sites.coordinates()
        return term.variance * float(np.abs(corners).max()) ** (2 * hurst)
    return term.variance


def _too_many_sites(sites: Sites, most: int, remedy: str) -> RequestError:
    return invalid("sites", f"{sites.size:,} sites are too many here; the limit is {most:,}, so {remedy}")


def _too_large(sites: Sites, plan: Plan, path: str) -> RequestError:
    part = max(plan.parts, key=lambda part: part.cost.memory)
    kernel, place = part.term.kernel, part.term.path
    if math.isfinite(part.cost.total):
        return invalid(f"{path}.terms", f"are too many for {sites.size:,} sites; use fewer of either")
    if kernel.knots:
        return invalid(
            f"{place}.knots",
            f"are too many for {sites.size:,} sites; use at most {MAX_BYTES // (4 * sites.size):,}, or put "
            "them on a grid, with a short bisquare smoother or with a gaussian one and sites on a grid too",
        )
    if kernel.values:
        return _too_many_sites(sites, MAX_MATRIX_SITES, "use fewer, or a family other than matrix")
    if not sites.grid:
        return _too_many_sites(sites, MAX_SCATTERED_SITES, "use fewer, or a grid")
    if kernel.hurst:
        return invalid(
            "sites.grid", "is too fine, or too long and thin, to draw brownian on; use fewer sites"
        )
    if kernel.family == "spherical":
        return invalid(
            f"{place}.lengthscale",
            "is too long for spherical on a grid this fine; shorten it, use fewer sites, or use exponential",
        )
    return invalid(
        f"{place}.lengthscale",
        "makes the grid far more lengthscales long than it is wide, which cannot be drawn exactly at this "
        "size; bring the two closer, or use fewer sites",
    )
