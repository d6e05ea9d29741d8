import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdpcore
from benchmarks.calibration.mean_field import brownian_l2, markov_sup, root_energy, white_sup
from sdpcore.experiments.mean_field import field_norm, sums
from sdpcore.experiments.mean_field.roots import mean_root_energy
from sdpcore.measures.weights import Sticks
from tests.fields.helpers import family, grid
from tests.support import MATERN, ROOT, agrees


def run(sites=None, kernel=MATERN, process=(), **more):
    process = {"alpha": 2, "kernel": kernel} | dict(process)
    return sdpcore.run(
        {"kind": "mean_field", "sites": sites or grid(16), "process": process, "seed": 1} | more
    )


def verdicts(result):
    return {claim.name: claim.verdict for claim in result.claims}


@pytest.mark.parametrize(("alpha", "discount"), [(0.1, 0), (3, 0), (1, 0.5), (0.01, 0.3), (5, 0.7)])
def test_mean_root_energy_matches_plain_stick_breaking(alpha, discount):
    breaks = np.random.default_rng(0).beta(1 - discount, alpha + discount * np.arange(1, 301), (4000, 300))
    left = np.cumprod(1 - breaks, axis=1)
    energy = breaks[:, 0] ** 2 + ((breaks[:, 1:] * left[:, :-1]) ** 2).sum(axis=1)
    roots = np.sqrt(energy + left[:, -1] ** 2 * (1 - discount) / (1 + alpha + 300 * discount))
    assert abs(mean_root_energy(Sticks(alpha, discount)) - roots.mean()) < 4.5 * roots.std() / 4000**0.5


def test_mean_root_energy_keeps_its_digits_at_the_ends():
    assert mean_root_energy(Sticks(2.0)) == pytest.approx(root_energy(2), rel=1e-8)
    assert 0 < 1 - mean_root_energy(Sticks(1e-6)) < 1e-6
    # E sqrt(S) = sqrt(E S) (1 - Var S / (8 (E S)^2) + ...), and Var S / (E S)^2 is near 2 / alpha.
    assert mean_root_energy(Sticks(1e6)) == pytest.approx((1 - 0.25e-6) / math.sqrt(1 + 1e6), rel=1e-10)


@given(st.floats(-12, 6), st.floats(0, 0.999999))
def test_mean_root_energy_lies_between_the_energy_and_its_root(log_alpha, discount):
    sticks = Sticks(10**log_alpha, discount)
    assert sticks.mean_energy * (1 - 1e-9) <= mean_root_energy(sticks) <= sticks.mean_energy**0.5 * (1 + 1e-9)


@pytest.mark.parametrize(
    ("sites", "kernel", "norm", "truth", "exact"),
    [
        (grid(50), family("white"), "sup", lambda: white_sup(50), False),
        (grid(300, 300), family("white"), "sup", lambda: white_sup(90_000), False),
        (grid(101), family("brownian"), "l2", lambda: brownian_l2(100), True),
        (grid(5001), family("brownian"), "l2", lambda: brownian_l2(5000), False),
        (grid(3), family("brownian"), "l1", lambda: (2 / math.pi) ** 0.5 * (1 + 0.5**0.5) / 3, True),
    ],
)
def test_field_norm_matches_quadrature(sites, kernel, norm, truth, exact):
    row = run(sites, kernel, norm=norm, outputs=["field_norm"]).estimate("field_norm")
    assert row.exact == exact
    assert agrees(row, truth())


def test_the_coarse_level_cuts_the_error_and_keeps_the_value(monkeypatch):
    def estimate(seed):
        result = run(grid(4097), family("exponential", 0.2), outputs=["field_norm"], samples=2000, seed=seed)
        return result.estimate("field_norm")

    with_level = estimate(1)
    monkeypatch.setattr(field_norm, "COARSE_FROM", math.inf)
    without, truth = estimate(2), markov_sup(4097, math.exp(-5 / 4096))
    assert agrees(with_level, truth)
    assert agrees(without, truth)
    assert with_level.std_error < without.std_error / 2


@pytest.mark.parametrize(
    ("alpha", "discount"), [(1e-6, 0), (1e-4, 0), (3, 0), (1e4, 0), (1, 0.5), (1e-6, 0.99)]
)
def test_theorem_1_stands_for_any_weights(alpha, discount):
    result = run(process={"alpha": alpha, "discount": discount}, samples=300)
    assert result.estimate("energy").value == pytest.approx((1 - discount) / (1 + alpha))
    assert agrees(result.estimate("variance_ratio"), 1)
    assert agrees(result.estimate("kurtosis"), 3)
    printed = {} if discount else {"scale_mixture_as_printed": "violated"}
    assert verdicts(result) == {"theorem_1": "consistent"} | printed


def test_atoms_that_are_not_gaussian_refute_theorem_1(monkeypatch):
    monkeypatch.setattr(sums, "normals", lambda rng, *shape: rng.laplace(0, 0.5**0.5, shape))
    result = run(kernel=family("white"), samples=5000)
    assert verdicts(result)["theorem_1"] == "violated"


def test_mean_norm_matches_the_mean_fields_of_whole_measures():
    process = {"alpha": 2, "discount": 0.2, "kernel": MATERN, "mean": 3}
    drawn = sdpcore.run(
        {"kind": "sample", "sites": grid(16), "process": process, "draws": 5000, "leftover": 1e-3, "seed": 2}
    )
    sizes = abs(drawn.arrays["mean_fields"] - 3).max(axis=1)
    assert agrees(run(process=process).estimate("mean_norm"), sizes.mean(), sizes.std() / 5000**0.5)


@pytest.mark.parametrize("norm", ["sup", "l2", "l1"])
@pytest.mark.parametrize("variance", [1e-100, 1e100])
def test_rescaling_the_field_rescales_the_norms(variance, norm):
    plain, scaled = (
        run(kernel=MATERN | {"variance": value}, norm=norm, samples=200) for value in (1, variance)
    )
    for name, factor in ("mean_norm", variance**0.5), ("kurtosis", 1):
        assert scaled.estimate(name).value / factor == pytest.approx(plain.estimate(name).value, rel=1e-5)


def test_a_field_with_no_variance_has_exact_rows_and_says_what_is_missing():
    result = run(grid(2), family("matrix", values=np.zeros((2, 2))))
    assert result.converged
    assert {row.name: row.value for row in result.estimates} == {
        "energy": 1 / 3,
        "field_norm": 0,
        "mean_norm": 0,
    }
    assert "undefined" in result.warnings[0]


def test_a_claim_appears_only_with_its_rows_and_in_its_setting():
    assert not run(outputs=["field_norm", "kurtosis"], samples=10).claims
    assert list(verdicts(run(outputs=["energy"]))) == ["scale_mixture_as_printed"]
    assert list(verdicts(run(norm="l2", samples=10))) == ["theorem_1"]
    assert list(verdicts(run(process={"mean": 1}, samples=10))) == ["theorem_1"]


def test_the_example_refutes_the_printed_remark():
    result = sdpcore.run(json.loads((ROOT / "examples" / "mean_field.json").read_text()))
    assert verdicts(result) == {"theorem_1": "consistent", "scale_mixture_as_printed": "violated"}
