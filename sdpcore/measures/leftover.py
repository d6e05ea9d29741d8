"""The law of rho, the mass left after some sticks, computed rather than sampled."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import log1p, loggamma

from sdpcore.arrays import Array
from sdpcore.measures.weights import Sticks

SADDLES, NODES = 256, 8193
LEAST_LOG_PROBABILITY = -250.0
_STEP = 0.14  # of the trapezoid rule on the contour, whose error is about exp(-3 / step)
_CONTOUR = np.arange(0, 5.5, _STEP)


def log_moment(sticks: Sticks, level: int | Array, power: float | Array) -> Array:
    """log E rho^s after n sticks, for complex s too.

    The product over sticks telescopes to (alpha / (alpha + s))^n, or with a discount d to
    (alpha + s)_nd / (alpha)_nd x (alpha / d)_n / ((alpha + s) / d)_n, in rising factorials.
    """
    alpha, discount = sticks.alpha, sticks.discount
    if discount < 1e-18:
        return -level * log1p(power / alpha)
    return (
        _log_rising(alpha + power, level * discount)
        - _log_rising(alpha, level * discount)
        + _log_rising(alpha / discount, level)
        - _log_rising((alpha + power) / discount, level)
    )


def _log_rising(start: float | Array, steps: float | Array) -> Array:
    """log Gamma(start + steps) / Gamma(start), by Stirling's series where the difference would cancel."""
    end = np.asarray(start + steps)
    with np.errstate(all="ignore"):
        series = (end - 0.5) * log1p(steps / start) + steps * (np.log(start) - 1) + (1 / end - 1 / start) / 12
    return np.where(np.minimum(np.abs(end), np.abs(start)) > 1e3, series, loggamma(end) - loggamma(start))


@dataclass(frozen=True)
class Leftover:
    """rho after `level` sticks. With no sticks it is 1."""

    sticks: Sticks
    level: int

    def moment(self, power: float) -> float:
        return float(np.exp(log_moment(self.sticks, self.level, power))) if self.level else 1.0

    def exceeds(self, depth: Array) -> Array:
        """P(rho > exp(-depth)), to a relative 1e-5 down to 1e-100."""
        if self.level == 0:
            return (depth > 0).astype(float)
        first, step, values, slopes = _table(self.sticks, self.level)
        place = np.log(np.maximum(depth, 1e-300))
        place -= first
        place /= step
        np.minimum(place, NODES - 1, out=place)
        node = np.maximum(place, 0).astype(np.intp)  # below the table the first slope goes on: a power law
        place -= node
        place *= slopes.take(node)
        place += values.take(node)
        # Clipped, since exp is many times slower where it underflows.
        return np.exp(np.maximum(place, -700, out=place), out=place) * (depth > 0)

    def miss_probability(self, draws: int) -> float:
        """1 - E (1 - rho)^T: the chance that rho exceeds the least of T uniforms, by quadrature."""
        if self.level == 0:
            return 1.0
        first, step, values, _ = _table(self.sticks, self.level)
        depth = np.exp(first + step * np.arange(NODES))
        log_kept = np.where(depth > 1, np.log1p(-np.exp(-np.maximum(depth, 1))), np.log(-np.expm1(-depth)))
        integrand = draws * depth * np.exp(values + (draws - 1) * log_kept - depth)
        simpson = step / 3 * (integrand[:-1:2] + 4 * integrand[1::2] + integrand[2::2]).sum()
        return min(float(simpson - math.expm1(draws * log_kept[-1])), 1.0)


@lru_cache(maxsize=512)
def _table(sticks: Sticks, level: int) -> tuple[float, float, Array, Array]:
    """log P(-log rho < x) at even steps of log x: the first log x, the step, the values and their steps."""
    knots, values, slopes = _Inversion(sticks, level).knots()
    grid, step = np.linspace(knots[0], knots[-1], NODES, retstep=True)
    left = np.minimum(np.searchsorted(knots, grid, side="right"), len(knots) - 1) - 1
    width = np.diff(knots)[left]
    t, rise = (grid - knots[left]) / width, np.diff(values)[left]
    bend = (1 - t) * (slopes[left] * width - rise) - t * (slopes[left + 1] * width - rise)
    table = np.minimum(values[left] + t * (rise + (1 - t) * bend), 0)  # cubic Hermite
    table[-1] = 0
    return float(grid[0]), float(step), table, np.append(np.diff(table), 0)


@dataclass(frozen=True)
class _Inversion:
    """P(X < x) for X = -log rho, from its Laplace transform E rho^s.

    The Bromwich integral of exp(s x) E rho^s / s is taken on a hyperbola through its saddle point, where
    nothing cancels, so the accuracy is relative however small the probability. Choosing the saddles and
    reading off their x avoids solving for them.
    """

    sticks: Sticks
    level: int

    def knots(self) -> tuple[Array, Array, Array]:
        """log x, log P(X < x), and the slope of the one against the other."""
        saddle = self._saddles
        x, width = self._shape(saddle)
        contour = saddle[:, None] + width[:, None] * (1j * np.sinh(_CONTOUR) - 0.6 * (np.cosh(_CONTOUR) - 1))
        tangent = width[:, None] * (np.cosh(_CONTOUR) + 0.6j * np.sinh(_CONTOUR))
        exponent = contour * x[:, None] + log_moment(self.sticks, self.level, contour)
        peak = exponent[:, 0].real
        terms = np.exp(exponent - peak[:, None]) * tangent * (_STEP / np.pi)
        terms[:, 0] /= 2
        probability, density = (terms / contour).real.sum(axis=1), terms.real.sum(axis=1)
        return np.log(x), peak + np.log(probability), x * density / probability

    @cached_property
    def _saddles(self) -> Array:
        """From where P(X < x) is a power law or negligible, to where it is 1."""
        alpha, discount = self.sticks.alpha, self.sticks.discount
        trial = np.geomspace(1e7 * (1 + alpha + self.level * discount), 1e-7 * (alpha + discount), 400)
        x, _ = self._shape(trial)
        chernoff = trial * x + log_moment(self.sticks, self.level, trial)
        # P(X > x) <= exp(-s x) E rho^-s, for s below alpha + d.
        powers = (alpha + discount) * np.geomspace(1e-4, 0.9, 24)
        powers = np.where(abs(powers / alpha - 1) < 1e-6, powers / 2, powers)
        beyond = ((36 + log_moment(self.sticks, self.level, -powers + 0j).real) / powers).min()
        first = np.argmax(chernoff > LEAST_LOG_PROBABILITY)
        last = np.argmax(np.append(x[:-1] > beyond, True))
        # Knots are spread evenly in a blend of the two things that bend the curve.
        span = slice(first, last + 1)
        arc = np.sqrt(-np.minimum(chernoff[span], 0)) / 4 + np.log(trial[span]) / 2
        arc = np.cumsum(abs(np.diff(arc, prepend=arc[0])) + 1e-9)
        return np.exp(np.interp(np.linspace(arc[0], arc[-1], SADDLES), arc, np.log(trial[span])))

    def _shape(self, saddle: Array) -> tuple[Array, Array]:
        """The x whose saddle this is, and the integrand's width there, both near enough."""
        step = 0.05 * saddle
        below, at, above = (log_moment(self.sticks, self.level, saddle + k * step) for k in (-1, 0, 1))
        curvature = np.maximum(below - 2 * at + above, 0) / step**2
        return (below - above) / (2 * step) + 1 / saddle, (curvature + saddle**-2.0) ** -0.5
