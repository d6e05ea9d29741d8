"""The experiment as a user meets it."""

import json

import numpy as np
import pytest

import sdpcore
from tests.support import ROOT, agrees
from tests.wasserstein.cases import QUADRATIC, ends, process, request, run

LONG = pytest.mark.long
NOTHING = {"alpha": 1, "kernel": {"family": "matrix", "values": [[0, 0], [0, 0]]}}


@pytest.mark.parametrize(
    ("first", "second", "orders", "ratio"),
    [
        ((1, 0.2), (5, 0.2), {}, 1.37),
        ((2, 0.2), (3, 0.2), {}, 1.45),
        ((2, 0.1), (2, 0.4), {}, 1.26),
        ((1, 0.1), (5, 0.4), {}, 1.47),
        ((1, 0.2), (5, 0.2), QUADRATIC, 1.31),
        ((2, 0.2), (3, 0.2), QUADRATIC, 1.80),
        ((25, 0.2), (50, 0.2), QUADRATIC, 1.85),
        ((25, 0.2), (50, 0.2), {}, 2.35),
        pytest.param((1, 0.1), (5, 0.4), QUADRATIC, 1.15, marks=LONG),
        pytest.param((2, 0.2), (20, 0.2), QUADRATIC, 1.31, marks=LONG),
    ],
)
def test_bracket_is_tight(first, second, orders, ratio):
    result = run(process(*first), process(*second), sites=64, **orders)
    lower, upper = ends(result)
    assert 1 < upper.value / lower.value < 1.05 * ratio
    assert max(lower.half_width, upper.half_width) <= 0.01 * upper.value
    distance = result.estimate("distance")
    assert distance.ci == (lower.ci[0], upper.ci[1])
    assert distance.std_error is None
    assert lower.method != upper.method
    assert "more samples will not narrow it" in result.warnings[0]


@pytest.mark.parametrize("orders", [{}, QUADRATIC, {"norm": "l1", "p": 40, "r": 3}])
def test_a_shift_is_exact_in_every_norm_and_order(orders):
    same = run(process(1, discount=0.5), process(1, discount=0.5), **orders)
    assert (same.estimate("distance").ci, same.samples) == ((0, 0), 0)
    distance = run(process(2, mean=1), process(2, mean=[-2] * 8), **orders).estimate("distance")
    assert distance.exact
    assert distance.value == pytest.approx(3)


def test_one_kernel_by_two_names_is_at_distance_0():
    kernels = (
        {"family": "exponential", "lengthscale": 0.3},
        {"family": "matern", "nu": 0.5, "lengthscale": 0.3},
    )
    assert run(*({"alpha": 2, "kernel": kernel} for kernel in kernels)).estimate("distance").ci == (0, 0)


def test_a_rescaling_is_closed_when_p_and_r_differ():
    """With r = 1 and p = 2, D^2 = E (sum of w |z|)^2 = E S + (1 - E S) 2 / pi."""
    truth = np.sqrt(1 / 2 + 1 / np.pi)
    distance = run(process(1), process(1, variance=4), sites=1, p=2).estimate("distance")
    assert distance.std_error
    assert agrees(distance, truth)
    discounted = (process(0.5, variance=variance, discount=0.25) for variance in (1, 4))
    assert all(agrees(end, truth) for end in ends(run(*discounted, sites=1, p=2, rtol=0.03)))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (process(1e-3), process(1e-3, variance=4)),
        (process(1e-3), {"measures": [{"weights": [1], "atoms": [[0]]}]}),
        (process(5e-4, discount=5e-4), process(5e-4, variance=4, discount=5e-4)),
    ],
)
def test_second_atoms_that_no_draw_had_are_inside_the_interval(first, second):
    """As above, with 1 - E S = 1e-3. Three misses in twelve have a chance of 2% at the nominal level."""
    truth = np.sqrt(1 - 1e-3 * (1 - 2 / np.pi))
    found = [run(first, second, sites=1, p=2, seed=seed).estimate("distance").ci for seed in range(12)]
    assert sum(low <= truth <= high for low, high in found) >= 10


@pytest.mark.parametrize(
    ("first", "second", "most"),
    [(process(1), process(1, 0.2002), 0.002), (process(1e-3), process(2e-3), 0.2)],
)
def test_rounding_does_not_swell_a_small_distance_at_a_high_order(first, second, most):
    assert run(first, second, norm="l2", r=8, samples=200).estimate("distance").ci[1] < most


def test_a_difference_in_rare_second_atoms_is_measured():
    """To first order in alpha, the lighter of two atoms has mass alpha log 2 and moves E |x - y|."""
    distance = run(process(1e-6), process(1e-3), sites=1, rtol=0.05).estimate("distance")
    first_order = 1e-3 * np.log(2) * 2 / np.sqrt(np.pi)
    assert 0.6 * first_order < distance.ci[0] < first_order < distance.ci[1] < 1.4 * first_order


def test_the_sides_may_be_swapped_and_the_units_changed():
    plain = run(process(1), process(3), samples=100)
    assert ends(run(process(3), process(1), samples=100)) == ends(plain)
    scaled = run(process(1, variance=1e-120), process(3, variance=1e-120), samples=100)
    np.testing.assert_allclose(
        scaled.estimate("distance").ci, 1e-60 * np.array(plain.estimate("distance").ci), rtol=1e-3
    )


def test_a_sweep_is_smooth_and_passes_through_0():
    sweep = {"second.kernel.lengthscale": [0.2, 0.3, 0.3003]}
    result = run(process(2), process(2), sweep=sweep, samples=100)
    same, near, next_to = (result.estimate("upper_bound", lengthscale=value) for value in (0.2, 0.3, 0.3003))
    assert same.ci == (0, 0)
    assert 0 < next_to.value - near.value < near.std_error


def test_the_printed_bound_is_violated_by_the_example():
    result = sdpcore.run(json.loads((ROOT / "examples" / "wasserstein_as_printed.json").read_text()))
    assert result.claim("theorem_2_proof_as_printed").verdict == "violated"
    assert result.claim("norm_gap_bound").verdict != "violated"


def test_theorem_rows_match_their_formulas():
    result = run(
        process(1, variance=9), process(3), sites=1, outputs=["norm_gap", "printed_bound"], rtol=0.02
    )
    assert [row.name for row in result.estimates] == ["norm_gap", "printed_bound"]
    assert agrees(result.estimate("norm_gap"), 2 * np.sqrt(2 / np.pi))
    assert agrees(result.estimate("printed_bound"), 9 / 2 - 1 / 4)
    assert not result.claims


def test_the_printed_claim_is_left_out_beyond_the_article_s_setting():
    assert [claim.name for claim in run(process(1), process(1, mean=1)).claims] == ["norm_gap_bound"]


def test_asking_for_the_distance_alone_stops_on_the_bounds():
    alone, whole = (
        run(process(1), process(3), rtol=0.03, **more) for more in ({"outputs": ["distance"]}, {})
    )
    assert alone.converged
    assert alone.estimates == [whole.estimate("distance")]


@pytest.mark.parametrize(
    ("first", "second", "more"),
    [
        (process(1e-12), process(2, 0.5, discount=0.99), {"p": 1.5, "r": 2.5}),
        (process(1), process(1, discount=0.9999), QUADRATIC),
        (process(1, mean=1e100), process(2, 0.5), {"norm": "l1", "p": 3}),
        (process(1, variance=1e100), process(2, 0.5, variance=1e-100), QUADRATIC),
        (process(1), process(2, 0.5), {"p": 100, "r": 100}),
        (process(1), {"measures": [{"weights": [1, 0], "atoms": [[1e50, 0], [0, 0]]}]}, {"p": 100, "r": 20}),
        (NOTHING, process(0.5), {}),
        (NOTHING, NOTHING | {"alpha": 2}, {}),
        pytest.param(process(1e-6), process(100), {}, marks=LONG),
    ],
)
def test_extremes_give_a_bracket_in_strict_json(first, second, more):
    result = run(first, second, sites=2, samples=40, **more)
    json.dumps(result.model_dump(mode="json"), allow_nan=False)
    lower, upper = ends(result)
    assert 0 <= lower.value <= upper.value + 4.5 * (lower.std_error + upper.std_error)


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"second": process(1e4)}, "second.alpha"),
        ({"second": process(200, discount=0.9), "sites": {"grid": [4000]}}, "second.discount"),
        ({"sites": {"grid": [100, 100]}}, "sites"),
        ({"p": 0.5}, "p"),
        ({"first": {"measures": [{"weights": [1], "atoms": [[0] * 8]}] * 1001}}, "first.measures"),
    ],
)
def test_what_is_too_large_is_refused_by_name(fields, path):
    with pytest.raises(sdpcore.RequestError) as refusal:
        sdpcore.parse(request(process(1), process(2)) | fields)
    assert refusal.value.problems[0].path == path
