import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sdpcore.fields.noise import box_muller, normals
from sdpcore.fields.norms import norms


def transformed(words):
    words = words.copy()
    box_muller(words)
    return words.view(np.float32).reshape(-1, 2)


def test_normals_have_the_normal_law_and_no_dependence():
    values = normals(np.random.default_rng(1), 100_000, 41).astype(float)
    edges = stats.norm.ppf(
        np.r_[0, 1e-5, 1e-4, 1e-3, np.arange(1, 200) / 200, 1 - 1e-3, 1 - 1e-4, 1 - 1e-5, 1]
    )
    counts = np.histogram(values, edges)[0]
    assert stats.chisquare(counts, np.diff(stats.norm.cdf(edges)) * values.size).pvalue > 1e-4
    for table in (values, values**2):
        with_next_row = np.corrcoef(np.c_[table[1:], table[:-1]].T)
        assert abs(with_next_row - np.eye(82)).max() < 5 / np.sqrt(len(values))


def test_the_polynomials_match_the_exact_transform():
    rng = np.random.default_rng(2)
    radius_bits = np.exp(rng.uniform(0, np.log(0.99 * 2.0**42), 10_000)).astype(np.uint64)
    angle_bits = rng.integers(2**20, size=10_000, dtype=np.uint64)
    radius, angle = np.sqrt(-2 * np.log((radius_bits + 0.5) / 2**42)), (angle_bits + 0.5) * np.pi / 2**21
    expected = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    np.testing.assert_allclose(transformed(radius_bits << 22 | angle_bits), expected, atol=2e-6)


@pytest.mark.parametrize(("level", "tolerance"), [(6, 0.003), (6.5, 0.003), (7, 0.02)])
def test_far_tails_have_the_right_mass(level, tolerance):
    # Every radius that can reach the level, with angles spread evenly.
    radii = np.arange(np.ceil(2**42 * np.exp(-(level**2) / 2)), dtype=np.uint64)
    turns = 2**21 // len(radii)
    angles = (np.arange(len(radii) * turns) * 0.6180339887498949 % 1 * 2**22).astype(np.uint64)
    hits = (transformed(np.repeat(radii, turns) << 22 | angles) > level).sum(axis=0)
    np.testing.assert_allclose(hits / turns / 2**42, stats.norm.sf(level), rtol=tolerance)


def test_the_extreme_words_give_finite_normals():
    assert abs(transformed(np.array([0, 2**64 - 1], np.uint64))).max() == pytest.approx(7.72, abs=0.01)


@given(st.integers(0, 70), st.integers(0, 70))
def test_an_entry_does_not_depend_on_the_shape(count, dimension):
    whole = normals(np.random.default_rng(3), 70, 70)
    assert np.array_equal(normals(np.random.default_rng(3), count, dimension), whole[:count, :dimension])


@pytest.mark.parametrize("dtype", [np.float32, float])
@pytest.mark.parametrize("shape", [(5,), (0, 3), (4, 1), (2, 3, 67), (2, 300_000)])
def test_norms_match_their_definitions(shape, dtype):
    fields = (np.random.default_rng(4).standard_normal(shape) - 1).astype(dtype)[..., ::-1]
    sizes = abs(fields.astype(float))
    for norm, expected in (
        ("sup", sizes.max(-1)),
        ("l2", np.sqrt((sizes**2).mean(-1))),
        ("l1", sizes.mean(-1)),
    ):
        np.testing.assert_allclose(norms(fields, norm), expected, rtol=5e-7, strict=True)
