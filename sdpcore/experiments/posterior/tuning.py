"""Metropolis proposals for the log parameters, shaped by their Fisher information.

Unlike a running covariance it needs no history, so a short warm-up from a wild start is enough.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sdpcore.arrays import Array
from sdpcore.experiments.posterior.model import LENGTHSCALE, NOISE, Model

COARSEST = 2.0**-5  # of the lattice of log lengthscales
NUDGE = 2.0**-16


class Tuning(NamedTuple):
    root: Array
    """(4, 4): a square root of the log variances' covariance given the lengthscale."""
    ridge: Array
    """(4,): how all four move when the log lengthscale moves by one sd."""

    @property
    def spacing(self) -> float:
        """Of the lattice that the log lengthscale stays on, so that factorisations can be reused."""
        return min(2.0 ** math.floor(math.log2(self.ridge[LENGTHSCALE] / 4)), COARSEST)

    def variance_steps(self, rng: Generator, count: int) -> Array:
        """For `walk`. Their lengths vary, since the information changes with the partition."""
        normals = rng.standard_normal((count, 5))
        steps = normals[:, :4] @ self.root * np.exp(0.3 + 0.5 * normals[:, 4:])
        steps[:, LENGTHSCALE] = -rng.standard_exponential(count)
        return steps

    def lengthscale_step(self, rng: Generator) -> Array:
        """From one to three sds either way, since short steps waste an evaluation."""
        uniform, sd, spacing = 2 * rng.random() - 1, float(self.ridge[LENGTHSCALE]), self.spacing
        length = spacing * round(math.copysign(0.5 + 2.5 * abs(uniform), uniform) * sd / spacing)
        step = self.ridge * (length / sd)
        step[LENGTHSCALE] = length
        return step


def tune(model: Model, logs: Array, labels: Array) -> Tuning:
    """From F_ab = tr(S^-1 dS/da S^-1 dS/db) / 2 over the clusters' means, each with its covariance S."""
    values, vectors = model.spectrum(logs[LENGTHSCALE])
    variance, noise, site_variance, _ = np.exp(logs)
    sizes, counts = np.unique(np.bincount(labels), return_counts=True)
    atoms, errors = variance * values, np.outer(noise / sizes, np.ones(model.sites))
    totals = atoms + model.nugget + errors
    # The clusters' weighted average also holds the site means, and takes one cluster's degrees of freedom.
    share = 1 / (counts @ (1 / totals)) ** 2 * (counts[:, None] / totals**2)
    slopes = np.zeros((len(sizes) + 1, 3, model.sites))
    slopes[:-1, 0], slopes[:-1, 1] = atoms, errors
    slopes[-1] = atoms * share.sum(axis=0), (errors * share).sum(axis=0), site_variance * values
    scales = np.vstack(
        [np.broadcast_to(variance, totals.shape), variance * share.sum(axis=0) + site_variance]
    )
    totals = np.vstack([totals, 1 / (counts @ (1 / totals)) + site_variance * values])
    weights = np.r_[counts * (1 - 1 / counts.sum()), 1.0] / 2

    change = np.zeros((model.sites, model.sites))
    if model.learned[LENGTHSCALE]:
        at = logs[LENGTHSCALE]
        change = vectors.T @ (model.correlation(at + NUDGE) - model.correlation(at)) @ vectors / NUDGE
    relative = np.concatenate([slopes, (scales * change.diagonal())[:, None]], axis=1) / totals[:, None]
    information = np.einsum("g,gaj,gbj->ab", weights, relative, relative)
    np.fill_diagonal(change, 0)
    information[LENGTHSCALE, LENGTHSCALE] += weights @ (
        (scales / totals) @ change**2 * (scales / totals)
    ).sum(axis=1)
    information[NOISE, NOISE] += model.sites * (model.replicates - counts.sum()) / 2

    # A fixed parameter is cut loose from the others, and then given no step.
    free = model.learned.astype(float)
    precision = information * np.outer(free, free) + np.diag(model.prior[1] + 1 - free)
    root = np.linalg.inv(np.linalg.cholesky(precision))
    return Tuning(root * free * (np.arange(4) != LENGTHSCALE)[:, None], root[LENGTHSCALE])
