"""One way of truncating, as the law of its error.

Given the weights, e has the law of R (a mean + q Z). R is the mass left when dropping begins, whose law is
known. a and q^2 are the sum and the sum of squares of the dropped weights over R, and are independent of it.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from sdpcore.arrays import Array, Json
from sdpcore.experiments.truncation import shapes
from sdpcore.experiments.truncation.request import MAX_LEVEL, Remainder, Truncation
from sdpcore.measures.leftover import Leftover
from sdpcore.measures.weights import Sticks

ONE = Leftover(Sticks(1.0), 0)

_whole = lru_cache(maxsize=2048)(shapes.whole)


@dataclass(frozen=True)
class Cut:
    scale: Leftover
    shape: shapes.Shape
    remainder: Remainder

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.shape, shapes.Fixed)

    @property
    def is_empty(self) -> bool:
        """No mass is dropped, so there is no error."""
        return self.shape.expected.mass == 0

    def coefficients(self, mass: Array, energy: Array) -> tuple[Array, Array]:
        """a and q. The last atom takes the mass with it, so the mean cancels and its own noise is added."""
        if self.remainder == "last_atom":
            return np.zeros_like(mass), np.sqrt(energy + mass**2)
        return mass, np.sqrt(energy)

    @property
    def typical(self) -> tuple[float, float]:
        """a and q at the weights' means, which for fixed weights are a and q themselves."""
        expected = self.shape.expected
        a, q = self.coefficients(np.array(expected.mass), np.array(expected.energy))
        return float(a), float(q)

    @property
    def leftover_mass(self) -> float:
        return self.scale.moment(1) * self.shape.expected.mass

    @property
    def leftover_energy(self) -> float:
        expected = self.shape.expected
        moved = expected.squared_mass if self.remainder == "last_atom" else 0
        return self.scale.moment(2) * (expected.energy + moved)

    def miss_probability(self, draws: int) -> float:
        if not self.is_fixed:
            return self.scale.miss_probability(draws)
        mass = self.shape.expected.mass
        return 1.0 if mass >= 1 else -math.expm1(draws * math.log1p(-mass))


class Cuts:
    """The cuts that a request's weights allow."""

    def __init__(self, request: Truncation) -> None:
        self.request = request
        self.last_level = len(request.weights) if request.weights else MAX_LEVEL

    @cached_property
    def asked(self) -> list[tuple[Json, Cut]]:
        """Those that the request names, each with its rows' `at`."""
        if self.request.removed:
            return [({}, Cut(*self._without(sorted(self.request.removed)), self.request.remainder))]
        return [({"level": n}, self.at(n, self.request.remainder)) for n in self.request.levels or ()]

    def at(self, level: int, remainder: Remainder) -> Cut:
        if self.request.weights:
            mass, energy = self._dropped[:, min(level, self.last_level)].tolist()
            return Cut(ONE, shapes.Fixed(mass, energy), remainder)
        sticks = Sticks.of(self.request.process)
        return Cut(Leftover(sticks, level), _whole(sticks.after(level)), remainder)

    def _without(self, removed: list[int]) -> tuple[Leftover, shapes.Shape]:
        if self.request.weights:
            gone = np.array(self.request.weights)[np.array(removed) - 1]
            return ONE, shapes.Fixed(float(gone.sum()), float(gone @ gone))
        sticks, kept = Sticks.of(self.request.process), removed[0] - 1
        return Leftover(sticks, kept), shapes.Broken(sticks.after(kept), tuple(n - kept for n in removed))

    @cached_property
    def _dropped(self) -> Array:
        """The fixed weights' sum and sum of squares past each level, added from the small end."""
        weights = np.append(self.request.weights or [], 0.0)
        return np.cumsum([weights[::-1], weights[::-1] ** 2], axis=1)[:, ::-1]
