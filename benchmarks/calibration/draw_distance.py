"""`draw_distance` at one site, where the untruncated answer is a quadrature."""

import math
from functools import cache

import numpy as np
from scipy.integrate import cumulative_trapezoid, quad, trapezoid
from scipy.special import betainc, dawsn, expit, ndtr

from benchmarks.calibration import Study, Truth
from sdpcore.arrays import Array, Json

WHITE = {"family": "white"}
LINE = np.linspace(-6, 6, 481)
LOGITS = np.linspace(-30, 30, 3001)


def process(alpha: float, **more: float) -> Json:
    return {"alpha": alpha, "kernel": WHITE, **more}


def point(place: float) -> Json:
    return {"measures": [{"weights": [1], "atoms": [[place]]}]}


def request(first: Json, second: Json, **more: object) -> Json:
    return {"kind": "draw_distance", "sites": {"grid": [1]}, "first": first, "second": second, **more}


def mass_cdf(alpha: float, discount: float) -> Array:
    """The law of the mass that a draw puts below each point of LINE, at the masses expit(LOGITS).

    It is a beta law without a discount, and has Carlton's density with a discount of one half.
    """
    below, above, mass, rest = ndtr(LINE)[:, None], ndtr(-LINE)[:, None], expit(LOGITS), expit(-LOGITS)
    if discount == 0:
        a, b = alpha * below, alpha * above
        return np.where(LOGITS < 0, betainc(a, b, mass), 1 - betainc(b, a, rest))
    assert discount == 0.5
    density = (mass * rest) ** (alpha + 0.5) / (below**2 * rest + above**2 * mass) ** (alpha + 1)
    cdf = cumulative_trapezoid(density, initial=0)
    return cdf / cdf[:, -1:]


@cache
def between_processes(first: float, second: float, discount: float = 0) -> float:
    """E W_1 is the integral of E |F(x) - G(x)|, for the two draws' distribution functions."""
    f, g = mass_cdf(first, discount), mass_cdf(second, discount)
    gaps = trapezoid((f * (1 - g) + g * (1 - f)) * expit(LOGITS) * expit(-LOGITS), LOGITS)
    return float(trapezoid(gaps, LINE))


@cache
def to_the_origin(r: float) -> float:
    """At alpha 1, M = W_r^r has E 1 / (1 + z M) = exp(-E log(1 + z |Z|^r)), and M^(1/r) integrates that."""

    def integrand(scale: float) -> float:
        logs = quad(lambda x: np.logaddexp(0, r * math.log(x / scale)) * math.exp(-x * x / 2), 0, 12)[0]
        return -math.expm1(-logs * math.sqrt(2 / math.pi))

    return r * math.sin(math.pi / r) / math.pi * quad(integrand, 0, np.inf)[0]


def mean_field_quantile(q: float) -> float:
    """At alpha 1 the mean of a draw has the density sin(pi Phi(x)) exp(-E log |x - Z|) / pi.

    The derivative of that expectation is a Dawson function.
    """
    line = np.linspace(-7, 7, 14001)
    logs = cumulative_trapezoid(math.sqrt(2) * dawsn(line / math.sqrt(2)), line, initial=0)
    cdf = cumulative_trapezoid(np.sin(math.pi * ndtr(line)) * np.exp(-logs), initial=0)
    return float(np.interp(q, cdf / cdf[-1], line))


MEAN = {"outputs": ["mean_distance"]}
FAR = 20.0

STUDIES = [
    Study(
        "two processes",
        request(process(1), process(3), **MEAN),
        lambda: [Truth("mean_distance", between_processes(1, 3))],
        tolerance={"rtol": 0.02},
        samples=300,
        quick=True,
    ),
    Study(
        "alpha 20 and 25, stopped at the first check",
        request(process(20), process(25), **MEAN),
        lambda: [Truth("mean_distance", between_processes(20, 25))],
        tolerance={"rtol": 0.1},
        samples=None,
    ),
    Study(
        "r = 4 to a point",
        request(process(1), point(0), r=4, **MEAN),
        lambda: [Truth("mean_distance", to_the_origin(4))],
        tolerance={"rtol": 0.015},
        samples=300,
    ),
    Study(
        "quantiles",
        request(process(1), point(FAR)),
        lambda: [
            Truth("quantile", FAR + mean_field_quantile(q), {"q": q}, conservative=True)
            for q in (0.05, 0.5, 0.95)
        ],
        tolerance={"rtol": 0.01},
        samples=500,
    ),
    Study(
        "discount 0.5",
        request(process(0.1, discount=0.5), process(0.1, discount=0.5), **MEAN),
        lambda: [Truth("mean_distance", between_processes(0.1, 0.1, 0.5), conservative=True)],
        tolerance=None,
        samples=100,
    ),
]
