"""Each row's value in one replicate, with R integrated out.

Every tail and bound is P(R X > t) for some X, since exp(-u^2 / 2) = P(W > u) for a Rayleigh W:

    tail                   X = norm(a mean + q Z)
    centred_tail           X = norm(a mean + q Z) - centre,  where centre = a norm(mean) + q mu
    tail_bound             X = centre + q sigma W
    centred_bound          X = q sigma W
    printed_squared_bound  X = q sigma W / sqrt(2)
    printed_bound          the same, with sqrt(t) for t
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdpcore.arrays import Array
from sdpcore.experiments.truncation.cuts import Cut
from sdpcore.experiments.truncation.request import TAILS
from sdpcore.experiments.truncation.sampler import Draws

CENTRED = ("centred_tail", "tail_bound")  # the rows that use mu
LATTICE, LATTICE_SD = 4, 2.5


@dataclass(frozen=True)
class Item:
    """One row of one cut, at each of some thresholds."""

    name: str
    cut: Cut
    thresholds: tuple[float, ...] = ()


def bound_given_weights(name: str, centre: Array | float, spread: Array | float, thresholds: Array) -> Array:
    """A bound where R is 1, for `spread` = q sigma."""
    gap = np.maximum(_bound_thresholds(name, thresholds) - (centre if name == "tail_bound" else 0), 0)
    with np.errstate(over="ignore"):
        return np.exp(-((gap / np.maximum(spread, 1e-300)) ** 2) / 2)


def _bound_thresholds(name: str, thresholds: Array) -> Array:
    if name == "printed_bound":
        return np.sqrt(2 * thresholds)
    return thresholds * (math.sqrt(2) if name == "printed_squared_bound" else 1)


class Integrands:
    def __init__(self, draws: Draws, sigma: float) -> None:
        self.draws, self.sigma = draws, sigma

    def values(self, item: Item, mu: float) -> Array:
        """Before weighting, shaped (thresholds, replicates). `mean_error` is over E R."""
        drawn, scale = self.draws.of(item.cut), item.cut.scale
        thresholds = np.array(item.thresholds)[:, None]
        centre = drawn.shift + drawn.root * mu
        if item.name == "mean_error":
            return drawn.size[None]
        if item.name in TAILS:
            size = drawn.size if item.name == "tail" else drawn.size - centre
            return scale.exceeds(_log(size) - np.log(thresholds))
        spread = drawn.root * self.sigma
        if scale.level == 0:
            return bound_given_weights(item.name, centre, spread, thresholds)
        points, weights = self._lattice
        depth = _log(spread * points + (centre if item.name == "tail_bound" else 0))
        logs = np.log(_bound_thresholds(item.name, thresholds))
        return np.array([np.einsum("ki,ki->i", scale.exceeds(depth - log), weights) for log in logs])

    def unit(self, item: Item) -> Array | float:
        """What `values` would be for a certain event. Its weighted mean is 1, so it serves as a control."""
        sampled = item.name not in ("mean_error", *TAILS) and item.cut.scale.level > 0
        return self._lattice[1].sum(axis=0) if sampled else 1.0

    @cached_property
    def _lattice(self) -> tuple[Array, Array]:
        """A randomly shifted rule for W: unbiased, and spread wide, since small bounds come from large W."""
        shifts = self.draws.streams("lattice").random(len(self.draws.field_norm))
        halved = -np.log((np.arange(1, LATTICE + 1)[:, None] - shifts) / LATTICE)
        weights = LATTICE_SD**2 / LATTICE * np.exp((1 - LATTICE_SD**2) * halved)
        return LATTICE_SD * np.sqrt(2 * halved), weights


def _log(values: Array) -> Array:
    return np.log(np.maximum(values, 1e-308))
