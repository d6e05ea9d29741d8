"""Whole fits, against exact answers and on data whose truth is known."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal, norm

import sdpcore
from benchmarks.calibration.posterior import LEARNED, exact_rows
from tests.posterior.data import fields, request, small
from tests.support import agrees

SITE_MEANS = LEARNED | {
    "process": {
        "alpha": 2.0,
        "mean": 0.5,
        "kernel": {"family": "exponential", "lengthscale": 0.5, "nugget": 0.1},
    },
    "noise_variance": 0.2,
    "learn": ["variance", "site_means"],
    "priors": {name: {"median": 0.5, "log_sd": 0.5} for name in ("variance", "site_variance")},
}


def values_of(result, name, key):
    return np.array([row.value for row in result.estimates if row.name == name and key in row.at])


@pytest.mark.parametrize("fit", [LEARNED, SITE_MEANS], ids=["learned", "site means"])
@pytest.mark.parametrize("samples", [4000, pytest.param(100_000, marks=pytest.mark.long)])
def test_every_row_agrees_with_the_sum_over_partitions(fit, samples):
    result, truths = sdpcore.run(fit | {"samples": samples, "seed": 2}), exact_rows(fit)
    assert len(truths) == len(result.estimates)
    for truth in truths:
        assert agrees(result.estimate(truth.name, **truth.at), truth.value), truth


@pytest.mark.parametrize("transform", [None, "log"])
def test_one_cluster_is_kriging_with_a_regression(transform):
    rng = np.random.default_rng(4)
    points, heat, values = rng.random((6, 2)), rng.random((3, 6)), 1 + 0.5 * rng.standard_normal((3, 4))
    values[0, 1] = np.nan
    result = sdpcore.run(
        request(
            points[:4],
            np.exp(values) if transform else values,
            process={
                "alpha": 1e-9,
                "mean": 1,
                "kernel": {"family": "exponential", "lengthscale": 0.4, "variance": 0.3},
            },
            noise_variance=0.1,
            learn=[],
            covariates={"heat": heat[:, :4]},
            priors={"coefficient": {"heat": {"mean": 0, "sd": 0.5}}},
            predict_at={"points": points[4:], "covariates": {"heat": heat[:, 4:]}},
            transform=transform,
            holdout=[2],
            samples=1900,
        )
    )
    # Three replicates and a new one at six sites, of which the first two are seen at four.
    seen = np.zeros((4, 6), bool)
    seen[:2, :4] = ~np.isnan(values[:2])
    centred = (np.r_[heat, heat[:2].mean(axis=0, keepdims=True)] - heat[:2][seen[:2]].mean()).ravel()
    prior = np.tile(0.3 * np.exp(-cdist(points, points) / 0.4), (4, 4)) + 0.25 * np.outer(centred, centred)
    gain = prior[:, seen.ravel()] @ np.linalg.inv(prior[np.ix_(seen.ravel(), seen.ravel())] + 0.1 * np.eye(7))
    mean, covariance = 1 + gain @ (values[:2][seen[:2, :4]] - 1), prior - gain @ prior[seen.ravel()]

    def moments(cells, noise):
        centre, variance = mean[cells], covariance.diagonal()[cells] + noise
        if transform:
            return np.exp(centre + variance / 2), np.exp(centre + variance / 2) * np.sqrt(np.expm1(variance))
        return centre, np.sqrt(variance)

    for name, expected in zip(("predictive_mean", "predictive_sd"), moments(slice(18, 24), 0.1), strict=True):
        assert all(map(agrees, [row for row in result.estimates if row.name == name], expected))
    (own, sd), arrays = moments(slice(12), 0), result.arrays
    assert (abs(np.c_[arrays["fitted"], arrays["predicted"]].ravel() - own) < 4.5 * sd / 1900**0.5).all()
    assert np.c_[arrays["fitted_sd"], arrays["predicted_sd"]].ravel() == pytest.approx(sd, rel=0.15)
    score = multivariate_normal(mean[12:16], covariance[12:16, 12:16] + 0.1 * np.eye(4)).logpdf(values[2])
    assert agrees(result.estimate("log_score"), score - (values[2].sum() if transform else 0))


@pytest.fixture(scope="module")
def five_clusters():
    """Sixty replicates are fitted at 25 sites, with gaps. Twenty are held out, and 40 more sites unseen."""
    rng = np.random.default_rng(5)
    points, labels = rng.random((65, 2)), np.arange(80) % 5
    atoms = 10 + 2 * fields(rng, points, 5, 0.2) + fields(rng, points, 1, 0.2)
    truth = atoms[labels] + 0.5 * rng.standard_normal((80, 65))
    seen = np.where(rng.random((80, 25)) < 0.15, np.nan, truth[:, :25])
    fit = request(points[:25], seen, holdout=range(60, 80), predict_at={"points": points[25:]})
    return sdpcore.run(fit), labels[:60], atoms


def test_five_clusters_are_recovered_and_predict_better(five_clusters):
    result, labels, atoms = five_clusters
    assert result.converged
    assert not result.warnings
    assert (result.arrays["partition"] == labels).all()
    assert abs(result.arrays["coclustering"] - (labels[:, None] == labels)).max() < 0.05
    assert abs(result.arrays["cluster_fields"] - atoms[:, :25]).max() < 4.5 * 0.5 / 8**0.5
    gain = result.estimate("log_score_gain")
    assert gain.value > 10 * gain.sd


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_chains_agree_when_half_the_cells_are_missing(seed):
    """Filled gaps hold a cluster that was split in two apart, unless merges integrate them out."""
    rng, labels = np.random.default_rng(seed), np.arange(100) % 5
    points = rng.random((40, 2))
    values = fields(rng, points, 5)[labels] + 0.3 * rng.standard_normal((100, 40))
    result = sdpcore.run(
        request(points, np.where(rng.random(values.shape) < 0.5, np.nan, values), samples=40)
    )
    assert (np.median(result.arrays["clusters"], axis=1) == 5).all()
    assert (result.arrays["partition"] == labels).all()


def test_data_without_clusters_say_so():
    rng = np.random.default_rng(6)
    points = rng.random((25, 2))
    values = fields(rng, points, 50) + 0.2 * rng.standard_normal((50, 25))
    result = sdpcore.run(request(points, values, holdout=range(40, 50)))
    assert "no clustering" in result.warnings[0]
    assert abs(result.estimate("log_score_gain").value) < 0.3


def test_90_percent_intervals_cover_held_out_values():
    rng, shares = np.random.default_rng(7), []
    for _ in range(10):
        points, labels = rng.random((50, 2)), rng.integers(8, size=140)
        truth = (
            fields(rng, points, 8, 0.2)[labels] + fields(rng, points, 1, 0.2) + rng.normal(0, 0.4, (140, 50))
        )
        gaps = rng.random((40, 20)) < 0.15
        seen = np.where(gaps, np.nan, truth[:40, :20])
        result = sdpcore.run(
            request(points[:20], seen, predict_at={"points": points[20:]}, samples=250, chains=1)
        )
        arrays, noise = result.arrays, result.estimate("noise_variance").value
        errors = [
            ((truth[:40, :20] - arrays["fitted"]) / np.sqrt(arrays["fitted_sd"] ** 2 + noise))[gaps],
            (truth[:40, 20:] - arrays["predicted"]) / np.sqrt(arrays["predicted_sd"] ** 2 + noise),
            *(
                (future - values_of(result, "predictive_mean", key)) / values_of(result, "predictive_sd", key)
                for key, future in (("site", truth[40:, :20]), ("new_site", truth[40:, 20:]))
            ),
        ]
        shares.append([(abs(error) < norm.ppf(0.95)).mean() for error in errors])
    assert (
        abs(np.mean(shares, axis=0) - 0.9) < np.minimum(4.5 * np.std(shares, axis=0, ddof=1) / 10**0.5, 0.04)
    ).all()


def test_units_change_the_answers_by_those_units_and_nothing_else():
    rng = np.random.default_rng(8)
    base, height, new = small(holdout=[0]), rng.random(7), rng.random((2, 2))

    def fit(unit, origin, length, tall):
        return sdpcore.run(
            base
            | {
                "sites": {"points": length * base["sites"]["points"]},
                "covariates": {"height": tall * height[:5]},
            }
            | {"observations": origin + unit * base["observations"]}
            | {"predict_at": {"points": length * new, "covariates": {"height": tall * height[5:]}}}
        )

    first, second = fit(1, 0, 1, 1), fit(1e-3, 0.273, 1e6, 40)
    cells = np.isfinite(base["observations"][0]).sum()
    units = dict.fromkeys(("variance", "noise_variance", "site_variance"), (1e-6, 0))
    units |= dict.fromkeys(("mean", "predictive_mean"), (1e-3, 0.273))
    units |= {"lengthscale": (1e6, 0), "coefficient": (1e-3 / 40, 0), "predictive_sd": (1e-3, 0)}
    units |= {"log_score": (1, -cells * np.log(1e-3))}
    for before, after in zip(first.estimates, second.estimates, strict=True):
        unit, origin = units.get(before.name, (1, 0))
        assert (np.array([after.value, *after.ci]) - origin) / unit == pytest.approx(
            [before.value, *before.ci], rel=1e-4
        )
    assert (first.arrays["coclustering"] == second.arrays["coclustering"]).all()


def test_few_data_on_the_log_scale_give_medians_on_which_seeds_agree():
    few = {
        "kind": "posterior",
        "sites": {"grid": [2]},
        "process": {"kernel": {"family": "exponential"}},
        "observations": [[1, 2], [30, 5], [2, 1], [80, 60], [4, 90], [1, 3]],
        "transform": "log",
    }
    first, second = (sdpcore.run(few | {"seed": seed}) for seed in (0, 1))
    assert any("posterior medians" in warning for warning in first.warnings)
    for name in ("predictive_mean", "predictive_sd"):
        row, other = first.estimate(name, site=0), second.estimate(name, site=0)
        assert row.method == "posterior median"
        assert 1 < row.ci[0] < row.ci[1] < 1000
        assert agrees(row, other.value, other.std_error)
