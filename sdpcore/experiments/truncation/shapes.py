"""The dropped weights, divided by the mass that was left when dropping began.

Only their sum and their sum of squares matter. Both are drawn with tilts that make them large, since
that is one way for a large error to come about. Tilt 0 is the true law.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import betaln, roots_genlaguerre

from sdpcore.arrays import Array
from sdpcore.engine.streams import Streams
from sdpcore.measures.leftover import log_moment
from sdpcore.measures.weights import Sticks, log_gamma

POWERS = np.array([4.0, 9.0, 16.0, 28.0])  # tilts that enlarge one weight, by favouring this power of it
SHIFTS = np.array([2.0, 4.0, 6.0])  # tilts that enlarge them all, by about this many sds of the total
TILTS = 1 + len(POWERS) + len(SHIFTS)

JUMPS_FROM = 12.0  # the alpha from which the Gauss rule is exact to rounding, and cheaper than sticks
JUMP_SIZES = 32
UNDRAWN_SHARE = 1e-4  # of the energy's variance that is left to a law with the right mean and variance


class Drawn(NamedTuple):
    mass: Array
    energy: Array
    ratios: Array
    """Each tilt's density over the true one, shaped (tilts, replicates)."""


class Expected(NamedTuple):
    mass: float
    squared_mass: float
    energy: float


class Shape(Protocol):
    @property
    def expected(self) -> Expected: ...

    @property
    def seconds(self) -> float:
        """Roughly what a draw takes."""

    def draw(self, streams: Streams, tilt: Array) -> Drawn:
        """One draw from each of these tilts."""


def whole(sticks: Sticks) -> Shape:
    """All the weights of a law."""
    if sticks.alpha >= JUMPS_FROM:
        return Jumps(sticks)
    counts = np.arange(1, 400)
    spread = _energy_variance(sticks.alpha + counts * sticks.discount, sticks.discount)
    share = np.exp(log_moment(sticks, counts, 4.0)) * spread / _energy_variance(sticks.alpha, sticks.discount)
    count = max(int(np.argmax(np.append(share[:-1], 0) < UNDRAWN_SHARE)) + 1, 3)
    return Broken(sticks, tuple(range(1, count + 1)), with_rest=True)


def _energy_variance(alpha: float | Array, discount: float) -> float | Array:
    return 2 * (1 - discount) * (alpha + discount) / ((1 + alpha) ** 2 * (2 + alpha) * (3 + alpha))


@dataclass(frozen=True)
class Fixed:
    """Weights that the request gave."""

    mass: float
    energy: float
    seconds = 0.0

    @property
    def expected(self) -> Expected:
        return Expected(self.mass, self.mass**2, self.energy)

    def draw(self, streams: Streams, tilt: Array) -> Drawn:
        ones = np.ones(len(tilt))
        return Drawn(self.mass * ones, self.energy * ones, np.ones((TILTS, len(tilt))))


@dataclass(frozen=True)
class Broken:
    """The sticks at `places` (the first is 1) and, `with_rest`, all those after the last."""

    sticks: Sticks
    places: tuple[int, ...]
    with_rest: bool = False

    @cached_property
    def expected(self) -> Expected:
        if self.with_rest:
            return Expected(1.0, 1.0, self.sticks.mean_energy)
        # Backwards through A = V + (1 - V) G A', where G is what the sticks in between leave.
        a, mass, squared, energy = 1 - self.sticks.discount, 0.0, 0.0, 0.0
        for place, gap, b in reversed(list(zip(self.places, self._gaps, self._second, strict=True))):
            once, twice = np.exp(log_moment(self.sticks.after(place), gap, np.array([1.0, 2.0])))
            pair = (a + b) * (a + b + 1)
            own, onward = a * (a + 1) / pair, b * (b + 1) / pair * twice
            squared = own + 2 * a * b / pair * once * mass + onward * squared
            mass, energy = (a + b * once * mass) / (a + b), own + onward * energy
        return Expected(mass, squared, energy)

    @property
    def seconds(self) -> float:
        return 1.2e-7 * self.places[-1] if self.sticks.discount else 4e-8 * len(self.places)

    def draw(self, streams: Streams, tilt: Array) -> Drawn:
        rng, count = streams("sticks"), len(tilt)
        first, second = 1 - self.sticks.discount, self._second[:, None]
        single, joint = (tilt >= 1) & (tilt <= len(POWERS)), tilt > len(POWERS)
        shrink = np.where(joint, self._shrinks[np.maximum(tilt - 1 - len(POWERS), 0)], 1.0)
        kept = _log_remainders(rng, first, second / shrink)
        chosen = np.searchsorted(np.cumsum(self._odds)[:-1], streams("place").random(count)[single])
        kept[chosen, single] = _log_remainders(rng, first + POWERS[tilt[single] - 1], self._second[chosen])
        broken = -np.expm1(kept)

        left = np.exp(np.cumsum(kept + self._between(streams("gaps"), count), axis=0))
        weights = broken.copy()
        weights[1:] *= left[:-1]
        mass, energy = weights.sum(axis=0), np.einsum("ji,ji->i", weights, weights)
        if self.with_rest:
            mass, energy = np.ones(count), energy + left[-1] ** 2 * self._rest(streams("rest"), count)
        return Drawn(mass, energy, self._ratios(broken, kept))

    def _ratios(self, broken: Array, kept: Array) -> Array:
        first, second = 1 - self.sticks.discount, self._second
        base = betaln(first, second)
        log_broken = np.log(np.maximum(broken, 1e-10))
        single = [
            (self._odds * np.exp(base - betaln(first + power, second))) @ np.exp(power * log_broken)
            for power in POWERS
        ]
        total = second @ kept
        joint = [
            np.exp(np.minimum((base - betaln(first, second / f)).sum() + (1 / f - 1) * total, 600))
            for f in self._shrinks
        ]
        return np.array([np.ones(len(total)), *single, *joint])

    def _between(self, rng: np.random.Generator, count: int) -> Array | float:
        """The log of what the kept sticks leave, between each place and the next."""
        if not any(self._gaps):
            return 0.0
        if self.sticks.discount == 0:
            return (
                rng.standard_gamma(np.array(self._gaps)[:, None], (len(self._gaps), count))
                / -self.sticks.alpha
            )
        laws = zip(map(self.sticks.after, self.places), self._gaps, strict=True)
        return np.array([law.log_remainders(rng, gap, count).sum(axis=0) for law, gap in laws])

    def _rest(self, rng: np.random.Generator, count: int) -> Array:
        """The later weights' energy, from the beta law with its mean and variance."""
        rest = self.sticks.after(self.places[-1])
        size = (2 + rest.alpha) * (3 + rest.alpha) / 2 - 1
        return rng.beta(
            size * rest.mean_energy, size * (rest.alpha + rest.discount) / (1 + rest.alpha), count
        )

    @cached_property
    def _gaps(self) -> list[int]:
        return [*(np.diff(self.places) - 1).tolist(), 0]

    @cached_property
    def _second(self) -> Array:
        """V_j ~ Beta(1 - d, this)."""
        return self.sticks.alpha + self.sticks.discount * np.array(self.places)

    @cached_property
    def _odds(self) -> Array:
        """Which stick to enlarge: a late one has little left to take."""
        odds = np.exp(log_moment(self.sticks, np.array(self.places) - 1, 3.0))
        return odds / odds.sum()

    @cached_property
    def _shrinks(self) -> Array:
        return (1 + SHIFTS / (3 * math.sqrt(len(self.places) * (1 - self.sticks.discount)))) ** 3


def _log_remainders(rng: np.random.Generator, first: float | Array, second: Array) -> Array:
    """log(1 - V) for V ~ Beta(first, second)."""
    if np.isscalar(first) and first == 1:
        return rng.standard_exponential(second.shape) / -second
    return -np.logaddexp(0, log_gamma(rng, first, second.shape) - log_gamma(rng, second, second.shape))


@dataclass(frozen=True)
class Jumps:
    """All the weights, at a cost that does not grow with alpha.

    They are the jumps, over their sum, of a process with intensity c x^(-1-d) exp(-x), where c is alpha or,
    with a discount, d Gamma(alpha / d) / Gamma(1 - d). Putting the Gauss-Laguerre rule in place of that
    intensity leaves a Poisson count for each of a few sizes, and the first 64 power sums' means unchanged.
    """

    sticks: Sticks
    seconds = 1.5e-6

    @property
    def expected(self) -> Expected:
        return Expected(1.0, 1.0, self.sticks.mean_energy)

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """The sizes, and their rates for each unit of the total's mean."""
        sizes, weights = roots_genlaguerre(JUMP_SIZES, -self.sticks.discount)
        return sizes, weights / weights.sum() / sizes

    def draw(self, streams: Streams, tilt: Array) -> Drawn:
        (sizes, rates), count = self.rule, len(tilt)
        alpha, discount = self.sticks.alpha, max(self.sticks.discount, 1e-18)
        boosts = self._boosts
        tilted = rates * np.exp(boosts)
        total = streams("total").gamma(alpha / discount, discount, count) if self.sticks.discount else alpha
        counts = streams("counts").poisson(tilted[tilt].T * total).astype(float)

        single = slice(1, 1 + len(POWERS))
        favour = sizes ** (1 + POWERS[:, None])
        favour /= (favour * tilted[single]).sum(axis=1, keepdims=True)
        place = streams("place").random(count)
        for number, odds in enumerate(favour * tilted[single], 1):
            counts[np.searchsorted(np.cumsum(odds)[:-1], place[tilt == number]), tilt == number] += 1

        # With the gamma variable integrated out the counts are negative multinomial, which gives these.
        jumps = counts.sum(axis=0)
        added = np.log1p(discount * (np.expm1(boosts) @ rates) / (1 + discount * rates.sum())) / discount
        ratios = np.exp(np.minimum(boosts @ counts - np.outer(added, alpha + discount * jumps), 600))
        ratios[single] *= favour @ counts * (1 + discount * tilted[single].sum(axis=1, keepdims=True))
        ratios[single] /= alpha + discount * (jumps - 1)
        return Drawn(np.ones(count), sizes**2 @ counts / np.maximum(sizes @ counts, sizes[0]) ** 2, ratios)

    @cached_property
    def _boosts(self) -> Array:
        """The log of each tilt's factor on each rate."""
        (sizes, rates), alpha, discount = self.rule, self.sticks.alpha, self.sticks.discount
        # A tilt that adds a large jump shrinks the others to make room, so that the total keeps its law.
        room = (1 + POWERS[:, None]) / alpha
        influence = sizes * (sizes - 2 * (1 - discount))  # of one jump on the energy
        joint = np.outer(SHIFTS, influence) / math.sqrt(alpha * rates @ influence**2)
        single = -room * sizes - discount * np.log1p(room)
        return np.vstack([np.zeros(JUMP_SIZES), single, np.minimum(joint, 0.6 * sizes)])
