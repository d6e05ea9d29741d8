import arviz
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from sdpcore.experiments.posterior import diagnostics


@given(st.integers(2, 5), st.integers(20, 400), st.floats(-0.5, 0.99), st.floats(0, 1), st.booleans())
def test_rhat_and_ess_match_arviz(chains, length, memory, offset, whole):
    rng = np.random.default_rng(length)
    draws = lfilter([1], [1, -memory], rng.standard_normal((chains, length))) + offset * rng.random(
        (chains, 1)
    )
    draws = draws.round() if whole else draws
    rhat, bulk = diagnostics.mixing(draws[None])
    assert rhat[0] == pytest.approx(arviz.rhat(draws))
    assert bulk[0] == pytest.approx(arviz.ess(draws, method="bulk"))
    assert diagnostics.mean_ess(draws[None])[0] == pytest.approx(arviz.ess(draws, method="mean"))
    assert diagnostics.tail_ess(draws[None])[0] == pytest.approx(
        arviz.ess(draws, method="tail", prob=(0.05, 0.95))
    )


def test_one_constant_has_no_rhat_and_different_constants_have_not_mixed():
    draws = np.ones((2, 4, 50))
    draws[1, 0] = 2
    rhat, bulk = diagnostics.mixing(draws)
    assert np.isnan(rhat[0])
    assert bulk[0] == 200
    assert 100 < rhat[1] < np.inf
    assert bulk[1] < 10
