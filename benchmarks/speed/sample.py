"""`sample` beside a NumPy script that breaks sticks a draw at a time and makes all atoms in batches."""

import math
import time

import numpy as np

from benchmarks.speed import Race
from benchmarks.speed.mean_field import MATERN, ROUGH, SMOOTH, cholesky, circulant, scattered
from sdpcore import Result, parse

TRIAL_SECONDS = 1.0


def script(result: Result) -> float:
    """Seconds for as many weights and atoms, with the atoms timed for a second at most, and scaled."""
    request, rng = parse(result.request), np.random.default_rng(0)
    alpha, depth, total = request.process.alpha, -math.log(request.leftover), 0
    start = time.perf_counter()
    for count in rng.poisson(alpha * depth, request.draws):
        left = np.exp(-np.sort(rng.uniform(0, depth, count)) / alpha)
        total += len(np.diff(np.concatenate([[1], left, [0]])))
    draw = (circulant if request.sites.size > 4096 else cholesky)(request.sites, request.process.kernel)
    set_up, atoms = time.perf_counter() - start, []
    while sum(map(len, atoms)) < total and time.perf_counter() - start - set_up < TRIAL_SECONDS:
        atoms.append(draw())
    made = len(np.concatenate(atoms))
    return set_up + (time.perf_counter() - start - set_up) * total / made


def race(title, sites, alpha, kernel, draws):
    request = {
        "kind": "sample",
        "sites": sites,
        "process": {"alpha": alpha, "kernel": kernel},
        "draws": draws,
    }
    return Race(title, request, {"NumPy": script})


RACES = [
    race("1,000 draws, 64 sites, alpha 2", {"grid": [64]}, 2, MATERN, 1000),
    race("10,000 draws, 64 sites, alpha 2", {"grid": [64]}, 2, MATERN, 10_000),
    race("20 draws, 1,000 points, alpha 20", scattered(1000), 20, ROUGH, 20),
    race("10 draws, 64 x 64, alpha 5", {"grid": [64, 64]}, 5, SMOOTH, 10),
    race("1 draw, 512 x 512, alpha 2", {"grid": [512, 512]}, 2, MATERN, 1),
]
