"""Whole runs: against closed forms and an enumeration, and at the edges of what is accepted."""

import json
import math

import numpy as np
import pytest
from scipy.stats import multivariate_normal, ttest_1samp

import sdpcore
from benchmarks.calibration.contraction import GAUSSIAN, ONE_ATOM, gaussian_truths, one_atom_truths, request
from sdpcore.engine.loop import Run
from sdpcore.engine.tasks import execute
from sdpcore.experiments.contraction.rows import skewed_interval
from tests.support import MATERN, agrees

PRIOR = {"alpha": 1, "kernel": MATERN}
HOLDER = {"family": "holder", "smoothness": 0.5, "radius": 10}


def run(truth, **more):
    return sdpcore.run(request(truth, seed=1, **more))


def test_one_true_atom_gives_the_closed_forms():
    result = run(ONE_ATOM, replicates=150, draws=3)
    assert result.converged
    assert result.samples == 300
    assert all(agrees(result.estimate(truth.name, **truth.at), truth.value) for truth in one_atom_truths())
    assert [row.at["of"] for row in result.estimates if row.name == "printed_slope"] == [
        "hellinger",
        "total_variation",
    ]
    wrong = run(ONE_ATOM, replicates=150, draws=3, noise_variance=2)
    assert not all(agrees(wrong.estimate(truth.name, **truth.at), truth.value) for truth in one_atom_truths())


def test_a_continuous_truth_gives_brackets_that_hold_the_closed_forms():
    result = run(
        GAUSSIAN, r=2, replicates=80, draws=2, confidence=0.9999, outputs=["mixing_distance", "slope"]
    )
    for truth in gaussian_truths():
        row = result.estimate(truth.name, **truth.at)
        assert row.std_error is None
        assert row.ci[0] <= truth.value <= row.ci[1]


def test_two_replicates_give_the_mean_over_their_two_partitions():
    """W_1 to one true atom is the mean distance of the next replicate's field from it."""
    rng, count, alpha = np.random.default_rng(0), 400_000, 2
    data = 0.5 + rng.normal(size=(count, 2))
    together = multivariate_normal(cov=np.eye(2) + 9).pdf(data)
    together /= together + alpha * multivariate_normal(cov=10 * np.eye(2)).pdf(data)
    sizes = 1 + (rng.random(count) < together)
    shrink = 9 / (1 + 9 * sizes)
    old = shrink * np.where(sizes == 2, data.sum(axis=1), data[:, 0]) + np.sqrt(shrink) * rng.normal(
        size=count
    )
    gaps = abs(np.where(rng.random(count) < alpha / (alpha + 2), 3 * rng.normal(size=count), old) - 0.5)

    prior = {"alpha": alpha, "kernel": {"family": "white", "variance": 9}}
    result = run(
        ONE_ATOM, process=prior, sample_sizes=[2], replicates=300, draws=6, outputs=["mixing_distance"]
    )
    assert agrees(result.estimate("mixing_distance"), gaps.mean(), gaps.std() / math.sqrt(count))


def test_a_holder_truth_has_the_printed_rate_and_no_density():
    result = run(HOLDER, sites={"grid": [3, 2]}, process=PRIOR, sample_sizes=[10, 100], replicates=2, draws=2)
    assert {row.name for row in result.estimates} == {"mixing_distance", "slope", "printed_slope"}
    assert result.estimate("printed_slope").value == pytest.approx(math.log10(2 / 10) / 6)
    assert sdpcore.run(result.request) == result


def test_chains_resume_from_checkpoints_with_the_same_bytes(monkeypatch):
    monkeypatch.setattr("sdpcore.experiments.contraction.chain.STRETCH_SECONDS", 3e-4)
    monkeypatch.setattr("sdpcore.experiments.contraction.experiment.CHAINS_AT_ONCE", 3)
    asked = sdpcore.parse(request(ONE_ATOM, process=PRIOR, replicates=3, warmup=10, draws=3, seed=1))
    store, job, fractions = {}, Run(asked), []
    while not job.finished:
        job = Run(asked, store, json.loads(json.dumps(job.checkpoint(), sort_keys=True)))
        for task in reversed(list(iter(job.take, None))[:2]):
            job.give(task, execute(task))
        assert job.finished or not job.result().converged
        fractions.append(job.progress()[1])
    assert store
    assert fractions == sorted(fractions)
    assert job.result() == sdpcore.run(asked)


def test_too_short_a_warmup_is_reported():
    asked = {"process": PRIOR, "noise_variance": 0.02, "sample_sizes": [1000], "outputs": ["hellinger"]}
    result = run(
        {"family": "gaussian", "kernel": MATERN},
        **asked,
        sites={"grid": [2]},
        replicates=40,
        warmup=1,
        draws=6,
    )
    assert not result.converged
    assert "raise warmup" in result.warnings[0]


def test_units_change_the_mixing_distance_alone():
    def values(scale):
        kernel = MATERN | {"variance": scale**2}
        asked = {
            "process": {"alpha": 1, "kernel": kernel},
            "noise_variance": scale**2,
            "sites": {"grid": [3]},
        }
        result = run({"family": "gaussian", "kernel": kernel}, **asked, replicates=2, draws=2, r=3)
        return [row.value / (scale if row.name == "mixing_distance" else 1) for row in result.estimates]

    np.testing.assert_allclose(values(2.0**-120), values(1), rtol=1e-5)


FLAT = {"alpha": 1, "kernel": {"family": "matrix", "values": [[0]]}, "mean": 0.5}


@pytest.mark.parametrize(
    ("truth", "more"),
    [
        (ONE_ATOM, {"process": FLAT}),
        (ONE_ATOM, {"process": PRIOR, "r": 100}),
        (ONE_ATOM | {"atoms": [[1e100]]}, {"process": PRIOR, "noise_variance": 1e-100}),
        (GAUSSIAN, {"process": PRIOR, "noise_variance": 1e100}),
        (GAUSSIAN, {"process": PRIOR, "noise_variance": 1e-100, "sites": {"grid": [5]}}),
        (GAUSSIAN, {"process": PRIOR | {"alpha": 100, "discount": 0.5}, "sample_sizes": [4], "r": 4}),
        (HOLDER | {"smoothness": 4, "radius": 1e-100}, {"sites": {"lonlat": [[7, 46], [8, 47], [7, 46]]}}),
        (HOLDER, {}),
    ],
)
def test_extremes_run_to_strict_json(truth, more):
    result = run(truth, replicates=2, draws=2, **more)
    json.dumps(result.model_dump(mode="json"), allow_nan=False)
    assert all(row.ci[0] <= row.value <= row.ci[1] for row in result.estimates)
    assert result.estimate("mixing_distance", size=4)


@pytest.mark.parametrize(
    ("truth", "more", "path"),
    [
        ({"family": "normal"}, {}, "truth"),
        ({"family": "holder", "smoothness": 0.5}, {}, "truth.radius"),
        (ONE_ATOM | {"weights": [0.5]}, {}, "truth.weights"),
        (ONE_ATOM, {"sites": {"grid": [2]}}, "truth.atoms.0"),
        (GAUSSIAN | {"kernel": {"family": "exponential"}}, {}, "truth.kernel.lengthscale"),
        (GAUSSIAN, {"r": 5}, "r"),
        (GAUSSIAN, {"sample_sizes": [10**5]}, "sample_sizes"),
        (GAUSSIAN, {"sample_sizes": [5, 5]}, "sample_sizes"),
        (GAUSSIAN, {"replicates": 4000}, "replicates"),
        (GAUSSIAN, {"rtol": 0.1}, "rtol"),
        (GAUSSIAN, {"process": PRIOR | {"discount": 0.9}}, "process.discount"),
        (GAUSSIAN, {"sites": {"grid": [64, 64]}}, "sites"),
        (HOLDER, {"outputs": ["hellinger"]}, "outputs"),
    ],
)
def test_what_cannot_run_is_refused_by_name(truth, more, path):
    with pytest.raises(sdpcore.RequestError) as refusal:
        sdpcore.parse(request(truth, **more))
    assert refusal.value.problems[0].path == path


def test_intervals_over_a_few_skewed_data_sets_cover_where_students_do_not():
    tables = np.random.default_rng(0).exponential(size=(3000, 12))
    low, high = np.array([skewed_interval(values, 0.95) for values in tables]).T
    assert 0.93 < np.mean((low <= 1) & (high >= 1)) < 0.97
    assert np.mean(ttest_1samp(tables, 1, axis=1).pvalue > 0.05) < 0.93
