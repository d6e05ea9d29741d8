import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdpcore
from benchmarks.calibration.truncation import STUDIES
from sdpcore.experiments.truncation import cuts, sampler
from sdpcore.experiments.truncation.experiment import TruncationExperiment
from tests.support import MATERN, ROOT, agrees
from tests.truncation.plain import plain_rows

KERNEL = MATERN | {"variance": 2, "nugget": 0.1}
SLOPE = [-1.0, 0.0, 0.5, 2.0]


def request(process, **fields):
    sites = {"grid": [4]}
    return {"kind": "truncation", "sites": sites, "process": {"kernel": KERNEL} | process, "seed": 1} | fields


CASES = {
    "level": request({"alpha": 3}, levels=[4], thresholds=[0.25], data_size=7),
    "level 0": request({"alpha": 0.7}, levels=[0], thresholds=[0.9], norm="l1"),
    "mean": request({"alpha": 3, "mean": SLOPE}, levels=[2], thresholds=[0.5]),
    "mean, l2": request({"alpha": 14, "mean": SLOPE}, levels=[5], thresholds=[0.2], norm="l2"),
    "mean, white l1": request(
        {"alpha": 2, "mean": SLOPE, "kernel": {"family": "white"}}, levels=[1], thresholds=[0.4], norm="l1"
    ),
    "last atom": request({"alpha": 3, "mean": 35}, levels=[4], thresholds=[0.5], remainder="last_atom"),
    "discount": request(
        {"alpha": 1, "discount": 0.5, "mean": 0.3}, levels=[3], thresholds=[0.3], data_size=3
    ),
    "discount, far": request({"alpha": 8, "discount": 0.3}, levels=[20], thresholds=[0.07], norm="l1"),
    "removed": request({"alpha": 3, "mean": SLOPE}, removed=[9, 2, 3], thresholds=[0.5], norm="l1"),
    "removed, discount": request(
        {"alpha": 2, "discount": 0.4}, removed=[1, 4], thresholds=[0.6], remainder="last_atom"
    ),
    "weights": request({"mean": SLOPE}, weights=[0.5, 0.2, 0.3], levels=[1], thresholds=[0.7], data_size=2),
    "weights, removed": request(
        {}, weights=[0.5, 0.2, 0.3], removed=[1], thresholds=[1], remainder="last_atom"
    ),
}


def disagreements(case):
    result = sdpcore.run(case | {"samples": 30_000})
    expected = plain_rows(case)
    assert {row.name for row in result.estimates} == set(expected)
    return [(row, expected[row.name]) for row in result.estimates if not agrees(row, *expected[row.name])]


@pytest.mark.parametrize("name", CASES)
def test_every_row_matches_explicit_atoms(name):
    assert not disagreements(CASES[name])


def test_forgetting_the_last_atoms_noise_is_caught(monkeypatch):
    monkeypatch.setattr(cuts.Cut, "coefficients", lambda self, mass, energy: (0 * mass, np.sqrt(energy)))
    assert disagreements(CASES["last atom"])


def test_a_mixture_that_is_not_the_one_drawn_from_is_caught(monkeypatch):
    draws = sampler.Draws.__init__

    def skewed(self, *args):
        draws(self, *args)
        self._by_shape_tilt[1:] *= 1.5

    monkeypatch.setattr(sampler.Draws, "__init__", skewed)
    assert disagreements(CASES["level"])


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.title)
def test_rows_match_quadrature_however_rare(study):
    result = sdpcore.run(study.request | {"rtol": 0.02, "seed": 1})
    assert result.converged
    for truth in study.truths():
        assert agrees(result.estimate(truth.name, **truth.at), truth.value, 1e-3 * truth.value)


@pytest.mark.parametrize("norm", ["sup", "l2", "l1"])
def test_every_tail_and_bound_reaches_five_percent_near_1e_minus_10(norm):
    for name, threshold in [("tail", 5.4), ("centred_tail", 4.7), ("tail_bound", 6.5), ("printed_bound", 12)]:
        fields = {"levels": [1], "thresholds": [threshold], "outputs": [name], "rtol": 0.05}
        case = request(
            {"alpha": 1, "kernel": MATERN | {"lengthscale": 3}}, norm=norm, max_samples=500_000, **fields
        )
        (row,) = sdpcore.run(case).estimates
        assert 1e-12 < row.value < 1e-8
        assert row.half_width <= 0.05 * row.value


def test_a_rough_pilot_for_mu_leaves_no_bias_in_a_steep_row(monkeypatch):
    monkeypatch.setattr(TruncationExperiment, "_draw_cost", 1.0)  # the small pilot of a very large field
    monkeypatch.setattr(TruncationExperiment, "cost", lambda self: 1e-6)
    fields = {
        "weights": [1],
        "levels": [0],
        "thresholds": [7.5],
        "outputs": ["tail_bound"],
        "samples": 200_000,
    }
    case = request({"kernel": {"family": "white"}}, sites={"grid": [1]}, **fields)
    for seed in range(10):
        row = sdpcore.run(case | {"seed": seed}).estimate("tail_bound")
        assert agrees(row, np.exp(-((7.5 - np.sqrt(2 / np.pi)) ** 2) / 2))


def test_an_impossible_tail_ends_at_once_with_an_interval_that_is_not_a_point():
    result = sdpcore.run(request({"alpha": 1}, levels=[2, 10**9], thresholds=[100]))
    assert result.converged
    assert result.samples < 100_000
    for level in (2, 10**9):
        low, high = result.estimate("tail", level=level).ci
        assert low == 0 < high < 1e-12


def test_a_certain_tail_keeps_an_interval():
    row = sdpcore.run(request({"alpha": 1}, levels=[0], thresholds=[1e-9])).estimate("tail")
    assert 0.98 < row.ci[0] < row.ci[1] == 1


def test_dropping_nothing_is_exactly_zero():
    result = sdpcore.run(request({}, weights=[1, 0], levels=[1, 2, 7], thresholds=[0.1]))
    assert all(row.exact and row.value == 0 for row in result.estimates)
    assert {claim.verdict for claim in result.claims} == {"holds"}


def test_outputs_choose_rows_and_claims():
    result = sdpcore.run(CASES["level"] | {"outputs": ["centred_tail", "centred_bound"], "rtol": 0.1})
    assert [row.name for row in result.estimates] == ["centred_tail", "centred_bound"]
    assert [claim.name for claim in result.claims] == ["centred_bound"]
    assert sdpcore.run(CASES["level"] | {"outputs": ["leftover_mass"]}).samples == 0


@pytest.mark.parametrize("name", ["mean", "last atom", "discount, far", "level 0"])
def test_printed_claims_appear_only_in_the_articles_setting(name):
    result = sdpcore.run(CASES[name] | {"samples": 1000})
    assert {claim.name for claim in result.claims} == {"tail_bound", "centred_bound"}


def test_the_example_refutes_both_printed_bounds_and_no_true_one():
    result = sdpcore.run(json.loads((ROOT / "examples" / "truncation_as_printed.json").read_text()))
    violated = {claim.name for claim in result.claims if claim.verdict == "violated"}
    assert violated == {"theorem_3_as_printed", "borell_tis_as_printed"}


@given(st.floats(-40, 40), st.sampled_from(["sup", "l2", "l1"]))
def test_rescaling_the_field_rescales_the_error(power, norm):
    def rows(c):
        process = {"alpha": 2, "mean": 0.5 * c, "kernel": MATERN | {"variance": c**2}}
        fields = {"levels": [3], "thresholds": [0.4 * c], "outputs": ["mean_error", "tail"], "samples": 2000}
        return sdpcore.run(request(process, norm=norm, **fields)).estimates

    (error, tail), (scaled_error, scaled_tail) = rows(1.0), rows(10**power)
    assert agrees(error, scaled_error.value / 10**power, error.std_error)
    assert agrees(tail, scaled_tail.value, tail.std_error)


@given(
    st.floats(-6, 4),
    st.sampled_from([0, 1e-9, 0.3, 0.99]),
    st.sampled_from([1, 3, 500, 10**9]),
    st.floats(-12, 3),
    st.sampled_from([0, 1e-3, 1e6]),
    st.sampled_from(["sup", "l2", "l1"]),
)
def test_any_setting_gives_ordered_intervals_and_refutes_no_theorem(
    alpha, discount, level, threshold, mean, norm
):
    process = {"alpha": 10**alpha, "discount": discount, "mean": mean}
    fields = {"levels": [0, level], "thresholds": [10**threshold], "norm": norm, "samples": 1000}
    result = sdpcore.run(request(process, **fields))
    for row in result.estimates:
        assert 0 <= row.ci[0] <= row.value <= row.ci[1] <= (np.inf if row.name == "mean_error" else 1 + 1e-9)
    assert all(claim.verdict != "violated" for claim in result.claims if "printed" not in claim.name)


def test_a_field_that_is_always_zero_leaves_only_the_mean():
    zero = {"family": "matrix", "values": np.zeros((4, 4))}
    for norm in ("sup", "l2"):
        result = sdpcore.run(
            request({"alpha": 2, "mean": 2, "kernel": zero}, levels=[1], thresholds=[1], norm=norm)
        )
        assert agrees(result.estimate("tail"), 1 - 0.5**2)  # rho is Beta(2, 1)
        assert agrees(result.estimate("tail_bound"), 1 - 0.5**2)
        assert result.estimate("centred_tail").value == 0


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({}, "levels"),
        ({"levels": [10**9 + 1]}, "levels.0"),
        ({"levels": [1, 1]}, "levels"),
        ({"levels": [0], "remainder": "last_atom"}, "levels"),
        ({"levels": [1], "removed": [2]}, "levels"),
        ({"removed": [0]}, "removed.0"),
        ({"removed": [3], "weights": [0.5, 0.5]}, "removed"),
        ({"levels": [1], "weights": [0.5, 0.6]}, "weights"),
        ({"levels": [1], "thresholds": [0]}, "thresholds.0"),
        ({"levels": [1], "outputs": ["tail"]}, "outputs"),
        ({"risk": 0.1}, "thresholds"),
    ],
)
def test_bad_requests_name_the_field(fields, path):
    with pytest.raises(sdpcore.RequestError) as caught:
        sdpcore.parse(request({"alpha": 1}, **fields))
    assert [problem.path for problem in caught.value.problems] == [path]
