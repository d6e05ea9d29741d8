"""Two finite laws: every pair of measures is solved, so the mean and the quantiles are exact."""

import numpy as np

from sdpcore.arrays import Array, Arrays, Json
from sdpcore.experiments.draw_distance.request import QUANTILES, DrawDistance
from sdpcore.measures.transport import ground_distances, wasserstein, wasserstein_plan
from sdpcore.models.laws import FiniteLaw

ROUNDING = 1e-12  # so that 10 chances of 0.005 count as 0.05


class FinitePairs:
    def __init__(self, request: DrawDistance) -> None:
        assert request.finite_laws
        self.request, self.laws = request, request.finite_laws
        atoms = [[np.array(measure.atoms) for measure in law.measures] for law in self.laws]
        # A power of two changes no digit, and keeps the squares of tiny atoms from underflowing.
        self.unit = np.ldexp(1.0, np.frexp(max(abs(each).max() for side in atoms for each in side))[1])
        self.atoms = [[each / self.unit for each in side] for side in atoms]
        self.weights = [[_normalised(measure.weights) for measure in law.measures] for law in self.laws]

    def solve(self, start: int, stop: int) -> Arrays:
        """Those pairs' distances, the second law's measure running fastest; for a lone pair, its plan too."""
        norm, r = self.request.norm, self.request.r
        if all(len(law.measures) == 1 for law in self.laws):
            ground = ground_distances(self.atoms[0][0], self.atoms[1][0], norm)
            distance, plan = wasserstein_plan(self.weights[0][0], self.weights[1][0], ground, r)
            return {"distances": np.array([distance * self.unit]), "plan": plan}
        first, second = (
            [(weights[weights > 0], atoms[weights > 0]) for weights, atoms in zip(*side, strict=True)]
            for side in zip(self.weights, self.atoms, strict=True)
        )
        distances = np.empty(stop - start)
        for pair in range(start, stop):
            (a, x), (b, y) = first[pair // len(second)], second[pair % len(second)]
            distances[pair - start] = wasserstein(a, b, ground_distances(x, y, norm), r)
        return {"distances": distances * self.unit}


def summarise(distances: Array, laws: tuple[FiniteLaw, FiniteLaw]) -> Json:
    """The mean, and for each q the least distance that has at least that chance of not being exceeded."""
    chances = np.outer(*(_normalised(law.probabilities or []) for law in laws)).ravel()
    order = np.argsort(distances)
    ranks = np.searchsorted(np.cumsum(chances[order]), np.array(QUANTILES) - ROUNDING)
    return {"mean": float(chances @ distances), "quantiles": distances[order[ranks]].tolist()}


def _normalised(weights: list[float]) -> Array:
    return np.array(weights) / sum(weights)
