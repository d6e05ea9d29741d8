"""`draw_distance` beside a script with a reused Cholesky factor, SciPy's `cdist` and POT's `emd2`."""

import time

import numpy as np
import ot
from scipy.spatial.distance import cdist

from benchmarks.speed import Race, replicates
from sdpcore import Result, parse
from sdpcore.fields.kernels import covariance

TRIAL_SECONDS = 0.7
MOST_ATOMS = 2000


def ground(first, second, norm):
    if norm == "l2":  # a Gram matrix is quicker than cdist
        squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
        return np.sqrt(np.maximum(squares, 0) / first.shape[1])
    return (
        cdist(first, second, "chebyshev")
        if norm == "sup"
        else cdist(first, second, "cityblock") / first.shape[1]
    )


def sticks(rng, process):
    """Cut at a leftover of 1e-6, or with a discount at 1e-3 or MOST_ATOMS."""
    alpha, discount = process.alpha, process.discount
    most = MOST_ATOMS if discount else int(25 * alpha) + 20
    breaks = rng.beta(1 - discount, alpha + discount * np.arange(1, most + 1))
    left = np.r_[1, np.cumprod(1 - breaks)]
    left = left[: np.searchsorted(-left, -1e-3 if discount else -1e-6) + 1]
    return -np.diff(left, append=0)


def script(result: Result) -> float:
    """Seconds until the mean meets the tolerance: timed briefly, and scaled by the variance.

    A brief run has too few pairs for a variance, so it comes from the result's quantiles. That understates
    it a little, in the script's favour.
    """
    request, rng = parse(result.request), np.random.default_rng(0)
    start = time.perf_counter()
    coordinates, jitter = request.sites.coordinates(), 1e-10 * np.eye(request.sites.size)
    factors = [
        np.linalg.cholesky(covariance(law.kernel, coordinates) + jitter).T for law in request.sides.values()
    ]
    set_up = time.perf_counter() - start

    batch, count = max(int(20 / max(law.alpha + 100 * law.discount for law in request.sides.values())), 1), 0
    start = time.perf_counter()
    while time.perf_counter() - start < TRIAL_SECONDS:
        sides = []
        for law, factor in zip(request.sides.values(), factors, strict=True):
            weights = [sticks(rng, law) for _ in range(batch)]
            ends = np.cumsum([len(each) for each in weights])
            atoms = rng.standard_normal((ends[-1], len(factor))) @ factor + law.mean
            sides.append(zip(weights, np.split(atoms, ends[:-1]), strict=True))
        for (a, x), (b, y) in zip(*sides, strict=True):
            ot.emd2(a, b, ground(x, y, request.norm) ** request.r, numItermax=10**8, check_marginals=False)
        count += batch
    each = (time.perf_counter() - start) / count

    sd = (result.estimate("quantile", q=0.95).value - result.estimate("quantile", q=0.05).value) / 3.29
    return set_up + each * replicates(sd**2, result, result.estimate("mean_distance"))


def every_pair(result: Result) -> float:
    """Seconds for the exact answer between two finite laws, from the request as a user holds it."""
    start = time.perf_counter()
    first, second = (
        [(np.array(each["weights"]), np.array(each["atoms"])) for each in result.request[side]["measures"]]
        for side in ("first", "second")
    )
    for a, x in first:
        for b, y in second:
            ot.emd2(a, b, ground(x, y, result.request["norm"]), numItermax=10**8, check_marginals=False)
    return time.perf_counter() - start


def listed(seed, measures, atoms, sites):
    rng = np.random.default_rng(seed)
    draws = ((rng.dirichlet(np.ones(atoms)), rng.standard_normal((atoms, sites))) for _ in range(measures))
    return {
        "measures": [{"weights": weights.tolist(), "atoms": fields.tolist()} for weights, fields in draws]
    }


def pair(sites, first, second, **more):
    return {"kind": "draw_distance", "sites": sites, "first": first, "second": second, **more}


def process(alpha, family="matern", lengthscale=0.2, **more):
    kernel = {"family": family, "lengthscale": lengthscale} | ({"nu": 1.5} if family == "matern" else {})
    return {"alpha": alpha, "kernel": kernel, **more}


SCRIPT = {"NumPy, SciPy, POT": script}
SCATTERED = {"points": np.random.default_rng(0).random((100, 2)).tolist()}
UNTUNED = {
    "16 sites, alpha 0.5 and 2, l1": pair({"grid": [16]}, process(0.5), process(2), norm="l1", rtol=0.002),
    "100 scattered sites, alpha 3 and 10, l2, r = 2": pair(
        SCATTERED,
        process(3, "exponential"),
        process(10, "exponential", 0.5, mean=0.5),
        norm="l2",
        r=2,
        rtol=0.002,
    ),
    "8 x 8, discount 0.25, alpha 2": pair(
        {"grid": [8, 8]}, process(2, discount=0.25), process(2, discount=0.25), rtol=0.003
    ),
    "64 sites, alpha 100": pair({"grid": [64]}, process(100), process(100)),
    "50 x 50, alpha 5": pair({"grid": [50, 50]}, process(5), process(5, "exponential")),
}

RACES = [
    *(
        Race(
            f"256 sites, alpha {alpha}, {norm}",
            pair(
                {"grid": [256]}, process(alpha), process(alpha), norm=norm, rtol=0.003 if alpha < 50 else 0.01
            ),
            SCRIPT,
            "5x, goal 10x",
        )
        for alpha in (1, 5, 20, 50)
        for norm in ("sup", "l2", "l1")
    ),
    *(Race(title, request, SCRIPT) for title, request in UNTUNED.items()),
    Race(
        "120 measures against 120, of 20 atoms",
        pair({"grid": [16]}, listed(1, 120, 20, 16), listed(2, 120, 20, 16)),
        {"SciPy, POT": every_pair},
    ),
]
