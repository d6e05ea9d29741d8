import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from sdpcore.measures.leftover import Leftover
from sdpcore.measures.weights import Sticks

alphas = st.floats(-6, 4).map(lambda power: 10**power)
discounts = st.floats(0, 0.95)


@pytest.mark.parametrize("alpha", [1e-6, 0.5, 1e4])
@pytest.mark.parametrize("level", [1, 2, 10, 1000])
def test_dirichlet_leftover_is_a_gamma_far_into_the_tail(alpha, level):
    probabilities = np.r_[np.geomspace(1e-40, 0.5, 200), 1 - np.geomspace(1e-12, 0.5, 50)]
    depths = stats.gamma(level, scale=1 / alpha).ppf(probabilities)
    assert Leftover(Sticks(alpha), level).exceeds(depths) == pytest.approx(probabilities, rel=1e-5, abs=0)


@given(alphas, discounts)
def test_one_discounted_stick_is_a_beta(alpha, discount):
    depths = np.geomspace(1e-12, 10, 100)
    expected = special.betainc(1 - discount, alpha + discount, -np.expm1(-depths))
    assert Leftover(Sticks(alpha, discount), 1).exceeds(depths) == pytest.approx(expected, rel=1e-5, abs=0)


def test_discounted_sticks_match_a_simulation():
    sticks, count = Sticks(2, 0.5), 40_000
    _, left = sticks.draw(np.random.default_rng(0), 25, count)
    shares = np.array([0.02, 0.3, 0.5, 0.9])
    depths = np.quantile(-np.log(left[-1]), shares)
    error = np.sqrt(shares * (1 - shares) / count)
    assert (abs(Leftover(sticks, 25).exceeds(depths) - shares) < 4.5 * error).all()
    assert (abs(Leftover(sticks, 24).exceeds(depths) - shares) > 4.5 * error).any()


@given(alphas, discounts, st.integers(1, 8))
def test_moments_are_the_product_over_sticks(alpha, discount, level):
    kept = alpha + discount * np.arange(1, level + 1)
    expected = np.prod(kept * (kept + 1) / ((kept + 1 - discount) * (kept + 2 - discount)))
    assert Leftover(Sticks(alpha, discount), level).moment(2) == pytest.approx(expected, rel=1e-7, abs=0)


@given(alphas, discounts, st.integers(1, 8))
def test_miss_probability_of_three_draws_is_a_polynomial_in_the_moments(alpha, discount, level):
    law = Leftover(Sticks(alpha, discount), level)
    expected = 3 * law.moment(1) - 3 * law.moment(2) + law.moment(3)
    assert law.miss_probability(3) == pytest.approx(expected, rel=1e-6, abs=0)


def test_tiny_alpha_gives_weights_that_sum_to_one():
    weights, left = Sticks(1e-4).draw(np.random.default_rng(0), 3, 1000)
    assert weights.sum(axis=0) + left[-1] == pytest.approx(1)
