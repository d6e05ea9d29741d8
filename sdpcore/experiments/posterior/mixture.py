"""The sampler of partitions and atoms, for given parameters."""

import math

import numpy as np
from numpy.random import Generator

from sdpcore.arrays import Array
from sdpcore.experiments.posterior import blocks, evidence, moves
from sdpcore.experiments.posterior.seating import Seating
from sdpcore.experiments.posterior.split_merge import split_merge
from sdpcore.measures.weights import Sticks

SPLIT_MERGES = 4  # a sweep, for `FixedMixture`


def principal_axes(covariance: Array) -> tuple[Array, Array]:
    """Eigenvalues, largest first and none negative, and the eigenvectors as columns."""
    values, vectors = np.linalg.eigh(covariance)
    return np.maximum(values[::-1], 0), np.ascontiguousarray(vectors[:, ::-1])


class Mixture:
    """Centred atoms with variances `ratios` along the columns of `vectors`, under noise of variance 1.

    Methods take `labels` numbered from 0 without gaps, and those that move them keep them so, in place.
    """

    def __init__(self, seating: Seating, ratios: Array, vectors: Array) -> None:
        self.seating, self.vectors = seating, vectors
        growth = 1 + np.arange(seating.replicates + 2.0)[:, None] * ratios
        self.shrink = ratios / growth
        self.occam = np.log(growth).sum(axis=1) / -2  # what a cluster of each size pays for its atom
        self._tables = self.shrink, seating.cohesion + self.occam, seating.opening

    def sweep(self, rng: Generator, rotated: Array, labels: Array) -> None:
        """A Gibbs sweep over complete data."""
        sizes = np.bincount(labels + 1, minlength=len(labels) + 1)[1:]
        moves.gibbs(rotated, labels, sizes, *self._tables, rng.random(len(labels)))
        moves.renumber(labels, sizes)

    def split_or_merge(
        self, rng: Generator, values: Array, rotated: Array, missing: Array, labels: Array, pairs: Array
    ) -> None:
        """A proposal for each of `pairs`. `values`, the data before rotation, matter only with gaps."""
        count = len(labels)
        sizes = np.bincount(labels, minlength=count)
        draws = pairs, rng.permutation(count), rng.random((len(pairs), count + 1))
        split_merge(rotated, labels, sizes, *self._tables, missing, self.vectors, values, *draws)
        moves.renumber(labels, sizes)

    def redraw(self, rng: Generator, rotated: Array, missing: Array, labels: Array, chosen: Array) -> None:
        """A block move on each row of `chosen`. The data were rotated with 0 in their missing cells."""
        sizes = np.bincount(labels, minlength=len(labels))
        draws = chosen, *blocks.partitions(), rng.random(len(chosen))
        blocks.redraw_blocks(rotated, labels, sizes, *self._tables, missing, self.vectors, *draws)
        moves.renumber(labels, sizes)

    def atoms(self, rng: Generator, rotated: Array, missing: Array, labels: Array) -> Array:
        """(clusters, axes): the atoms given the observed cells alone, still rotated."""
        sizes = np.bincount(labels)
        totals = evidence.add_up(rotated, labels, len(sizes))
        if len(missing):
            lacking = evidence.add_up(missing, labels, len(sizes))
            normals = rng.standard_normal(np.count_nonzero(lacking))
            evidence.complete_totals(totals, lacking, sizes, self.shrink, self.vectors, normals)
        shrink = self.shrink[sizes]
        return shrink * totals + np.sqrt(shrink) * white(rng, self.vectors, len(sizes))

    def joining(self, newcomers: Array, missing: Array, rotated: Array, labels: Array) -> Array:
        """Each newcomer's log density, less that as pure noise, in each complete cluster and last alone."""
        sizes = np.append(np.bincount(labels), 0)
        totals = evidence.add_up(rotated, labels, len(sizes))
        gains = evidence.joining_gains(newcomers, missing, totals, sizes, self.shrink, self.vectors)
        return gains + self.occam[sizes + 1] - self.occam[sizes]


def white(rng: Generator, vectors: Array, count: int) -> Array:
    """White noise drawn at the sites and rotated, so that no draw depends on an eigenvector's sign."""
    return rng.standard_normal((count, len(vectors))) @ vectors


def random_pairs(rng: Generator, replicates: int, count: int) -> Array:
    """(count, 2) different replicates; no rows if there is only one."""
    pairs = (rng.random((count * (replicates > 1), 2)) * (replicates, replicates - 1)).astype(np.int64)
    pairs[:, 1] += pairs[:, 1] >= pairs[:, 0]
    return pairs


class FixedMixture:
    """The posterior for complete data with every parameter given. The labels are the whole state."""

    def __init__(
        self,
        observations: Array,
        covariance: Array,
        mean: Array | float,
        noise_variance: float,
        sticks: Sticks,
    ) -> None:
        values, vectors = principal_axes(covariance)
        seating = Seating(len(observations), math.log(sticks.alpha), 0.0, sticks.discount)
        self._mixture = Mixture(seating, values / noise_variance, vectors)
        self._mean, self._noise_sd = mean, math.sqrt(noise_variance)
        self._rotated = (observations - mean) @ vectors / self._noise_sd

    def start(self, rng: Generator) -> Array:
        """Labels from seating the replicates one by one."""
        return self.sweep(rng, np.full(len(self._rotated), -1), 1)

    def sweep(self, rng: Generator, labels: Array, count: int) -> Array:
        """The labels `count` sweeps on."""
        labels, data = np.array(labels, np.int64), self._rotated
        for _ in range(count):
            self._mixture.sweep(rng, data, labels)
            pairs = random_pairs(rng, len(labels), SPLIT_MERGES)
            self._mixture.split_or_merge(rng, data, data, data[:0], labels, pairs)
        return labels

    def atoms(self, rng: Generator, labels: Array) -> Array:
        """(clusters, sites): a draw of each cluster's field."""
        rotated = self._mixture.atoms(rng, self._rotated, self._rotated[:0], labels)
        return self._mean + self._noise_sd * rotated @ self._mixture.vectors.T
