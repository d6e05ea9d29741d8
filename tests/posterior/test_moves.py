"""Each move on the partition, alone, against the posterior summed over every partition."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from benchmarks.calibration.posterior import every_partition, seating_probability
from sdpcore.experiments.posterior import gaps
from sdpcore.experiments.posterior.mixture import FixedMixture, Mixture, principal_axes, random_pairs
from sdpcore.experiments.posterior.rows import mean_and_error
from sdpcore.experiments.posterior.seating import Seating
from sdpcore.measures.weights import Sticks

ALPHA, DISCOUNT = 1.5, 0.3
COVARIANCE = 3 * np.exp(-abs(np.subtract.outer(np.arange(3), np.arange(3))) / 2)
VALUES = np.array([[2, 1, 0], [1, 2, 1], [-1, -2, 0], [0, -1, 1], [2, 3, 2], [-2, 0, -1.0]])
GAPS = np.array([[1, 0, 0], [1, 0, 1], [0, 0, 0], [0, 1, 0], [0, 0, 0], [1, 1, 1.0]])


def log_likelihood(values, missing, labels, covariance=COVARIANCE):
    seen = missing.ravel() == 0
    joint = np.kron(labels[:, None] == labels, covariance) + np.eye(values.size)
    return (
        multivariate_normal(cov=joint[np.ix_(seen, seen)]).logpdf(values.ravel()[seen]) if seen.any() else 0.0
    )


def statistics(labels):
    return [labels.max() + 1, *(labels[:-1] == labels[1:])]


def worst_error(move, missing, values=VALUES, covariance=COVARIANCE, discount=DISCOUNT, steps=12_000):
    partitions = list(every_partition(len(values)))
    logs = np.array([log_likelihood(values, missing, labels, covariance) for labels in partitions])
    chances = np.exp(logs - logs.max()) * [
        seating_probability(labels, ALPHA, DISCOUNT) for labels in partitions
    ]
    expected = np.average(list(map(statistics, partitions)), 0, chances)
    mixture = Mixture(Seating(len(values), math.log(ALPHA), 0.0, discount), *principal_axes(covariance))
    rng, labels, draws = np.random.default_rng(1), np.arange(len(values)), []
    for _ in range(steps):
        move(rng, mixture, values * (1 - missing) @ mixture.vectors, missing, labels)
        draws.append(statistics(labels))
    means, errors, _ = mean_and_error(np.array(draws, float).T[:, None])
    return (abs(means - expected) / (errors + 1 / steps)).max()


def gibbs(rng, mixture, rotated, missing, labels):
    mixture.sweep(rng, rotated, labels)


def split_merge(rng, mixture, rotated, missing, labels):
    values, gaps = rotated @ mixture.vectors.T, missing if missing.any() else missing[:0]
    mixture.split_or_merge(rng, values, rotated, gaps, labels, random_pairs(rng, len(labels), 4))


def blocks(rng, mixture, rotated, missing, labels):
    mixture.redraw(rng, rotated, missing, labels, rng.permutation(len(labels))[None, : rng.integers(3, 7)])


def fill_then_sweep(rng, mixture, rotated, missing, labels):
    gaps.fill(rng, mixture, rotated @ mixture.vectors.T, rotated, missing, labels, rng.permutation(6)[:4])
    if rng.random() < 0.3:  # the filled cells must be right too
        mixture.sweep(rng, rotated, labels)


def test_labels_that_move_while_the_gaps_are_filled():
    assert worst_error(fill_then_sweep, GAPS) < 4


def test_gibbs_sweeps():
    assert worst_error(gibbs, 0 * GAPS) < 4


@pytest.mark.parametrize("missing", [0 * GAPS, GAPS], ids=["complete", "with gaps"])
def test_split_merge(missing):
    assert worst_error(split_merge, missing) < 4


def test_block_moves_with_gaps():
    assert worst_error(blocks, GAPS) < 4


def test_block_moves_where_most_subsets_are_too_implausible_to_score():
    far = VALUES + 12 * np.array([0, 0, 1, 1, 0, -1])[:, None]
    assert worst_error(blocks, GAPS, far, 30 * COVARIANCE) < 4


def test_a_sampler_that_ignores_the_discount_fails():
    assert worst_error(gibbs, 0 * GAPS, discount=0.0, steps=3000) > 10


@given(st.integers(1, 4), st.integers(1, 12), st.floats(0, 1), st.integers(0, 1000))
def test_evidence_with_gaps_is_the_dense_gaussian_density(size, sites, share, seed):
    rng = np.random.default_rng(seed)
    root = rng.standard_normal((sites, rng.integers(1, sites + 1)))
    covariance, missing = root @ root.T, (rng.random((1, sites)) < share).astype(float)
    members, newcomer = rng.standard_normal((size, sites)), rng.standard_normal((1, sites)) * (1 - missing)
    mixture = Mixture(Seating(size, 0.0, 0.0, 0.0), *principal_axes(covariance))
    gain = mixture.joining(
        newcomer @ mixture.vectors, missing, members @ mixture.vectors, np.zeros(size, int)
    )[0, 0]
    noise = (newcomer**2).sum() / 2 + (1 - missing).sum() * math.log(2 * math.pi) / 2
    joined = log_likelihood(
        np.r_[members, newcomer], np.r_[0 * members, missing], np.zeros(size + 1), covariance
    )
    expected = joined - log_likelihood(members, 0 * members, np.zeros(size), covariance)
    assert gain - noise == pytest.approx(expected, abs=1e-8)


def test_atoms_of_a_fixed_mixture_follow_the_conjugate_law():
    fit, rng = FixedMixture(VALUES, COVARIANCE, 1.0, 0.5, Sticks(ALPHA)), np.random.default_rng(1)
    labels = np.array([0, 0, 1, 1, 0, 1])
    draws = np.array([fit.atoms(rng, labels)[0] for _ in range(4000)])
    covariance = np.linalg.inv(np.linalg.inv(COVARIANCE) + 3 / 0.5 * np.eye(3))
    mean = 1 + covariance @ (VALUES[labels == 0] - 1).sum(axis=0) / 0.5
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    assert abs(white.mean(axis=1)).max() < 4.5 / 4000**0.5
    assert abs(np.cov(white) - np.eye(3)).max() < 4.5 * (2 / 4000) ** 0.5


@pytest.mark.parametrize("discount", [0.0, 1e-9, 0.6])
def test_alpha_integrated_out_over_many_replicates(discount):
    """Over more than one block of the table, against the product written out."""
    seating, logs = Seating(300, 1.0, 2.0, discount), np.linspace(-19, 21, 4001)
    alphas = np.exp(logs)[:, None]
    base = -((logs - 1) ** 2) / 8 - np.log(alphas + np.arange(1, 300)).sum(axis=1)
    densities = {k: base + np.log(alphas + discount * np.arange(1, k)).sum(axis=1) for k in (1, 40, 290)}
    totals = np.array([np.logaddexp.reduce(density) for density in densities.values()])
    assert np.diff(seating.opening[[1, 40, 290]]) == pytest.approx(np.diff(totals), abs=1e-6)
    drawn = np.log(seating.draw_alpha(np.random.default_rng(1), np.full(40_000, 290)))
    assert abs(drawn.mean() - logs @ np.exp(densities[290] - totals[2])) < 4.5 * drawn.std() / 200
