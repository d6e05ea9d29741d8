import json

import numpy as np
import pytest

import sdpcore
from tests.posterior.data import small

VALUES = small()["observations"]
KNOTS = {"family": "convolution", "smoother": "bisquare", "knots": {"grid": [2, 2]}}


def kernel(**fields):
    return {"process": {"kernel": fields}}


def test_what_is_learned_stays_null_and_the_echo_runs_again():
    result = sdpcore.run(small())
    process = result.request["process"]
    learned = (
        process["alpha"],
        process["mean"],
        process["kernel"]["variance"],
        process["kernel"]["lengthscale"],
    )
    assert (*learned, result.request["noise_variance"]) == (None,) * 5
    assert sdpcore.run(json.loads(json.dumps(result.request))) == result
    assert sdpcore.run(sdpcore.Posterior(**small())) == result


def test_learn_narrows_and_the_rest_take_their_defaults():
    result = sdpcore.run(small(learn=["alpha", "lengthscale"], noise_variance=0.2))
    assert (result.request["process"]["mean"], result.request["process"]["kernel"]["variance"]) == (0, 1)
    assert [row.name for row in result.estimates if not row.at] == ["clusters", "alpha", "lengthscale"]


def test_rows_carry_their_priors():
    result = sdpcore.run(small(priors={"alpha": {"median": 3, "log_sd": 1}}))
    reach, spread = np.array([-1.959964, 1.959964]), np.nanstd(VALUES)
    assert result.estimate("alpha").prior == pytest.approx(3 * np.exp(reach))
    assert result.estimate("noise_variance").prior == pytest.approx(spread**2 / 4 * np.exp(2 * reach))
    assert result.estimate("mean").prior == pytest.approx(np.nanmean(VALUES) + 2 * spread * reach)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observations": [[1.0] * 5, [1.0] * 4]}, "observations.1: has 4 values"),
        ({"observations": [[1.0, 2, 3, 4, float("inf")]]}, "observations.0.4"),
        ({"observations": [[None] * 5]}, "no observed value"),
        ({"observations": np.ones((3, 5))}, "do not vary"),
        ({"observations": np.ones((10_001, 5))}, "observations: has 10,001 replicates"),
        ({"observations": VALUES - 6, "transform": "log"}, "needs values above 0"),
        ({"sites": {"grid": [100, 100]}}, "sites: 10,000 sites are too many"),
        ({"learn": ["alpha", "lengthscale"]}, "noise_variance: has no default"),
        ({"learn": ["noise_variance"], "noise_variance": 1}, "learn: noise_variance is given"),
        ({"noise_variance": 1, "priors": {"noise_variance": {"median": 1}}}, "priors.noise_variance"),
        ({"priors": {"alfa": {}}}, "did you mean 'alpha'"),
        ({"priors": {"variance": {"median": 1e80}}}, "priors.variance: is very far"),
        ({"noise_variance": 1e-20}, "noise_variance: is lost in rounding"),
        ({"holdout": [12]}, "holdout: there is no replicate 12"),
        ({"holdout": [1, 1]}, "twice"),
        ({"holdout": range(12)}, "holdout: leaves no"),
        ({"covariates": {"height": [1, 2]}}, "covariates.height: give one value for each of 5"),
        ({"covariates": {"height": [3] * 5}}, "covariates.height: does not vary"),
        ({"covariates": {"height": range(5)}, "predict_at": {"grid": [2, 2]}}, "predict_at.covariates"),
        ({"predict_at": {"lonlat": [[0, 0]]}}, "predict_at: give it as the sites"),
        ({"predict_at": {"grid": [500, 500]}}, "predict_at: has 250,000 sites"),
        ({"predict_at": {"grid": [2, 2]}} | kernel(family="matrix", values=np.eye(5)), "matrix kernel"),
        ({"outputs": ["log_score"]}, "this request has no log_score"),
        ({"samples": 5}, "samples: .* at least 8"),
        ({"samples": 10**11}, "samples: .* memory"),
    ],
)
def test_refusals_name_the_field(change, message):
    with pytest.raises(sdpcore.RequestError, match=message):
        sdpcore.parse(small(**change))


@pytest.mark.parametrize(
    "change",
    [
        {"observations": VALUES[:1]},
        {"observations": VALUES[:, 4:], "sites": {"grid": [1]}},
        {"observations": np.c_[VALUES[:, :4], np.full(12, np.nan)] * np.r_[np.nan, np.ones(11)][:, None]},
        {"observations": 1e98 * VALUES},
        {"observations": 1e-90 * VALUES},
        {"observations": 10 ** (40 * (VALUES - 6)).clip(-300, 99), "transform": "log"},
        {"sites": {"points": [[0.5, 0.5]] * 5}},
        {"process": {"alpha": 1e6, "discount": 0.999, "kernel": {"family": "white"}}},
        {
            "process": {"alpha": 1e-12, "mean": [5, 6, 7, 6, 5], "kernel": {"family": "brownian"}},
            "predict_at": None,
        },
        {"priors": {"alpha": {"log_sd": 10}, "lengthscale": {"log_sd": 1e-6}, "variance": {"median": 1e25}}},
        {"covariates": {"a": range(5), "b": range(5)}, "predict_at": None}
        | {"priors": {"coefficient": {"a": {"sd": 1e20}, "b": {"sd": 1e20}}}},
        kernel(family="squared_exponential", lengthscale=[50, 80]),
        kernel(**KNOTS),
        kernel(family="sum", terms=[{"family": "spherical", "lengthscale": 1}, {"family": "white"}]),
        kernel(family="matrix", values=np.zeros((5, 5))) | {"predict_at": None},
    ],
)
def test_extremes_run_to_a_finite_result(change):
    new = {"grid": [2] * (1 if "grid" in change.get("sites", {}) else 2)}
    holdout = [1] if len(change.get("observations", VALUES)) > 1 else None
    result = sdpcore.run(small(**{"predict_at": new, "holdout": holdout, "chains": 1, "samples": 8} | change))
    json.dumps(result.model_dump(), allow_nan=False)
    assert all(np.isfinite(array).all() for array in result.arrays.values())


def test_data_without_noise_are_reported():
    result = sdpcore.run(small(observations=np.nan_to_num(VALUES[:3], nan=6).repeat(10, axis=0)))
    assert result.estimate("clusters").value == 3
    assert "free of noise" in result.warnings[0]


def test_hundreds_of_sites_do_not_underflow():
    rng, labels = np.random.default_rng(1), np.arange(6) % 2
    values = 3 * rng.standard_normal((2, 700))[labels] + rng.standard_normal((6, 700))
    fit = small(sites={"grid": [700]}, observations=values, holdout=[5], chains=1, outputs=["log_score"])
    result = sdpcore.run(fit | kernel(family="white") | {"learn": ["alpha", "variance", "noise_variance"]})
    assert (result.arrays["partition"] == labels[:5]).all()
    assert -1400 < result.estimate("log_score").value < -1000
