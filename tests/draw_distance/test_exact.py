"""Two finite laws, where nothing is sampled."""

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

import sdpcore


def law(rng, sizes, probabilities=None, scale=1.0):
    measures = [
        {"weights": rng.dirichlet(np.ones(size)), "atoms": scale * rng.normal(size=(size, 3))}
        for size in sizes
    ]
    return {"measures": measures, "probabilities": probabilities}


def run(first, second, **more):
    return sdpcore.run(
        {"kind": "draw_distance", "sites": {"grid": [3]}, "first": first, "second": second, **more}
    )


def by_pot(first, second, r=1):
    costs = cdist(first["atoms"], second["atoms"], "chebyshev") ** r
    return ot.emd2(first["weights"], second["weights"], costs) ** (1 / r)


def test_two_measures_give_the_linear_program_and_its_plan():
    first = {"measures": [{"weights": [0.5, 0, 0.5], "atoms": [[0, 0, 0], [9, 9, 9], [4, 4, 4]]}]}
    second = {"measures": [{"weights": [0.25, 0.75], "atoms": [[1, 0, 0], [4, 4, 2]]}]}
    result = run(first, second)
    assert all(row.exact and row.value == 0.25 * 1 + 0.25 * 4 + 0.5 * 2 for row in result.estimates)
    assert result.arrays["plan"].tolist() == [[0.25, 0.25], [0, 0], [0, 0.5]]
    assert result.converged


def test_every_pair_is_solved_and_weighted():
    rng = np.random.default_rng(0)
    first, second = law(rng, [1, 4, 7], [0.02, 0.08, 0.9]), law(rng, [5, 2])
    result = run(first, second, r=3)
    expected = np.array(
        [[by_pot(one, other, 3) for other in second["measures"]] for one in first["measures"]]
    )
    np.testing.assert_allclose(result.arrays["distances"], expected, rtol=1e-10)
    population = np.repeat(expected, [1, 4, 45], axis=0)
    assert result.estimate("mean_distance").value == pytest.approx(population.mean())
    for q in (0.05, 0.5, 0.95):
        assert result.estimate("quantile", q=q).value == pytest.approx(
            np.quantile(population, q, method="inverted_cdf")
        )


def test_work_in_several_chunks_gives_the_same(monkeypatch):
    rng = np.random.default_rng(1)
    laws = law(rng, [3] * 5), law(rng, [2] * 7)
    whole = run(*laws, seed=1)
    monkeypatch.setattr("sdpcore.experiments.draw_distance.experiment.CHUNK_SECONDS", 5e-5)
    assert run(*laws, seed=1) == whole


def test_a_measure_is_at_distance_zero_from_itself():
    same = law(np.random.default_rng(2), [30])
    assert run(same, same, r=50, norm="l2").estimate("mean_distance").value == 0


@pytest.mark.parametrize("scale", [1e-200, 1e99])
def test_the_distance_has_the_units_of_the_atoms(scale):
    def distance(scale):
        rng = np.random.default_rng(3)
        laws = law(rng, [6], scale=scale), law(rng, [4], scale=scale)
        return run(*laws, norm="l2", r=4).estimate("mean_distance").value

    assert distance(scale) / scale == pytest.approx(distance(1))
