"""`contraction` beside a NumPy collapsed Gibbs sampler, with SciPy and POT for the distances."""

import time

import numpy as np
import ot
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from benchmarks.speed import Race
from sdpcore import Result, parse
from sdpcore.experiments.contraction.distances import DENSITY_DRAWS, true_draws
from sdpcore.experiments.contraction.truths import Discrete, Holder, truth_of
from sdpcore.fields.kernels import covariance

SEATING_SWEEPS, TIMED_SWEEPS = 3, 2


def gibbs(rng, data, labels, ratios, alpha):
    """One sweep in the prior's eigenbasis, in units of the noise. A label of -1 is not seated yet."""
    sizes = np.bincount(labels + 1, minlength=len(data) + 2)[1:]
    totals = np.zeros((len(sizes), data.shape[1]))
    np.add.at(totals, labels[labels >= 0], data[labels >= 0])
    for index, row in enumerate(data):
        if labels[index] >= 0:
            sizes[labels[index]] -= 1
            totals[labels[index]] -= row
        places = np.r_[np.flatnonzero(sizes), sizes.argmin()]
        shrink = ratios / (1 + sizes[places, None] * ratios)
        misfit = ((row - shrink * totals[places]) ** 2 / (1 + shrink) + np.log1p(shrink)).sum(axis=1)
        logs = np.log(np.r_[sizes[places[:-1]], alpha]) - misfit / 2
        labels[index] = places[np.argmax(logs + rng.gumbel(size=len(logs)))]
        sizes[labels[index]] += 1
        totals[labels[index]] += row
    return sizes[sizes > 0], totals[sizes > 0]


def measure(rng, request, truth, weights, atoms):
    """The work of the same distances, on as many draws."""
    if isinstance(truth, Discrete):
        ot.emd2(truth.weights, weights, cdist(truth.atoms, atoms, "chebyshev"))
    else:
        for fields in np.split(truth.draw(rng, 2 * true_draws(len(atoms))), 2):
            ot.emd2([], weights, cdist(fields, atoms, "chebyshev"), numItermax=10**8, log=True)
    if not isinstance(truth, Holder):
        points = truth.draw(rng, 2 * DENSITY_DRAWS)
        logsumexp(-cdist(points, atoms, "sqeuclidean") / (2 * request.noise_variance), b=weights, axis=1)


def script(result: Result) -> float:
    """Seconds for as many data sets, sweeps and draws, scaled up from a few at each size.

    The interval comes from the spread between data sets, so equal counts give equal widths. The script
    makes no split-merge moves, and is credited with mixing as well without them.
    """
    request, rng, seconds = parse(result.request), np.random.default_rng(0), 0.0
    truth, noise = truth_of(request), request.noise_variance**0.5
    values, vectors = np.linalg.eigh(covariance(request.process.kernel, request.sites.coordinates()))
    ratios = np.maximum(values, 0) / noise**2
    for size in request.sample_sizes:
        data = truth.draw(rng, size) @ vectors / noise + rng.standard_normal((size, len(values)))
        labels, times = np.full(size, -1), []
        for _ in range(SEATING_SWEEPS + TIMED_SWEEPS):
            start = time.perf_counter()
            sizes, totals = gibbs(rng, data, labels, ratios, request.process.alpha)
            times.append(time.perf_counter() - start)
        start = time.perf_counter()
        atoms = noise * (totals * ratios / (1 + sizes[:, None] * ratios)) @ vectors.T
        measure(rng, request, truth, rng.dirichlet(sizes), atoms)
        seconds += request.draws * (time.perf_counter() - start) + 2 * request.warmup * min(
            times[SEATING_SWEEPS:]
        )
    return request.replicates * seconds


KERNEL = {"family": "matern", "nu": 1.5, "lengthscale": 0.5}
GAUSSIAN = {"family": "gaussian", "kernel": KERNEL}
DISCRETE = {
    "family": "discrete",
    "weights": [0.2] * 5,
    "atoms": np.random.default_rng(0).normal(size=(5, 16)).tolist(),
}


def race(title, grid, truth, sizes, replicates=4):
    request = {
        "kind": "contraction",
        "sites": {"grid": grid},
        "process": {"alpha": 1, "kernel": KERNEL},
        "truth": truth,
        "noise_variance": 0.5,
        "sample_sizes": sizes,
        "replicates": replicates,
    }
    return Race(title, request, {"NumPy Gibbs, POT": script})


RACES = [
    race("Gaussian truth, 4 sites, 40 and 160 replicates", [4], GAUSSIAN, [40, 160]),
    race("Gaussian truth, 4 sites, 400 and 1,600 replicates", [4], GAUSSIAN, [400, 1600]),
    race("Gaussian truth, 40 sites, 40 and 160 replicates", [40], GAUSSIAN, [40, 160]),
    race("five true atoms, 4 x 4, 100 and 1,000 replicates", [4, 4], DISCRETE, [100, 1000]),
    race("Holder truth, 16 sites", [16], {"family": "holder", "smoothness": 0.5, "radius": 15}, [50, 200]),
]
