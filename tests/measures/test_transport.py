"""Exact transport, against POT, the monotone coupling on a line, and its own dual."""

import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from sdpcore.measures.transport import ground_costs, ground_distances, solve, wasserstein, wasserstein_plan

seeds, sizes = st.integers(0, 2**32), st.integers(1, 40)


def assert_optimal(first, second, costs):
    """A feasible plan and feasible potentials of equal value prove each other optimal."""
    cost, plan, f, g = solve(first, second, costs)
    first, second, rounding = first / first.sum(), second / second.sum(), 1e-11 * abs(costs).max()
    assert plan.min() >= 0
    np.testing.assert_allclose(np.r_[plan.sum(axis=1), plan.sum(axis=0)], np.r_[first, second], atol=1e-13)
    assert (f[:, None] + g <= costs + rounding).all()
    assert first @ f + second @ g == pytest.approx(cost, abs=rounding)
    assert (plan * costs).sum() == pytest.approx(cost, abs=rounding)
    return cost


@given(seeds, sizes, sizes)
def test_cost_is_that_of_pot(seed, rows, columns):
    rng = np.random.default_rng(seed)
    first, second = rng.dirichlet(np.full(rows, 0.3)), rng.dirichlet(np.ones(columns))
    costs = rng.random((rows, columns))
    assert assert_optimal(first, second, costs) == pytest.approx(ot.emd2(first, second, costs), rel=1e-10)


def test_ties_zero_weights_and_negative_costs_are_solved():
    rng = np.random.default_rng(0)
    for rows, columns in rng.integers(1, 12, (500, 2)):
        first, second = (rng.integers(0, 3, size) + (np.arange(size) == 0) for size in (rows, columns))
        assert_optimal(first, second, rng.integers(-1, 3, (rows, columns)))


def test_sums_that_differ_in_the_last_digits_are_solved():
    costs = np.array([[0.0, 1.0], [1.0, 0.0]])
    assert solve([0.3, 0.7 + 3e-7], [0.5, 0.5 - 1e-16], costs).cost == pytest.approx(0.2, rel=1e-6)


def test_no_iteration_limit_cuts_a_hard_problem_short():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2, 1200, 1))
    cost = assert_optimal(np.ones(1200), np.ones(1200), ground_costs(x, y, "l2", 2))
    assert cost == pytest.approx(np.mean((np.sort(x[:, 0]) - np.sort(y[:, 0])) ** 2), rel=1e-10)


@pytest.mark.parametrize("scale", [1e-300, 1e-32, 1e32, 1e300])
def test_cost_scales_with_the_costs(scale):
    rng = np.random.default_rng(2)
    first, second, costs = rng.random(15), rng.random(20), rng.random((15, 20))
    assert solve(first, second, costs * scale).cost / scale == pytest.approx(solve(first, second, costs).cost)


def test_huge_costs_that_no_mass_needs_take_no_digits():
    rng = np.random.default_rng(3)
    blocks, costs = 1e-3 * rng.random((2, 10, 10)), np.full((20, 20), 1e32)
    costs[:10, :10], costs[10:, 10:] = blocks
    expected = np.mean([ot.emd2([], [], block) for block in blocks])
    assert solve(np.ones(20), np.ones(20), costs).cost == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("r", [1, 2.5, 20, 100])
def test_any_order_gives_the_monotone_coupling_on_a_line(r):
    rng = np.random.default_rng(4)
    for _ in range(10):
        (x, y), (a, b) = np.sort(rng.normal(size=(2, 30))), rng.dirichlet(np.ones(30), 2)
        cuts = np.unique(np.r_[0, a.cumsum()[:-1], b.cumsum()[:-1], 1])
        i, j = (np.searchsorted(weights.cumsum(), cuts[:-1], side="right") for weights in (a, b))
        expected = np.exp(logsumexp(r * np.log(abs(x[i] - y[j])), b=np.diff(cuts)) / r)
        assert wasserstein(a, b, abs(x[:, None] - y), r) == pytest.approx(expected, rel=1e-9)


def test_powers_past_the_range_of_a_float_are_solved():
    x, y = np.array([0, 1e9]), np.array([1e9 + 1, 1])
    distance, plan = wasserstein_plan([0.5, 0.5], [0.5, 0.5], abs(x[:, None] - y), 100)
    assert distance == pytest.approx(1)
    assert plan.tolist() == [[0, 0.5], [0.5, 0]]


@pytest.mark.parametrize(
    ("first", "costs"), [([1], [[np.nan]]), ([-1], [[1]]), ([0], [[1]]), ([1, 1], [[1]])]
)
def test_what_is_no_transport_problem_is_refused(first, costs):
    with pytest.raises(ValueError, match="must be finite"):
        solve(first, [1], costs)


@given(seeds, sizes, sizes, st.integers(1, 150), st.sampled_from([np.float32, np.float64]))
def test_ground_distances_are_those_of_scipy(seed, rows, columns, sites, precision):
    rng = np.random.default_rng(seed)
    x, y = (rng.normal(size=(count, sites)).astype(precision) for count in (rows, columns))
    for norm, metric, unit in [
        ("sup", "chebyshev", 1),
        ("l2", "euclidean", sites**0.5),
        ("l1", "cityblock", sites),
    ]:
        expected = cdist(x, y, metric) / unit
        np.testing.assert_allclose(ground_distances(x, y, norm), expected, rtol=10 * np.finfo(precision).eps)


@given(st.integers(0, 2**32), st.sampled_from([0.2, 2]), st.sampled_from([1, 8, 100]))
def test_a_measure_is_at_distance_zero_from_itself_in_any_order(seed, evenness, r):
    rng = np.random.default_rng(seed)
    weights, atoms, order = rng.dirichlet([evenness] * 7), rng.random(7), rng.permutation(7)
    distances = abs(atoms[:, None] - atoms[order])
    assert wasserstein_plan(weights, weights[order], distances, r)[0] == 0
