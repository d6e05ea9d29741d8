"""Block moves: among a few similar replicates, draw the partition exactly, missing cells integrated out.

With many sites, small clusters are separated by tens of nats, and turning {a, b}, {c} into {a, c}, {b} one
label at a time can take thousands of sweeps.
"""

import math
from functools import cache

import numpy as np

from sdpcore.arrays import Array
from sdpcore.experiments.posterior.evidence import gap_evidence, kernel, pull
from sdpcore.experiments.posterior.moves import census, choose

BLOCK, NEIGHBOURS = 6, 8
IMPLAUSIBLE = 25.0  # nats by which a cluster is less likely than its replicates each alone


@cache
def partitions() -> tuple[Array, Array]:
    """The partitions of 0 to BLOCK items, a row of bit masks each, and where those of each count begin."""
    level: list[list[int]] = [[]]
    rows, starts = list(level), [0, 1]
    for item in range(BLOCK):
        level = [
            [*parts[:place], sum(parts[place : place + 1]) | 1 << item, *parts[place + 1 :]]
            for parts in level
            for place in range(len(parts) + 1)
        ]
        rows += level
        starts.append(len(rows))
    return np.array([parts + [0] * (BLOCK - len(parts)) for parts in rows]), np.array(starts)


def neighbourhoods(values: Array, observed: Array) -> Array:
    """Each replicate, then its nearest by the mean square difference over the sites that both have."""
    seen = observed.astype(float)
    centred = (values - values.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)) * seen
    nearest = []
    for rows in np.array_split(np.arange(len(values)), len(values) // 256 + 1):
        squares = centred[rows] ** 2 @ seen.T + seen[rows] @ centred.T**2 - 2 * centred[rows] @ centred.T
        shared = seen[rows] @ seen.T
        # Rounded, so that ties fall the same way in any units.
        distances = np.where(shared > 0, squares / np.maximum(shared, 1), np.inf).round(9)
        distances[np.arange(len(rows)), rows] = -np.inf
        nearest.append(np.argsort(distances, axis=1, kind="stable")[:, : NEIGHBOURS + 1].copy())
    return np.concatenate(nearest)


@kernel
def redraw_blocks(
    data: Array,
    labels: Array,
    sizes: Array,
    shrink: Array,
    cohesion: Array,
    opening: Array,
    missing: Array,
    vectors: Array,
    blocks: Array,
    parts: Array,
    starts: Array,
    uniforms: Array,
) -> None:
    """For each row of `blocks`, draw afresh the clusters that lie wholly inside it.

    Only subsets that are one replicate more than a plausible one are scored. That rule does not look at how
    the block is partitioned now, so the draw is still exact if the move is skipped where the rule excludes
    that.
    """
    sites, subsets = data.shape[1], 1 << BLOCK
    totals, lacking = np.zeros((subsets, sites)), np.zeros((subsets, sites))
    work, scores, weights = np.zeros((sites + 3, sites)), np.zeros(subsets), np.zeros(len(parts))
    members, counts, alone, margins = np.zeros(BLOCK), np.zeros(subsets), np.zeros(subsets), np.zeros(subsets)
    for block in range(len(blocks)):
        free, others = 0, census(sizes)[0]
        for row in blocks[block]:
            inside = 0
            for other in blocks[block]:
                inside += labels[other] == labels[row]
            if inside == sizes[labels[row]]:
                members[free] = row
                free += 1
        if free < 2:
            continue

        present = np.zeros(subsets)
        for item in range(free):
            cluster = 0
            for mate in range(free):
                cluster |= (labels[int(members[mate])] == labels[int(members[item])]) << mate
            others -= present[cluster] == 0
            present[cluster] = 1
        allowed = True
        for item in range(free):
            row = int(members[item])
            for rest in range(1 << item):
                subset, reachable = rest | 1 << item, False
                for member in range(item + 1):
                    reachable |= subset >> member & 1 == 1 and margins[subset ^ 1 << member] > -IMPLAUSIBLE
                counts[subset] = counts[rest] + 1
                size = int(counts[subset])
                for axis in range(sites):
                    totals[subset, axis] = totals[rest, axis] + data[row, axis]
                for site in range(sites if len(missing) else 0):
                    lacking[subset, site] = lacking[rest, site] + missing[row, site]
                scores[subset] = (
                    cohesion[size] + pull(totals, subset, shrink, size) if reachable else -math.inf
                )
                if reachable and len(missing):
                    scores[subset] += gap_evidence(
                        totals[subset], lacking[subset], shrink[size], vectors, work
                    )
                alone[subset] = alone[rest] + scores[1 << item]
                margins[subset] = (
                    scores[subset] - alone[subset] + opening[others + 1] - opening[others + size]
                )
                allowed &= reachable or present[subset] == 0
        if not allowed:
            continue

        options = starts[free + 1] - starts[free]
        for option in range(options):
            clusters, weight = others, 0.0
            for place in range(free):
                subset = parts[starts[free] + option, place]
                clusters, weight = clusters + (subset > 0), weight + scores[subset]
            weights[option] = weight + opening[clusters]
        for item in range(free):
            sizes[labels[int(members[item])]] = 0
        for subset in parts[starts[free] + choose(weights, options, uniforms[block])]:
            vacant = census(sizes)[1]
            for item in range(free):
                if subset >> item & 1:
                    labels[int(members[item])] = vacant
                    sizes[vacant] += 1
