"""Requests whose answers were computed independently."""

import pytest

import sdpcore
from tests.support import REFERENCE_CASES, agrees


@pytest.mark.parametrize("case", REFERENCE_CASES, ids=lambda case: case["name"])
def test_reference_case_agrees(case):
    result = sdpcore.run(case["request"] | {"seed": 1})
    assert result.converged
    for expected in case["expect"]:
        row = result.estimate(expected["name"], **expected["at"])
        assert agrees(row, expected["value"], expected["std_error"]), (row, expected)
        if row.name == "distance":
            assert row.ci[1] - row.ci[0] <= expected["value"] / 4
