"""A request's data and priors, in the units of `scales`, as the sampler takes them."""

import hashlib
import math
from functools import cached_property
from typing import Any

import numpy as np

from sdpcore.arrays import Array
from sdpcore.experiments.posterior.blocks import neighbourhoods
from sdpcore.experiments.posterior.mixture import Mixture, principal_axes
from sdpcore.experiments.posterior.priors import REACH
from sdpcore.experiments.posterior.request import Posterior
from sdpcore.experiments.posterior.scales import Scales
from sdpcore.experiments.posterior.seating import Seating
from sdpcore.fields import cache, geometry, kernels
from sdpcore.models.kernel import Kernel

# A chain holds the logarithms of these, each over its unit, in this order.
POSITIVES = ("variance", "noise_variance", "site_variance", "lengthscale")
VARIANCE, NOISE, SITE_VARIANCE, LENGTHSCALE = range(4)
ABSENT = -200.0  # the log variance of site means that the model does not have


class Model:
    """Atoms are N(0, variance H + nugget I) and site means N(0, site_variance H): one eigenbasis."""

    def __init__(self, request: Posterior) -> None:
        self.request, self.scales = request, Scales(request)
        self.values, missing = self.standardised(self.scales.fitted)
        self.replicates, self.sites = self.values.shape
        self.missing = missing if missing.any() else missing[:0]
        self.nugget = request.process.kernel.nugget / self.scales.spread**2
        self.coordinates = request.sites.coordinates()

        self.design = self.regressors(request.covariates, self.scales.fitted, self.sites)
        self.term_centres = np.array([term.centre for term in self.scales.terms.values()])
        self.term_sds = np.array([term.sd for term in self.scales.terms.values()])
        self.learned = np.array([name in request.learned for name in POSITIVES])
        self.prior = np.array([self._prior(name) for name in POSITIVES]).T.copy()
        """Rows: the centre, the precision, the least and the most of each logarithm."""
        alpha = request.process.alpha
        log_alpha, log_sd = (math.log(alpha), 0.0) if alpha else self.scales.log_prior("alpha")
        self.seating = Seating(self.replicates, log_alpha, log_sd, request.process.discount)

    def standardised(self, replicates: Array) -> tuple[Array, Array]:
        """Their values, with 0 where one is missing, and a table that has 1 there."""
        values = (self.scales.table[replicates] - self.scales.origin) / self.scales.spread
        return np.nan_to_num(values), np.isnan(values).astype(float)

    def regressors(self, covariates: dict[str, Any] | None, replicates: Array, sites: int) -> Array:
        """(terms, replicates, sites), with one row for all replicates if no covariate varies between them."""
        columns = [np.ones((1, sites))] * ("mean" in self.request.learned)
        for name, (mean, sd) in self.scales.covariates.items():
            values = (np.array((covariates or {})[name]) - mean) / sd
            columns.append(values[replicates] if values.ndim == 2 else values[None])
        return np.array(np.broadcast_arrays(*columns)) if columns else np.zeros((0, 1, sites))

    def kernel(self, log_lengthscale: float) -> Kernel:
        """The one whose covariance is H."""
        kernel = self.request.process.kernel.replace(variance=1 / self.scales.kernel_variance, nugget=0.0)
        if self.learned[LENGTHSCALE]:
            return kernel.replace(lengthscale=self.scales.distance * math.exp(log_lengthscale))
        return kernel

    def correlation(self, log_lengthscale: float) -> Array:
        return kernels.covariance(self.kernel(log_lengthscale), self.coordinates)

    def spectrum(self, log_lengthscale: float) -> tuple[Array, Array]:
        """H's eigenvalues and eigenvectors."""
        return cache.fetch(
            (self._key, log_lengthscale), lambda: principal_axes(self.correlation(log_lengthscale))
        )

    def mixture(self, logs: Array) -> Mixture:
        values, vectors = self.spectrum(logs[LENGTHSCALE])
        ratios = (math.exp(logs[VARIANCE]) * values + self.nugget) * math.exp(-logs[NOISE])
        return Mixture(self.seating, ratios, vectors)

    @cached_property
    def neighbourhoods(self) -> Array:
        return neighbourhoods(self.values, self.scales.observed)

    @cached_property
    def _key(self) -> bytes:
        return hashlib.sha256(
            self.kernel(0.0).model_dump_json().encode() + self.coordinates.tobytes()
        ).digest()

    def _prior(self, name: str) -> tuple[float, float, float, float]:
        scales, kernel = self.scales, self.request.process.kernel
        if name not in self.request.learned:
            given = {"variance": kernel.variance, "noise_variance": self.request.noise_variance}.get(name)
            fixed = (
                math.log(given) - math.log(scales.unit(name)) if given else ABSENT * (name == "site_variance")
            )
            return fixed, 0.0, -math.inf, math.inf
        centre, sd = scales.log_prior(name)
        least = centre - REACH
        if name == "noise_variance":
            least = max(least, math.log(scales.least_noise))
        if name == "lengthscale" and kernel.knots and kernel.smoother == "bisquare":
            # Below this a site is out of every knot's reach.
            places = [sites.coordinates() for sites in (self.request.sites, self.request.predict_at) if sites]
            gap = max(geometry.distances(at, kernel.knots.coordinates()).min(axis=1).max() for at in places)
            least = max(least, math.log(gap / scales.distance + 1e-300) + 1e-9)
        return centre, sd**-2, least, max(centre, least) + REACH
