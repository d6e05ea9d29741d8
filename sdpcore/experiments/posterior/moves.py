"""Moves on the partition of the replicates. Each changes `labels` in place and keeps the posterior.

A partition into k clusters has log probability `opening[k]` plus, for each cluster of n replicates,
`cohesion[n]` and its b' V b / 2 (see `evidence`). Labels are below the number of replicates.
"""

import math

import numpy as np

from sdpcore.arrays import Array
from sdpcore.experiments.posterior.evidence import helper, kernel

NEGLIGIBLE = 40.0  # nats below the likeliest choice: less than the rounding of the probabilities' sum
LEADING_AXES = 8  # these have the most variance, and alone rule out most clusters


@helper
def choose(scores: Array, count: int, uniform: float) -> int:
    """An index below `count`, with probability proportional to exp(score). Overwrites the scores."""
    best, total = -math.inf, 0.0
    for index in range(count):
        best = scores[index] if scores[index] > best else best
    for index in range(count):
        if scores[index] > best - NEGLIGIBLE:
            total += math.exp(scores[index] - best)
        scores[index] = total
    index = 0
    while index < count - 1 and scores[index] <= uniform * total:
        index += 1
    return index


@helper
def misfit(data: Array, row: int, totals: Array, cluster: int, size: int, shrink: Array, axes: int) -> float:
    """Half the squared standardised distance, over the first `axes`, from what a cluster predicts."""
    square = 0.0
    for axis in range(axes):
        gap = data[row, axis] - shrink[size, axis] * totals[cluster, axis]
        square += gap * gap * (1 - shrink[size + 1, axis])
    return square / 2


@helper
def add(totals: Array, cluster: int, data: Array, row: int, sign: float) -> None:
    for axis in range(data.shape[1]):
        totals[cluster, axis] += sign * data[row, axis]


@kernel
def gibbs(
    data: Array, labels: Array, sizes: Array, shrink: Array, cohesion: Array, opening: Array, uniforms: Array
) -> None:
    """Draw each label given the others. A replicate labelled -1 has no cluster yet."""
    count, axes = data.shape
    leading = LEADING_AXES if axes > LEADING_AXES else axes
    totals, scores = np.zeros((count + 1, axes)), np.zeros(count + 1)
    clusters, top = 0, 0
    for row in range(count):
        if labels[row] >= 0:
            add(totals, labels[row], data, row, 1.0)
        if sizes[row]:
            clusters, top = clusters + 1, row + 1
    for row in range(count):
        if labels[row] >= 0:
            add(totals, labels[row], data, row, -1.0)
            sizes[labels[row]] -= 1
            clusters -= sizes[labels[row]] == 0
        best = cohesion[1] + opening[clusters + 1] - opening[clusters]
        best -= misfit(data, row, totals, top, 0, shrink, axes)
        scores[top], vacant = best, top
        for cluster in range(top):
            size, scores[cluster] = sizes[cluster], -math.inf
            gain = cohesion[size + 1] - cohesion[size]
            if size == 0:
                vacant = cluster
            elif gain - misfit(data, row, totals, cluster, size, shrink, leading) > best - NEGLIGIBLE:
                scores[cluster] = gain - misfit(data, row, totals, cluster, size, shrink, axes)
                best = scores[cluster] if scores[cluster] > best else best
        chosen = choose(scores, top + 1, uniforms[row])
        if chosen == top:
            chosen, clusters, top = vacant, clusters + 1, top + (vacant == top)
        labels[row] = chosen
        sizes[chosen] += 1
        add(totals, chosen, data, row, 1.0)


@helper
def census(sizes: Array) -> tuple[int, int]:
    """The number of clusters, and the first label that none has."""
    clusters, vacant = 0, 0
    for label in range(len(sizes) - 1, -1, -1):
        if sizes[label]:
            clusters += 1
        else:
            vacant = label
    return clusters, vacant


@helper
def relabel(labels: Array, sizes: Array, row: int, label: int) -> None:
    sizes[labels[row]] -= 1
    sizes[label] += 1
    labels[row] = label


@kernel
def renumber(labels: Array, sizes: Array) -> int:
    """Close the gaps between labels, and count the clusters."""
    numbers, clusters = np.zeros(len(sizes)), 0
    for label in range(len(sizes)):
        size, sizes[label] = sizes[label], 0
        if size:
            numbers[label], sizes[clusters] = clusters, size
            clusters += 1
    for row in range(len(labels)):
        labels[row] = int(numbers[labels[row]])
    return clusters
