import json

import numpy as np
import pytest

import sdpcore
from tests.support import MATERN

REQUEST = {
    "kind": "truncation",
    "sites": {"grid": [2]},
    "process": {"alpha": 2, "kernel": MATERN},
    "levels": [3],
}


def process(**changes):
    return {"process": REQUEST["process"] | changes}


@pytest.mark.parametrize(
    ("changes", "path", "cause"),
    [
        (process(alpha=-1), "process.alpha", "greater than 0"),
        (process(alpha=float("nan")), "process.alpha", "finite"),
        (process(alpha="2"), "process.alpha", "number"),
        (process(alpha=None), "process.alpha", "required"),
        (process(mean=[1, 2, 3]), "process.mean", "2 sites"),
        (process(mean=[1, float("inf")]), "process.mean.1", "finite"),
        (
            process(kernel={"family": "matrix", "values": [[1, 2], [2, 1]]}),
            "process.kernel.values",
            "semi-definite",
        ),
        (
            process(kernel={"family": "matrix", "values": [[1, 0.5], [0, 1]]}),
            "process.kernel.values",
            "symmetric",
        ),
        (process(kernel={"family": "exponential"}), "process.kernel.lengthscale", "needs"),
        (process(kernel={"family": "white", "nu": 1}), "process.kernel.nu", "leave it out"),
        (process(kernel=MATERN | {"lenghtscale": 1}), "process.kernel.lenghtscale", "'lengthscale'"),
        (process(kernel=MATERN | {"lengthscale": [1, 2]}), "process.kernel.lengthscale", "axes"),
        ({"treshold": [1]}, "treshold", "'thresholds'"),
        ({"kind": "truncate"}, "kind", "'truncation'"),
        ({"sites": {"grid": [10**6, 10**6]}}, "sites.grid", "too many"),
        ({"sites": {"grid": [2], "points": [[0]]}}, "sites", "exactly one"),
        ({"sites": {"lonlat": [[40, 120]]}}, "sites.lonlat.0", "longitude first"),
        ({"sites": {"points": [[0], [0, 1]]}}, "sites.points", "same number"),
        ({"sites": "sites.csv"}, "sites", "object"),
        ({"samples": 100, "rtol": 0.1}, "samples", "not both"),
        ({"seed": 2**53}, "seed", "less than"),
        ({"outputs": ["mean_eror"]}, "outputs", "'mean_error'"),
        ({"sweep": {"process.alpha": [1, -1]}}, "process.alpha", "at process.alpha = -1"),
        ({"sweep": {"process.alfa": [1]}}, "process.alfa", "'alpha'"),
        ({"sweep": {"process.alpha.x": [1]}}, "sweep.process.alpha.x", "no field"),
        ({"sweep": {"rtol": [0.1]}}, "sweep.rtol", "cannot be swept"),
        ({"sweep": {"process.alpha": range(1, 100), "process.mean": range(100)}}, "sweep", "split"),
    ],
)
def test_an_error_names_the_field_and_the_cause(changes, path, cause):
    with pytest.raises(sdpcore.RequestError) as caught:
        sdpcore.parse(REQUEST | changes)
    (problem,) = caught.value.problems
    assert problem.path == path
    assert cause in problem.message


def test_every_bad_field_is_listed():
    with pytest.raises(sdpcore.RequestError) as caught:
        sdpcore.parse(REQUEST | process(alpha=0) | {"norm": "l3", "sed": 1})
    assert {problem.path for problem in caught.value.problems} == {"process.alpha", "norm", "sed"}


def test_typed_models_and_arrays_are_the_same_request():
    typed = sdpcore.Truncation(
        sites=sdpcore.Sites(grid=np.array([2])),
        process=sdpcore.Process(alpha=np.int64(2), kernel=sdpcore.Kernel(**MATERN)),
        levels=range(3, 4),
        seed=1,
        samples=1e3,
    )
    assert sdpcore.run(typed) == sdpcore.run(REQUEST | {"seed": 1, "samples": 1000})


def test_the_echo_has_the_defaults_in_force_and_is_strict_json():
    document = sdpcore.run(REQUEST).model_dump(mode="json")
    echo = json.loads(json.dumps(document, allow_nan=False))["request"]
    assert (echo["rtol"], echo["norm"], echo["process"]["kernel"]["variance"]) == (0.01, "sup", 1)
    assert "samples" not in echo
