"""From thinned measures back to the true ones.

Of two independent versions of a measure, the first chooses (a potential, a tangent) and the second prices the
choice. The price is linear in the second version, so its mean is the true measure's own.
"""

import numpy as np
from numpy.typing import ArrayLike

from sdpcore.arrays import Array
from sdpcore.measures.transport_simplex import simplex

TINY = 1e-30


def least_cost(first: Array, second: Array, costs: Array) -> tuple[float, Array]:
    """The optimum between these weights, some of them 0, and a potential for each column in use."""
    rows, columns = first > 0, second > 0
    used = costs if rows.all() else costs[rows]
    used = used if columns.all() else used[:, columns]
    floor = used.min()
    cost, _, _, potential = simplex(
        first[rows], second[columns], np.subtract(used, floor, dtype=float, order="C")
    )
    return cost + floor, potential[len(used) :]


def cost_from_below(versions: Array, masses: Array, costs: Array) -> tuple[float, float]:
    """The first version's cost to these positive masses, and a number whose mean is at most the true cost."""
    cost, prices = least_cost(versions[0], masses, costs)
    return cost, masses @ prices + versions[1] @ (costs - prices).min(axis=1)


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
