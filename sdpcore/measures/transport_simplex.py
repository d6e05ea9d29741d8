"""The network simplex for a dense transport problem.

Nodes are the rows, then the columns. A basis is a spanning tree, and each node but the root holds the arc to
its parent. Every arc without flow runs from a row up to its parent, and the choice of the leaving arc keeps
it so (Cunningham's strongly feasible trees). No basis can then repeat, so there is no iteration limit.
"""

import numpy as np
from numba import njit

from sdpcore.arrays import Array
from sdpcore.measures.transport_vector import smaller

# An arc enters only if it gains more than this share of the potentials between its ends and the root, which
# rounding cannot explain. So a light atom with a huge cost takes no accuracy from the others.
TOLERANCE = 1e-14
ROWS_PER_SEARCH = 4
PARENT, CHILD, NEXT, PREVIOUS, DEPTH = range(5)
FLOW, POTENTIAL, ERROR, PRICE = range(4)  # a price is a potential moved by its error, against entering
NONE, UNLISTED = -1, -2
PARKED, CLOSED = -1e300, -1e305  # prices that put a column behind the open ones, at the start


@njit(cache=True, nogil=True)
def simplex(supply: Array, demand: Array, costs: Array) -> tuple[float, Array, Array, Array]:
    """The least cost, and each node's parent, flow and potential.

    Masses are positive, with equal sums, and costs lie between 0 and 1e290. An arc's reduced cost is
    costs[i, j] + potential[i] - potential[rows + j].
    """
    rows, columns = costs.shape
    tree, values = np.empty((rows + columns, 5), np.int32), np.empty((4, rows + columns))
    flow, prices = values[FLOW], values[PRICE, rows:]
    moved = root = _start(supply, demand, costs, tree, flow, prices)
    tree[root, DEPTH] = values[POTENTIAL, root] = values[ERROR, root] = values[PRICE, root] = 0
    row, enough = 0, ROWS_PER_SEARCH + rows // columns
    while True:
        _refresh(costs, tree, values, moved)
        gain, chosen = 0.0, NONE
        for searched in range(rows):
            _derive(costs, tree, values, row)
            reduced = _least(costs[row], prices) + values[PRICE, row]
            if reduced < gain:
                gain, chosen = reduced, row
            row = row + 1 if row + 1 < rows else 0
            if chosen != NONE and searched >= enough:
                break
        if chosen == NONE:
            break
        if tree[chosen, PREVIOUS] == UNLISTED:
            _hang(tree, chosen, tree[chosen, PARENT])
        moved = _pivot(tree, flow, chosen, rows + _cheapest(costs[chosen], prices), rows)
    total = 0.0
    for node in range(rows + columns):
        if node != root:
            total += flow[node] * _arc_cost(costs, node, tree[node, PARENT])
    return total, tree[:, PARENT], flow, values[POTENTIAL]


@njit(inline="always")
def _arc_cost(costs: Array, node: int, parent: int) -> float:
    return costs[node, parent - len(costs)] if node < parent else costs[parent, node - len(costs)]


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
def _start(supply: Array, demand: Array, costs: Array, tree: Array, flow: Array, prices: Array) -> int:
    """Each row in turn fills its cheapest open columns, and whichever end runs out hangs from the other.

    The heaviest column is never filled before the end. It becomes the root, and takes up all rounding.
    """
    rows, columns = costs.shape
    for node in range(rows + columns):
        tree[node, PARENT] = tree[node, CHILD] = NONE
    heaviest = 0
    for column in range(columns):
        prices[column], flow[rows + column] = 0.0, demand[column]
        heaviest = column if demand[column] > demand[heaviest] else heaviest
    for row in range(rows):
        left = supply[row]
        while True:
            column = _cheapest(costs[row], prices)
            if prices[column] == PARKED or (left < flow[rows + column] and row < rows - 1):
                break
            prices[column] = PARKED if column == heaviest else CLOSED
            if column != heaviest:
                _hang(tree, rows + column, row)
                left = left - flow[rows + column] if left > flow[rows + column] else 0.0
        _hang(tree, row, rows + column)
        flow[row] = left
        flow[rows + column] -= left
    return rows + heaviest


@njit(inline="always")
def _pivot(tree: Array, flow: Array, row: int, column: int, rows: int) -> int:
    """Push mass round the cycle that this arc closes, and drop an arc that empties. Gives the moved top."""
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
def _derive(costs: Array, tree: Array, values: Array, node: int) -> None:
    """A node's depth and potential, from its parent's, so that no rounding builds up from pivot to pivot."""
    parent = tree[node, PARENT]
    sign = -1.0 if node < parent else 1.0
    potential = values[POTENTIAL, parent] + sign * _arc_cost(costs, node, parent)
    error = values[ERROR, parent] + TOLERANCE * abs(potential)
    values[POTENTIAL, node], values[ERROR, node] = potential, error
    values[PRICE, node] = potential - sign * error
    tree[node, DEPTH] = tree[parent, DEPTH] + 1


@njit(inline="always")
def _refresh(costs: Array, tree: Array, values: Array, top: int) -> None:
    """Derive a subtree afresh. Childless rows leave its lists, since rows are derived when priced anyway."""
    node = top
    while True:
        if node < len(costs) and tree[node, CHILD] == NONE:
            _cut(tree, node)
        elif tree[node, PARENT] != NONE:
            _derive(costs, tree, values, node)
        if tree[node, CHILD] != NONE:
            node = tree[node, CHILD]
            continue
        while node != top and tree[node, NEXT] == NONE:
            node = tree[node, PARENT]
        if node == top:
            return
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
    tree[node, PREVIOUS] = UNLISTED
