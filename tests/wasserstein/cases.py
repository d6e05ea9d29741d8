"""Requests and settings for the tests of the nested distance."""

import numpy as np

import sdpcore
from sdpcore.experiments.wasserstein.setting import Setting, canonical
from sdpcore.measures.weights import Sticks
from tests.support import MATERN

QUADRATIC = {"norm": "l2", "p": 2, "r": 2}


def process(alpha, lengthscale=0.2, variance=1.0, **more):
    return {"alpha": alpha, "kernel": MATERN | {"lengthscale": lengthscale, "variance": variance}} | more


def request(first, second, sites=8, **more):
    return {
        "kind": "wasserstein",
        "sites": {"grid": [sites]},
        "first": first,
        "second": second,
        "seed": 1,
    } | more


def run(*sides, **more):
    return sdpcore.run(request(*sides, **more))


def ends(result):
    return result.estimate("lower_bound"), result.estimate("upper_bound")


def matern(lengthscale, sites=8):
    places = np.linspace(0, 1, sites)
    distances = np.sqrt(3) * abs(places[:, None] - places) / lengthscale
    return (1 + distances) * np.exp(-distances)


def setting(laws, covariances, norm="l2", p=2.0, r=2.0, offset=0.0):
    factors, overlaps = canonical(*(np.linalg.cholesky(covariance).T for covariance in covariances))
    offsets = np.full(factors.shape[2], offset, np.float32)
    return Setting(
        tuple(Sticks(*law) for law in laws), norm, p, r, factors.astype(np.float32), overlaps, offsets
    )
