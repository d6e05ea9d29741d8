"""The posterior's Monte Carlo intervals, against a sum over every partition and a quadrature."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.stats import norm

from benchmarks.calibration import Study, Truth
from sdpcore.arrays import Array, Json

NODES = 9


def every_partition(count: int) -> Iterator[Array]:
    labels: list[list[int]] = [[]]
    for _ in range(count):
        labels = [[*start, label] for start in labels for label in range(max(start, default=-1) + 2)]
    return map(np.array, labels)


def seating_probability(labels: Array, alpha: Array | float, discount: float) -> Array | float:
    """By the Chinese restaurant process, one replicate at a time."""
    chance: Array | float = 1.0
    for seated in range(1, len(labels)):
        size = (labels[:seated] == labels[seated]).sum()
        weight = size - discount if size else alpha + discount * (labels[:seated].max() + 1)
        chance = chance * weight / (alpha + seated)
    return chance


def exact_rows(request: Json, *, plain: bool = False) -> list[Truth]:
    """For a few replicates on a line, under the exponential kernel, with the priors in the request.

    Given the parameters and a partition that seats one more replicate, all cells are jointly Gaussian. The
    extra replicate is the new one that is predicted, and the one held out, which must be the last.
    """
    process, priors, learn = request["process"], request.get("priors", {}), request["learn"]
    table = np.array(request["observations"], float)
    table, held = (
        (table[:-1], table[-1]) if request.get("holdout") else (table, np.full(table.shape[1], np.nan))
    )
    (count, sites), new = table.shape, request.get("predict_at", {}).get("points", [])
    places = np.ravel(request["sites"]["points"] + new)
    given = {"site_variance": 0.0, "variance": 1.0} | process | process["kernel"] | request

    def nodes(name: str, size: int = NODES) -> tuple[Array, Array]:
        if name not in priors:
            return np.array([given[name]], float), np.ones(1)
        points, weights = np.polynomial.hermite_e.hermegauss(size)
        return priors[name]["median"] * np.exp(priors[name]["log_sd"] * points), weights / weights.sum()

    names = ("variance", "noise_variance", "site_variance", "lengthscale")
    grids, masses = zip(*map(nodes, names), strict=True)
    variance, noise, shared, lengthscale = np.array(list(itertools.product(*grids))).T[..., None, None]
    mass = np.prod(list(itertools.product(*masses)), axis=1)
    alphas, alpha_mass = nodes("alpha", 40)
    centre, sd = (
        (priors["mean"]["mean"], priors["mean"]["sd"]) if "mean" in learn else (process.get("mean", 0), 0)
    )

    rows, columns = np.nonzero(~np.isnan(table))
    values, cells = table[rows, columns] - centre, len(rows)
    rows, columns = np.r_[rows, np.full(len(places), count)], np.r_[columns, np.arange(len(places))]
    correlation = np.exp(-abs(places[columns, None] - places[columns]) / lengthscale)
    atom = variance * correlation + process["kernel"].get("nugget", 0) * (columns[:, None] == columns)
    common = sd**2 + shared * correlation + noise * np.eye(len(rows))
    seen = np.flatnonzero(~np.isnan(held))

    sums: dict[str, Array] = {}
    for labels in [np.arange(count + 1)] if plain else every_partition(count + 1):
        joint = common + atom * (labels[rows, None] == labels[rows])
        inverse, links = np.linalg.inv(joint[:, :cells, :cells]), joint[:, cells:, :cells]
        mean, left = centre + links @ inverse @ values, joint[:, cells:, cells:] - links @ inverse @ links.mT
        seating = alpha_mass * seating_probability(labels, alphas, process.get("discount", 0))
        weight = mass * seating.sum() * _density(values[None], joint[:, :cells, :cells])
        quantities = dict(zip(names, (variance, noise, shared, lengthscale), strict=True)) | {
            "total": 1.0,
            "clusters": labels[:count].max() + 1.0,
            "alpha": seating @ alphas / seating.sum(),
            "mean": centre + sd**2 * (inverse @ values).sum(axis=1),
            "first": mean,
            "second": mean**2 + left.diagonal(axis1=1, axis2=2),
            "density": _density(held[seen] - mean[:, seen], left[:, seen[:, None], seen]),
        }
        for name, quantity in quantities.items():
            each = (
                np.reshape(quantity, (len(weight), -1))
                if np.ndim(quantity)
                else np.full((len(weight), 1), quantity)
            )
            sums[name] = sums.get(name, 0) + weight @ each
    means = {name: total / sums["total"] for name, total in sums.items()}

    found = [Truth(name, means[name].item()) for name in ("clusters", *priors)]
    for index, (first, second) in enumerate(zip(means["first"], means["second"], strict=True)):
        at = {"site": index} if index < sites else {"new_site": index - sites}
        found += [
            Truth("predictive_mean", first, at),
            Truth("predictive_sd", math.sqrt(second - first**2), at),
        ]
    if len(seen):
        found.append(Truth("log_score", math.log(means["density"].item())))
    if len(seen) and not plain:
        found.append(Truth("log_score_gain", found[-1].value - exact_rows(request, plain=True)[-1].value))
    return found


def _density(gaps: Array, covariances: Array) -> Array:
    lower = np.linalg.cholesky(covariances)
    return (
        norm.pdf(np.linalg.solve(lower, gaps[..., None])[..., 0]) / lower.diagonal(axis1=1, axis2=2)
    ).prod(axis=1)


LEARNED = {
    "kind": "posterior",
    "sites": {"points": [[0.0], [0.4]]},
    "process": {"discount": 0.2, "kernel": {"family": "exponential", "variance": 1.0}},
    "observations": [[1.1, 0.8], [-0.6, None], [0.9, 1.3], [-0.2, -0.9], [None, 0.3], [1.0, 0.6]],
    "learn": ["alpha", "noise_variance", "lengthscale", "mean"],
    "priors": {
        "alpha": {"median": 1.0, "log_sd": 0.7},
        "noise_variance": {"median": 0.2, "log_sd": 0.5},
        "lengthscale": {"median": 0.5, "log_sd": 0.5},
        "mean": {"mean": 0.0, "sd": 1.0},
    },
    "predict_at": {"points": [[0.7]]},
    "holdout": [5],
    "chains": 2,
}

STUDIES = [
    Study(
        "with gaps, a new site and a held-out replicate",
        LEARNED,
        partial(exact_rows, LEARNED),
        {},
        400,
    )
]
