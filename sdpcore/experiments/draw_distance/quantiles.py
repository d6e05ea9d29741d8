"""Quantiles from a histogram, with the intervals of order statistics. Memory is flat in the sample."""

import math
from bisect import bisect
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, chdtri

from sdpcore.arrays import Array
from sdpcore.engine.moments import Moments
from sdpcore.engine.rows import critical_value

EVEN_BINS, BINS_BETWEEN_KNOTS = 384, 12


class Quantile(NamedTuple):
    value: float
    low: float
    high: float
    resolution: float
    """The width of the bin that holds it."""


def bin_edges(pilot: list[float], ceiling: float, fineness: int) -> Array:
    """Even over the bulk, closer wherever the pilot's values are, and ever wider out to 0 and `ceiling`."""
    low, high = min(pilot), max(pilot)
    span = max(high - low, 1e-6 * high, 1e-200)
    outward = np.geomspace(span / 4, max(ceiling, 8 * span), 8)
    knots = np.unique(np.maximum(np.r_[0, low - outward, pilot, high + outward], 0))
    between = np.linspace(knots[:-1], knots[1:], BINS_BETWEEN_KNOTS * fineness, endpoint=False)
    even = np.linspace(max(low - span / 2, 0), high + span / 2, EVEN_BINS * fineness)
    return np.unique(np.r_[between.ravel(), knots[-1], even])


def histogram(values: Array, edges: Array) -> Moments:
    """The share in each bin, as means that merge. The last bin has no upper edge."""
    counts = np.bincount(np.searchsorted(edges, values, side="right") - 1, minlength=len(edges))
    return Moments(len(values), counts[:, None] / len(values), np.zeros((len(edges), 1, 1)))


def quantile(q: float, shares: Moments, edges: Array, values: Moments, confidence: float) -> Quantile:
    """The number of values below the true quantile is binomial, which gives two ranks that enclose it.

    They are rounded outward to bin edges. Where a rank is past the sample, Cantelli's inequality stands in.
    """
    count, tail = shares.count, (1 - confidence) / 2
    below = np.r_[0, np.cumsum(np.rint(shares.mean[:, 0] * count))]

    def cdf(most: int) -> float:
        return betainc(count - most, most + 1, 1 - q)

    lower, upper = bisect(range(count), tail, key=cdf), bisect(range(count), 1 - tail, key=cdf) + 1
    start, middle, end = np.searchsorted(below, [lower, q * count, upper]) + np.array([-1, -1, 0])
    width = edges[min(middle + 1, len(edges) - 1)] - edges[middle]
    value = edges[middle] + width * (q * count - below[middle]) / (below[middle + 1] - below[middle])
    low = edges[start] if lower > 0 else values.mean[0] - _cantelli(1 - q, values, confidence)
    high = edges[end] if end < len(edges) else values.mean[0] + _cantelli(q, values, confidence)
    return Quantile(float(value), float(min(low, value)), float(max(high, value)), float(width))


def _cantelli(q: float, values: Moments, confidence: float) -> float:
    """No law's quantile is more than sd sqrt(q / (1 - q)) above its mean. Both are at their upper ends."""
    sd = math.sqrt(values.scatter[0, 0] / chdtri(values.count - 1, (1 + confidence) / 2))
    return critical_value(confidence, values.count) * values.std_error() + sd * math.sqrt(q / (1 - q))
