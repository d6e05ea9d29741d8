"""The parts: a posterior draw, its distances to a truth, and the Holder ball."""

import math

import numpy as np
import pytest
from scipy.integrate import trapezoid
from scipy.spatial.distance import pdist
from scipy.stats import multivariate_normal, norm

import sdpcore
from benchmarks.calibration.contraction import ONE_ATOM, request
from sdpcore.experiments.contraction import holder
from sdpcore.experiments.contraction.chain import Chains
from sdpcore.experiments.contraction.distances import density_distances, mixing_distance
from sdpcore.experiments.contraction.truths import Discrete, Gaussian, Holder
from sdpcore.fields.field import Field
from sdpcore.measures.transport import ground_distances, wasserstein
from tests.support import MATERN

DRAWN = Discrete(np.array([0.3, 0.2, 0.499, 0.001]), np.array([[-1.0], [0.0], [0.8], [3.0]]))


def gaussian(sites, **kernel):
    return Gaussian(Field(sdpcore.Sites(grid=[sites]), sdpcore.Kernel(**kernel).completed()))


def mean_and_error(values):
    return np.mean(values, axis=0), np.std(values, axis=0, ddof=1) / math.sqrt(len(values))


@pytest.mark.parametrize("r", [1, 2, 4])
def test_the_bracket_holds_the_distance_on_a_line(r):
    rng, levels = np.random.default_rng(0), (np.arange(10**6) + 0.5) / 10**6
    gaps = norm.ppf(levels) - DRAWN.atoms[np.searchsorted(DRAWN.weights.cumsum(), levels), 0]
    truth = np.mean(abs(gaps) ** r) ** (1 / r)
    law = gaussian(1, family="white")
    (lower, upper), errors = mean_and_error([mixing_distance(rng, DRAWN, law, "l2", r) for _ in range(100)])
    assert lower - 4.5 * errors[0] <= truth <= upper + 4.5 * errors[1]
    assert upper - lower < 0.05 * truth


def test_a_coarse_sample_of_the_truth_widens_the_bracket_and_moves_no_end_across(monkeypatch):
    rng, truth = np.random.default_rng(1), gaussian(8, **MATERN)
    drawn = Discrete(rng.dirichlet(np.ones(40)), truth.draw(rng, 40))
    fine = np.mean([mixing_distance(rng, drawn, truth, "sup", 1) for _ in range(10)])
    monkeypatch.setattr("sdpcore.experiments.contraction.distances.true_draws", lambda atoms: 40)
    (lower, upper), errors = mean_and_error(
        [mixing_distance(rng, drawn, truth, "sup", 1) for _ in range(200)]
    )
    assert lower + 4.5 * errors[0] < fine < upper - 4.5 * errors[1]
    # Taking that sample for the truth would have charged its error to the posterior.
    samples = (ground_distances(truth.draw(rng, 40), drawn.atoms, "sup") for _ in range(200))
    naive, error = mean_and_error(
        [wasserstein(np.full(40, 1 / 40), drawn.weights, each, 1) for each in samples]
    )
    assert naive - 4.5 * error > fine


@pytest.mark.parametrize("is_gaussian", [True, False])
def test_density_distances_are_the_quadrature(is_gaussian):
    rng, line = np.random.default_rng(2), np.linspace(-12, 12, 20001)
    other = Discrete(np.array([0.5, 0.5]), np.array([[-0.9], [0.7]]))
    p, q = (norm.pdf(line[:, None], law.atoms[:, 0], 0.5) @ law.weights for law in (DRAWN, other))
    truth, q = (
        (gaussian(1, family="white", variance=2), norm.pdf(line, 0, 1.5)) if is_gaussian else (other, q)
    )
    found, errors = mean_and_error([density_distances(rng, DRAWN, truth, 0.25) for _ in range(100)])
    expected = math.sqrt(1 - trapezoid(np.sqrt(p * q), line)), trapezoid(abs(p - q), line) / 2
    assert (abs(found - expected) < 4.5 * errors).all()


def test_log_densities_share_one_constant_at_many_sites():
    rng, truth = np.random.default_rng(3), gaussian(300, **MATERN)
    points, atoms = rng.normal(size=(2, 3, 300))
    constant = multivariate_normal(cov=0.1 * np.eye(300)).logpdf(np.zeros(300))
    expected = multivariate_normal(cov=truth.field.covariance + 0.1 * np.eye(300)).logpdf(points)
    np.testing.assert_allclose(truth.log_density(points, 0.1) + constant, expected)
    terms = [norm.logpdf(points, atom, 0.1**0.5).sum(axis=1) - math.log(3) for atom in atoms]
    found = Discrete(np.full(3, 1 / 3), atoms).log_density(points, 0.1)
    np.testing.assert_allclose(found + constant, np.logaddexp.reduce(terms))


@pytest.mark.parametrize("discount", [0, 0.4])
def test_a_posterior_draw_has_the_weights_of_the_urn(discount):
    """The next replicate joins a cluster with chance (size - d) / (alpha + T), and the next two share a
    new atom with chance (alpha + k d) (1 - d) / ((alpha + T) (alpha + T + 1))."""
    prior = {"alpha": 2, "discount": discount, "kernel": {"family": "white"}}
    chains, rng = Chains(sdpcore.parse(request(ONE_ATOM, process=prior))), np.random.default_rng(4)
    laws = [chains.mixing_law(rng, np.array([3, 1]), np.zeros((2, 1)))[0].weights for _ in range(1500)]
    found, errors = mean_and_error([[*weights[:2], weights[2:] @ weights[2:]] for weights in laws])
    expected = (3 - discount) / 6, (1 - discount) / 6, (2 + 2 * discount) * (1 - discount) / 42
    assert (abs(found - expected) < 4.5 * errors).all()
    np.testing.assert_allclose([weights.sum() for weights in laws], 1)


@pytest.mark.parametrize(
    ("grid", "smoothness"), [([513], 0.2), ([513], 1), ([513], 1.5), ([513], 3), ([17, 17], 0.6)]
)
def test_no_coefficients_take_the_series_out_of_its_ball(grid, smoothness):
    points = holder.unit_coordinates(sdpcore.Sites(grid=grid))
    series, size = holder.series(points, smoothness, 2.0).toarray(), 0.0
    # The worst case over the coefficients is a sum of absolute values. Differences stand in for derivatives.
    for _ in range(math.ceil(smoothness) - 1):
        size += abs(series).sum(axis=1).max()
        series, points, smoothness = np.diff(series, axis=0) * (grid[0] - 1), points[1:], smoothness - 1
    size += abs(series).sum(axis=1).max() + (pdist(series, "cityblock") / pdist(points) ** smoothness).max()
    assert 0.25 * 2.0 < size <= 2.0 + 1e-9


def test_holder_draws_have_the_variance_of_the_series():
    law = Holder(holder.unit_coordinates(sdpcore.Sites(points=[[3, 1], [5, 1], [4.2, 1]])), 0.5, 1.0)
    found, errors = mean_and_error(law.draw(np.random.default_rng(5), 50_000) ** 2)
    assert (abs(found - (law.series.toarray() ** 2).sum(axis=1) / 3) < 4.5 * errors).all()
