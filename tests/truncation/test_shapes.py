"""The weights' sum of squares, against its exact moments. High powers test the far tail, and so the tilts."""

from functools import cache
from math import comb

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import betaln

from sdpcore.engine.streams import Streams
from sdpcore.experiments.truncation import shapes
from sdpcore.measures.weights import Sticks


@cache
def energy_moment(alpha, discount, power):
    """E S^k. One factor is a pick by size, V^2 with chance V, and the others split at that weight."""
    if power == 0:
        return 1.0
    first, second = 1 - discount, alpha + discount
    return sum(
        comb(power - 1, own)
        * np.exp(betaln(first + 1 + 2 * own, second + 2 * (power - 1 - own)) - betaln(first, second))
        * energy_moment(second, discount, power - 1 - own)
        for own in range(power)
    )


def weighted(shape, count=40_000):
    drawn = shape.draw(Streams(3), np.random.default_rng(0).integers(shapes.TILTS, size=count))
    return drawn, 1 / drawn.ratios.mean(axis=0)


def sigmas(values, expected):
    return abs(values.mean() - expected) / (values.std() / np.sqrt(len(values)))


@pytest.mark.parametrize(
    ("alpha", "discount"),
    [(0.3, 0), (5, 0), (11.9, 0), (12, 0), (100, 0), (1e4, 0), (2, 0.5), (1, 0.9), (30, 0.6)],
)
def test_energy_has_its_exact_moments(alpha, discount):
    drawn, weight = weighted(shapes.whole(Sticks(alpha, discount)))
    for power in (0, 1, 2, 6, 14):
        assert sigmas(weight * drawn.energy**power, energy_moment(alpha, discount, power)) < 4.5
    assert sigmas(weight * drawn.energy**6, energy_moment(1.1 * alpha + 0.2, discount, 6)) > 4.5


@pytest.mark.parametrize("alpha", [shapes.JUMPS_FROM, 1e4])
def test_the_gauss_rule_is_exact_to_rounding(alpha):
    """E S = the integral of u E[sum of squares x exp(-u total)], closed by the Poisson counts."""
    sizes, rates = shapes.Jumps(Sticks(alpha)).rule

    def integrand(u):
        return (
            u * alpha * (rates * sizes**2) @ np.exp(-u * sizes) * np.exp(alpha * rates @ np.expm1(-u * sizes))
        )

    total = quad(integrand, 0, 400 / alpha, epsabs=0, epsrel=1e-11, points=[1 / alpha, 10 / alpha])[0]
    assert total == pytest.approx(1 / (1 + alpha), rel=1e-9)


@pytest.mark.parametrize("discount", [0, 0.4])
def test_chosen_sticks_have_their_closed_form_means(discount):
    shape = shapes.Broken(Sticks(4, discount), (1, 2, 6, 15))
    drawn, weight = weighted(shape)
    for values, expected in zip((drawn.mass, drawn.mass**2, drawn.energy), shape.expected, strict=True):
        assert sigmas(weight * values, expected) < 4.5
