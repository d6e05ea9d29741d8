import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdpcore
from sdpcore.experiments.truncation.search import least_level
from tests.support import MATERN

BASE = {
    "kind": "truncation",
    "sites": {"grid": [64]},
    "process": {"alpha": 10, "kernel": MATERN},
    "thresholds": [0.05],
    "risk": 0.01,
    "seed": 1,
}


@pytest.mark.parametrize(
    ("changes", "levels"),
    [({}, [39, 53]), ({"data_size": 89}, [96, 96]), ({"process": BASE["process"] | {"mean": 35}}, [86, 53])],
)
def test_known_levels(changes, levels):
    result = sdpcore.run(BASE | changes)
    assert [row.at["remainder"] for row in result.estimates] == ["dropped", "last_atom"]
    assert [row.ci for row in result.estimates] == [(level, level) for level in levels]


@pytest.mark.parametrize(
    "changes",
    [
        {"process": {"alpha": 1e4, "kernel": MATERN}, "thresholds": [0.001]},
        {"process": {"alpha": 1e-6, "kernel": MATERN}},
        {"process": {"alpha": 2, "discount": 0.3, "kernel": MATERN}, "norm": "l2"},
        {"risk": 1e-9, "thresholds": [1.5]},
        {"risk": 0.9},
        {"weights": [0.5**k for k in range(1, 12)] + [0.5**11]},
    ],
)
def test_the_tail_crosses_the_risk_inside_the_interval(changes):
    request = BASE | changes | {"rtol": 0.03}
    result = sdpcore.run(request)
    assert result.converged
    for row in result.estimates:
        low, high = map(int, row.ci)
        assert row.value == high
        levels = [level for level in (low - 1, high) if level >= (row.at["remainder"] == "last_atom")]
        check = request | {"risk": None, "levels": levels, "remainder": row.at["remainder"], "seed": 2}
        *before, after = sdpcore.run(check | {"outputs": ["tail"]}).estimates
        assert after.value - 4.5 * after.std_error < request["risk"]
        assert all(tail.value + 4.5 * tail.std_error > request["risk"] for tail in before)


def test_data_size_alone_gives_an_exact_level():
    result = sdpcore.run(BASE | {"thresholds": None, "data_size": 89, "levels": [95, 96]})
    assert result.estimate("recommended_level").exact
    assert result.estimate("recommended_level").value == 96
    assert (
        result.estimate("miss_probability", level=95).value
        > 0.01
        > result.estimate("miss_probability", level=96).value
    )


@pytest.mark.parametrize(
    "changes", [{"thresholds": [1e-9]}, {"data_size": 100}, {"thresholds": None, "data_size": 100}]
)
def test_a_risk_that_no_level_meets_gives_no_level(changes):
    result = sdpcore.run(BASE | {"process": {"alpha": 1, "discount": 0.95, "kernel": MATERN}} | changes)
    assert not result.estimates
    assert "no level up to 1,000,000,000" in result.warnings[0]


@given(st.integers(0, 50), st.integers(0, 10**9), st.integers(0, 10**9))
def test_least_level_is_the_first_that_is_enough(first, span, answer):
    last = first + span
    assert least_level(lambda level: level >= answer, first, last) == min(max(answer, first), last + 1)
