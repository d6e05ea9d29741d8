"""A finite law on one side or on both."""

import numpy as np
import ot
import pytest
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.stats import norm as normal

from tests.support import agrees
from tests.wasserstein.cases import QUADRATIC, ends, process, run


def finite_law(seed, measures, atoms, sites=8):
    rng = np.random.default_rng(seed)
    listed = [
        {"weights": rng.dirichlet(np.ones(atoms)), "atoms": rng.normal(size=(atoms, sites))}
        for _ in range(measures)
    ]
    return {"measures": listed, "probabilities": rng.dirichlet(np.full(measures, 3))}


@pytest.mark.parametrize(("p", "r"), [(1, 1), (2, 1), (1.5, 3)])
def test_two_finite_laws_give_the_nested_program(p, r):
    first, second = finite_law(0, 3, 4), finite_law(1, 5, 2)
    inner = np.array(
        [
            [
                ot.emd2(a["weights"], b["weights"], cdist(a["atoms"], b["atoms"], "chebyshev") ** r)
                for b in second["measures"]
            ]
            for a in first["measures"]
        ]
    ) ** (1 / r)
    result = run(first, second, p=p, r=r)
    distance = result.estimate("distance")
    assert distance.exact
    assert distance.value**p == pytest.approx(
        ot.emd2(first["probabilities"], second["probabilities"], inner**p)
    )
    np.testing.assert_allclose(result.arrays["distances"], inner)
    np.testing.assert_allclose(result.arrays["coupling"].sum(axis=1), first["probabilities"])
    assert result.claim("norm_gap_bound").verdict == "holds"


def test_two_single_measures_give_the_plan():
    first, second = ({"measures": [{"weights": w, "atoms": [[0], [1]]}]} for w in ([0.7, 0.3], [0.4, 0.6]))
    result = run(first, second, sites=1)
    assert result.estimate("distance").value == pytest.approx(0.3)
    np.testing.assert_allclose(result.arrays["plan"], [[0.4, 0.3], [0, 0.3]])


@pytest.mark.parametrize("weights", [{}, {"discount": 0.6}])
def test_a_process_against_one_field_is_at_its_mean_square_distance(weights):
    result = run(
        {"measures": [{"weights": [1], "atoms": [[2.0] * 8]}]}, process(3, mean=0.5, **weights), **QUADRATIC
    )
    assert all(agrees(end, np.hypot(1.5, 1)) for end in ends(result))


@pytest.mark.parametrize(("p", "r"), [(1, 1), (1, 3), (3, 1)])
def test_one_atom_against_points_is_transport_on_the_line(p, r):
    places, chances = [-1.0, 0.2, 2.0], [0.2, 0.5, 0.3]
    edges = normal.ppf(np.cumsum([0, *chances]).clip(0, 1)).clip(-9, 9)
    cells = zip(places, edges[:-1], edges[1:], strict=True)
    cost = sum(quad(lambda x, y=y: abs(x - y) ** p * normal.pdf(x), a, b)[0] for y, a, b in cells)
    points = {"measures": [{"weights": [1], "atoms": [[y]]} for y in places], "probabilities": chances}
    result = run(process(1e-6), points, sites=1, p=p, r=r, rtol=0.03)
    lower, upper = ends(result)
    assert agrees(result.estimate("distance"), cost ** (1 / p))
    assert upper.value < 1.04 * lower.value


@pytest.mark.parametrize(
    ("measures", "weights"), [(4, {}), (4, {"discount": 0.5}), pytest.param(200, {}, marks=pytest.mark.long)]
)
def test_the_bracket_against_a_process_closes(measures, weights):
    result = run(finite_law(2, measures, 3), process(2, **weights))
    lower, upper = ends(result)
    assert upper.value == pytest.approx(lower.value, rel=0.01)
    assert result.converged
    assert not result.warnings


def test_a_rare_measure_that_few_draws_prefer_is_inside_the_interval():
    atoms = [{"weights": [1], "atoms": [[place]]} for place in (0, 30, 1e3)]
    law = {"measures": atoms, "probabilities": [0.999, 0.001, 0]}
    truth = np.sqrt(1.9 - 60 * normal.pdf(normal.isf(0.001)))
    for seed in range(6):
        low, high = (
            run(process(1e-6), law, sites=1, seed=seed, samples=300, **QUADRATIC).estimate("distance").ci
        )
        assert low < truth < high
