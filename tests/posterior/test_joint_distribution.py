"""Geweke's test: a chain that redraws its own data at every step must keep the prior."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import sdpcore
from benchmarks.calibration.posterior import every_partition, seating_probability
from sdpcore.experiments.posterior import parameters
from sdpcore.experiments.posterior.chain import Chain
from sdpcore.experiments.posterior.model import Model
from sdpcore.experiments.posterior.rows import mean_and_error
from tests.posterior.data import request

REPLICATES, SITES, DISCOUNT, LOG_SD = 7, 3, 0.2, 0.6


def model_with_everything_learned():
    rng = np.random.default_rng(3)
    values = rng.standard_normal((REPLICATES, SITES))
    values[[0, 0, 2, 3, 5], [0, 1, 2, 0, 1]] = np.nan
    names = ("alpha", "variance", "noise_variance", "site_variance", "lengthscale")
    fields = request(
        rng.random((SITES, 2)),
        values,
        process={"discount": DISCOUNT, "kernel": {"family": "exponential", "nugget": 0.05}},
        covariates={"height": rng.random(SITES), "heat": rng.random((REPLICATES, SITES))},
        priors={name: {"log_sd": LOG_SD} for name in names}
        | {"mean": {"sd": 0.4}, "coefficient": {"height": {"sd": 1.0}, "heat": {"mean": 1.0, "sd": 0.6}}},
    )
    return Model(sdpcore.parse(fields))


def errors_from_the_prior(iterations):
    """In standard errors: the first two moments of everything, and two statistics of the partition."""
    model, rng = model_with_everything_learned(), np.random.default_rng(1)
    chain, distances = Chain(model, blocks=1), cdist(model.coordinates, model.coordinates)
    state, tuning = chain.start(rng, 2)
    draws = []
    for _ in range(iterations):
        variance, noise, site_variance, lengthscale = np.exp(state.logs)
        correlation = np.exp(-distances / (lengthscale * model.scales.distance))
        lower = np.linalg.cholesky(variance * correlation + model.nugget * np.eye(SITES))
        atoms = rng.standard_normal((REPLICATES, SITES)) @ lower.T
        centres = np.tensordot(state.terms, model.design, 1) + state.site_means + atoms[state.labels]
        model.values = rng.normal(centres, noise**0.5) * (1 - model.missing)
        white = np.linalg.solve(np.linalg.cholesky(site_variance * correlation), state.site_means)
        normals = np.r_[
            (state.logs - model.prior[0]) / LOG_SD, (state.terms - model.term_centres) / model.term_sds, white
        ]
        draws.append([*normals, *normals**2 - 1, state.labels.max() + 1, state.labels[0] == state.labels[3]])
        state = chain.step(rng, state, tuning)

    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    partitions = np.array(list(every_partition(REPLICATES)))
    chances = [
        weights @ seating_probability(labels, np.exp(LOG_SD * nodes), DISCOUNT) for labels in partitions
    ]
    expected = np.zeros(len(draws[0]))
    expected[-2:] = np.average([partitions.max(axis=1) + 1, partitions[:, 0] == partitions[:, 3]], 1, chances)
    means, errors, _ = mean_and_error(np.array(draws[100:]).T[:, None])
    return abs(means - expected) / errors


@pytest.mark.parametrize("iterations", [10_000, pytest.param(150_000, marks=pytest.mark.long)])
def test_the_chain_keeps_the_prior(iterations):
    assert errors_from_the_prior(iterations).max() < 4


def test_counting_an_empty_cluster_as_data_is_caught(monkeypatch):
    walk = parameters.walk

    def wrong(means, sizes, *rest):
        return walk(np.vstack([means, 0 * means[:1]]), np.append(sizes, 1), *rest)

    monkeypatch.setattr(parameters, "walk", wrong)
    assert errors_from_the_prior(3_000).max() > 6
