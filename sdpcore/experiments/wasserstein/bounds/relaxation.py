"""The best partition of many weighted points, from below, by letting each point choose a cluster of its own.

A cluster of mass M costs h(M) plus the sum over its pairs of w_x w_y d_xy / M. Split each d between its ends,
c_xy + c_yx = d_xy. A point x then accounts for (sum of w_y c_xy + h(M)) / M per unit of its mass, which is
least for some number of the points of lowest c_xy. Any split gives a bound, and subgradient steps improve it.
"""

import math

import numpy as np
from numba import njit

from sdpcore.arrays import Array

ROUNDS = 12
FIRST_STEP = 0.3  # as a share of d


def relaxation_seconds(points: float) -> float:
    return ROUNDS * points * (3e-7 + 6e-9 * points)


def relaxed_partition(weights: Array, pairs: Array, price: float, knee: float, rounds: int = ROUNDS) -> float:
    """Close to the least cost when clusters are small. `pairs` is d, and h(M) = price log(1 + M / knee)."""
    # A light point moves to a heavy one, so it starts with most of the distance.
    split = pairs * weights / (weights[:, None] + weights)
    np.fill_diagonal(split, np.inf)  # its own mass is counted already
    return _ascend(weights, np.ascontiguousarray(pairs, float), split, price, knee, rounds)


@njit(cache=True, nogil=True)
def _ascend(weights: Array, pairs: Array, split: Array, price: float, knee: float, rounds: int) -> float:
    size, best = len(weights), 0.0
    companions, counts = np.empty((size, size), np.int64), np.empty(size, np.int64)
    demand = np.zeros((size, size))  # 1 / M where the row's point chose the column's
    for done in range(rounds):
        total = 0.0
        for point in range(size):
            share, mass, counts[point] = _choose(weights, split[point], point, price, knee, companions[point])
            total += weights[point] * share
            for other in companions[point, : counts[point]]:
                demand[point, other] = 1 / mass
        best, step = max(best, total), FIRST_STEP * (1 - done / rounds) ** 2
        # Whichever of two points wants the other more takes on more of their distance.
        for point in range(size):
            for other in companions[point, : counts[point]]:
                excess = max(1 - demand[other, point] / demand[point, other], 0.0)
                split[point, other] += step * excess * pairs[point, other]
                split[other, point] -= step * excess * pairs[point, other]
        demand[:] = 0
    return best


@njit(inline="always")
def _choose(
    weights: Array, costs: Array, point: int, price: float, knee: float, companions: Array
) -> tuple[float, float, int]:
    """A point's least share, that cluster's mass, and how many of the `companions` found are in it."""
    mass, total = weights[point], 0.0
    share, best_mass, count = price * math.log1p(mass / knee) / mass, mass, 0
    cheap = np.flatnonzero(costs < share)  # a point that costs more than the share cannot lower it
    for rank, other in enumerate(cheap[np.argsort(costs[cheap])]):
        if costs[other] >= share:
            break
        companions[rank] = other
        mass, total = mass + weights[other], total + weights[other] * costs[other]
        candidate = (total + price * math.log1p(mass / knee)) / mass
        if candidate < share:
            share, best_mass, count = candidate, mass, rank + 1
    return share, best_mass, count
