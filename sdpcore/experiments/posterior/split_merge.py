"""Sequentially allocated split-merge proposals (Dahl, 2003), with missing cells integrated out."""

import math

import numpy as np

from sdpcore.arrays import Array
from sdpcore.experiments.posterior.evidence import gap_evidence, helper, kernel, pull
from sdpcore.experiments.posterior.moves import add, census, misfit, relabel

# Rows of the running totals: two sides as they are allocated, the two clusters as they stand, and their
# union.
SIDES, CLUSTERS, UNION = 0, 2, 4


@helper
def _observed_misfit(
    values: Array, missing: Array, row: int, sums: Array, lacking: Array, side: int, size: int, ratio: float
) -> float:
    """Roughly -log of what a side predicts for the cells observed, as if sites were independent.

    It only guides the proposal. The exact density would take a factorisation for each replicate.
    """
    total, unseen = 0.0, math.log(1 + ratio)
    for site in range(values.shape[1]):
        count = size - lacking[side, site]
        shrink = ratio / (1 + count * ratio)
        gap = values[row, site] - shrink * sums[side, site]
        width = shrink / (1 + shrink / 2) if count else unseen
        total += (1 - missing[row, site]) * (gap * gap / (1 + shrink) + width)
    return total / 2


@helper
def _seat(
    totals: Array, lacking: Array, counts: Array, place: int, data: Array, missing: Array, row: int
) -> None:
    counts[place] += 1
    add(totals, place, data, row, 1.0)
    if len(missing):
        add(lacking, place, missing, row, 1.0)


@helper
def _score(
    totals: Array,
    lacking: Array,
    counts: Array,
    places: range,
    shrink: Array,
    cohesion: Array,
    vectors: Array,
    work: Array,
) -> float:
    """The log posterior of these rows of the totals as clusters, but for `opening`."""
    score = 0.0
    for place in places:
        size = int(counts[place])
        score += cohesion[size] + pull(totals, place, shrink, size)
        score += gap_evidence(totals[place], lacking[place], shrink[size], vectors, work)
    return score


@kernel
def split_merge(
    data: Array,
    labels: Array,
    sizes: Array,
    shrink: Array,
    cohesion: Array,
    opening: Array,
    missing: Array,
    vectors: Array,
    values: Array,
    pairs: Array,
    order: Array,
    uniforms: Array,
) -> None:
    """For each pair, propose to split the cluster they share, or to merge their two.

    A split seats the other members beside one of the pair, one by one in `order`. `values` are the data
    before rotation. `uniforms` has a row for each pair, and one column more than there are replicates.
    """
    (count, axes), gaps, ratio = data.shape, len(missing) > 0, 0.0
    for axis in range(axes):
        ratio += shrink[0, axis] / axes
    work = np.zeros((axes + 3 if gaps else 0, axes))
    for trial in range(len(pairs)):
        first, second = pairs[trial, 0], pairs[trial, 1]
        kept, other = labels[first], labels[second]
        splitting, (clusters, vacant) = kept == other, census(sizes)
        totals, lacking, sums = np.zeros((5, axes)), np.zeros((5, axes)), np.zeros((2, axes))
        counts, sides = np.zeros(5), np.zeros(count)
        for row in range(count):
            if labels[row] == kept or labels[row] == other:
                for place in (UNION, CLUSTERS + (labels[row] == other)):
                    _seat(totals, lacking, counts, place, data, missing, row)
        together = clusters - (not splitting)
        merged = opening[together] - opening[together + 1]
        merged += _score(totals, lacking, counts, range(UNION, 5), shrink, cohesion, vectors, work)
        threshold, apart = math.log(uniforms[trial, count]), 0.0
        if not splitting:
            apart = _score(totals, lacking, counts, range(CLUSTERS, UNION), shrink, cohesion, vectors, work)
            if merged - apart < threshold:
                continue  # the chance of the reverse proposal could only lower it further

        proposal = 0.0
        for turn in range(-2, count):
            row, side = (pairs[trial, turn + 2], turn + 2) if turn < 0 else (order[turn], 0)
            if turn >= 0:
                if row in (first, second) or (labels[row] != kept and labels[row] != other):
                    continue
                odds = 0.0
                for option in range(2):
                    size = int(counts[option])
                    if gaps:
                        fit = math.log(counts[option]) - _observed_misfit(
                            values, missing, row, sums, lacking, option, size, ratio
                        )
                    else:
                        fit = (
                            cohesion[size + 1]
                            - cohesion[size]
                            - misfit(data, row, totals, option, size, shrink, axes)
                        )
                    odds = fit - odds
                log_second = (odds if odds < 0 else 0.0) - math.log(1 + math.exp(-abs(odds)))
                side = int(uniforms[trial, row] < math.exp(log_second) if splitting else labels[row] == other)
                proposal += log_second if side else log_second - odds
            _seat(totals, lacking, counts, side, data, missing, row)
            add(sums, side, values, row, 1.0 * gaps)
            sides[row] = side
        if splitting:
            apart = _score(totals, lacking, counts, range(SIDES, CLUSTERS), shrink, cohesion, vectors, work)
        if (apart - merged - proposal) * (1 if splitting else -1) > threshold:
            for row in range(count):
                if sides[row]:
                    relabel(labels, sizes, row, vacant if splitting else kept)
