"""Simulated requests, from code that shares nothing with the sampler."""

import numpy as np
from scipy.spatial.distance import cdist


def fields(rng, points, count, lengthscale=0.4):
    covariance = np.exp(-cdist(points, points) / lengthscale)
    return rng.standard_normal((count, len(points))) @ np.linalg.cholesky(covariance).T


def request(points, observations, /, **more):
    process = {"kernel": {"family": "exponential"}}
    return {
        "kind": "posterior",
        "sites": {"points": points},
        "process": process,
        "observations": observations,
        "seed": 1,
    } | more


def small(**more):
    """Twelve replicates in three clusters at five sites, with gaps."""
    rng = np.random.default_rng(0)
    points = rng.random((5, 2))
    values = 6 + fields(rng, points, 3)[np.arange(12) % 3] + 0.4 * rng.standard_normal((12, 5))
    values[rng.random(values.shape) < 0.1] = np.nan
    return request(points, values, **{"samples": 40, "chains": 2} | more)
