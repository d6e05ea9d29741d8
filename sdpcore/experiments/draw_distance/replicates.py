"""Pairs of draws and their distances, when at least one side is a process.

With W_l the distance on rung l of the ladder and p_l the chance of getting there, the mean of

    W_0 + sum over the rungs reached of (W_l - W_{l-1}) / p_l

is that of the distance on the top rung, though almost every pair is solved on the lowest alone.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from sdpcore.arrays import Array, Json
from sdpcore.engine.moments import Moments, Tally
from sdpcore.engine.streams import Streams
from sdpcore.experiments.draw_distance.controls import controls
from sdpcore.experiments.draw_distance.ladder import Ladder
from sdpcore.experiments.draw_distance.quantiles import histogram
from sdpcore.experiments.draw_distance.sides import Draws, FiniteSide, sides
from sdpcore.fields.norms import norms
from sdpcore.measures.transport import ground_distances, wasserstein
from sdpcore.models.pair import Pair

NAMES = ("first", "second")
SEPARATIONS = 32  # atoms whose size a pilot keeps from each draw


class Replicates:
    """Distances are in the unit of `frame`."""

    def __init__(self, request: Pair, ladder: Ladder) -> None:
        self.norm, self.r, self.ladder = request.norm, request.r, ladder
        self.frame, first, second = sides(request, ladder.atoms[-1])
        self.sides = first, second

    def pilot(self, streams: Streams, count: int) -> Json:
        """Some distances, and for each side some distances between two independent atoms, sqrt(2) norm(Z)."""
        draws = self._draw(streams, count)
        separations: list[ArrayLike] = [
            [] if each.noise is None else math.sqrt(2) * norms(each.noise[:, :SEPARATIONS], self.norm).ravel()
            for each in draws
        ]
        farthest = max((side.radii.max() for side in self.sides if isinstance(side, FiniteSide)), default=0.0)
        return {
            "unit": self.frame.unit,
            "distances": self._solve(draws)[0],
            "separations": separations,
            "farthest": farthest,
        }

    def batch(self, streams: Streams, count: int, edges: Array | None) -> Tally:
        """`mean` holds the estimator and its controls; the rest serve the quantiles, if `edges` are given."""
        draws = self._draw(streams, count)
        deepest, ground = self._solve(draws)
        estimates = deepest - draws[0].known - draws[1].known
        chances = self.ladder.chances
        tops = (streams("rungs").random((count, 1)) < chances[1:]).sum(axis=1)
        steps: dict[int, list[float]] = {}
        for pair in np.flatnonzero(tops).tolist():
            climbing = draws
            for rung in range(1, tops[pair] + 1):
                climbing = self._deepen(streams.under(pair, rung), climbing, pair if rung == 1 else 0, rung)
                step = self._solve(climbing)[0][0] - deepest[pair]
                deepest[pair] += step
                estimates[pair] += step / chances[rung]
                steps.setdefault(rung, []).append(step**2)
        tally = {"mean": Moments.of(np.vstack([estimates, controls(self.sides, draws, ground)]))}
        if edges is None:
            return tally
        tally |= {f"step{rung}": Moments.of(squares) for rung, squares in steps.items()}
        return tally | {"values": Moments.of(deepest), "histogram": histogram(np.maximum(deepest, 0), edges)}

    def _draw(self, streams: Streams, count: int) -> tuple[Draws, Draws]:
        first, second = (
            side.draw(streams.under(name), count, atoms)
            for name, side, atoms in zip(NAMES, self.sides, self.ladder.atoms[0], strict=True)
        )
        return first, second

    def _deepen(
        self, streams: Streams, draws: tuple[Draws, Draws], pair: int, rung: int
    ) -> tuple[Draws, Draws]:
        first, second = (
            side.deepen(streams.under(name), each, pair, atoms)
            for name, side, each, atoms in zip(NAMES, self.sides, draws, self.ladder.atoms[rung], strict=True)
        )
        return first, second

    def _solve(self, draws: tuple[Draws, Draws]) -> tuple[Array, Array]:
        """W_r for each pair, and the ground distances."""
        first, second = draws
        ground = ground_distances(first.atoms, second.atoms, self.norm)
        problems = zip(first.weights, second.weights, ground, strict=True)
        return np.array([wasserstein(*problem, self.r) for problem in problems]), ground
