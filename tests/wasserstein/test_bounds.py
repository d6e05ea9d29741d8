"""Every construction, whether or not a pilot would choose it, against distances that are known."""

import numpy as np
import pytest
from scipy.linalg import sqrtm

from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein import formulas
from sdpcore.experiments.wasserstein.bounds import bound, clusters, merging
from sdpcore.experiments.wasserstein.bounds.catalogue import BOUNDS, LOWER, UPPER
from sdpcore.measures.ranked import ranked
from tests.wasserstein.cases import matern, setting

K, ROUGH, ONE = matern(0.3), matern(0.1), np.eye(1)
FIELDS = np.random.default_rng(0).multivariate_normal(np.zeros(8), K, 400_000)
BURES = np.sqrt(np.trace(K + ROUGH - 2 * sqrtm(sqrtm(K) @ ROUGH @ sqrtm(K))) / 8)
DIRICHLET, PITMAN_YOR = [(2,), (2,)], [(1, 0.5), (1, 0.5)]
CLOSED = {
    "identical, sup": (setting(DIRICHLET, (K, K), "sup", 1, 1), 0.0),
    "identical with a discount, sup": (setting(PITMAN_YOR, (K, K), "sup", 1, 2), 0.0),
    "identical with a discount, l2": (setting(PITMAN_YOR, (K, K)), 0.0),
    "shift, sup": (setting(DIRICHLET, (K, K), "sup", 3, 2, offset=0.5), 0.5),
    "shift, l2": (setting(DIRICHLET, (K, K), "l2", 1.5, 3, offset=0.5), 0.5),
    "rescaled, sup": (setting(DIRICHLET, (K, K / 4), "sup", 1, 1), abs(FIELDS).max(axis=1).mean() / 2),
    "rescaled, l1": (setting(PITMAN_YOR, (K / 4, K), "l1", 1, 1), np.sqrt(2 / np.pi) / 2),
    "rescaled, third order": (setting(DIRICHLET, (ONE, ONE / 4), "l2", 3, 3), (8 / np.pi) ** (1 / 6) / 2),
    "Bures": (setting(DIRICHLET, (ROUGH, K)), BURES),
    # One atom against many: the one-dimensional distance between the mean fields, and the other's spread.
    "point mass": (setting([(1e-6,), (5,)], (ONE, ONE)), 1.088366),
}


def is_defined(name, case):
    if "potential" in name:
        return case.kernels_differ
    if name == "clusters":
        return case.norm != "l1" and min(case.p, case.r) >= 2
    return name != "singular_values" or (case.norm == "l2" and case.r >= 2)


def measured(name, case, spoil=lambda fitted: fitted):
    """The mean of fresh draws, its standard error with room for rounding, and the power of D in question."""
    fitted = spoil(BOUNDS[name](case).trial(Streams(1)).arrays)
    found = BOUNDS[name](case, fitted)
    moments = found.moments(Streams(2), 80 if name in ("rotations", "shared_potentials") else 300).controlled(
        1
    )
    return moments.mean[0], moments.std_error() + 1e-4, found.power


@pytest.fixture(autouse=True)
def short_trials(monkeypatch):
    monkeypatch.setattr(bound, "MOST_TRIAL", 48)


@pytest.mark.parametrize(
    ("name", "title"),
    [
        (name, title)
        for name in UPPER | LOWER
        for title, (case, _) in CLOSED.items()
        if is_defined(name, case)
    ],
)
def test_bound_is_on_its_side_of_a_known_distance(name, title):
    case, distance = CLOSED[title]
    mean, error, power = measured(name, case)
    assert (mean - distance**power) / error * (1 if name in LOWER else -1) < 4.5


@pytest.mark.parametrize("title", CLOSED)
def test_formulas_are_on_their_side_of_a_known_distance(title):
    case, distance = CLOSED[title]
    assert formulas.floor(case, min(case.p, case.r))[0] <= distance * 1.002 + 1e-6
    assert formulas.ceiling(case, max(case.p, case.r, 2))[0] >= distance - 1e-6


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("ranks", "Bures"),
        ("norm_integral", "rescaled, third order"),
        ("clusters", "point mass"),
        ("rotations", "point mass"),
    ],
)
def test_bound_reaches_a_distance_that_it_should(name, title):
    case, distance = CLOSED[title]
    mean, error, power = measured(name, case)
    assert abs(mean - distance**power) < 4.5 * error + 0.01


@pytest.mark.parametrize(
    ("case", "distance"),
    [
        (setting([(12,), (12,)], (K, K)), 0.0),
        (setting([(12,), (12,)], (ROUGH, K)), BURES),
        (setting([(2, 0.7), (2, 0.7)], (ROUGH, K)), BURES),
    ],
)
def test_relaxed_clusters_stay_below_a_known_distance(case, distance):
    mean, error, _ = measured("clusters", case)
    assert (mean - distance**2) / error < 4.5


@pytest.mark.parametrize(("name", "module"), [("clusters", clusters), ("merging", merging)])
def test_clusters_that_cost_too_much_are_caught(monkeypatch, name, module):
    honest = module.relaxed_partition
    monkeypatch.setattr(module, "relaxed_partition", lambda *problem: 1.2 * honest(*problem))
    mean, error, _ = measured(name, setting([(12,), (12,)], (K, K)))
    assert mean / error > 4.5


def test_a_map_that_stretches_is_caught():
    case, distance = CLOSED["rescaled, l1"]
    mean, error, _ = measured("forms", case, lambda fitted: fitted | {"forms": 2.5 * fitted["forms"]})
    assert (mean - distance) / error > 4.5


def test_rotated_noise_is_white_and_is_not_the_first_side_s():
    case, count = setting([(1,), (4,)], (matern(0.5, 2),) * 2), 500
    rotations = BOUNDS["rotations"](case)
    heavy = ranked(Streams(1), case.laws, count).weights[:, 0, :, : rotations.rotated]
    first, second = rotations.noise(Streams(2), heavy, case.white(Streams(3), count, rotations.rotated))
    for noise in (first, second):
        flat = noise[:, :4].reshape(count, -1)
        assert abs(flat.T @ flat / count - np.eye(8)).max() < 4.5 * np.sqrt(2 / count)
    shared = (first[:, :1] * second[:, 1:]).sum(axis=(1, 2))
    assert shared.mean() > 4.5 * shared.std() / np.sqrt(count)
