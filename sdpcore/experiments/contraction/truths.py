"""The true law of a replicate's field, and of its observation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from sdpcore.arrays import Array
from sdpcore.experiments.contraction import holder
from sdpcore.experiments.contraction.request import Contraction, DiscreteTruth, GaussianTruth
from sdpcore.experiments.posterior.mixture import principal_axes
from sdpcore.fields.field import Field
from sdpcore.measures.transport import ground_distances

VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Discrete:
    """A discrete mixing law: the truth, or a draw from the posterior. Its weights are positive."""

    weights: Array
    atoms: Array

    def draw(self, rng: Generator, count: int) -> Array:
        return self.atoms[rng.choice(len(self.weights), count, p=self.weights)]

    def spread(self, rng: Generator, count: int) -> tuple[Array, Array]:
        """About `count` weighted fields that hold every atom, so that no light one is left to chance."""
        copies = np.ceil(self.weights * count).astype(int)
        return np.repeat(self.weights / copies, copies), np.repeat(self.atoms, copies, axis=0)

    def log_density(self, observations: Array, noise_variance: float) -> Array:
        """Of a field plus noise, up to the noise's normalising constant."""
        precision, parts = self.atoms.shape[1] / noise_variance, []
        for part in np.array_split(observations, len(observations) * len(self.atoms) // VALUES_AT_ONCE + 1):
            terms = np.log(self.weights) - precision / 2 * ground_distances(part, self.atoms, "l2") ** 2
            largest = terms.max(axis=1)
            parts.append(largest + np.log(np.exp(np.maximum(terms - largest[:, None], -50)).sum(axis=1)))
        return np.concatenate(parts)


@dataclass(frozen=True)
class Gaussian:
    field: Field

    def draw(self, rng: Generator, count: int) -> Array:
        return self.field.draw(rng, count).astype(float) * self.field.scale

    def spread(self, rng: Generator, count: int) -> tuple[Array, Array]:
        return np.full(count, 1 / count), self.draw(rng, count)

    def log_density(self, observations: Array, noise_variance: float) -> Array:
        """Of a field plus noise, up to the noise's normalising constant."""
        values, vectors = self._axes
        squares = (observations @ vectors) ** 2 @ (1 / (values + noise_variance))
        return -(squares + np.log1p(values / noise_variance).sum()) / 2

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        return principal_axes(self.field.covariance)


class Holder:
    def __init__(self, points: Array, smoothness: float, radius: float) -> None:
        self.series = holder.series(points, smoothness, radius)

    def draw(self, rng: Generator, count: int) -> Array:
        terms = self.series.shape[1]
        step = max(VALUES_AT_ONCE // terms, 1)
        sizes = (min(step, count - start) for start in range(0, count, step))
        return np.vstack([(self.series @ rng.uniform(-1, 1, (terms, size))).T for size in sizes])


Truth = Discrete | Gaussian | Holder


def truth_of(request: Contraction) -> Truth:
    truth = request.truth
    if isinstance(truth, DiscreteTruth):
        weights = np.array(truth.weights)
        return Discrete(weights[weights > 0] / weights.sum(), np.array(truth.atoms)[weights > 0])
    if isinstance(truth, GaussianTruth):
        return Gaussian(Field(request.sites, truth.kernel, "truth.kernel"))
    return Holder(holder.unit_coordinates(request.sites), truth.smoothness, truth.radius)
