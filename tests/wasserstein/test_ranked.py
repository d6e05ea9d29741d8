"""Ranked weights have the right law, and thinning keeps their mean."""

import numpy as np
import pytest

from sdpcore.engine.streams import Streams
from sdpcore.measures.ranked import compress, ranked, thin
from sdpcore.measures.weights import Sticks


def errors(values, truth):
    return abs(values.mean(axis=-1) - truth) / (values.std(axis=-1) / np.sqrt(values.shape[-1]))


@pytest.mark.parametrize("partner", [Sticks(3), Sticks(1, 0.2)], ids=["gamma process", "sorted sticks"])
@pytest.mark.parametrize(("alpha", "largest"), [(0.5, 0.757823), (1, 0.624330), (5, 0.297288)])
def test_largest_weight_has_the_known_mean(alpha, largest, partner):
    weights = ranked(Streams(1), [Sticks(alpha), partner], 3000).weights[0, 0]
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert errors(weights[:, 0], largest) < 4.5
    assert errors(weights[:, 0], 1.1 * largest) > 4.5


@pytest.mark.parametrize("law", [Sticks(2), Sticks(1, 0.5), Sticks(0.5, 0.9)])
def test_two_thinned_versions_meet_as_two_draws_from_one_measure(law):
    found = ranked(Streams(2), [law, Sticks(4)], 2000)
    first, second = compress(thin(np.random.default_rng(0), found.weights, 0.05))[0]
    np.testing.assert_allclose(first.sum(axis=1), 1)
    assert errors(np.vecdot(first, second), law.mean_energy) < 4.5
    assert np.vecdot(first, first).mean() > np.vecdot(first, second).mean()
    assert errors(found.controls, 0).max() < 4.5


def test_thinning_keeps_each_weight_on_average():
    weights = ranked(Streams(3), [Sticks(2), Sticks(3)], 1).weights[:, 0]
    thinned = thin(np.random.default_rng(0), np.repeat(weights, 20000, axis=1), 0.04, kept=2)
    np.testing.assert_allclose(thinned.mean(axis=1), weights[:, 0], atol=4.5 * 0.02 / np.sqrt(20000))
    assert compress(thinned).shape[-1] < weights.shape[-1] / 4


def test_equal_laws_get_equal_weights():
    first, second = thin(np.random.default_rng(0), ranked(Streams(4), [Sticks(1, 0.5)] * 2, 20).weights, 0.01)
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("laws", [(Sticks(1e-6), Sticks(1e-3)), (Sticks(1e-6, 1e-6), Sticks(1e-3))])
def test_a_rare_second_atom_is_seen(laws):
    found = ranked(Streams(5), laws, 2000)
    for law, (first, second) in zip(laws, found.weights, strict=True):
        assert errors(found.likelihood * (1 - np.vecdot(first, second)), 1 - law.mean_energy) < 4.5
