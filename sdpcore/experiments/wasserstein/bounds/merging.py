"""Penalised k-medians, in any norm: side 0 has fewer atoms, so side 1's must be merged to meet them.

With h(w) = price log(1 + w / knee), D >= E Psi(Q) - E sum of h(P's weights). Psi(Q) is the least, over
partitions of Q's atoms, of the sum over clusters of [the cost of gathering it at one point + h(its mass)].
"""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from sdpcore.arrays import Array, Arrays
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.bounds.bound import Bound
from sdpcore.experiments.wasserstein.bounds.clusters import PRICES_TRIED, mean_log_sum
from sdpcore.experiments.wasserstein.bounds.relaxation import relaxation_seconds, relaxed_partition
from sdpcore.experiments.wasserstein.setting import Draws
from sdpcore.experiments.wasserstein.sizes import atoms, quantum
from sdpcore.measures.transport import ground_distances

# Where side 1 has heavier atoms than this, the median does better. It does so less in `l2`, with no reward.
FINE_ENERGY = {"sup": 0.03, "l1": 0.03, "l2": 0.12}
KNEE, LIGHT = 0.45, 0.1
LOG_PRICES = (-2.5, 0.0)  # the slope of h at 0, with the mean distance between two atoms as 1

Problem = tuple[Array, Array]
"""A measure's weights, and the distances between its atoms."""


class Merging(Bound):
    METHOD = "penalised k-medians"

    @property
    def applies(self) -> bool:
        setting = self.setting
        fine = setting.laws[1].mean_energy < FINE_ENERGY[setting.norm]
        return fine and setting.weights_differ and bool(setting.energies[1])

    @property
    def quanta(self) -> tuple[float, float]:
        return quantum(self.setting.laws[0], 1.0), quantum(self.setting.laws[1], LIGHT)

    @property
    def seconds(self) -> float:
        return super().seconds + relaxation_seconds(atoms(self.setting.laws[1], self.quanta[1]))

    def fit(self, streams: Streams) -> Arrays:
        _, problems = self._draw(streams, self.trial_size // 4)
        unit = self._knee * np.mean([weights @ distances @ weights for weights, distances in problems])
        found = minimize_scalar(
            lambda log_price: -self._values(problems, unit * math.exp(log_price)).mean(),
            bounds=LOG_PRICES,
            options={"maxiter": PRICES_TRIED},
        )
        return {"price": np.array(unit * math.exp(found.x))}

    def sample(self, streams: Streams, count: int) -> Array:
        draws, problems = self._draw(streams, count)
        return draws.table(self._values(problems, float(self.fitted["price"])))

    @property
    def _knee(self) -> float:
        return KNEE * self.setting.laws[1].mean_energy

    def _draw(self, streams: Streams, count: int) -> tuple[Draws, list[Problem]]:
        draws, problems = self.setting.draw(streams, count, self.quanta), []
        for weights, fields in zip(draws.weights[1, 0], draws.atoms[1], strict=True):
            used = fields[weights > 0]
            problems.append((weights[weights > 0], ground_distances(used, used, self.setting.norm)))
        return draws, problems

    def _values(self, problems: list[Problem], price: float) -> Array:
        """Gathering a cluster of mass M costs at least the sum over its pairs of w w' distance / M."""
        least = np.array([relaxed_partition(*problem, price, self._knee) for problem in problems])
        return least - price * mean_log_sum(self.setting.laws[0], self._knee)
