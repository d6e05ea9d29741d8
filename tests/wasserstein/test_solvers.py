"""Each minimum behind a lower bound, against a slow and plain way to find it."""

import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize
from scipy.spatial.distance import cdist

from sdpcore.experiments.wasserstein.bounds.clusters import mean_log_sum
from sdpcore.experiments.wasserstein.bounds.median import geometric_medians, sitewise_medians, sup_median
from sdpcore.experiments.wasserstein.bounds.partitions import least_partition
from sdpcore.experiments.wasserstein.bounds.relaxation import relaxed_partition
from sdpcore.experiments.wasserstein.bounds.smoothed_norm import SmoothedNorm, into_dual_ball
from sdpcore.experiments.wasserstein.inner import costs_from_below, power_from_above, power_from_below
from sdpcore.fields.norms import norms
from sdpcore.measures.weights import Sticks

seeds = st.integers(0, 10**6)


def measure(seed, atoms=6, sites=3):
    rng = np.random.default_rng(seed)
    return -np.sort(-rng.dirichlet(np.full(atoms, rng.choice([0.5, 5])))), rng.normal(size=(atoms, sites))


def labellings(size):
    if size == 1:
        return [[0]]
    return [[*labels, last] for labels in labellings(size - 1) for last in range(max(labels) + 2)]


@given(seeds, st.integers(1, 7), st.integers(1, 3), st.floats(0.01, 3), st.floats(0.02, 1))
def test_partition_search_matches_enumeration_and_stays_below_it_when_stopped(seed, size, sites, price, knee):
    weights, points = measure(seed, size, sites)
    squared = cdist(points, points, "sqeuclidean")
    parts = (np.array(labellings(size))[:, None] == np.arange(size)[:, None]) * weights
    masses = parts.sum(axis=-1)
    scatters = np.vecdot(parts @ squared, parts) / np.maximum(2 * masses, 1e-300)
    least = (scatters + price * np.log1p(masses / knee)).sum(axis=1).min()
    assert least_partition(weights, squared, price, knee, 2000) == pytest.approx(least, rel=1e-7)
    assert all(least_partition(weights, squared, price, knee, nodes) <= least + 1e-7 for nodes in (1, 2, 4))
    assert all(relaxed_partition(weights, squared, price, knee, rounds) <= least + 1e-9 for rounds in (1, 30))


def test_the_relaxation_comes_close_to_the_search_when_clusters_are_small():
    def share(seed, rounds):
        weights, points = measure(seed, 12, 6)
        problem = weights, cdist(points, points, "sqeuclidean"), 0.6, 0.1
        return relaxed_partition(*problem, rounds) / least_partition(*problem, 10**4)

    first, last = (np.mean([share(seed, rounds) for seed in range(10)]) for rounds in (1, 12))
    assert first < 0.99 < last <= 1


def objective(weights, atoms, centre, reward, norm):
    return weights @ norms(atoms - centre, norm) - reward * norms(centre, norm)


@given(seeds, st.integers(1, 6), st.sampled_from([0.15, 0.4, 0.7]))
def test_sup_median_matches_a_linear_program_for_each_site(seed, size, reward):
    weights, atoms = measure(seed, size)
    centres, radii = np.tile(np.eye(3), (size, 1)), -np.repeat(np.eye(size), 3, axis=0)
    balls = np.block([[centres, radii], [-centres, radii]]), np.r_[atoms.ravel(), -atoms.ravel()]
    least = min(
        linprog(np.r_[reward * site, weights], *balls, bounds=(None, None)).fun
        for site in np.r_[np.eye(3), -np.eye(3)]
    )
    floor, centre = sup_median(weights, atoms, reward, slack=1e-9)
    assert floor == pytest.approx(least, abs=1e-7)
    assert objective(weights, atoms, centre, reward, "sup") == pytest.approx(least, abs=1e-7)
    assert sup_median(weights, atoms, reward, slack=0.5)[0] <= least + 1e-7


@given(seeds)
def test_sitewise_median_is_the_best_atom_at_each_site(seed):
    weights, atoms = measure(seed)
    least = (
        (np.einsum("k,kjs->js", weights, abs(atoms[:, None] - atoms)) - 0.4 * abs(atoms)).min(axis=0).mean()
    )
    (floor,), (centre,) = sitewise_medians(weights[None], atoms[None], 0.4)
    assert floor == pytest.approx(least)
    assert objective(weights, atoms, centre, 0.4, "l1") == pytest.approx(least)


@given(seeds)
def test_geometric_median_is_bracketed(seed):
    weights, atoms = measure(seed)
    (floor,), (centre,) = geometric_medians(weights[None], atoms[None])
    least = minimize(lambda c: objective(weights, atoms, c, 0, "l2"), centre, method="Nelder-Mead").fun
    assert 0.9 * least <= floor <= least + 1e-9


@pytest.mark.parametrize("norm", ["sup", "l2", "l1"])
def test_smoothed_norm_is_bracketed_and_lipschitz(norm):
    rng = np.random.default_rng(0)
    modes = np.linalg.qr(rng.normal(size=(6, 3))).Q.T
    anchors = into_dual_ball(rng.normal(size=(2, 6)), norm)
    phi = SmoothedNorm(norm, modes, np.array([30, 5, 2, 0.5]), anchors, 3.0)
    fields = rng.normal(size=(300, 6))
    low, high, _ = phi(fields)
    assert (low <= high + 1e-12).all()
    assert (high - low).mean() < 0.01
    moved = fields + rng.normal(size=fields.shape)
    assert (low - phi(moved).high <= norms(fields - moved, norm)[:, None] + 1e-12).all()


@given(seeds)
def test_potentials_price_their_own_version_exactly_and_another_from_below(seed):
    rng = np.random.default_rng(seed)
    own, other = np.append(rng.dirichlet(np.ones(4)), 0), rng.dirichlet(np.ones(5))
    targets, costs = [rng.dirichlet(np.ones(size)) for size in (2, 9)], rng.normal(size=(5, 11))
    for second in (own, other):
        found = costs_from_below(np.array([own, second]), np.concatenate(targets), costs, np.array([2, 11]))
        for (cost, floor), masses, block in zip(found, targets, np.hsplit(costs + 10, [2]), strict=True):
            assert cost == pytest.approx(ot.emd2(own, masses, block) - 10)
            assert floor <= ot.emd2(second, masses, block) - 10 + 1e-9
            assert second is other or floor == pytest.approx(cost)


@given(st.floats(1e-3, 10), st.floats(0, 10), st.floats(0.1, 8))
def test_powers_are_bounded_on_the_right_side(guess, value, power):
    assert power_from_below(guess, value, power) <= value**power * (1 + 1e-9) + 1e-12
    assert power_from_above(guess, value, power) >= value**power * (1 - 1e-9)
    assert power_from_below(guess, guess, power) == pytest.approx(guess**power)


@pytest.mark.parametrize("law", [Sticks(1e-6), Sticks(0.5), Sticks(5), Sticks(1, 0.2)])
def test_mean_of_the_penalty_matches_stick_breaking(law):
    weights, _ = law.draw(np.random.default_rng(0), 200, 4000)
    sums = np.log1p(weights / 0.2).sum(axis=0)
    assert mean_log_sum(law, 0.2) == pytest.approx(sums.mean(), abs=4.5 * sums.std() / np.sqrt(4000) + 1e-3)
