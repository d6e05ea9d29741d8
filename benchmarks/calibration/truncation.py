"""Truncation on fields whose norm has a closed law, so that quadrature gives every row."""

from functools import cache, partial

import numpy as np
from scipy import stats
from scipy.special import ndtr

from benchmarks.calibration import Study, Truth

SIZES = np.linspace(0, 14, 14001)  # of the norm
WHITE = {"family": "white"}


def white_sup(sites):
    return -np.expm1(sites * np.log1p(-np.minimum(2 * ndtr(-SIZES), 1 - 1e-16)))


def white_l2(sites, mean=0.0):
    return stats.ncx2.sf(sites * SIZES**2, sites, sites * mean**2)


def white_l1_of_two():
    """The mean of two absolute values is the larger of two others, turned by 45 degrees, over sqrt(2)."""
    each = 2 * ndtr(-np.sqrt(2) * SIZES)
    return each * (2 - each)


def shared_sup(sites):
    """For a constant field plus white noise, each of variance 1/2."""
    common = np.linspace(-10, 10, 401)[:, None] / np.sqrt(2)
    each = np.minimum(ndtr((common - SIZES) * np.sqrt(2)) + ndtr((-common - SIZES) * np.sqrt(2)), 1 - 1e-16)
    return np.exp(-(common[:, 0] ** 2)) @ -np.expm1(sites * np.log1p(-each)) / np.exp(-(common**2)).sum()


def nodes(law, count=600):
    """A midpoint rule in the log odds of a law's quantiles, which reaches far into both tails."""
    odds = np.linspace(-34, 34, count)
    tail = 1 / (1 + np.exp(abs(odds)))
    mass = tail * (1 - tail)
    return np.where(odds < 0, law.ppf(tail), law.isf(tail)), mass / mass.sum()


def binned(values, count=300):
    """The means of narrow bins of a large sample, and their shares."""
    bins = (count * (values - values.min()) / np.ptp(values)).astype(int)
    sizes = np.bincount(bins)
    return np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0] / len(values)


@cache
def energies(alpha, draws=1_000_000):
    """Sums of squared Dirichlet weights, by plain stick-breaking."""
    rng, left, total = np.random.default_rng(0), np.ones(draws), np.zeros(draws)
    for _ in range(int(3 * alpha) + 12):
        weight = left * -np.expm1(-rng.standard_exponential(draws) / alpha)
        left, total = left - weight, total + weight**2
    return binned(total + left**2 / (1 + alpha))


def product(first, second):
    return np.outer(first[0], second[0]).ravel(), np.outer(first[1], second[1]).ravel()


def after_level(alpha, level, last_atom=False):
    """The law of sqrt(S)."""
    depths, mass = nodes(stats.gamma(level, scale=1 / alpha))
    energy, share = energies(alpha)
    return product((np.exp(-depths), mass), (np.sqrt(energy + last_atom), share))


def second_stick(alpha, discount):
    return product(
        nodes(stats.beta(alpha + discount, 1 - discount)),
        nodes(stats.beta(1 - discount, alpha + 2 * discount)),
    )


def truths(roots, survival, sigma, threshold, at, names):
    """Rows from the law of sqrt(S) and the norm's survival function, both given as functions."""
    (root, mass), survival = roots(), survival()
    root, mu = np.maximum(root, 1e-100), np.trapezoid(survival, SIZES)
    logs, size = np.log(np.maximum(survival, 1e-300)), threshold / root
    values = {
        "mean_error": root * mu,
        "tail": np.exp(np.interp(size, SIZES, logs, right=-700)),
        "centred_tail": np.exp(np.interp(size + mu, SIZES, logs, right=-700)),
        "tail_bound": np.exp(-((np.maximum(size - mu, 0) / sigma) ** 2) / 2),
        "centred_bound": np.exp(-((size / sigma) ** 2) / 2),
        "printed_bound": np.exp(-threshold / (root * sigma) ** 2),
        "printed_squared_bound": np.exp(-((size / sigma) ** 2)),
    }
    return [
        Truth(name, float(mass @ values[name]), at if name == "mean_error" else at | {"threshold": threshold})
        for name in names or values
    ]


def study(title, sites, process, fields, roots, survival, sigma=1.0, names=(), quick=False):
    request = {
        "kind": "truncation",
        "sites": {"grid": [sites]},
        "process": {"kernel": WHITE} | process,
        **fields,
    }
    at = {"level": fields["levels"][0]} if "levels" in fields else {}
    if names:
        request["outputs"] = list(names)
    truth = partial(truths, roots, survival, sigma, fields["thresholds"][0], at, names)
    return Study(title, request, truth, {"rtol": 0.05}, 4000, quick)


def fixed(root):
    return lambda: (np.array([root]), np.ones(1))


def level_truths():
    def least(last_atom):
        tails = (
            truths(partial(after_level, 10, n, last_atom), partial(white_sup, 8), 1, 0.05, {}, ["tail"])[
                0
            ].value
            for n in range(30, 99)
        )
        return 30 + next(index for index, tail in enumerate(tails) if tail < 0.01)

    return [
        Truth("recommended_level", least(name == "last_atom"), {"remainder": name}, conservative=True)
        for name in ("dropped", "last_atom")
    ]


SHARED = {"family": "matrix", "values": ((1 + np.eye(12)) / 2).tolist()}
BOTH = ("tail", "tail_bound")
STUDIES = [
    study(
        "sup, every row",
        8,
        {"alpha": 5},
        {"levels": [10], "thresholds": [0.15]},
        partial(after_level, 5, 10),
        partial(white_sup, 8),
        quick=True,
    ),
    study(
        "l2, large alpha, last atom",
        8,
        {"alpha": 20},
        {"levels": [30], "thresholds": [0.4], "norm": "l2", "remainder": "last_atom"},
        partial(after_level, 20, 30, True),
        partial(white_l2, 8),
        8**-0.5,
        ("mean_error", "tail", "centred_tail"),
    ),
    study(
        "sup, rare by the leftover",
        8,
        {"alpha": 2},
        {"levels": [36], "thresholds": [0.01]},
        partial(after_level, 2, 36),
        partial(white_sup, 8),
        names=BOTH,
    ),
    study(
        "sup, rare by a correlated field",
        12,
        {"kernel": SHARED},
        {"weights": [0.5, 0.5], "levels": [1], "thresholds": [3.3]},
        fixed(0.5),
        partial(shared_sup, 12),
        names=("tail",),
    ),
    study(
        "sup, fixed weights, centred",
        8,
        {},
        {"weights": [0.5, 0.5], "levels": [1], "thresholds": [1.2]},
        fixed(0.5),
        partial(white_sup, 8),
        names=("centred_tail", "tail_bound"),
    ),
    study(
        "l1, rare by one stick and the field, discount",
        2,
        {"alpha": 30, "discount": 0.4},
        {"removed": [2], "thresholds": [0.9], "norm": "l1"},
        partial(second_stick, 30, 0.4),
        white_l1_of_two,
        2**-0.5,
        BOTH,
    ),
    study(
        "l2, rare by the field, with a mean",
        8,
        {"mean": 1},
        {"weights": [1], "levels": [0], "thresholds": [3.3], "norm": "l2"},
        fixed(1.0),
        partial(white_l2, 8, 1.0),
        names=("tail",),
    ),
    Study(
        "recommended level",
        {
            "kind": "truncation",
            "sites": {"grid": [8]},
            "process": {"alpha": 10, "kernel": WHITE},
            "thresholds": [0.05],
            "risk": 0.01,
        },
        level_truths,
        {"rtol": 0.05},
        None,
    ),
]
