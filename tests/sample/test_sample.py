import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdpcore
from sdpcore.engine.loop import Run
from sdpcore.engine.tasks import execute
from sdpcore.experiments.sample.sticks import break_until
from sdpcore.measures.weights import Sticks
from tests.fields.helpers import family, field_of, grid
from tests.support import MATERN


def request(sites=None, process=(), **more):
    process = {"alpha": 2, "kernel": MATERN} | dict(process)
    return {"kind": "sample", "sites": sites or grid(4), "process": process, "seed": 1} | more


def near(values, expected):
    """The means down the first axis are within 4.5 standard errors."""
    return (abs(values.mean(axis=0) - expected) <= 4.5 * values.std(axis=0) / len(values) ** 0.5).all()


def squares(fields):
    return fields[:, :, None] * fields[:, None, :]


@given(st.floats(-12, 2), st.sampled_from([0, 0.1, 0.3]), st.floats(-5, -0.01), st.integers(1, 20))
def test_sticks_break_until_little_is_left_and_no_further(log_alpha, discount, log_leftover, draws):
    leftover = 10**log_leftover
    weights, counts = break_until(np.random.default_rng(0), Sticks(10**log_alpha, discount), leftover, draws)
    assert len(counts) == draws
    assert (weights >= 0).all()
    for draw in np.split(weights, np.cumsum(counts)[:-1]):
        assert draw.sum() == pytest.approx(1, abs=1e-10)
        assert draw[-1] >= leftover * (1 - 1e-12)


@pytest.mark.parametrize(
    ("alpha", "discount", "largest"), [(1, 0, 0.624330), (5, 0, 0.297288), (1, 0.25, None)]
)
def test_weights_have_the_stick_breaking_law(alpha, discount, largest):
    process = {"alpha": alpha, "discount": discount}
    arrays = sdpcore.run(request(grid(1), process, draws=5000, leftover=1e-4)).arrays
    weights, starts = arrays["weights"], arrays["offsets"][:-1]
    assert near(np.add.reduceat(weights**2, starts), (1 - discount) / (1 + alpha))
    if largest:
        assert near(np.maximum.reduceat(weights, starts), largest)
        assert near(np.diff(arrays["offsets"]), 1 + alpha * math.log(1e4))


def test_a_realisation_has_the_kernels_covariance_and_a_mean_field_has_less():
    mean, kernel = np.arange(4.0), MATERN | {"variance": 9}
    arrays = sdpcore.run(request(process={"mean": mean, "kernel": kernel}, draws=5000, realisations=2)).arrays
    covariance, pairs = field_of(grid(4), kernel).covariance, arrays["realisations"]
    assert near(squares(arrays["atoms"] - mean), covariance)
    assert near(squares(pairs[:, 0] - mean), covariance)
    assert near(squares(arrays["mean_fields"] - mean), covariance / 3)
    assert not near(squares(arrays["mean_fields"] - mean), covariance)
    assert near((pairs[:, 0] == pairs[:, 1]).all(axis=1), 1 / 3)


def test_arrays_fit_together_across_chunks_and_when_cut_short():
    job = Run(sdpcore.parse(request(grid(300, 300), {"kernel": family("white")}, draws=4, realisations=3)))
    stages = []
    while task := job.take():
        job.give(task, execute(task))
        stages.append(job.arrays())
    whole = stages[-1]
    assert (job.result().samples, job.result().converged) == (4, True)
    assert 0 < len(stages[1]["mean_fields"]) < 4
    for name, early in stages[1].items():
        assert np.array_equal(early, whole[name][: len(early)])
    for draw, rows in enumerate(map(slice, whole["offsets"][:-1], whole["offsets"][1:])):
        atoms = whole["atoms"][rows]
        np.testing.assert_allclose(whole["mean_fields"][draw], whole["weights"][rows] @ atoms, atol=1e-12)
        assert all((atoms == field).all(axis=1).any() for field in whole["realisations"][draw])


@pytest.mark.parametrize("alpha", [1e-6, 1e-4, 1e4])
def test_extreme_alphas_give_weights_that_sum_to_one(alpha):
    arrays = sdpcore.run(request(process={"alpha": alpha}, draws=5)).arrays
    np.testing.assert_allclose(np.add.reduceat(arrays["weights"], arrays["offsets"][:-1]), 1)
    assert arrays["realisations"].shape == (5, 0, 4)


def test_each_site_keeps_its_own_variance_however_small():
    variances = np.array([1e-100, 1, 0, 1e100])
    result = sdpcore.run(request(process={"kernel": family("matrix", values=np.diag(variances))}, draws=100))
    assert near(result.arrays["atoms"] ** 2 / np.where(variances, variances, 1), variances > 0)


def test_brownian_atoms_start_at_exactly_their_mean():
    result = sdpcore.run(request(grid(20_000), {"kernel": family("brownian"), "mean": 2}))
    assert (result.arrays["atoms"][:, 0] == 2).all()


def test_a_sweep_shares_its_random_numbers():
    arrays = sdpcore.run(
        request(grid(50), draws=3, sweep={"process.kernel.lengthscale": [0.2, 0.201]})
    ).arrays
    assert np.array_equal(arrays["weights_0"], arrays["weights_1"])
    assert 0 < abs(arrays["atoms_0"] - arrays["atoms_1"]).max() < 0.05


def test_a_tolerance_is_said_to_have_no_effect():
    assert "draws" in sdpcore.run(request(samples=10)).warnings[0]


@pytest.mark.parametrize(
    ("given", "path"),
    [
        (request(draws=10**8), "draws"),
        (request(realisations=10**9), "realisations"),
        (request(process={"discount": 0.9}), "process.discount"),
        (request(grid(512, 512), {"alpha": 1000}), "process.alpha"),
        (request(outputs=["atoms"]), "outputs"),
    ],
)
def test_too_much_is_refused_by_name(given, path):
    with pytest.raises(sdpcore.RequestError) as caught:
        sdpcore.parse(given)
    assert [problem.path for problem in caught.value.problems] == [path]
