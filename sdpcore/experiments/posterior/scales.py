"""The data's own units. The sampler works in them, so no answer depends on the units the user chose."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdpcore.arrays import Array
from sdpcore.errors import invalid
from sdpcore.experiments.posterior.priors import LogNormal, Normal, Priors
from sdpcore.fields import geometry, kernels
from sdpcore.models.laws import MAX_ALPHA, MIN_ALPHA

if TYPE_CHECKING:
    from sdpcore.experiments.posterior.request import Posterior

# Log densities are sums of squares over the noise variance, and keep about five digits at this ratio.
LEAST_NOISE = 1e-10
WIDEST = 1e30  # how far, as a factor, a given value may lie from the data's scale
# The default priors: the median in the parameter's unit, and the sd of the logarithm.
DEFAULTS = {
    "alpha": (1.0, 2.0),
    "variance": (0.5, 1.5),
    "noise_variance": (0.25, 2.0),
    "site_variance": (0.5, 1.5),
    "lengthscale": (1.0, 1.5),
}


class Term(NamedTuple):
    """The mean or a coefficient: `origin` + `unit` x a number that is N(`centre`, `sd`^2) a priori."""

    origin: float
    unit: float
    centre: float
    sd: float


class Scales:
    """Of the cells that are observed and fitted."""

    def __init__(self, request: "Posterior") -> None:
        self.request, self.priors = request, request.priors or Priors()
        self.table, self.fitted = request.table(), request.fitted
        self.observed = ~np.isnan(self.table[self.fitted])
        self.average, self._sd = self._moments(self.table)
        self.spread = self._sd or math.sqrt(request.noise_variance or 1.0)
        # What is taken off each site's data: their average or, if it is fixed, the mean.
        learned = "mean" in request.learned
        self.origin = (
            np.full(request.sites.size, self.average) if learned else request.process.mean_at(request.sites)
        )

    @cached_property
    def covariates(self) -> dict[str, tuple[float, float]]:
        """The mean and sd of each."""
        return {
            name: self._moments(np.array(values)) for name, values in (self.request.covariates or {}).items()
        }

    @cached_property
    def distance(self) -> float:
        """The median distance between sites that differ."""
        coordinates = self.request.sites.coordinates()
        apart = geometry.distances(coordinates, coordinates)
        return float(np.median(apart[apart > 0])) if apart.any() else 1.0

    @cached_property
    def kernel_variance(self) -> float:
        """The average over sites at `variance` 1, which is 1 but for `brownian`, `sum` and `matrix`."""
        kernel = self.request.process.kernel.completed().replace(variance=1.0, nugget=0.0)
        return float(kernels.variances(kernel, self.request.sites).mean()) or 1.0

    def unit(self, name: str) -> float:
        """Of a positive parameter."""
        if name in ("variance", "site_variance"):
            return self.spread**2 / self.kernel_variance
        return self.distance if name == "lengthscale" else self.spread**2 if name == "noise_variance" else 1.0

    def log_prior(self, name: str) -> tuple[float, float]:
        """The mean and sd of the log of a positive parameter over its unit."""
        given, (median, log_sd) = getattr(self.priors, name) or LogNormal(), DEFAULTS[name]
        centre = math.log(given.median) - math.log(self.unit(name)) if given.median else math.log(median)
        return centre, given.log_sd or log_sd

    @cached_property
    def terms(self) -> dict[str, Term]:
        """The mean, if it is learned, then the coefficients, by the paths of their priors."""
        found = (
            {"mean": (self.average, self.spread, self.priors.mean)} if "mean" in self.request.learned else {}
        )
        for name, (_, sd) in self.covariates.items():
            found[f"coefficient.{name}"] = 0.0, self.spread / sd, (self.priors.coefficient or {}).get(name)
        return {path: _term(origin, unit, given or Normal()) for path, (origin, unit, given) in found.items()}

    @cached_property
    def least_noise(self) -> float:
        """The noise variance, in its unit, below which rounding would decide the partition."""
        kernel = self.request.process.kernel
        given = 0.0 if "variance" in self.request.learned else (kernel.variance or 1.0) * self.kernel_variance
        offset = float(abs(self.origin - self.average).max())
        return LEAST_NOISE * max(self._sd**2, offset**2, given + kernel.nugget) / self.spread**2

    def check(self) -> None:
        request = self.request
        if self._sd == 0 and set(request.learned) - {"alpha"}:
            raise invalid(
                "observations", "the values do not vary, so they give no scale to learn from; set learn to []"
            )
        for name, (_, sd) in self.covariates.items():
            if sd == 0:
                raise invalid(f"covariates.{name}", "does not vary over the observed cells; leave it out")
        if not 1e-100 < self.kernel_variance < 1e100:
            raise invalid("process.kernel", "its variance is outside 1e-100 to 1e100; use other units")
        least = self.least_noise * self.spread**2
        if request.noise_variance and request.noise_variance < least:
            raise invalid(
                "noise_variance", f"is lost in rounding beside these data; give at least {1.1 * least:.2g}"
            )
        if self.least_noise > (math.inf if request.noise_variance else 1e-2):
            raise invalid(
                "process",
                f"its mean or variance is far from the data's (sd {self.spread:.3g}); leave them out",
            )
        if request.noise_variance and request.noise_variance > WIDEST * self.spread**2:
            raise invalid(
                "noise_variance", f"is far above the data's variance, {self.spread**2:.3g}; leave it out"
            )
        if (alpha := self.priors.alpha) and not MIN_ALPHA <= (alpha.median or 1) <= MAX_ALPHA:
            raise invalid("priors.alpha.median", f"must be from {MIN_ALPHA:g} to {MAX_ALPHA:g}")
        far = [name for name in DEFAULTS if abs(self.log_prior(name)[0]) > math.log(WIDEST)]
        far += [
            path
            for path, term in self.terms.items()
            if abs(term.centre) > 1e5 or not 1 / WIDEST < term.sd < WIDEST
        ]
        if far:
            raise invalid(
                f"priors.{far[0]}", "is very far from the data's scale; give it in the data's units"
            )

    def _moments(self, values: Array) -> tuple[float, float]:
        """The mean and sd of one value a site, or of a table. An sd that is only rounding is 0."""
        cells = np.broadcast_to(values, self.table.shape)[self.fitted][self.observed]
        mean, sd = float(cells.mean()), float(cells.std())
        return mean, sd if sd > max(1e-14 * abs(mean), 1e-100) else 0.0


def _term(origin: float, unit: float, prior: Normal) -> Term:
    centre = 0.0 if prior.mean is None else (prior.mean - origin) / unit
    return Term(origin, unit, centre, prior.sd / unit if prior.sd else 2.0)
