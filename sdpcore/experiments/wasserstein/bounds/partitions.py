"""The best partition of weighted points, from below, by a best-first search.

Points are placed in order. A node's key is the cost of those placed, plus the least that the others could
add. If a mass M of them joins a cluster of mass m and centre c, each point x of it accounts for at least

    (m |x - c|^2 + N_x(M) / 2) / (m + M) + (h(m + M) - h(m)) / M

per unit of its mass, where N_x(M) is the least sum of w |x - y|^2 over a mass M of unplaced points y. Where
N_x is linear, that is concave in 1 / (m + M). So only the corners of a broken line under N_x need be tried.
"""

import math

import numpy as np
from numba import njit

from sdpcore.arrays import Array
from sdpcore.measures.transport_vector import smaller

CORNERS = np.append(1e-9, 1.5 ** np.arange(-8.0, 1.0))  # as shares of the unplaced mass
CHILDREN_PER_NODE = 24


def least_partition(weights: Array, squared: Array, price: float, knee: float, nodes: int) -> float:
    """The least sum over clusters of [sum of squares + h(mass)], or less if `nodes` run out.

    h(mass) = price log(1 + mass / knee). `squared` holds squared distances. Heavy points should come first.
    """
    corners = np.append(np.cumsum(weights[:0:-1])[::-1], 1.0)[:, None] * CORNERS
    crowding = _crowding(weights, squared, np.argsort(squared), corners)
    return _search(weights, squared, corners, crowding, price, knee, nodes)


@njit(cache=True, nogil=True)
def _crowding(weights: Array, squared: Array, nearest: Array, corners: Array) -> Array:
    """(depth, corner, point): N / 2 from below. Each stretch lies under the tangent at its middle."""
    size, count = corners.shape
    heights = np.zeros((size, count, size))
    for depth in range(size):
        for point in range(depth + 1, size):
            mass, total, slope, rank = 0.0, 0.0, 0.0, 0
            for corner in range(1, count - 1):
                start, end = corners[depth, corner], corners[depth, corner + 1]
                while mass < (start + end) / 2:
                    other, rank = nearest[point, rank], rank + 1
                    if other > depth:
                        slope = squared[point, other]
                        mass, total = mass + weights[other], total + weights[other] * slope
                at_start = (total + slope * (start - mass)) / 2
                heights[depth, corner, point] = min(heights[depth, corner, point], at_start)
                heights[depth, corner + 1, point] = (total + slope * (end - mass)) / 2
    return heights


@njit(cache=True, nogil=True, fastmath=True)
def _search(
    weights: Array, squared: Array, corners: Array, crowding: Array, price: float, knee: float, nodes: int
) -> float:
    size = len(weights)
    room = nodes * CHILDREN_PER_NODE + size
    parents, labels, heap = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32)
    keys, path = np.empty(room), np.empty(size, np.int32)
    # For each cluster: its mass, its sum of w w' squared over pairs, and its sum of w squared to each point.
    masses, pairs, sums = np.empty(size), np.empty(size), np.empty((size + 1, size))
    costs, rates, best, runner_up = np.empty(size), np.empty((size + 1, size)), np.empty(size), np.empty(size)
    parents[0], keys[0], heap[0], made, waiting = -1, 0.0, 0, 1, 1
    while True:
        node, waiting, nodes = heap[0], waiting - 1, nodes - 1
        _sift_down(heap, keys, waiting)
        depth, above = 0, node
        while above > 0:
            path[depth], depth, above = labels[above], depth + 1, parents[above]
        if depth == size or nodes < 0 or made + size > room:
            return keys[node]
        clusters = _gather(weights, squared, path, depth, masses, pairs, sums)
        later, placed, weight = range(depth + 1, size), 0.0, weights[depth]
        for point in later:
            best[point] = runner_up[point] = 1e300
        for cluster in range(clusters + 1):
            costs[cluster] = _cluster(
                masses[cluster],
                pairs[cluster],
                sums[cluster],
                corners,
                crowding,
                depth,
                price,
                knee,
                rates[cluster],
            )
            placed += costs[cluster]
            for point in later:
                runner_up[point] = min(runner_up[point], max(rates[cluster, point], best[point]))
                best[point] = min(best[point], rates[cluster, point])
        for cluster in range(clusters + 1):  # the last rows of `sums` and `rates` are for the grown cluster
            for point in later:
                sums[size, point] = sums[cluster, point] + weight * squared[depth, point]
            mass, grown = masses[cluster] + weight, pairs[cluster] + weight * sums[cluster, depth]
            key = (
                placed
                - costs[cluster]
                + _cluster(mass, grown, sums[size], corners, crowding, depth, price, knee, rates[size])
            )
            for point in later:
                was_best = (cluster < clusters) & (rates[cluster, point] <= best[point])
                key += weights[point] * min(rates[size, point], runner_up[point] if was_best else best[point])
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
        for other in range(len(weights)):
            sums[cluster, other] = 0.0
    for point in range(depth):
        cluster, weight = path[depth - 1 - point], weights[point]
        masses[cluster] += weight
        pairs[cluster] += weight * sums[cluster, point]
        for other in range(len(weights)):
            sums[cluster, other] += weight * squared[point, other]
    return clusters


@njit(inline="always")
def _cluster(
    mass: float,
    pairs: float,
    sums: Array,
    corners: Array,
    crowding: Array,
    depth: int,
    price: float,
    knee: float,
    rates: Array,
) -> float:
    """Its cost. `rates` gets the least that each later point adds by joining it, per unit of mass."""
    scatter, later = pairs / max(mass, 1e-300), rates[depth + 1 :]
    for point in range(len(later)):
        later[point] = 1e300
    for corner in range(corners.shape[1]):
        joining, heights, own = (
            corners[depth, corner],
            crowding[depth, corner, depth + 1 :],
            sums[depth + 1 :],
        )
        slope = 1 / (mass + joining)
        level = price * math.log1p(joining / (knee + mass)) / joining - scatter * slope
        for point in range(len(later)):
            rate = (own[point] + heights[point]) * slope + level
            later[point] = smaller(later[point], rate)
    return scatter + price * math.log1p(mass / knee)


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
