"""Truncation beside NumPy scripts that draw one field a replicate, on a reused Cholesky factor."""

import time
from functools import partial

import numpy as np
from scipy.special import gammainc

from benchmarks.speed import Race, replicates
from sdpcore import Result, parse
from sdpcore.fields.kernels import covariance

TRIAL_SECONDS = 1.0
NORMS = {
    "sup": lambda fields: abs(fields).max(axis=1),
    "l2": lambda fields: np.sqrt((fields**2).mean(axis=1)),
    "l1": lambda fields: abs(fields).mean(axis=1),
}


def script(result: Result, *, integrate: bool) -> float:
    """Seconds until every tail meets the tolerance: timed for a second, and scaled by the variance.

    A plain script counts hits, with variance p (1 - p). The other averages a gamma CDF.
    """
    request, rng = parse(result.request), np.random.default_rng(0)
    process, rows = request.process, [row for row in result.estimates if row.name == "tail"]
    start = time.perf_counter()
    matrix = covariance(process.kernel, request.sites.coordinates())
    factor = np.linalg.cholesky(matrix + 1e-10 * np.eye(len(matrix))).T
    set_up = time.perf_counter() - start

    batch, sticks, count, squares = max(2**19 // len(factor), 256), int(3.5 * process.alpha) + 5, 0, 0.0
    levels, thresholds = (np.array([[row.at[key]] for row in rows]) for key in ("level", "threshold"))
    start = time.perf_counter()
    while time.perf_counter() - start < TRIAL_SECONDS:
        sizes = NORMS[request.norm](rng.standard_normal((batch, len(factor))) @ factor)
        left = np.exp(-np.cumsum(rng.standard_exponential((batch, sticks)), axis=1) / process.alpha)
        energy = (np.diff(left, axis=1, prepend=1) ** 2).sum(axis=1) + left[:, -1] ** 2 / (1 + process.alpha)
        depth = process.alpha * np.maximum(np.log(np.sqrt(energy) * sizes / thresholds), 0)
        values = gammainc(levels, depth) if integrate else rng.standard_gamma(levels, depth.shape) < depth
        count, squares = count + batch, squares + (values**2).sum(axis=1)
    each = (time.perf_counter() - start) / count

    means = np.array([row.value for row in rows])
    variances = squares / count - means**2 if integrate else means * (1 - means)
    needed = (replicates(variance, result, row) for variance, row in zip(variances, rows, strict=True))
    return set_up + each * max(needed)


PLAIN = {"NumPy": partial(script, integrate=False)}
BOTH = PLAIN | {"leftover integrated": partial(script, integrate=True)}
MATERN = {"family": "matern", "nu": 1.5, "lengthscale": 0.2}


def tail(sites, alpha, kernel, levels, thresholds, **more):
    process = {"alpha": alpha, "kernel": kernel}
    fields = {"sites": sites, "process": process, "levels": levels, "thresholds": thresholds}
    return {"kind": "truncation", **fields, "outputs": ["tail"], **more}


def scattered(count):
    return {"points": np.random.default_rng(count).random((count, 2)).round(5).tolist()}


ROUGH = {"family": "exponential", "lengthscale": 0.3}
RACES = [
    Race(
        "tail near 1e-3 to 1%, 256 sites",
        tail({"grid": [256]}, 5, MATERN, [20], [0.155]),
        BOTH,
        "500x (goal 2,000x); 2x",
    ),
    *(
        Race(
            f"tail near 1e-9 to 5%, rare by the {cause}, 256 sites, `{norm}`",
            tail({"grid": [256]}, alpha, MATERN, [level], [threshold], rtol=0.05, norm=norm),
            PLAIN,
            "5 s (goal 1 s)",
        )
        for cause, norm, alpha, level, threshold in [
            ("leftover", "sup", 2, 35, 0.01),
            ("field", "sup", 1, 1, 5.4),
            ("field", "l2", 1, 1, 3.2),
            ("field", "l1", 1, 1, 3.0),
        ]
    ),
    Race(
        "20 scattered sites, alpha 0.5, `l1`", tail(scattered(20), 0.5, ROUGH, [3], [0.05], norm="l1"), BOTH
    ),
    Race(
        "24 x 24 spherical, alpha 40, `l2`, 12 tails",
        tail(
            {"grid": [24, 24]},
            40,
            {"family": "spherical", "lengthscale": 0.4},
            [20, 40, 60, 80],
            [0.01, 0.02, 0.03],
            norm="l2",
        ),
        BOTH,
    ),
    Race(
        "100 Brownian sites, alpha 400",
        tail({"grid": [100]}, 400, {"family": "brownian"}, [900], [0.01]),
        BOTH,
    ),
    Race("2,560 scattered sites, alpha 3", tail(scattered(2560), 3, ROUGH, [12], [0.2]), BOTH),
    Race("the first race to 0.3%", tail({"grid": [256]}, 5, MATERN, [20], [0.155], rtol=0.003), BOTH),
]
