"""Coverage of the nested distance, on white fields, where the truth is a one-dimensional integral."""

import math

from scipy.integrate import quad
from scipy.stats import norm as normal

from benchmarks.calibration import Study, Truth
from benchmarks.calibration.draw_distance import mean_field_quantile

SITES, RARE = 4, 0.01
PLACES, CHANCES = (-1.0, 0.2, 2.0), (0.2, 0.5, 0.3)


def process(alpha, variance=1.0, **more):
    return {"alpha": alpha, "kernel": {"family": "white", "variance": variance}} | more


def request(first, second, sites=1, **more):
    return {"kind": "wasserstein", "sites": {"grid": [sites]}, "first": first, "second": second} | more


def points(places, chances):
    return {
        "measures": [{"weights": [1], "atoms": [[place]]} for place in places],
        "probabilities": list(chances),
    }


def sup_moment(order):
    """E max |N|^order over SITES independent normals."""
    return quad(lambda t: order * t ** (order - 1) * (1 - (2 * normal.cdf(t) - 1) ** SITES), 0, 12)[0]


def rescaled_in_one_site(alpha):
    """D for p = 2 and r = 1, and sds of 1 and 2: the root mean square of the integral of abs(z)."""
    return math.sqrt((1 + alpha * 2 / math.pi) / (1 + alpha))


def one_atom_to_alpha_1():
    """D for p = r = 2. Its square is W_2^2 between the two mean fields, plus the mean variance, 1/2."""
    gap = quad(lambda z: (z - mean_field_quantile(normal.cdf(z))) ** 2 * normal.pdf(z), -6, 6, epsabs=1e-6)
    return math.sqrt(gap[0] + 0.5)


def to_points():
    """W_1 between a standard normal and the points: the area between the distribution functions."""

    def gap(x):
        return abs(
            normal.cdf(x) - sum(chance for place, chance in zip(PLACES, CHANCES, strict=True) if place <= x)
        )

    return quad(gap, -9, 9, points=PLACES, limit=200)[0]


def both_ends(value):
    return [
        Truth("lower_bound", value),
        Truth("upper_bound", value),
        Truth("distance", value, conservative=True),
    ]


STUDIES = [
    Study(
        "rescaled, and Theorem 2's rows",
        request(process(1), process(1, 4), SITES),
        lambda: [
            Truth("distance", sup_moment(1)),
            Truth("norm_gap", sup_moment(1)),
            Truth("printed_bound", 1.5 * sup_moment(2)),
        ],
        tolerance={"rtol": 0.005},
        samples=300,
        quick=True,
    ),
    Study(
        "rescaled, with second atoms that are rare",
        request(process(RARE), process(RARE, 4), p=2, r=1),
        lambda: [Truth("distance", rescaled_in_one_site(RARE), conservative=True)],
        tolerance={"rtol": 0.01},
        samples=None,
    ),
    Study(
        "a process against one field",
        request(process(1), points([1.0], [1]), p=3, r=3),
        lambda: both_ends(quad(lambda x: abs(x - 1) ** 3 * normal.pdf(x), -12, 12, points=[1])[0] ** (1 / 3)),
        tolerance={"rtol": 0.03},
        samples=400,
    ),
    Study(
        "one atom against three points",
        request(process(1e-9), points(PLACES, CHANCES)),
        lambda: [Truth("distance", to_points(), conservative=True)],
        tolerance=None,
        samples=150,
    ),
    Study(
        "unequal alphas: one atom against alpha 1",
        request(process(1e-9), process(1), p=2, r=2),
        lambda: [Truth("distance", one_atom_to_alpha_1(), conservative=True)],
        tolerance={"rtol": 0.03},
        samples=None,
    ),
    Study(
        "a bracket between processes",
        request(process(1e-9), process(1e-9, 4, mean=1e-9), r=2),
        lambda: [
            Truth(name, math.sqrt(2 / math.pi), conservative=name == "distance")
            for name in ("upper_bound", "distance")
        ],
        tolerance=None,
        samples=200,
    ),
]
