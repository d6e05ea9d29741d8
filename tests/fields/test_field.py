"""Singular and extreme covariances, the cache, and what is refused."""

import subprocess
import sys

import numpy as np
import pytest

import sdpcore
from sdpcore.fields import cache
from sdpcore.fields.factors import DROPPED
from tests.fields.helpers import family, field_of, grid, matern, points


def draw(sites, kernel, count=2000):
    field = field_of(sites, kernel)
    return field.scale * field.draw(np.random.default_rng(0), count).astype(float)


def request(sites, kernel, **more):
    return {"kind": "mean_field", "sites": sites, "process": {"alpha": 1, "kernel": kernel}, "seed": 1} | more


def test_a_covariance_that_cholesky_fails_on_is_factored_without_jitter():
    field = field_of(grid(100, bounds=[[0, 4 * np.pi]]), family("squared_exponential", 1.47))
    with pytest.raises(np.linalg.LinAlgError):
        np.linalg.cholesky(field.covariance)
    assert len(field.factor) < 30
    assert abs(field.factor.T @ field.factor - field.covariance).max() <= 1.01 * DROPPED


@pytest.mark.parametrize(
    "kernel", [family("exponential", 1), matern(0.8, 1), family("squared_exponential", 1)]
)
def test_sites_a_hair_apart_have_nearly_equal_values(kernel):
    values = draw({"points": [[31.0], [31.0 + 1e-8], [32.0]]}, kernel)
    assert abs(values[:, 0] - values[:, 1]).max() < 1e-3 < values[:, 0].std()


@pytest.mark.parametrize("count", [3, 200])
def test_a_repeated_site_has_one_value_but_for_its_nugget(count):
    sites = {"points": points(count)["points"][[*range(count), 1]]}
    values = draw(sites, matern(1.5, 0.2))
    assert np.array_equal(values[:, 1], values[:, -1])
    values = draw(sites, matern(1.5, 0.2, nugget=0.5))
    assert np.var(values[:, 1] - values[:, -1]) == pytest.approx(1, abs=4.5 * (2 / len(values)) ** 0.5)


def test_rank_is_judged_by_each_sites_own_variance():
    sd = np.array([1e-50, 1, 0, 9e49, 1e-50])
    correlation = np.full((5, 5), 0.5) + np.eye(5) / 2
    correlation[0, 4] = correlation[4, 0] = 1
    field = field_of(grid(5), family("matrix", values=correlation * sd * sd[:, None]))
    assert len(field.factor) == 3
    np.testing.assert_allclose(field.factor.T @ field.factor, field.covariance, rtol=1e-12)


@pytest.mark.parametrize("size", [3, 1100])
def test_the_zero_matrix_draws_zeros(size):
    field = field_of(grid(size), family("matrix", values=np.zeros((size, size))))
    assert not field.draw(np.random.default_rng(0), 4).any()
    assert field.weak_variance("l2") == field.principal_sampler.energies.sum() == 0


def test_a_matrix_that_rounding_made_indefinite_is_drawn_as_it_was_meant():
    values = field_of(grid(60), family("squared_exponential", 0.3)).covariance.round(9)
    factor = field_of(grid(60), family("matrix", values=values)).factor
    assert np.linalg.eigvalsh(values)[0] < 0
    assert abs(factor.T @ factor - values).max() < 2e-8


@pytest.mark.parametrize("norm", ["sup", "l1"])
@pytest.mark.parametrize("corner", [[[1, 1, 1], [1, 1, -1], [1, -1, 1]], np.diag([1, -1, 1]), 1 - np.eye(3)])
def test_a_large_matrix_that_is_no_covariance_is_refused_when_factored(corner, norm):
    values = np.eye(601)
    values[:3, :3] = corner
    with pytest.raises(
        sdpcore.RequestError, match=r"process\.kernel\.values: must be positive semi-definite"
    ):
        sdpcore.run(request(grid(601), family("matrix", values=values), norm=norm, outputs=["field_norm"]))


@pytest.mark.parametrize(
    ("sites", "kernel", "path"),
    [
        (points(8001), matern(1.5, 0.2), "sites"),
        (grid(512, 512), family("spherical", 50), "process.kernel.lengthscale"),
        (grid(512, 512), family("sum", terms=[matern(1.5, [1e-5, 1])]), "process.kernel.terms.0.lengthscale"),
        (grid(1024, 1024), family("sum", terms=[matern(1.5, 0.2)] * 32), "process.kernel.terms"),
        (grid(100, 100, 100), family("brownian"), "sites.grid"),
        (
            grid(512, 512),
            family("convolution", 1, smoother="gaussian", knots=points(900)),
            "process.kernel.knots",
        ),
        (
            grid(9),
            family("convolution", 0.2, smoother="bisquare", knots=grid(2)),
            "process.kernel.lengthscale",
        ),
        (
            grid(9),
            family("convolution", 0.1, smoother="bisquare", knots=points(2, 1)),
            "process.kernel.lengthscale",
        ),
        (
            grid(2, bounds=[[0, 1e100]]),
            family("brownian", hurst=0.9, variance=1e100),
            "process.kernel.variance",
        ),
    ],
)
def test_what_cannot_be_drawn_is_refused_at_submission(sites, kernel, path):
    with pytest.raises(sdpcore.RequestError) as caught:
        sdpcore.parse(request(sites, kernel))
    assert [problem.path for problem in caught.value.problems] == [path]


def test_submission_loads_nothing_heavy():
    code = (
        f"import sdpcore, sys; sdpcore.parse({request(grid(512, 512), matern(1.5, 1))}); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"scipy", "numba"} & set(loaded.split())


def test_equal_fields_share_their_parts_within_the_budget(monkeypatch):
    monkeypatch.setattr(cache, "BUDGET", 2 * 8 * 300**2)
    cache.clear()
    first, second, third = (field_of(grid(300), matern(1.5, value)) for value in (0.1, 0.2, 0.3))
    kept, dropped = first.covariance, second.covariance
    assert field_of(grid(300), matern(1.5, 0.1)).covariance is kept
    assert not third.covariance.flags.writeable
    assert first.covariance is kept
    assert second.covariance is not dropped
    assert np.array_equal(second.covariance, dropped)
