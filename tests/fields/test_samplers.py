"""Each way of drawing against the kernel's own formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial.chebyshev import chebpts1, chebvander

from sdpcore.fields import kernels
from sdpcore.fields.circulant import Circulant
from sdpcore.fields.field import normals
from sdpcore.fields.layout import nodes_needed
from tests.fields.helpers import drawn_rows, family, field_of, grid, matern, points, true_rows

# Rounding in float32, there and back through the sampler. The methods' own errors are a hundred times less.
TOLERANCE = 5e-6
BELL, BISQUARE = {"smoother": "gaussian"}, {"smoother": "bisquare"}
MIXED = family(
    "sum", terms=[matern(0.5, 0.05), family("squared_exponential", 0.4), family("brownian")], nugget=1
)
CASES = [
    ("dense", grid(1), matern(1.5, 0.2)),
    ("dense", grid(64), matern(1.5, 0.2)),
    ("dense", grid(257), family("brownian")),
    ("dense", points(300), family("squared_exponential", 0.25)),
    ("dense", points(1100), matern(0.8, 0.2, nugget=0.1)),
    ("mirror", grid(256), family("squared_exponential", 0.2)),
    ("mirror", grid(33, 1, 18), matern(0.7, [0.2, 1, 0.5], nugget=0.1)),
    ("mirror", grid(7, 2, 9), family("spherical", 30)),
    ("mirror", grid(40, 40), matern(2.5, 1e4)),
    ("", grid(300, 300), family("white", variance=4)),
    ("kronecker", grid(512, 512), family("squared_exponential", [0.01, 2], nugget=0.1)),
    ("kronecker", grid(30, 1, 40), family("squared_exponential", 0.2)),
    ("knots", grid(200, 200), family("convolution", 0.1, knots=grid(20, 30), **BELL)),
    ("knots", points(9000), family("convolution", 0.7, knots=points(30), nugget=0.2, **BISQUARE)),
    ("sparse", grid(90, 90), family("convolution", [0.06, 0.1], knots=grid(30, 25), **BISQUARE)),
    ("embedding", grid(512, 512), matern(1.5, 1)),
    ("embedding", grid(150, 101), matern(0.1, 0.001)),
    ("embedding", grid(150, 101), matern(300, [0.1, 5])),
    ("embedding", grid(2000, 20, bounds=[[0, 100], [0, 1]]), family("exponential", 3)),
    ("embedding", grid(130, 130), family("rational_quadratic", 0.1, power=0.05)),
    ("embedding", grid(130, 130), family("spherical", 1.7)),
    ("embedding", grid(50_000), family("squared_exponential", 0.1)),
    ("embedding", grid(35, 36, 37), matern(2.5, 0.5)),
    ("embedding", grid(20_001), family("brownian")),
    ("embedding", grid(100, 100, bounds=[[-1, 1], [-1, 2]]), family("brownian", hurst=0.95)),
    ("embedding", grid(100, 100, bounds=[[0.01, 1], [-2, -0.1]]), family("brownian", hurst=0.1)),
    ("embedding", grid(1, 9000, bounds=[[0.01, 1], [50, 51]]), family("brownian")),
    ("embedding", grid(1, 9000, bounds=[[0.01, 1], [-1, 1]]), family("brownian")),
    ("embedding kronecker embedding", grid(100, 100), MIXED),
]


def some_sites(field):
    return [0, field.size // 2, field.size - 1, *np.random.default_rng(0).integers(field.size, size=2)]


@pytest.mark.parametrize(("method", "sites", "kernel"), CASES)
def test_draws_and_rows_have_the_covariance(method, sites, kernel):
    field = field_of(sites, kernel)
    plan, sampler, chosen = field.plan, field.sampler, some_sites(field)
    assert method == (" ".join(part.method for part in plan.parts) if plan.method == "terms" else plan.method)
    expected = true_rows(field, chosen)
    assert abs(drawn_rows(sampler, field.size, chosen) - expected).max() < TOLERANCE
    assert abs(field.rows(np.array(chosen)) - expected).max() < TOLERANCE
    assert sampler.energies.sum() == pytest.approx(field.variances.mean() / field.scale**2, rel=1e-5)

    # `drawn_rows` is the draws' covariance only if `adjoint` really is the transpose of `colour`.
    rng = np.random.default_rng(1)
    white, vector = normals(rng, 3, sampler.dimension), rng.standard_normal(field.size)
    before, pulled = white.copy(), sampler.adjoint(vector)
    gap = sampler.colour(white) @ vector - white @ pulled
    assert abs(gap).max() < 1e-4 * np.linalg.norm(pulled)
    assert np.array_equal(white, before)


@given(
    st.lists(st.integers(1, 12), min_size=1, max_size=3),
    st.sampled_from([0.3, 0.5, 1.5, 4.0, 100.0]),
    st.floats(-3, 3),
    st.sampled_from([1e-100, 1.0, 1e100]),
)
def test_any_small_grid_has_the_covariance(counts, nu, log_lengthscale, variance):
    field = field_of(grid(*counts), matern(nu, 10**log_lengthscale, variance=variance))
    chosen = some_sites(field)
    assert field.scale == pytest.approx(variance**0.5)
    assert abs(drawn_rows(field.sampler, field.size, chosen) - true_rows(field, chosen)).max() < TOLERANCE


@given(st.floats(-2, 2), st.floats(-1, 2), st.floats(-1, 1))
def test_any_matern_is_embedded_with_its_covariance(log_lengthscale, log_nu, log_stretch):
    lengthscale = [10**log_lengthscale, 10 ** (log_lengthscale + log_stretch)]
    field = field_of(grid(120, 90), matern(10**log_nu, lengthscale))
    chosen = some_sites(field)
    assert abs(drawn_rows(field.sampler, field.size, chosen) - true_rows(field, chosen)).max() < TOLERANCE


@pytest.mark.parametrize("width", [0.1, 1, 4, 16, 100, 250])
def test_the_nodes_carry_a_gaussian_to_nine_digits(width):
    def gaussian(at):
        return np.exp(-((np.subtract.outer(at, at) * width / 2) ** 2) / 2)

    nodes, sites = chebpts1(nodes_needed(np.array(width))), np.linspace(-1, 1, 500)
    carry = chebvander(sites, len(nodes) - 1) @ np.linalg.inv(chebvander(nodes, len(nodes) - 1))
    assert abs(carry @ gaussian(nodes) @ carry.T - gaussian(sites)).max() < 1e-9


def test_a_plain_embedding_of_a_long_lengthscale_is_refused_and_not_clipped():
    lags = np.minimum(np.arange(64), 64 - np.arange(64)) / 32
    with pytest.raises(ArithmeticError):
        Circulant.of(kernels.matern(1.5, np.hypot(lags, lags[:, None])), (33, 33))


@pytest.mark.parametrize("sites", [grid(64), grid(20, 20), grid(100, 100)])
def test_draws_show_the_covariance_and_not_another(sites):
    field, count = field_of(sites, matern(1.5, 0.3)), 1000
    draws = field.draw(np.random.default_rng(5), count)
    products = draws[:, :1] * draws[:, :: max(field.size // 100, 1) + 1]
    for lengthscale, right in (0.3, True), (0.6, False):
        expected = true_rows(field_of(sites, matern(1.5, lengthscale)), [0])[
            0, :: max(field.size // 100, 1) + 1
        ]
        assert (
            abs(products.mean(axis=0) - expected) < 4.5 * products.std(axis=0) / count**0.5
        ).all() == right


@pytest.mark.parametrize(
    ("sites", "kernel"),
    [
        (grid(64), family("squared_exponential")),
        (grid(256), family("squared_exponential")),
        (points(200), family("squared_exponential")),
        (grid(20, 20), family("squared_exponential")),
        (grid(20, 20), family("matern", nu=1.5)),
    ],
)
def test_draws_move_smoothly_with_the_lengthscale(sites, kernel):
    # Steps of 3%, through many changes of rank. Unrelated draws would be 1.4 apart.
    fields = [field_of(sites, kernel | {"lengthscale": value}) for value in np.geomspace(0.04, 0.6, 90)]
    draws = np.array([field.draw(np.random.default_rng(6), 20) for field in fields])
    assert np.sqrt((np.diff(draws, axis=0) ** 2).mean(axis=(1, 2))).max() < 0.06


@pytest.mark.parametrize(
    ("sites", "kernel"),
    [
        (grid(12, 12), family("squared_exponential", 0.5)),
        (grid(34, 34), matern(1.5, 0.2, variance=9)),
        (grid(34, 34), matern(0.5, 0.01)),
        (grid(1100), family("brownian")),
    ],
)
def test_principal_axes_match_a_plain_eigendecomposition(sites, kernel):
    field = field_of(sites, kernel)
    sampler, chosen = field.principal_sampler, some_sites(field)
    largest = np.linalg.eigvalsh(field.covariance)[-1] / field.size
    assert field.weak_variance("l2") == pytest.approx(largest, rel=1e-6)
    assert sampler.energies.max() == pytest.approx(largest / field.scale**2, rel=1e-4)
    assert sampler.energies.sum() == pytest.approx(field.variances.mean() / field.scale**2, rel=1e-4)
    assert abs(drawn_rows(sampler, field.size, chosen) - true_rows(field, chosen)).max() < TOLERANCE


def test_a_large_grid_never_forms_its_covariance(monkeypatch):
    monkeypatch.delattr(kernels, "covariance")
    field = field_of(grid(100, 100), matern(1.5, 0.25))
    assert field.principal_sampler.energies[0] == pytest.approx(field.weak_variance("l2"), rel=1e-5)
    column = field.sampler.colour(field.sampler.adjoint(np.ones(field.size)).astype(np.float32)[None])
    assert column[0, 7] == pytest.approx(field.rows(np.array([7])).sum(), rel=1e-5)
