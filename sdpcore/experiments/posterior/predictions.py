"""Fields at the data's sites and at new ones: each replicate's own, and the law of a new replicate.

Given a draw, G puts Dirichlet(n_c - d, ..., alpha + k d) weights on the clusters' atoms and on a fresh
process. That process's mean field has variance e K, with e its expected sum of squared weights, and its atoms
spread about it with (1 - e) K. Only each site's own law is reported, so sites are kriged one by one.
"""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from numpy.random import Generator

from sdpcore.arrays import Array, Arrays, Json
from sdpcore.experiments.posterior import rows
from sdpcore.experiments.posterior.chain import State
from sdpcore.experiments.posterior.model import LENGTHSCALE, SITE_VARIANCE, Model
from sdpcore.experiments.posterior.request import Posterior
from sdpcore.fields import kernels
from sdpcore.measures.weights import Sticks
from sdpcore.result import Estimate

RANK_TOLERANCE = 1e-11  # an axis with less variance, beside the largest, is rounding and predicts nothing
LARGEST_LOG = 300.0  # its exponential can still be squared


class Targets:
    """Some of the new sites, after the data's own if they are the first."""

    def __init__(self, model: Model, new: range) -> None:
        self.model, self.new, request, fitted = model, new, model.request, model.scales.fitted
        self.own = slice(model.sites if new.start == 0 else 0)
        self.design, self.origin = model.design[..., self.own], model.scales.origin[self.own]
        self.diagonal = kernels.variances(model.kernel(0.0), request.sites)[self.own]  # at any lengthscale
        if request.predict_at:
            given = request.predict_at.covariates or {}
            covariates = {name: np.array(values)[..., new.start : new.stop] for name, values in given.items()}
            parts = self.design, model.regressors(covariates, fitted, len(new))
            height = max(part.shape[1] for part in parts)
            self.design = np.concatenate(
                [part.repeat(height // part.shape[1], axis=1) for part in parts], axis=2
            )
            self.origin = np.r_[self.origin, np.full(len(new), model.scales.origin[0])]
            self.diagonal = np.r_[
                self.diagonal, kernels.variances(model.kernel(0.0), request.predict_at)[new]
            ]
            self._coordinates = np.r_[model.coordinates, request.predict_at.coordinates()[new]]
        self._links = cache(self._link)

    def summarise(self, rng: Generator, states: Sequence[State]) -> Arrays:
        """Each replicate's mean and variance over these draws, and each draw's for a new replicate."""
        model = self.model
        alphas = model.seating.draw_alpha(rng, np.array([state.labels.max() + 1 for state in states]))
        means, variances = np.empty((2, len(states), len(self.origin)))
        total, squares = np.zeros((2, model.replicates, len(self.origin)))
        for index, (state, alpha) in enumerate(zip(states, alphas, strict=True)):
            fields, prior_variance = self._draw(rng, state)
            trend = state.trend(self.design)
            own = self._in_units(fields[state.labels] + trend)
            own = np.exp(np.minimum(own, LARGEST_LOG)) if model.request.transform else own
            if index == 0:
                first = own  # sums about a draw lose nothing to rounding
            total += (shifted := own - first)
            squares += shifted * shifted
            fields += trend.mean(axis=0)
            means[index], variances[index] = self._new_replicate(rng, state, alpha, fields, prior_variance)
        average = total / len(states)
        spread = np.maximum(squares / len(states) - average**2, 0)
        return {"mean": first + average, "variance": spread, "new_means": means, "new_variances": variances}

    def _draw(self, rng: Generator, state: State) -> tuple[Array, Array]:
        """The site means plus each atom, then the site means alone; and the prior variance of an atom."""
        model, mixture = self.model, self.model.mixture(state.logs)
        values, vectors = model.spectrum(state.logs[LENGTHSCALE])
        variance, _, site_variance, _ = np.exp(state.logs)
        rotated = state.residuals(model.values, model.missing, model.design) @ vectors
        atoms = state.noise_sd * mixture.atoms(rng, rotated, model.missing, state.labels)
        prior_variance = variance * self.diagonal + model.nugget
        fields = np.zeros((len(atoms) + 1, len(self.origin)))
        fields[:-1, self.own] = atoms @ vectors[self.own].T
        fields[:, self.own] += state.site_means[self.own]
        if self.new:
            new, links = slice(self.own.stop, None), self._links(state.logs[LENGTHSCALE])
            fields[:-1, new] = _krige(
                rng, atoms, variance * values + model.nugget, variance * links, prior_variance[new]
            )
            if model.learned[SITE_VARIANCE]:
                known = state.site_means[None] @ vectors
                fields[:, new] += _krige(
                    rng,
                    known,
                    site_variance * values,
                    site_variance * links,
                    site_variance * self.diagonal[new],
                )
        return fields, prior_variance

    def _link(self, log_lengthscale: float) -> Array:
        """H between the eigenvectors and the new sites."""
        model = self.model
        old, new = np.split(np.arange(len(self._coordinates)), [model.sites])
        matrix = kernels.covariance(model.kernel(log_lengthscale), self._coordinates, old, new)
        return model.spectrum(log_lengthscale)[1].T @ matrix

    def _new_replicate(
        self, rng: Generator, state: State, alpha: float, fields: Array, prior_variance: Array
    ) -> tuple[Array, Array]:
        """Its mean and variance at each site, under one draw of G."""
        model, sizes = self.model, np.bincount(state.labels)
        fresh = Sticks(alpha, model.seating.discount).after(len(sizes))
        weights = rng.dirichlet(np.append(sizes - fresh.discount, fresh.alpha))
        fields[-1] += np.sqrt(fresh.mean_energy * prior_variance) * rng.standard_normal(len(prior_variance))
        means = self._in_units(fields)
        noise = (model.scales.spread * state.noise_sd) ** 2
        scatter = model.scales.spread**2 * (1 - fresh.mean_energy) * prior_variance
        if model.request.transform:
            variances = np.full(means.shape, noise)
            variances[-1] += scatter
            means = np.exp(np.minimum(means + variances / 2, LARGEST_LOG))
            sds = means * np.sqrt(np.expm1(np.minimum(variances, 2 * LARGEST_LOG)))
            within = weights @ np.minimum(sds, np.exp(LARGEST_LOG)) ** 2
        else:
            within = noise + weights[-1] * scatter
        mean = weights @ means
        return mean, within + weights @ (means - mean) ** 2

    def _in_units(self, fields: Array) -> Array:
        return self.origin + self.model.scales.spread * fields


def _krige(rng: Generator, known: Array, variances: Array, covariances: Array, own: Array) -> Array:
    """Draws at new sites, of variance `own`, given rotated fields whose axes have these `variances`."""
    inverse = np.divide(
        1, variances, out=np.zeros(len(variances)), where=variances > RANK_TOLERANCE * variances[0]
    )
    left = np.maximum(own - inverse @ covariances**2, 0)
    return (known * inverse) @ covariances + np.sqrt(left) * rng.standard_normal((len(known), len(own)))


def site_rows(request: Posterior, new: range, means: Array, variances: Array) -> list[Estimate]:
    """From each draw's moments of a new replicate, shaped (sites, chains, draws).

    A draw of `predictive_sd` is the root mean square error of `predictive_mean` under that G, and the row's
    value is their root mean square: the sd of the posterior predictive law.
    """
    places: list[Json] = [{"site": site} for site in range(len(means) - len(new))]
    places += [{"new_site": site} for site in new]
    squares = variances + (means - means.mean(axis=(1, 2), keepdims=True)) ** 2
    # A variance that the data leave vague gives exp(field) so heavy a tail that no average of it settles.
    by_median = bool(request.transform) and rows.is_heavy_tailed(squares)
    if by_median:
        sds = np.sqrt(variances + (means - np.median(means, axis=(1, 2), keepdims=True)) ** 2)
        linear_means, linear_sds = rows.linear_median(means), rows.linear_median(sds)
    else:
        sds, overall = np.sqrt(squares), np.sqrt(squares.mean(axis=(1, 2), keepdims=True)) + 1e-300
        linear_means, linear_sds = means, (squares / overall + overall) / 2
    found = [
        row
        for name, draws, linear in [
            ("predictive_mean", means, linear_means),
            ("predictive_sd", sds, linear_sds),
        ]
        if request.wants(name)
        for row in rows.describe([(name, at) for at in places], draws, request.confidence, linear)
    ]
    return [row.model_copy(update={"method": rows.MEDIAN}) for row in found] if by_median else found


def pooled(parts: Iterable[Arrays]) -> tuple[Array, Array]:
    """Each replicate's mean and sd, from the summaries of several sets of draws."""
    count, mean, scatter = 0, np.zeros(()), np.zeros(())
    for part in parts:
        size, gap = len(part["new_means"]), part["mean"] - mean
        share = size / (count + size)
        mean, scatter = mean + share * gap, scatter + size * part["variance"] + count * share * gap**2
        count += size
    return mean, np.sqrt(scatter / count)
