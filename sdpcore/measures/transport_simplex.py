"""The network simplex for a dense transport problem.

Nodes are the rows, then the columns. A basis is a spanning tree, and each node but the root holds the arc to
its parent. Every arc without flow runs from a row up to its parent, and the choice of the leaving arc keeps it
so (Cunningham's strongly feasible trees). No basis can then repeat, so there is no iteration limit.
"""

import numpy as np
from numba import njit

from sdpcore.arrays import Array
from sdpcore.measures.transport_vector import smaller

# An arc enters only if it gains more than this share of the largest potential, which rounding cannot explain.
TOLERANCE = 1e-13
ARCS_PER_SEARCH = 256
PARENT, CHILD, NEXT, PREVIOUS, DEPTH = range(5)
NONE = -1


@njit(cache=True, nogil=True)
def simplex(supply: Array, demand: Array, costs: Array) -> tuple[float, Array, Array, Array]:
    """The least cost, and each node's parent, flow and potential. Masses are positive, with equal sums.

    An arc's reduced cost is costs[i, j] + potential[i] - potential[rows + j].
    """
    rows, columns = costs.shape
    tree = np.empty((rows + columns, 5), np.int32)
    flow, potential = np.empty(rows + columns), np.empty(rows + columns)
    root = _start(supply, demand, costs, tree, flow)
    tree[root, DEPTH], potential[root] = 0, 0.0
    prices = potential[rows:]
    largest = _refresh(costs, tree, potential, root)
    row, idle, stride = 0, 0, max(ARCS_PER_SEARCH // columns, 1)
    while idle < rows:
        gain, chosen = -TOLERANCE * largest, NONE
        for _ in range(min(stride, rows)):
            reduced = _least(costs[row], prices) + potential[row]
            if reduced < gain:
                gain, chosen = reduced, row
            row = row + 1 if row + 1 < rows else 0
        idle += stride
        if chosen != NONE:
            moved = _pivot(tree, flow, chosen, rows + _cheapest(costs[chosen], prices), rows)
            largest, idle = max(largest, _refresh(costs, tree, potential, moved)), 0
    total = 0.0
    for node in range(rows + columns):
        if node != root:
            parent = tree[node, PARENT]
            total += flow[node] * costs[min(node, parent), max(node, parent) - rows]
    return total, tree[:, PARENT], flow, potential


@njit(inline="always")
def _least(costs: Array, prices: Array) -> float:
    least = 1e308
    for column in range(len(costs)):
        least = smaller(least, costs[column] - prices[column])
    return least


@njit(inline="always")
def _cheapest(costs: Array, prices: Array) -> int:
    least, column = _least(costs, prices), 0
    while costs[column] - prices[column] > least:
        column += 1
    return column


@njit(inline="always")
def _start(supply: Array, demand: Array, costs: Array, tree: Array, flow: Array) -> int:
    """Each row in turn fills its cheapest open columns. Whichever end runs out hangs from the other."""
    rows, columns = costs.shape
    closed = np.empty(columns)
    for node in range(rows + columns):
        tree[node, PARENT] = tree[node, CHILD] = NONE
    for column in range(columns):
        closed[column], flow[rows + column] = 0.0, demand[column]
    still_open, column = columns, 0
    for row in range(rows):
        left = supply[row]
        while True:
            column = _cheapest(costs[row], closed)
            if still_open == 1 or (left < flow[rows + column] and row < rows - 1):
                break
            _hang(tree, rows + column, row)
            left, closed[column], still_open = max(left - flow[rows + column], 0.0), -1e300, still_open - 1
        _hang(tree, row, rows + column)
        flow[row] = left
        flow[rows + column] -= left
    return rows + column


@njit(inline="always")
def _pivot(tree: Array, flow: Array, row: int, column: int, rows: int) -> int:
    """Push mass round the cycle that this arc closes, drop an arc that empties, and say which subtree moved."""
    up, down = row, column
    row_mass, column_mass, row_block, column_block = np.inf, np.inf, NONE, NONE
    while up != down:
        if tree[up, DEPTH] > tree[down, DEPTH]:
            if up < rows and flow[up] < row_mass:
                row_mass, row_block = flow[up], up
            up = tree[up, PARENT]
        else:
            if down >= rows and flow[down] <= column_mass:
                column_mass, column_block = flow[down], down
            down = tree[down, PARENT]
    apex, mass = up, min(row_mass, column_mass)
    for node, change in ((row, mass), (column, -mass)):
        while node != apex:
            flow[node] += -change if node < rows else change
            node = tree[node, PARENT]
    top, parent, leaving = (
        (column, row, column_block) if column_mass <= row_mass else (row, column, row_block)
    )
    node = top
    while parent != leaving:
        above = tree[node, PARENT]
        _cut(tree, node)
        _hang(tree, node, parent)
        flow[node], mass = mass, flow[node]
        node, parent = above, node
    return top


@njit(inline="always")
def _refresh(costs: Array, tree: Array, potential: Array, top: int) -> float:
    """Depths and potentials of a subtree, each from its parent's so that no rounding builds up."""
    rows, node, largest = len(costs), top, 0.0
    while True:
        parent = tree[node, PARENT]
        if parent != NONE:
            cost = costs[min(node, parent), max(node, parent) - rows]
            potential[node] = potential[parent] + (-cost if node < rows else cost)
            tree[node, DEPTH] = tree[parent, DEPTH] + 1
            largest = max(largest, abs(potential[node]))
        if tree[node, CHILD] != NONE:
            node = tree[node, CHILD]
            continue
        while node != top and tree[node, NEXT] == NONE:
            node = tree[node, PARENT]
        if node == top:
            return largest
        node = tree[node, NEXT]


@njit(inline="always")
def _hang(tree: Array, node: int, parent: int) -> None:
    sibling = tree[parent, CHILD]
    tree[node, PARENT], tree[node, NEXT], tree[node, PREVIOUS] = parent, sibling, NONE
    tree[parent, CHILD] = node
    if sibling != NONE:
        tree[sibling, PREVIOUS] = node


@njit(inline="always")
def _cut(tree: Array, node: int) -> None:
    before, after = tree[node, PREVIOUS], tree[node, NEXT]
    if before == NONE:
        tree[tree[node, PARENT], CHILD] = after
    else:
        tree[before, NEXT] = after
    if after != NONE:
        tree[after, PREVIOUS] = before
