"""Rank-normalised split R-hat and effective sample sizes (Vehtari and others, 2021), for many rows at once.

Draws are shaped (rows, chains, draws). A row that is one constant has no R-hat, and counts every draw.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import ndtri

from sdpcore.arrays import Array

LARGEST_RHAT = 1e6  # chains that each sit on a constant of their own would have an infinite one


class Mixing(NamedTuple):
    rhat: Array
    """NaN for a constant row."""
    bulk: Array


def mixing(draws: Array) -> Mixing:
    halves = _halves(draws)
    scores = _normal_scores(halves)
    folded = _normal_scores(abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
    return Mixing(np.fmax(_rhat(scores), _rhat(folded)), _ess(scores))


def tail_ess(draws: Array) -> Array:
    """The lesser of those of the 5% and 95% quantiles."""
    quantiles = np.quantile(draws, [0.05, 0.95], axis=(1, 2), keepdims=True)
    return np.minimum(*(mean_ess((draws <= quantile).astype(float)) for quantile in quantiles))


def mean_ess(draws: Array) -> Array:
    """The variance of the draws over that of their mean."""
    return _ess(_halves(draws))


def _halves(draws: Array) -> Array:
    half = draws.shape[2] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _normal_scores(draws: Array) -> Array:
    """Of the ranks within each row, ties sharing their average."""
    flat = draws.reshape(len(draws), -1)
    count, order = flat.shape[1], np.argsort(flat, axis=1)
    ordered, places = np.take_along_axis(flat, order, axis=1), np.arange(count)
    edges = np.ones((len(flat), count + 1), bool)
    edges[:, 1:-1] = ordered[:, 1:] != ordered[:, :-1]
    first = np.maximum.accumulate(np.where(edges[:, :-1], places, 0), axis=1)
    last = np.minimum.accumulate(np.where(edges[:, 1:], places, count)[:, ::-1], axis=1)[:, ::-1]
    table = ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, table[first + last], axis=1)
    return scores.reshape(draws.shape)


def _rhat(chains: Array) -> Array:
    length = chains.shape[2]
    within, between = chains.var(axis=2, ddof=1).mean(axis=1), chains.mean(axis=2).var(axis=1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.minimum(np.sqrt(between / within + (length - 1) / length), LARGEST_RHAT)


def _ess(chains: Array) -> Array:
    """By Geyer's initial monotone sequence, on autocorrelations that count differences between chains."""
    _, count, length = chains.shape
    means = chains.mean(axis=2, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    power = abs(fft.rfft(chains - means, padded)) ** 2
    covariances = fft.irfft(power.mean(axis=1), padded)[:, :length] / length
    constant = np.ptp(chains, axis=(1, 2)) == 0
    total = covariances[:, :1] + means.var(axis=1, ddof=1) + constant[:, None]
    correlations = 1 - (covariances[:, :1] * length / (length - 1) - covariances) / total
    correlations[:, 0] = 1

    lags = 2 * max((length - 1) // 2, 1)
    evens = correlations[:, :lags:2]
    pairs = evens + correlations[:, 1:lags:2]
    ended = pairs <= 0
    ended[:, -1] = True
    rows, end = np.arange(len(chains)), ended.argmax(axis=1)
    summed = np.where(np.arange(lags // 2) < end[:, None], np.minimum.accumulate(pairs, axis=1), 0).sum(
        axis=1
    )
    last = np.where(pairs[rows, end] >= 0, evens[rows, end], np.maximum(evens[rows, end], 0))
    time = np.maximum(2 * summed - 1 + last, 1 / np.log10(count * length))
    return count * length / np.where(constant, 1, time)
