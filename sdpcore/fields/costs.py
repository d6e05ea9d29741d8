"""What a way of drawing costs, by formula: a clock would make results depend on the machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sdpcore.arrays import Array

FLOP, NORMAL = 1e-11, 5e-10
"""Seconds for one operation of a float32 matrix product, and for one normal."""
MAX_BYTES = 2**28
TYPICAL_DRAWS = 3000


@dataclass(frozen=True)
class Cost:
    set_up: float
    draw: float
    memory: float

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.set_up + other.set_up, self.draw + other.draw, self.memory + other.memory)

    @property
    def total(self) -> float:
        """The seconds of a typical job, or infinity if it does not fit in memory."""
        return self.set_up + TYPICAL_DRAWS * self.draw if self.memory <= MAX_BYTES else math.inf


def of_blocks(blocks: int, size: int) -> Cost:
    """Of triangular factors of this size."""
    return Cost(
        set_up=blocks * (1e-11 * size**3 + 2e-8 * size**2),
        draw=blocks * (FLOP * size**2 + 2.5 * NORMAL * size),
        memory=4 * blocks * size**2,
    )


def of_torus(points: int, sites: int) -> Cost:
    return Cost(
        4e-8 * points, (NORMAL + 1.3e-10 * math.log2(points + 1)) * points + NORMAL * sites, 16 * points
    )


def of_product(inner: ArrayLike, outer: Sequence[int]) -> Cost:
    """Of a Kronecker product of (inner, outer) matrices; of several, if `inner` has a row for each."""
    ranks = np.atleast_2d(np.asarray(inner, float))
    stored, size = float((ranks * outer).sum()), ranks.prod(axis=1)
    draw, largest = NORMAL * (size.sum() + len(ranks) * math.prod(outer)), 0.0
    for rank, count in zip(ranks.T, outer, strict=True):
        draw += 2 * FLOP * count * size.sum()
        size = size * count / rank
        largest = max(largest, size.max())
    return Cost(2e-8 * stored, float(draw), 4 * max(stored, largest))


def of_gaussians(widths: Array, counts: Sequence[int]) -> Cost:
    """Of squared exponential fields on one lattice, given its widths in the lengthscales of each."""
    factoring = len(widths) * sum(3e-4 + 3e-8 * count**2 + 3e-11 * count**3 for count in counts)
    ranks = np.minimum(2.5 * widths + np.minimum(2 + 12 * np.sqrt(widths), 8), counts)
    return of_product(ranks, counts) + Cost(factoring, 0, 0)


def of_sparse(sites: int, entries_a_site: int) -> Cost:
    entries = sites * entries_a_site
    return Cost(3e-8 * entries, 3e-10 * entries + 4 * NORMAL * sites, 8 * entries)
