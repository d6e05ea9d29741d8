"""A process on one side or both: against quadratures, a plain script, and wrong versions of the estimator."""

import json
import math
from dataclasses import replace

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import foldnorm

import sdpcore
from benchmarks.calibration.draw_distance import (
    between_processes,
    mean_field_quantile,
    point,
    process,
    request,
    to_the_origin,
)
from sdpcore.engine.moments import Moments
from sdpcore.engine.streams import Streams
from sdpcore.experiments.draw_distance.ladder import Ladder, ladder
from sdpcore.experiments.draw_distance.quantiles import bin_edges, histogram, quantile
from sdpcore.experiments.draw_distance.replicates import Replicates
from sdpcore.experiments.draw_distance.rows import leftover_reach, mean_row
from sdpcore.fields.kernels import covariance
from tests.support import MATERN, agrees


def run(first, second, **more):
    return sdpcore.run(request(first, second, seed=1, **more))


def mean(first, second, **more):
    return run(first, second, **more).estimate("mean_distance")


def on_ladder(asked, rungs, count):
    """The mean by the estimator itself, with the rungs chosen here."""
    replicates = Replicates(sdpcore.parse(asked), rungs)
    tally = replicates.batch(Streams(1), count, None)
    return mean_row({"reach": 0.0, "unit": replicates.frame.unit}, tally, 1, 0.95)


@pytest.mark.parametrize(("first", "second", "discount"), [(1, 3, 0), (1e-6, 20, 0), (0.5, 0.2, 0.5)])
def test_mean_is_the_quadrature(first, second, discount):
    row = mean(
        process(first, discount=discount),
        process(second, discount=discount),
        samples=300 if discount else 5000,
    )
    # At a tiny alpha a draw is one atom, and E W_1 is the mean gap between two normals.
    assert agrees(row, between_processes(first, second, discount) if first > 1e-3 else 2 / math.sqrt(math.pi))


@pytest.mark.parametrize("r", [2, 4, 30])
def test_any_order_is_the_quadrature(r):
    assert agrees(mean(process(1), point(0), r=r, samples=5000), to_the_origin(r))


def test_quantiles_are_the_quadrature():
    result = run(point(20), process(1), outputs=["quantile"], rtol=0.001)
    assert result.converged
    assert all(agrees(row, 20 + mean_field_quantile(row.at["q"])) for row in result.estimates)


@pytest.mark.parametrize(
    ("norm", "metric", "unit", "r"), [("l1", "cityblock", 5, 1), ("sup", "chebyshev", 1, 2.5)]
)
def test_a_process_against_a_finite_law_is_the_plain_script(norm, metric, unit, r):
    rng, sites = np.random.default_rng(0), {"grid": [5]}
    measures = [
        {"weights": rng.dirichlet(np.ones(size)), "atoms": rng.normal(size=(size, 5))} for size in (2, 6)
    ]
    drawn = process(2, kernel=MATERN | {"variance": 3}, discount=0.1, mean=[0, 1, 2, 1, 0])
    result = run(
        {"measures": measures, "probabilities": [0.3, 0.7]}, drawn, sites=sites, norm=norm, r=r, rtol=0.003
    )

    factor = np.linalg.cholesky(
        covariance(sdpcore.Kernel(**drawn["kernel"]), sdpcore.Sites(**sites).coordinates())
    )
    plain = []
    for measure in rng.choice(measures, 2000, p=[0.3, 0.7]):
        left = np.r_[1, np.cumprod(rng.beta(2 + 0.1 * np.arange(1, 80), 0.9)), 0]
        atoms = drawn["mean"] + rng.normal(size=(80, 5)) @ factor.T
        costs = (cdist(measure["atoms"], atoms, metric) / unit) ** r
        plain.append(ot.emd2(measure["weights"], -np.diff(left), costs) ** (1 / r))
    assert agrees(result.estimate("mean_distance"), np.mean(plain), np.std(plain) / math.sqrt(len(plain)))
    for row in result.estimates[1:]:
        q = row.at["q"]
        slack = 4.5 * math.sqrt(q * (1 - q) * (1 / len(plain) + 1 / result.samples))
        assert np.mean(np.array(plain) < row.value) == pytest.approx(q, abs=slack)


def test_climbing_removes_the_bias_of_a_coarse_lowest_rung():
    asked, truth = request(process(3), process(3)), between_processes(3, 3)
    rungs = Ladder([(3, 3), (9, 9), (40, 40)], [1, 0.3, 0.1], (0, 0), 0)
    assert agrees(on_ladder(asked, rungs, 6000), truth)
    assert not agrees(on_ladder(asked, replace(rungs, chances=[1]), 6000), truth)


@pytest.mark.parametrize(("r", "norm"), [(1, "sup"), (2, "l2"), (4, "l1")])
def test_the_reach_exceeds_what_the_leftover_does(r, norm):
    drawn = process(1, discount=0.5, kernel=MATERN)
    asked = request(drawn, drawn, sites={"grid": [8]}, r=r, norm=norm)
    coarse, fine = (Ladder([(atoms, atoms)], [1], (0, 0), 0) for atoms in (6, 100))
    cut, full = on_ladder(asked, coarse, 2000), on_ladder(asked, fine, 300)
    separations = Replicates(sdpcore.parse(asked), coarse).pilot(Streams(2), 16)["separations"][0]
    reach = 2 * leftover_reach(cut.value, separations, 3 / 8, r)
    assert 0 < cut.value - full.value < reach / 3


def test_every_control_has_mean_zero_and_they_cut_the_variance():
    first = process(1, kernel=MATERN, discount=0.2, mean=1)
    second = process(4, kernel={"family": "exponential", "lengthscale": 0.5, "variance": 2})
    asked = sdpcore.parse(request(first, second, sites={"grid": [8]}))
    moments = Replicates(asked, ladder(asked)).batch(Streams(1), 8000, None)["mean"]
    errors = np.sqrt(moments.error_covariance.diagonal())
    assert (abs(moments.mean[1:]) < 4.5 * errors[1:]).all()
    assert moments.controlled(len(errors) - 1).std_error() < errors[0] / 2.5


def test_a_rare_and_distant_measure_is_in_the_mean_even_if_never_drawn():
    rare = {"measures": [*point(1)["measures"], *point(1e9)["measures"]], "probabilities": [1 - 1e-8, 1e-8]}
    assert agrees(mean(process(2), rare), foldnorm(1).mean() + 10)


def test_quantiles_tell_distant_modes_apart():
    modes = {"measures": [*point(20)["measures"], *point(1e4)["measures"]], "probabilities": [0.75, 0.25]}
    result = run(process(1), modes, samples=4000)
    for q, truth in [(0.5, 20 + mean_field_quantile(2 / 3)), (0.95, 1e4 + mean_field_quantile(0.8))]:
        row = result.estimate("quantile", q=q)
        assert agrees(row, truth)
        assert row.half_width < 0.01 * truth


@pytest.mark.parametrize("count", [2, 10, 60, 400])
def test_quantile_intervals_cover_at_any_count(count):
    rng, hits = np.random.default_rng(0), 0
    edges = bin_edges(rng.exponential(size=16).tolist(), 20, 1)
    for values in rng.exponential(size=(400, count)):
        _, low, high, _ = quantile(0.95, histogram(values, edges), edges, Moments.of(values), 0.95)
        hits += low <= math.log(20) <= high
    assert hits >= 400 * 0.95 - 3 * math.sqrt(400 * 0.95 * 0.05)


@pytest.mark.parametrize("scale", [1e-100, 1e40])
def test_rescaling_the_fields_rescales_every_row(scale):
    def rows(scale):
        first, second = (
            process(2, kernel=MATERN | {"variance": v * scale**2}, mean=v * scale) for v in (1, 3)
        )
        result = run(first, second, sites={"grid": [8]}, norm="l2", r=3, samples=400)
        return np.array([[row.value, *row.ci] for row in result.estimates]) / scale

    np.testing.assert_allclose(rows(scale), rows(1), rtol=1e-4)


def test_a_huge_common_mean_costs_no_accuracy():
    assert mean(process(1, mean=1e12), process(3, mean=1e12)) == mean(process(1), process(3))


FLAT = {"family": "matrix", "values": [[0]]}


@pytest.mark.parametrize(
    ("first", "second", "more", "truth"),
    [
        (process(1e-12), process(1e-12), {}, 2 / math.sqrt(math.pi)),
        (process(1, kernel=FLAT), process(2, kernel=FLAT), {}, 0),
        (process(1, kernel=FLAT), point(3), {"r": 2}, 3),
        (process(1), process(1, mean=1e100), {"r": 100}, 1e100),
        (process(1, kernel={"family": "white", "variance": 1e-300}), point(1e-100), {"norm": "l2"}, 1e-100),
        (process(1), process(3), {"samples": 2}, between_processes(1, 3)),
        (process(100), point(0), {"samples": 20}, math.sqrt(2 / math.pi)),
    ],
)
def test_extremes_run_to_strict_json(first, second, more, truth):
    result = run(first, second, **more)
    json.dumps(result.model_dump(mode="json"), allow_nan=False)
    assert agrees(result.estimate("mean_distance"), truth)
    assert all(row.ci[0] <= row.value <= row.ci[1] for row in result.estimates)


def test_a_tolerance_that_the_leftover_forbids_ends_early_and_says_so(monkeypatch):
    monkeypatch.setattr("sdpcore.experiments.draw_distance.ladder.MAX_ATOMS", 200)
    result = run(process(1, discount=0.5), point(1), rtol=1e-4)
    assert not result.converged
    assert "more samples will not narrow" in result.warnings[0]
    assert agrees(result.estimate("mean_distance"), foldnorm(1).mean())


@pytest.mark.parametrize(
    ("first", "more", "path"),
    [
        (process(1, discount=0.9), {}, "first.discount"),
        (process(1e4), {}, "first.alpha"),
        (process(100, kernel=MATERN), {"sites": {"grid": [512, 512]}}, "first.alpha"),
        (process(100), {"r": 100}, "r"),
        (process(1), {"r": 0.5}, "r"),
        ({"kernel": MATERN}, {}, "first.alpha"),
        (point(0), {"sites": {"grid": [2]}}, "first.measures.0.atoms.0"),
    ],
)
def test_what_cannot_be_solved_is_refused_by_name(first, more, path):
    with pytest.raises(sdpcore.RequestError) as refusal:
        sdpcore.parse(request(first, process(1), **more))
    assert refusal.value.problems[0].path == path
