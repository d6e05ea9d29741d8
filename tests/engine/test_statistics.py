import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdpcore.engine import rows
from sdpcore.engine.moments import Moments
from sdpcore.engine.streams import Streams


@given(st.integers(0, 50), st.integers(0, 2**32))
def test_merged_moments_are_those_of_the_whole(split, seed):
    values = 1e6 + np.random.default_rng(seed).standard_normal((2, 3, 50))
    merged = Moments.of(values[..., :split]) + Moments.of(values[..., split:])
    assert merged.mean == pytest.approx(values.mean(axis=-1), abs=1e-8)
    assert merged[1].error_covariance == pytest.approx(np.cov(values[1]) / 50, abs=1e-9)


def test_controls_give_the_intercept_of_least_squares():
    controls, noise = np.random.default_rng(0).standard_normal((2, 2, 500))
    values = 3 + controls.sum(axis=0) + 0.1 * noise[0]
    # One control is tiny and one is repeated; neither may matter.
    moments = Moments.of([values, controls[0], 1e-20 * controls[1], controls[0]]).controlled(3)
    assert moments.mean[0] == pytest.approx(np.linalg.lstsq(np.c_[np.ones(500), controls.T], values)[0][0])
    assert moments.std_error() == pytest.approx(0.1 / np.sqrt(500), rel=0.15)


def test_streams_differ_by_seed_and_by_name():
    firsts = [Streams(1)("a"), Streams(2)("a"), Streams(1)("b"), Streams(1).under(0)("a"), Streams(1)("a")]
    assert len({rng.random() for rng in firsts}) == 4


@given(st.floats(-0.1, 1.1), st.floats(0, 2), st.floats(1e-13, 0.1))
def test_a_probabilitys_interval_stays_in_range(value, error, unseen):
    row = rows.probability("p", {}, value, error, 1.96, unseen=unseen)
    assert 0 <= row.ci[0] <= row.value <= row.ci[1] <= 1


def test_no_hits_is_not_certainty():
    assert rows.probability("p", {}, 0, 0, 1.96, unseen=0.003).ci == (0, 0.003)


@pytest.mark.parametrize(
    ("gap", "verdict"), [(5.1, "holds"), (4.9, "undecided"), (-4.9, "undecided"), (-5.1, "violated")]
)
def test_a_verdict_needs_five_standard_errors(gap, verdict):
    assert rows.at_most(rows.measured("a", {}, 10, 1, 2), rows.exact("b", {}, 10 + gap)) == verdict


def test_exact_sides_hold_within_rounding():
    assert rows.at_most(rows.exact("a", {}, 1 + 1e-10), rows.exact("b", {}, 1)) == "holds"
    assert rows.at_most(rows.exact("a", {}, 1 + 1e-8), rows.exact("b", {}, 1)) == "violated"
