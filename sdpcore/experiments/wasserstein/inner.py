"""From thinned measures back to the true ones.

Of two independent versions of a measure, the first chooses (a potential, a tangent) and the second prices the
choice. The price is linear in the second version, so its mean is the true measure's own.
"""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from sdpcore.arrays import Array
from sdpcore.measures.transport_simplex import simplex

TINY = 1e-100


def least_cost(first: Array, second: Array, costs: Array) -> float:
    """The optimum between these weights, some of which may be 0."""
    rows, columns = first > 0, second > 0
    used = costs if rows.all() else costs[rows]
    used = used if columns.all() else used[:, columns]
    floor = used.min()
    return floor + _optimum(first[rows], second[columns], np.subtract(used, floor, dtype=float, order="C"))[0]


def costs_from_below(versions: Array, masses: Array, costs: Array, ends: Array | None = None) -> Array:
    """For each measure: the first version's cost to it, and a number whose mean is at most the true cost.

    The measures' positive `masses` lie side by side, and stop at `ends`. By default there is one.
    """
    ends = np.array([len(masses)]) if ends is None else ends
    floor, used = float(costs.min()), np.flatnonzero(versions[0])
    raised = np.subtract(costs, floor, dtype=float, order="C")
    return floor + _priced(used, versions[0, used], np.ascontiguousarray(versions[1]), masses, raised, ends)


@njit(cache=True, nogil=True)
def _priced(used: Array, first: Array, second: Array, masses: Array, costs: Array, ends: Array) -> Array:
    """The first version's dual potentials on a measure, extended to the second version's atoms."""
    found, start = np.empty((len(ends), 2)), 0
    for measure, end in enumerate(ends):
        block = np.empty((len(used), end - start))
        for row in range(len(used)):
            for column in range(end - start):
                block[row, column] = costs[used[row], start + column]
        found[measure, 0], prices = _optimum(first, masses[start:end], block)
        total = 0.0
        for column in range(end - start):
            total += masses[start + column] * prices[column]
        for row in range(len(second)):
            least = np.inf
            for column in range(end - start):
                least = min(least, costs[row, start + column] - prices[column])
            total += second[row] * least
        found[measure, 1], start = total, end
    return found


@njit(cache=True, nogil=True)
def _optimum(first: Array, second: Array, costs: Array) -> tuple[float, Array]:
    """The least cost, and the columns' potentials. The simplex is quicker with more rows than columns."""
    if len(first) >= len(second):
        cost, _, _, potential = simplex(first, second, costs)
        return cost, potential[len(first) :]
    cost, _, _, potential = simplex(second, first, costs.T.copy())
    return cost, -potential[: len(second)]


def power_from_below(guess: Array, value: Array, power: float) -> Array:
    """A concave function of `value` that is nowhere above value^power, and touches it near `guess`."""
    if power >= 1:
        return _tangent(guess, value, power)
    knee = np.maximum(guess / 2, TINY)
    return np.minimum(value * knee ** (power - 1), np.maximum(value, knee) ** power)


def power_from_above(guess: Array, value: ArrayLike, power: float) -> Array:
    """A convex, rising function of `value` that is nowhere below value^power, and touches it at `guess`."""
    return np.power(value, power) if power >= 1 else _tangent(np.maximum(guess, TINY), value, power)


def _tangent(point: Array, value: ArrayLike, power: float) -> Array:
    return point ** (power - 1) * (point + power * np.subtract(value, point))
