"""Exact transport between two discrete measures: the least sum of plan[i, j] costs[i, j] over couplings."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sdpcore.arrays import Array
from sdpcore.measures.transport_costs import ground_costs as ground_costs
from sdpcore.measures.transport_costs import ground_distances as ground_distances
from sdpcore.measures.transport_simplex import simplex

# A flow below this may be only what rounding left of a subtraction.
RESIDUE = 1e-14
# It is taken for that unless it is more than this share of the lighter of its two ends.
LEAST_SHARE = 1e-6
# Costs this many times above any that could matter are lowered, as they take digits from the potentials.
HEADROOM = 1e3
# A least cost above this share of the largest entry has its digits without that care.
WELL_SCALED = 1e-5
UNDERFLOW = 1e-200


class Transport(NamedTuple):
    """An optimum. The potentials satisfy first[i] + second[j] <= costs[i, j], with equality on the plan."""

    cost: float
    plan: Array
    first_potentials: Array
    second_potentials: Array


def solve(first_weights: ArrayLike, second_weights: ArrayLike, costs: ArrayLike) -> Transport:
    """Each side's weights are divided by their sum, and may be 0. Costs are finite, and of any scale."""
    first, second = (np.asarray(weights, float) for weights in (first_weights, second_weights))
    matrix = np.asarray(costs, float)
    if matrix.shape != (len(first), len(second)) or not np.isfinite(matrix).all():
        raise ValueError(
            "costs must be finite, with a row for each first weight and a column for each second"
        )
    if not all(weights.min() >= 0 and 0 < weights.sum() < np.inf for weights in (first, second)):
        raise ValueError("weights must be finite, not negative, and not all 0")
    rows, columns = np.flatnonzero(first), np.flatnonzero(second)
    # Exact sums, so that the same weights in another order stay the same.
    first, second = first / math.fsum(first), second / math.fsum(second)
    if (len(rows), len(columns)) == matrix.shape:
        return _solve_positive(first, second, matrix)
    kept = np.ix_(rows, columns)
    found = _solve_positive(first[rows], second[columns], matrix[kept])
    plan = np.zeros(matrix.shape)
    plan[kept] = found.plan
    second_potentials = (matrix[rows] - found.first_potentials[:, None]).min(axis=0)
    return Transport(found.cost, plan, (matrix - second_potentials).min(axis=1), second_potentials)


def wasserstein(first_weights: Array, second_weights: Array, distances: Array, r: float) -> float:
    """W_r, by the quickest exact route. Each side's weights are positive, and sum to 1."""
    if _is_wide(distances):
        return wasserstein(second_weights, first_weights, distances.T, r)
    unit = distances.max() or 1.0
    costs = np.divide(distances, unit, order="C")
    cost = simplex(first_weights, second_weights, costs if r == 1 else costs**r)[0]
    if cost > WELL_SCALED:
        return float(unit * cost ** (1 / r))
    return wasserstein_plan(first_weights, second_weights, distances, r)[0]


def wasserstein_plan(
    first_weights: ArrayLike, second_weights: ArrayLike, distances: Array, r: float
) -> tuple[float, Array]:
    """W_r and an optimal plan, however far the r-th powers of the distances are out of a float's range."""
    unit = distances.max() or 1.0
    while True:
        cost, plan, _, _ = solve(first_weights, second_weights, (np.minimum(distances, unit) / unit) ** r)
        cap = distances[plan > 0].max() * sum(plan.shape) ** (1 / r)
        if cost > UNDERFLOW or not 0 < cap < unit:
            return float(unit * cost ** (1 / r)), plan
        unit = cap


def _is_wide(costs: Array) -> bool:
    """The simplex is far quicker with the many atoms as its rows."""
    return costs.shape[1] > 4 * len(costs)


def _solve_positive(first: Array, second: Array, costs: Array) -> Transport:
    """No optimum uses an arc dearer than a whole cycle of a feasible plan's arcs, so those are capped."""
    if _is_wide(costs):
        cost, plan, column_potentials, row_potentials = _solve_positive(second, first, costs.T)
        return Transport(cost, plan.T, row_potentials, column_potentials)
    floor = min(costs.min(), 0.0)
    masses, capped = np.concatenate([first, second]), costs - floor
    while True:
        unit = capped.max() or 1.0
        _, parent, flow, potential = simplex(first, second, np.divide(capped, unit, order="C"))
        if ((parent >= 0) & (flow > 0) & (flow < RESIDUE)).any():
            flow = _exact_flows(masses, parent)
        least = np.minimum(RESIDUE, LEAST_SHARE * np.minimum(masses, masses[parent]))
        nodes = np.flatnonzero((parent >= 0) & (flow > least))
        arcs = np.minimum(nodes, parent[nodes]), np.maximum(nodes, parent[nodes]) - len(first)
        cap = capped[arcs].max() * len(masses)
        if not 0 < cap * HEADROOM < unit:
            break
        capped = np.minimum(capped, cap)
    plan = np.zeros(costs.shape)
    plan[arcs] = flow[nodes]
    potential *= unit
    cost = float(flow[nodes] @ costs[arcs])
    return Transport(cost, plan, floor - potential[: len(first)], potential[len(first) :])


def _exact_flows(masses: Array, parent: Array) -> Array:
    """Each arc carries what the nodes below it have over, summed as integers.

    At a high order r, a flow of 1e-17 that should be 0 would add 1e-17^(1/r) of a distance.
    """
    unit = 2**1074  # every float is a whole multiple of 1 over this
    ratios = map(float.as_integer_ratio, masses.tolist())
    surplus = [top * (unit // bottom) for top, bottom in ratios]
    children = np.bincount(parent[parent >= 0], minlength=len(masses))
    leaves = np.flatnonzero(children == 0).tolist()
    for node in leaves:
        if (above := parent[node]) >= 0:
            surplus[above] -= surplus[node]
            children[above] -= 1
            if children[above] == 0:
                leaves.append(above)
    return np.array([max(amount, 0) / unit for amount in surplus])
