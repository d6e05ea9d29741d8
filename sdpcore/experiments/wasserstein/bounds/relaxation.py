"""The best partition of many weighted points, from below, by letting each point choose a cluster of its own.

Split each squared distance between its ends, c_xy + c_yx = |x - y|^2. In a cluster of mass M, a point x then
accounts for (sum of w_y c_xy + h(M)) / M per unit of its mass. That is least for some number of the
points of lowest c_xy. Any split gives a bound, and subgradient steps improve it.
"""

import math

import numpy as np
from numba import njit

from sdpcore.arrays import Array

FIRST_STEP = 0.3  # as a share of a squared distance


def relaxed_partition(weights: Array, squared: Array, price: float, knee: float, rounds: int) -> float:
    """At most what `least_partition` seeks, and close to it when clusters are small."""
    # A light point moves to a heavy one, so it starts with most of the distance.
    split = squared * weights / (weights[:, None] + weights)
    np.fill_diagonal(split, np.inf)  # its own mass is counted already
    return _ascend(weights, squared, split, price, knee, rounds)


@njit(cache=True, nogil=True)
def _ascend(weights: Array, squared: Array, split: Array, price: float, knee: float, rounds: int) -> float:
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
                split[point, other] += step * excess * squared[point, other]
                split[other, point] -= step * excess * squared[point, other]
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
