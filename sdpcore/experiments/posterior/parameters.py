"""Drawing the parameters given the partition and complete data, with the atoms integrated out.

Along H's axis j, the mean of a cluster of n replicates is the site means' s_j plus independent noise of
variance sigma = variance h_j + nugget + noise / n. With P, B and Q the sums over clusters of 1, the mean and
its square over sigma, and u = site_variance h_j, integrating out s_j leaves

    -2 log likelihood = sum of log sigma + Q + log(1 + u P) - B^2 u / (1 + u P),

summed over j, plus W / noise + m (T - k) log noise for the sum of squares W within the k clusters.
"""

import math

import numpy as np
from numpy.random import Generator
from scipy.linalg import lapack

from sdpcore.arrays import Array
from sdpcore.experiments.posterior.evidence import add_up, helper, kernel
from sdpcore.experiments.posterior.mixture import white
from sdpcore.experiments.posterior.model import LENGTHSCALE, NOISE, SITE_VARIANCE, VARIANCE, Model
from sdpcore.experiments.posterior.tuning import Tuning

STEPS, LENGTHSCALE_STEPS = 16, 3


@kernel
def walk(
    means: Array,
    sizes: Array,
    values: Array,
    nugget: float,
    within: float,
    prior: Array,
    logs: Array,
    steps: Array,
) -> float:
    """Metropolis on the three log variances, in place. Gives the log posterior where it ends.

    `means` are the clusters', rotated. A row of `steps` is a step for each, and the log of a uniform.
    """
    axes = len(values)
    # Clusters of one size share a sigma, so a step costs one pass for each different size.
    groups, freedom = 0, 0
    group_sizes, counts = np.zeros(len(sizes)), np.zeros(len(sizes))
    sums, squares = np.zeros((len(sizes), axes)), np.zeros((len(sizes), axes))
    for cluster in range(len(sizes)):
        group = 0
        while group < groups and group_sizes[group] != sizes[cluster]:
            group += 1
        groups += group == groups
        freedom += axes * (sizes[cluster] - 1)
        group_sizes[group] = sizes[cluster]
        counts[group] += 1
        for axis in range(axes):
            sums[group, axis] += means[cluster, axis]
            squares[group, axis] += means[cluster, axis] * means[cluster, axis]

    current = -math.inf
    proposed, precision, weighted, terms = np.zeros(4), np.zeros(axes), np.zeros(axes), np.zeros(axes)
    for step in range(-1, len(steps)):
        deviance = 0.0
        for index in range(4):
            proposed[index] = logs[index] + (
                steps[step, index] if step >= 0 and index != LENGTHSCALE else 0.0
            )
            inside = prior[2, index] <= proposed[index] <= prior[3, index]
            gap = proposed[index] - prior[0, index]
            deviance += prior[1, index] * gap * gap if inside else math.inf
        variance, noise = math.exp(proposed[VARIANCE]), math.exp(proposed[NOISE])
        site_variance = math.exp(proposed[SITE_VARIANCE])
        deviance += within / noise + freedom * proposed[NOISE]
        for group in range(groups):
            count, alone = counts[group], nugget + noise / group_sizes[group]
            for axis in range(axes):
                terms[axis] = 1 / (variance * values[axis] + alone)
                precision[axis] += count * terms[axis]
                weighted[axis] += sums[group, axis] * terms[axis]
                deviance += squares[group, axis] * terms[axis]
            deviance -= count * _log_product(terms)
        for axis in range(axes):
            terms[axis] = 1 + site_variance * values[axis] * precision[axis]
            deviance -= weighted[axis] * weighted[axis] * site_variance * values[axis] / terms[axis]
            precision[axis], weighted[axis] = 0.0, 0.0
        density = -(deviance + _log_product(terms)) / 2
        if step < 0 or density - current > steps[step, 3]:
            current = density
            for index in range(4):
                logs[index] = proposed[index]
    return current


@helper
def _log_product(terms: Array) -> float:
    """With one logarithm for many terms, since logarithms would be most of the work."""
    total, product = 0.0, 1.0
    for term in terms:
        product *= term
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


class Clustered:
    """Complete data less the regression, as the clusters' means and the deviations from them."""

    def __init__(self, model: Model, residuals: Array, labels: Array) -> None:
        self.model, self.labels, self.sizes = model, labels, np.bincount(labels)
        self.means, self.deviations = self._split(residuals)

    def draw_logs(self, rng: Generator, logs: Array, tuning: Tuning) -> Array:
        """Metropolis on the variances, then on the lengthscale with the variances following it."""
        model, logs = self.model, logs.copy()
        within = float(np.vdot(self.deviations, self.deviations))

        def density(logs: Array, steps: Array) -> float:
            values, vectors = model.spectrum(logs[LENGTHSCALE])
            return walk(
                self.means @ vectors, self.sizes, values, model.nugget, within, model.prior, logs, steps
            )

        steps = tuning.variance_steps(rng, STEPS)
        current = density(logs, steps)
        for _ in range(LENGTHSCALE_STEPS * model.learned[LENGTHSCALE]):
            proposed, threshold = logs + tuning.lengthscale_step(rng), -rng.standard_exponential()
            if model.prior[2, LENGTHSCALE] <= proposed[LENGTHSCALE] <= model.prior[3, LENGTHSCALE]:
                there = density(proposed, steps[:0])
                if there - current > threshold:
                    logs, current = proposed, there
        return logs

    def draw_linear(self, rng: Generator, logs: Array, terms: Array) -> tuple[Array, Array]:
        """The mean and coefficients with the site means integrated out, then the site means. Both are exact.

        `terms` are the mean and coefficients that the residuals were taken from.
        """
        model = self.model
        values, vectors = model.spectrum(logs[LENGTHSCALE])
        variance, noise, site_variance, _ = np.exp(logs).tolist()
        weights = 1 / (variance * values + (model.nugget + noise / self.sizes)[:, None])
        precision, shared = weights.sum(axis=0), site_variance * values
        damping = 1 / (1 + shared * precision)
        rotated = self.means @ vectors
        pooled = (rotated * weights).sum(axis=0)
        if len(terms):
            varying = model.design.shape[1] > 1
            if varying:
                means, deviations = (
                    np.array(part) for part in zip(*map(self._split, model.design), strict=True)
                )
                regressors = means @ vectors
                averages = (regressors * weights).sum(axis=1) / precision
            else:
                averages = model.design[:, 0] @ vectors
            # What the average over clusters says, in which the site means are noise.
            gram, score = (averages * precision * damping) @ averages.T, averages @ (pooled * damping)
            if varying:
                # What differences between clusters, and then within them, say.
                for part, response, weight in (
                    (regressors - averages[:, None], rotated, weights),
                    (deviations, self.deviations, 1 / noise),
                ):
                    weighted = (part * weight).reshape(len(terms), -1)
                    gram += weighted @ part.reshape(len(terms), -1).T
                    score += weighted @ response.ravel()
            change = _draw_normal(rng, gram, score, model.term_centres - terms, model.term_sds)
            terms, pooled = terms + change, pooled - precision * (change @ averages)
        if not model.learned[SITE_VARIANCE]:
            return terms, np.zeros(model.sites)
        shared *= damping
        return terms, vectors @ (shared * pooled + np.sqrt(shared) * white(rng, vectors, 1)[0])

    def _split(self, table: Array) -> tuple[Array, Array]:
        means = add_up(table, self.labels, len(self.sizes)) / self.sizes[:, None]
        return means, table - means[self.labels]


def _draw_normal(rng: Generator, gram: Array, score: Array, centres: Array, sds: Array) -> Array:
    """Under the log likelihood score' x - x' gram x / 2 and independent normal priors."""
    # Collinear covariates under a very wide prior leave a pivot that is all rounding.
    gram.flat[:: len(gram) + 1] += np.maximum(sds**-2, 1e-13 * gram.diagonal())
    lower, _ = lapack.dpotrf(gram, lower=True)
    perturbed = score + centres / sds**2 + lower @ rng.standard_normal(len(sds))
    return lapack.dpotrs(lower, perturbed, lower=True)[0]
