"""The best partition of weighted points, from below, by a best-first search."""

import math

import numpy as np
from numba import njit

from sdpcore.arrays import Array


@njit(cache=True, nogil=True, fastmath=True)
def least_partition(weights: Array, squared: Array, price: float, knee: float, nodes: int) -> float:
    """The least sum over clusters of [sum of squares + price log(1 + mass / knee)], or less if `nodes` run out.

    `squared` holds squared distances. Points are placed in order, so the heaviest should come first. A node's
    key is the cost of the points placed, plus the least that each other point could add to any cluster.
    """
    size = len(weights)
    room = nodes * 8 + size
    parents, labels, heap = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32)
    keys, path = np.empty(room), np.empty(size, np.int32)
    # For each cluster: its mass, its sum of w w' squared over pairs, and its sum of w squared to each point.
    masses, pairs, sums = np.empty(size), np.empty(size), np.empty((size, size))
    costs, rates, best, runner_up = np.empty(size), np.empty((size, size)), np.empty(size), np.empty(size)
    parents[0], keys[0], heap[0], made, waiting = -1, 0.0, 0, 1, 1
    while True:
        node, waiting = heap[0], waiting - 1
        _sift_down(heap, keys, waiting)
        depth, above = 0, node
        while above > 0:
            path[depth], depth, above = labels[above], depth + 1, parents[above]
        nodes -= 1
        if depth == size or nodes < 0 or made + size > room:
            return keys[node]
        clusters = _gather(weights, squared, path, depth, masses, pairs, sums)
        rest, placed = 1e-12, 0.0
        for point in range(depth + 1, size):
            rest += weights[point]
        for point in range(depth + 1, size):
            best[point] = runner_up[point] = price * math.log1p(rest / knee) / rest
        for cluster in range(clusters):
            costs[cluster], slope, level = _cluster(masses[cluster], pairs[cluster], rest, price, knee)
            placed += costs[cluster]
            for point in range(depth + 1, size):
                rates[cluster, point] = rate = sums[cluster, point] * slope + level
                runner_up[point] = min(runner_up[point], max(rate, best[point]))
                best[point] = min(best[point], rate)
        weight, costs[clusters] = weights[depth], 0.0
        for cluster in range(clusters + 1):
            grown = pairs[cluster] + weight * sums[cluster, depth]
            key, slope, level = _cluster(masses[cluster] + weight, grown, rest, price, knee)
            key += placed - costs[cluster]
            for point in range(depth + 1, size):
                was_best = cluster < clusters and rates[cluster, point] <= best[point]
                rate = (sums[cluster, point] + weight * squared[depth, point]) * slope + level
                key += weights[point] * min(rate, runner_up[point] if was_best else best[point])
            parents[made], labels[made], keys[made] = node, cluster, max(key, keys[node])
            _sift_up(heap, keys, waiting, made)
            made, waiting = made + 1, waiting + 1


@njit(inline="always")
def _gather(
    weights: Array, squared: Array, path: Array, depth: int, masses: Array, pairs: Array, sums: Array
) -> int:
    """Fill in the clusters of the points placed so far, and one empty one. Returns how many are not empty."""
    clusters = 0
    for point in range(depth):
        clusters = max(clusters, path[point] + 1)
    for cluster in range(clusters + 1):
        masses[cluster] = pairs[cluster] = 0.0
        for later in range(len(weights)):
            sums[cluster, later] = 0.0
    for point in range(depth):
        cluster, weight = path[depth - 1 - point], weights[point]
        masses[cluster] += weight
        pairs[cluster] += weight * sums[cluster, point]
        for later in range(len(weights)):
            sums[cluster, later] += weight * squared[point, later]
    return clusters


@njit(inline="always")
def _cluster(mass: float, pairs: float, rest: float, price: float, knee: float) -> tuple[float, float, float]:
    """Its cost, and the slope and level of the least cost per unit mass of joining it, as if all `rest` did."""
    scatter, slope = pairs / mass, 1 / (mass + rest)
    level = price * math.log1p(rest / (knee + mass)) / rest - scatter * slope
    return scatter + price * math.log1p(mass / knee), slope, level


@njit(inline="always")
def _sift_up(heap: Array, keys: Array, slot: int, node: int) -> None:
    while slot > 0 and keys[heap[(slot - 1) // 2]] > keys[node]:
        heap[slot], slot = heap[(slot - 1) // 2], (slot - 1) // 2
    heap[slot] = node


@njit(inline="always")
def _sift_down(heap: Array, keys: Array, waiting: int) -> None:
    """Move the entry just past the heap's end into its empty top."""
    node, slot, child = heap[waiting], 0, 1
    while child < waiting:
        if child + 1 < waiting and keys[heap[child + 1]] < keys[heap[child]]:
            child += 1
        if keys[heap[child]] >= keys[node]:
            break
        heap[slot], slot, child = heap[child], child, 2 * child + 1
    heap[slot] = node
