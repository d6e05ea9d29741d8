import numpy as np
import pytest

import sdpcore
from sdpcore.kinds import KINDS
from tests.support import MATERN, agrees

PROCESS = {"alpha": 2, "kernel": MATERN}
ONE, TWO = {"process": PROCESS}, {"first": PROCESS, "second": PROCESS}
DATA = np.random.default_rng(0).standard_normal((6, 8)).round(2).tolist()
DISCRETE = {"family": "discrete", "weights": [0.5, 0.5], "atoms": DATA[:2]}
SMALL = {
    "truncation": ONE | {"levels": [3], "thresholds": [0.4], "samples": 2000},
    "wasserstein": TWO | {"samples": 1000},
    "draw_distance": TWO | {"samples": 1000},
    "mean_field": ONE | {"samples": 1000},
    "sample": ONE,
    "posterior": ONE | {"observations": DATA, "noise_variance": 0.5, "learn": [], "samples": 400},
    "contraction": ONE | {"truth": DISCRETE, "noise_variance": 0.5, "sample_sizes": [4, 8], "replicates": 2},
}


def request(kind, **fields):
    return {"kind": kind, "sites": {"grid": [8]}, "seed": 1} | SMALL[kind] | fields


def swept(kind, name):
    return f"{'process' if 'process' in SMALL[kind] else 'second'}.{name}"


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_sweeps_into_one_table(kind):
    key = swept(kind, "kernel.lengthscale")
    result = sdpcore.run(request(kind, sweep={key: [0.3, 0.5]}))
    single = sdpcore.run(request(kind, sweep={key: [0.5]}))
    assert [row.name for row in result.estimates] == 2 * [row.name for row in single.estimates]
    assert all(row.at[key] in (0.3, 0.5) for row in result.estimates + result.claims)
    assert len(result.arrays) == 2 * len(single.arrays)
    assert result.estimates or result.arrays


def test_each_combination_is_the_request_it_stands_for():
    result = sdpcore.run(request("truncation", sweep={"process.alpha": [1, 30], "norm": ["sup", "l2"]}))
    for alpha in (1, 30):
        for norm in ("sup", "l2"):
            alone = sdpcore.run(request("truncation", process=PROCESS | {"alpha": alpha}, norm=norm, seed=2))
            row = alone.estimate("mean_error")
            assert agrees(result.estimate("mean_error", alpha=alpha, norm=norm), row.value, row.std_error)
    assert result.samples == 4 * 2000


@pytest.mark.parametrize("parameter", ["alpha", "kernel.lengthscale"])
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("truncation", "tail"),
        ("mean_field", "mean_norm"),
        ("draw_distance", "mean_distance"),
        ("wasserstein", "upper_bound"),
    ],
)
def test_common_random_numbers_make_curves_smooth(kind, name, parameter):
    """Independent points would have second differences of sqrt(6) standard errors."""
    values = np.linspace(1, 1.02, 8) * (3 if parameter == "alpha" else 0.4)
    result = sdpcore.run(request(kind, sweep={swept(kind, parameter): values}, outputs=[name]))
    curve, errors = np.array([(row.value, row.std_error) for row in result.estimates]).T
    assert np.sqrt(np.mean(np.diff(curve, 2) ** 2)) < 0.4 * np.sqrt(6) * errors.mean()


def test_a_swept_field_need_not_be_given_twice():
    result = sdpcore.run(request("truncation", process={"kernel": MATERN}, sweep={"process.alpha": [1, 3]}))
    assert result.estimate("leftover_mass", alpha=3).value == pytest.approx(0.75**3)
    assert sdpcore.run(result.request) == result
