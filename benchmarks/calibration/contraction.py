"""`contraction` at one site with a vanishing alpha, where the posterior is one normal atom."""

import math

import numpy as np
from scipy.integrate import quad
from scipy.special import erf

from benchmarks.calibration import Study, Truth
from sdpcore.arrays import Json

SIZES, TRUE_ATOM = [4, 32], 0.5


def request(truth: Json, **more: object) -> Json:
    return {
        "kind": "contraction",
        "sites": {"grid": [1]},
        "process": {"alpha": 1e-12, "kernel": {"family": "white"}},
        "truth": truth,
        "noise_variance": 1,
        "sample_sizes": SIZES,
        "warmup": 2,
        **more,
    }


ONE_ATOM = {"family": "discrete", "weights": [1], "atoms": [[TRUE_ATOM]]}
GAUSSIAN = {"family": "gaussian", "kernel": {"family": "white", "variance": 0.25}}


def over_normal(function, mean: float, variance: float) -> float:
    def integrand(z: float) -> float:
        return function(mean + math.sqrt(variance) * z) * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)

    return quad(integrand, -9, 9, points=[-mean / math.sqrt(variance)])[0]


def atom_variance(size: int, data_variance: float) -> float:
    """Over data sets and posterior draws, under a unit prior and unit noise."""
    return (size * data_variance / (size + 1) + 1) / (size + 1)


def with_slope(name: str, values: list[float], *, conservative: bool = False) -> list[Truth]:
    slope = float(np.polyfit(np.log(SIZES), np.log(values), 1)[0])
    rows = [
        Truth(name, value, {"size": size}, conservative) for size, value in zip(SIZES, values, strict=True)
    ]
    return [*rows, Truth("slope", slope, {"of": name}, conservative)]


def one_atom_truths() -> list[Truth]:
    """Each distance is a function of the gap between the drawn atom and the true one."""
    functions = {
        "mixing_distance": abs,
        "hellinger": lambda gap: math.sqrt(-math.expm1(-gap * gap / 8)),
        "total_variation": lambda gap: erf(abs(gap) / math.sqrt(8)),
    }
    gaps = [(-TRUE_ATOM / (size + 1), atom_variance(size, 1)) for size in SIZES]
    values = {name: [over_normal(function, *gap) for gap in gaps] for name, function in functions.items()}
    return [truth for name in functions for truth in with_slope(name, values[name])]


def gaussian_truths() -> list[Truth]:
    """W_2 from one atom to N(0, 1/4) is sqrt(atom^2 + 1/4)."""
    values = [over_normal(lambda atom: math.hypot(atom, 0.5), 0, atom_variance(size, 1.25)) for size in SIZES]
    return with_slope("mixing_distance", values, conservative=True)


STUDIES = [
    Study("one true atom", request(ONE_ATOM, replicates=12, draws=2), one_atom_truths, None, None),
    Study(
        "Gaussian truth",
        request(GAUSSIAN, r=2, replicates=12, draws=2, outputs=["mixing_distance", "slope"]),
        gaussian_truths,
        None,
        None,
    ),
]
