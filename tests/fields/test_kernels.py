import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import gamma
from sklearn.gaussian_process import kernels as reference

from sdpcore import Kernel
from sdpcore.fields import kernels, mixtures
from tests.fields.helpers import family, field_of, grid, matern, points

DISTANCES = np.r_[0, np.geomspace(1e-9, 50, 200)]


@pytest.mark.parametrize(
    ("kernel", "peer"),
    [
        *((matern(nu, 0.3), reference.Matern(0.3, nu=nu)) for nu in (0.2, 0.5, 1.5, 2.5, 3.7, 25)),
        (matern(1.5, [0.2, 0.9]), reference.Matern([0.2, 0.9], nu=1.5)),
        (family("exponential", 0.3), reference.Matern(0.3, nu=0.5)),
        (family("squared_exponential", 0.3), reference.RBF(0.3)),
        (family("rational_quadratic", 0.3, power=0.7), reference.RationalQuadratic(0.3, 0.7)),
        (
            family("sum", terms=[matern(1.5, 0.3, variance=2), family("white")], variance=3, nugget=0.5),
            6 * reference.Matern(0.3) + reference.WhiteKernel(3.5),
        ),
    ],
)
@pytest.mark.parametrize("count", [20, 110], ids=["direct", "tabulated"])
def test_covariances_match_scikit_learn(kernel, peer, count):
    field = field_of(points(count), kernel)
    np.testing.assert_allclose(field.covariance, peer(field.sites.coordinates()), rtol=0, atol=1e-11)
    np.testing.assert_allclose(field.variances, field.covariance.diagonal())


def test_families_with_no_peer_match_their_formulas():
    at = np.array([0.0, 0.25, 0.25, 1.0])
    sites, apart = {"points": at[:, None]}, abs(at - at[:, None])
    knots = np.array([0.0, 0.5, 1.0])
    loadings = np.maximum(1 - ((at[:, None] - knots) / 0.6) ** 2, 0) ** 2
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    expected = [
        (family("brownian"), np.minimum.outer(at, at)),
        (family("spherical", 0.5), np.where(apart < 0.5, 1 - 3 * apart + 4 * apart**3, 0)),
        (family("convolution", 0.6, smoother="bisquare", knots=grid(3)), loadings @ loadings.T),
    ]
    for kernel, matrix in expected:
        np.testing.assert_allclose(field_of(sites, kernel).covariance, matrix, atol=1e-15)


def test_lonlat_distances_are_chords():
    field = field_of({"lonlat": [[0, 0], [90, 0], [-270, 0]]}, family("exponential", 6371))
    np.testing.assert_allclose(field.covariance[1], [math.exp(-math.sqrt(2)), 1, 1])


@pytest.mark.parametrize("nu", [19.9, 20.1, 200, 5000])
def test_matern_is_right_where_the_bessel_function_overflows(nu):
    law = gamma(nu, scale=1 / nu)
    for distance in (1e-3, 0.3, 1, 3):
        expected = quad(
            lambda g, d=distance: math.exp(-(d**2) / (2 * g)) * law.pdf(g), law.ppf(1e-14), law.isf(1e-14)
        )[0]
        assert kernels.matern(nu, np.array([distance]))[0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("nu", [1e3, 1e6, 1e12, 1e100])
def test_matern_tends_to_the_squared_exponential_as_one_over_nu(nu):
    gap = abs(kernels.matern(nu, DISTANCES) - np.exp(-(DISTANCES**2) / 2)).max()
    assert 0.2 / nu - 1e-15 < gap < 0.25 / nu + 1e-15


@given(st.floats(-3, math.log10(20)), st.floats(-5, 5), st.sampled_from(["nu", "power"]))
def test_a_mixture_of_gaussians_is_its_kernel(log_shape, log_unit, parameter):
    name = "matern" if parameter == "nu" else "rational_quadratic"
    kernel = Kernel(family=name, **{parameter: 10**log_shape})
    mixture = mixtures.of_correlation(kernel, log_unit).within(-60, 60)
    mixed = np.exp(-((DISTANCES[:, None] / math.exp(log_unit) / mixture.scales) ** 2) / 2) @ mixture.weights
    np.testing.assert_allclose(mixed, kernels.stationary(kernel, DISTANCES), rtol=0, atol=1e-10)


@given(st.floats(0.001, 0.999))
def test_a_mixture_of_gaussians_is_the_power_variogram(hurst):
    distances, mixture = np.geomspace(1e-3, 1, 50), mixtures.of_power(hurst, math.log(1e-3 / 8), 12)
    mixed = -np.expm1(-((distances[:, None] / mixture.scales) ** 2) / 2) @ mixture.weights
    np.testing.assert_allclose(mixed, distances ** (2 * hurst) / 2, rtol=1e-9)
