"""Upper bounds: the mean of W_r^p under a coupling of the two laws, with the inner transport solved exactly."""

import itertools
import math

import numpy as np

from sdpcore.arrays import Array
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.bounds.bound import Bound
from sdpcore.experiments.wasserstein.inner import least_cost, power_from_above
from sdpcore.experiments.wasserstein.sizes import quantum
from sdpcore.fields.field import normals
from sdpcore.fields.norms import norms
from sdpcore.measures.ranked import compress, length, ranked, thin
from sdpcore.measures.transport import ground_costs
from sdpcore.measures.transport_simplex import simplex

FIELDS_PER_DRAW = 32
MOST_ROTATED = 24
# A block of coordinates ends where the overlap still hidden falls below each of these shares.
HIDDEN_SHARES = (0.85, 0.7, 0.5, 0.35, 0.2, 0.1, 0.03)
ROLLOUTS, ROLLOUT_COORDINATES = 12, 12


class SharedRanks(Bound):
    """Weights in decreasing order from shared randomness, and the j-th atoms joined by the Gaussian map."""

    METHOD = "ranked weights, with atoms joined by the optimal Gaussian map"

    @property
    def applies(self) -> bool:
        return True

    @property
    def power(self) -> float:
        return self.setting.p

    @property
    def quanta(self) -> tuple[float, float]:
        return (min(map(quantum, self.setting.laws)),) * 2

    @property
    def rotated(self) -> int:
        return 0

    def second_noise(self, streams: Streams, heavy: Array, white: Array) -> Array:
        return white

    def sample(self, streams: Streams, count: int) -> Array:
        setting, kept = self.setting, self.rotated
        found = ranked(streams, setting.laws, count)
        versions = found.weights if setting.p < setting.r else found.weights[:, :1]
        weights = compress(thin(streams("thin"), versions, self.quanta[0], kept), kept)
        white = setting.white(streams, *weights.shape[2:])
        noise = white, self.second_noise(streams, weights[:, 0, :, :kept], white)
        draws = setting.dress(weights, noise, found.likelihood, found.controls)
        costs = np.empty((count, versions.shape[1]))
        for index in range(count):
            (first, starts), (second, ends) = draws.measure(0, index), draws.measure(1, index)
            ground = ground_costs(starts, ends, setting.norm, setting.r)
            costs[index] = [least_cost(*pair, ground)[0] for pair in zip(first, second, strict=True)]
        return draws.table(power_from_above(costs[:, 0], costs[:, -1], setting.p / setting.r))


class AdaptedRotations(SharedRanks):
    """As `SharedRanks`, but the heavy atoms' noise is mixed by orthogonal matrices, a block at a time.

    Each matrix is the polar factor of the plan that the blocks before it lead one to expect, found by
    guessing the rest. It depends on no later block, so the mixed noise is still white.
    """

    METHOD = "ranked weights, with the heavy atoms joined by adapted rotations"

    @property
    def applies(self) -> bool:
        return self.setting.weights_differ and bool(self.setting.overlaps.any())

    @property
    def seconds(self) -> float:
        return super().seconds + 7e-6 * ROLLOUTS * self.rotated

    @property
    def rotated(self) -> int:
        law = self.setting.laws[1]
        return min(math.ceil(6 + 2 / law.mean_energy), MOST_ROTATED, length(law))

    def second_noise(self, streams: Streams, heavy: Array, white: Array) -> Array:
        shares = self.setting.overlaps / self.setting.overlaps.sum()
        hidden = np.cumsum(shares[::-1])[::-1]
        edges = sorted({0, len(shares)} | {int((hidden > share).sum()) for share in HIDDEN_SHARES})
        first, second = heavy / heavy.sum(axis=-1, keepdims=True) + 1e-100
        count, size = first.shape
        noise, seen, rotation = white.copy(), np.zeros((count, size, size)), np.eye(size)
        for step, (start, end) in enumerate([(0, 0), *itertools.pairwise(edges)]):
            sds = np.sqrt(shares[start : start + ROLLOUT_COORDINATES])
            guesses = normals(streams("rollouts", step), ROLLOUTS * count * size, len(sds)) * sds
            guesses = guesses.reshape(ROLLOUTS, count, size, -1)
            overlap = guesses @ guesses.mT + (hidden[start] - sds @ sds) * np.eye(size)
            left, _, right = np.linalg.svd(_summed_plans(first, second, seen + overlap @ rotation))
            rotation, block = left @ right, white[:, :size, start:end]
            noise[:, :size, start:end] = mixed = rotation.mT @ block
            seen += (block * shares[start:end]) @ mixed.mT
        return noise


class Rescaling(Bound):
    """One process is the other, rescaled about their common mean, and p = r. The mean here is D^p itself."""

    METHOD = "the gap in scale times the norm of a field"

    @property
    def applies(self) -> bool:
        return True

    @property
    def power(self) -> float:
        return self.setting.p

    def sample(self, streams: Streams, count: int) -> Array:
        moves = self.setting.white(streams, count * FIELDS_PER_DRAW)[:, 0] @ np.subtract(
            *self.setting.factors
        )
        surplus = norms(moves, "l2") ** 2 - self.setting.displacement**2
        table = np.array([norms(moves, self.setting.norm) ** self.power, surplus])
        return table.reshape(2, count, -1).mean(axis=-1)


def _summed_plans(first: Array, second: Array, scores: Array) -> Array:
    """For each draw, the sum over rollouts of the plan with the highest score, and a trace of the identity."""
    count, size = first.shape
    trees = [
        simplex(*problem)[1:3]
        for costs in scores.max() - scores
        for problem in zip(first, second, costs, strict=True)
    ]
    parents, flows = map(np.array, zip(*trees, strict=True))
    nodes, draws = np.arange(2 * size), np.arange(len(trees))[:, None] % count
    cells = (draws * size + np.minimum(nodes, parents)) * size + np.maximum(nodes, parents) - size
    plans = np.bincount(cells[parents >= 0], flows[parents >= 0], count * size * size)
    return plans.reshape(count, size, size) + 1e-9 * np.eye(size)
