"""`mean_field` where its rows are known by quadrature."""

import math

import numpy as np
from scipy.integrate import quad
from scipy.special import erf, roots_legendre
from scipy.stats import norm

from benchmarks.calibration import Study, Truth

NORMAL = [Truth("variance_ratio", 1), Truth("kurtosis", 3)]


def white_sup(sites):
    return quad(lambda level: 1 - erf(level / math.sqrt(2)) ** sites, 0, 12, epsabs=1e-12)[0]


def markov_sup(sites, correlation):
    """E max abs of a stationary AR(1) chain, from the transition kernel of abs cut at each level."""
    nodes, weights = roots_legendre(300)

    def stays_below(level):
        at, mass = level * (1 + nodes) / 2, level * weights / 2
        law = norm(correlation * at[:, None], math.sqrt(1 - correlation**2))
        step = (law.pdf(at) + law.pdf(-at)) * mass
        return (2 * norm.pdf(at) * mass @ np.linalg.matrix_power(step, sites - 1)).sum()

    levels, shares = roots_legendre(32)
    return 3.25 * sum(
        share * (1 - stays_below(3.25 * (1 + at))) for at, share in zip(levels, shares, strict=True)
    )


def mean_root(log_transform):
    """E sqrt(X) from t -> log E exp(-t X)."""
    total = quad(lambda u: -math.expm1(log_transform(math.exp(u))) * math.exp(-u / 2), -50, 50, limit=200)[0]
    return total / (2 * math.sqrt(math.pi))


def root_energy(alpha):
    """E sqrt(sum of squared weights), through the jumps of a gamma process."""

    def log_transform(t):
        return (
            alpha
            * quad(lambda v: math.expm1(-t * math.exp(2 * v)) * math.exp(-math.exp(v)), -45, 4, epsabs=0)[0]
        )

    return mean_root(log_transform) / alpha


def brownian_l2(steps):
    """On `steps` + 1 sites from 0 to 1, where the covariance's eigenvalues have a closed form."""
    angles = (2 * np.arange(1, steps + 1) - 1) * np.pi / (4 * steps + 2)
    values = 1 / (4 * np.sin(angles) ** 2 * steps * (steps + 1))
    return mean_root(lambda t: -np.log1p(2 * t * values).sum() / 2)


def request(sites, kernel, alpha=2, discount=0, **more):
    process = {"alpha": alpha, "discount": discount, "kernel": kernel}
    return {"kind": "mean_field", "sites": {"grid": [sites]}, "process": process} | more


STUDIES = [
    Study(
        "50 independent sites",
        request(50, {"family": "white"}),
        lambda: [
            Truth("field_norm", white_sup(50)),
            Truth("mean_norm", white_sup(50) * root_energy(2)),
            *NORMAL,
        ],
        {"rtol": 0.002},
        500,
        quick=True,
    ),
    Study(
        "one site, Pitman-Yor",
        request(1, {"family": "white"}, 1, 0.4),
        lambda: [Truth("field_norm", math.sqrt(2 / math.pi)), *NORMAL],
        {"rtol": 0.01},
        500,
    ),
    Study(
        "4,097 sites, exponential: circulant draws and a coarse level",
        request(4097, {"family": "exponential", "lengthscale": 0.2}, outputs=["field_norm"]),
        lambda: [Truth("field_norm", markov_sup(4097, math.exp(-5 / 4096)))],
        {"rtol": 0.01},
        300,
    ),
    Study(
        "Brownian motion at 301 sites, l2",
        request(301, {"family": "brownian"}, norm="l2", outputs=["field_norm"]),
        lambda: [Truth("field_norm", brownian_l2(300))],
        {"rtol": 0.01},
        500,
    ),
]
