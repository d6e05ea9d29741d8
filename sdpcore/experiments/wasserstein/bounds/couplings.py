"""Upper bounds: the mean of W_r^p under a coupling of the two laws, with each W_r solved exactly."""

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
from sdpcore.measures.ranked import compress, is_rare, length, ranked, thin
from sdpcore.measures.transport import ground_costs
from sdpcore.measures.transport_simplex import simplex

# What rounding may add to a plan or take from it. It matters when W_r^r is tiny, as at a high r.
ROUNDED_MASS = 1e-15
FIELDS_PER_DRAW, FINEST_QUANTUM = 32, 1e-8
MOST_ROTATED = 24
# The noise is revealed in steps, after each of which this share of the overlap has been seen.
REVEALED = (0.0, 0.0, 0.13, 0.27, 0.41, 0.55, 0.69, 0.82, 0.93, 1.0)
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

    def noise(self, streams: Streams, heavy: Array, white: Array) -> tuple[Array, Array]:
        """Each side's white noise, given the weights of the first `rotated` atoms."""
        return white, white

    def sample(self, streams: Streams, count: int) -> Array:
        setting, kept = self.setting, self.rotated
        found = ranked(streams, setting.laws, count)
        versions = found.weights if setting.p < setting.r else found.weights[:, :1]
        weights = compress(thin(streams("thin"), versions, self.quanta[0], kept), kept)
        white = setting.white(streams, *weights.shape[2:])
        noise = self.noise(streams, weights[:, 0, :, :kept], white)
        draws = setting.dress(weights, noise, found.likelihood, found.controls)
        costs = np.empty((count, versions.shape[1]))
        for index in range(count):
            (first, starts), (second, ends) = draws.measure(0, index), draws.measure(1, index)
            ground = ground_costs(starts, ends, setting.norm, setting.r)
            optima = np.array([least_cost(*pair, ground) for pair in zip(first, second, strict=True)])
            costs[index] = optima + ROUNDED_MASS * ground.max()
            if (
                not setting.weights_differ
            ):  # keeping the ties is a plan too, and one that rounding cannot spoil
                costs[index] = np.minimum(costs[index], first @ ground.diagonal())
        return draws.table(power_from_above(costs[:, 0], costs[:, -1], setting.p / setting.r))


class AdaptedRotations(SharedRanks):
    """As `SharedRanks`, but the heavy atoms' noise comes in increments, each mixed by an orthogonal matrix.

    The matrix is the polar factor of the plan that the earlier increments lead one to expect, found by
    guessing the rest. It depends on no later increment, so the mixed noise is still white.
    """

    METHOD = "ranked weights, with the heavy atoms joined by adapted rotations"

    @property
    def applies(self) -> bool:
        setting = self.setting
        gains = (setting.norm, setting.r) != ("sup", 1) and not is_rare(setting.laws[1])
        return gains and setting.weights_differ and bool(setting.overlaps.any())

    @property
    def seconds(self) -> float:
        return super().seconds + 7e-6 * ROLLOUTS * self.rotated

    @property
    def rotated(self) -> int:
        law = self.setting.laws[1]
        return min(math.ceil(6 + 2 / law.mean_energy), MOST_ROTATED, length(law))

    def noise(self, streams: Streams, heavy: Array, white: Array) -> tuple[Array, Array]:
        shares = self.setting.overlaps / self.setting.overlaps.sum()
        # How much of each coordinate's variance has been revealed, from the leading coordinate on.
        shown = np.clip((np.c_[list(REVEALED)] - shares.cumsum() + shares) / np.maximum(shares, 1e-300), 0, 1)
        shown[-1] = 1
        shares, shown = shares.astype(np.float32), shown.astype(np.float32)
        weights = heavy + 1e-100  # with a discount near 1, all of them can round to 0
        weights /= weights.sum(axis=-1, keepdims=True)
        count, size = heavy.shape[1:]
        first, second = np.zeros((2, count, size, len(shares)), np.float32)
        rotation = np.eye(size, dtype=np.float32)
        for step, (before, after) in enumerate(itertools.pairwise(shown)):
            guessed = np.flatnonzero(before < 1)[:ROLLOUT_COORDINATES]
            others = shares.copy()
            others[guessed] = 0
            guesses = normals(streams("rollouts", step), ROLLOUTS * count * size, len(guessed))
            guesses = guesses.reshape(ROLLOUTS, count, size, -1) * np.sqrt(1 - before[guessed])
            ends = first[..., guessed] + guesses, second[..., guessed] + rotation.mT @ guesses
            scores = (ends[0] * shares[guessed]) @ ends[1].mT
            scores += (first * others) @ second.mT + others @ (1 - before) * rotation
            left, _, right = np.linalg.svd(_summed_plans(weights[0], weights[1], scores))
            rotation = (left @ right).astype(np.float32)
            increment = self.setting.white(streams.under(step), count, size) * np.sqrt(after - before)
            first += increment
            second += rotation.mT @ increment
        light = white[:, size:]
        return np.hstack([first, light]), np.hstack([second, light])


class Rescaling(SharedRanks):
    """One process is the other, rescaled about their common mean. The mean here is D^p itself."""

    METHOD = "the gap in scale times the norm of a field"

    def sample(self, streams: Streams, count: int) -> Array:
        setting = self.setting
        if setting.p == setting.r:  # only the mean over the atoms matters, so any weights will do
            weights = np.full((count, FIELDS_PER_DRAW), 1 / FIELDS_PER_DRAW)
        else:
            found = ranked(streams, setting.laws[:1], count).weights[:, 0]
            weights = compress(thin(streams("thin"), found, FINEST_QUANTUM))[0]
        white = setting.white(streams, *weights.shape)
        moves = setting.colour(0, white) - setting.colour(1, white)
        integrals = np.vecdot(weights, norms(moves, setting.norm) ** setting.r)
        surplus = np.vecdot(weights, norms(moves, "l2") ** 2) - setting.displacement**2
        return np.array([integrals ** (setting.p / setting.r), surplus])


def _summed_plans(first: Array, second: Array, scores: Array) -> Array:
    """For each draw, the sum over rollouts of the highest-scoring plan. A trace of I settles ties."""
    count, size = first.shape
    trees = [
        simplex(*problem)[1:3]
        for costs in np.subtract(scores.max(), scores, dtype=float)
        for problem in zip(first, second, costs, strict=True)
    ]
    parents, flows = map(np.array, zip(*trees, strict=True))
    nodes, draws = np.arange(2 * size), np.arange(len(trees))[:, None] % count
    cells = (draws * size + np.minimum(nodes, parents)) * size + np.maximum(nodes, parents) - size
    plans = np.bincount(cells[parents >= 0], flows[parents >= 0], count * size * size)
    return plans.reshape(count, size, size) + 1e-9 * np.eye(size)
