"""Penalised k-means, for p >= 2 and r >= 2: side 0's few atoms cannot explain all of side 1's spread.

With s the sides' mean energies, g the overlaps, coordinate weights M, a concave h and any t > 0,

    D^2 >= norm(gap in means)^2 + (tr K1 + tr K2) / m - 2 sqrt(s0 s1) sum(g) - t a - b / t,
    a = (1 - s0) sum(g / M),   b = (1 - s1) sum(g M) - E Psi(Q) + E sum of h(P's weights),

where Psi(Q) is the least, over partitions of Q's atoms, of the sum of squares within clusters plus the sum of
h(cluster mass). Here h(w) = price log(1 + w / s1).
"""

import math
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import betainc

from sdpcore.arrays import Array, Arrays
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.bounds.bound import Bound, controlled
from sdpcore.experiments.wasserstein.bounds.partitions import least_partition
from sdpcore.experiments.wasserstein.bounds.relaxation import relaxation_seconds, relaxed_partition
from sdpcore.experiments.wasserstein.sizes import atoms, quantum
from sdpcore.measures.ranked import compress, ranked, thin
from sdpcore.measures.weights import Sticks

NODES = 400
# A search beats the relaxation where side 0's atoms are heavy, and side 1's few enough for it to get far.
HEAVY_ENERGY, MOST_ATOMS = 0.1, 130
FINER = 0.4  # the relaxation can afford more atoms
LOG_PRICES, PRICES_TRIED = (-2.5, 1.2), 7  # the slope of h at 0, with the atoms' variance as 1
TILT = 0.04


class Clusters(Bound):
    METHOD = "penalised k-means"

    @property
    def applies(self) -> bool:
        setting = self.setting
        quadratic = setting.norm != "l1" and min(setting.p, setting.r) >= 2
        return quadratic and setting.weights_differ and bool(setting.overlaps.any())

    @property
    def power(self) -> float:
        return 2.0

    @property
    def seconds(self) -> float:
        points = atoms(self.setting.laws[1], self.quanta[1])
        if not self._searches:
            return 5e-5 + relaxation_seconds(points)
        return 5e-5 + min(NODES, points**2 / 4) * 2e-9 * points**2 + 2e-9 * points**3

    @property
    def quanta(self) -> tuple[float, float]:
        return 0.0, self._coarse_quantum * (1 if self._searches else FINER)

    @property
    def _coarse_quantum(self) -> float:
        law = self.setting.laws[1]
        return quantum(law, min(0.04 + 0.005 / law.mean_energy, 0.35))

    @property
    def _searches(self) -> bool:
        first, second = self.setting.laws
        return first.mean_energy > HEAVY_ENERGY and atoms(second, self._coarse_quantum) <= MOST_ATOMS

    def fit(self, streams: Streams) -> Arrays:
        """With the best t, the bound falls as a b grows."""
        tried = []

        def product(log_price: float) -> float:
            price = math.exp(log_price) * self.setting.laws[1].mean_energy
            a, b, controls = self._terms(streams, self.trial_size // 3, price)
            a, mean = max(a, 1e-12), max(controlled(np.vstack([b, controls]))[0].mean(), 1e-12)
            tried.append((mean, price, math.sqrt(mean / a)))
            return mean

        minimize_scalar(product, bounds=LOG_PRICES, options={"maxiter": PRICES_TRIED})
        _, price, split = min(tried)
        return {"price": np.array(price), "split": np.array(split)}

    def sample(self, streams: Streams, count: int) -> Array:
        setting, split = self.setting, self.fitted["split"]
        a, b, controls = self._terms(streams, count, float(self.fitted["price"]))
        mean_fields = 2 * math.sqrt(setting.laws[0].mean_energy * setting.laws[1].mean_energy)
        whole = np.square(setting.offset, dtype=float).mean() + setting.energies.sum()
        return np.vstack([whole - setting.overlaps.sum() * (mean_fields + split * a + b / split), controls])

    def _terms(self, streams: Streams, count: int, price: float) -> tuple[float, Array, Array]:
        """a, draws of b, and controls, all with sum(g) = sum(g M) = 1."""
        (first, second), overlaps = self.setting.laws, self.setting.overlaps
        shares = overlaps[overlaps > 0] / overlaps.sum()
        variances = shares ** (1 - TILT) / np.sum(shares ** (1 - TILT))
        found = ranked(streams, [second], count)
        weights = compress(thin(streams("thin"), found.weights[:, 0], self.quanta[1]))[0]
        weights = -np.sort(-weights, axis=1)
        points = self.setting.white(streams, *weights.shape)[..., : len(shares)] * np.sqrt(variances)
        lengths = np.vecdot(points, points)
        squared = np.maximum(lengths[..., None] + lengths[:, None] - 2 * points @ points.mT, 0)
        knee = second.mean_energy
        solve = partial(least_partition, nodes=NODES) if self._searches else relaxed_partition
        least = [
            solve(own[:size], distances[:size, :size].copy(), price, knee)
            for own, size, distances in zip(weights, (weights > 0).sum(axis=1), squared, strict=True)
        ]
        a = (1 - first.mean_energy) * np.sum(shares**2 / variances)
        b = 1 - second.mean_energy - np.array(least) + price * mean_log_sum(first, knee)
        return a, b, np.vstack([found.controls, *_pair_controls(weights, squared, variances)])


def mean_log_sum(law: Sticks, knee: float) -> float:
    """E of the sum of log(1 + w / knee) over the weights, which is E log(1 + V_1 / knee) / V_1."""
    edges = np.linspace(0, 1, 4001) ** 2
    middles = (edges[1:] + edges[:-1]) / 2
    masses = np.diff(betainc(1 - law.discount, law.alpha + law.discount, edges))
    return float(masses @ (np.log1p(middles / knee) / middles))


def _pair_controls(weights: Array, squared: Array, variances: Array) -> list[Array]:
    """Sums over pairs of atoms of how close they are, less what a Gaussian pair gives on average."""
    products = weights[..., None] * weights[:, None] * (1 - np.eye(weights.shape[1]))
    harmonic = products / np.maximum(weights[..., None] + weights[:, None], 1e-300)
    closeness = [squared - 2] + [
        np.exp(-rate * squared) - np.prod(1 + 4 * rate * variances) ** -0.5 for rate in (0.7, 2.5)
    ]
    return [np.einsum("ijk,ijk->i", pairs, near) for pairs in (products, harmonic) for near in closeness]
