"""The distance between every atom of one measure and every atom of another.

Distances come from differences. For `l2` a Gram matrix is quicker only past a thousand sites, where drawing
the atoms costs more than either, and it loses every digit between close atoms.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import njit

from sdpcore.arrays import Array
from sdpcore.measures.transport_vector import smaller
from sdpcore.models.base import Norm


def ground_costs(first_atoms: Array, second_atoms: Array, norm: Norm, r: float) -> Array:
    """norm(first[i] - second[j])^r. Divide the atoms by their scale first if the power could overflow."""
    distances = ground_distances(first_atoms, second_atoms, norm)
    return distances if r == 1 else distances**r


def ground_distances(first_atoms: Array, second_atoms: Array, norm: Norm) -> Array:
    """From (n, sites) and (m, sites) to (n, m) in float64, or a stack of each. Float32 atoms are quicker."""
    if first_atoms.ndim == 2:
        return ground_distances(first_atoms[None], second_atoms[None], norm)[0]
    if first_atoms.shape[::2] != second_atoms.shape[::2]:
        raise ValueError(f"atoms shaped {first_atoms.shape} and {second_atoms.shape} do not match")
    precision = np.result_type(first_atoms, second_atoms, np.float32)
    first, second = (np.ascontiguousarray(atoms, precision) for atoms in (first_atoms, second_atoms))
    totals = np.empty((*first.shape[:2], second.shape[1]))
    _kernel(norm == "sup", norm == "l2")(first, second, totals)
    totals *= -1 if norm == "sup" else 1 / first.shape[2]
    return np.sqrt(totals, out=totals) if norm == "l2" else totals


@cache
def _kernel(is_sup: bool, is_l2: bool) -> Callable[[Array, Array, Array], None]:
    """One for each norm, so that only the norm in use is compiled, and its loop has no branch."""

    @njit(cache=True, nogil=True, fastmath=True)
    def accumulate(first: Array, second: Array, totals: Array) -> None:
        def add(total: float, gap: float) -> float:
            if is_sup:
                return smaller(total, -abs(gap))
            return total + (gap * gap if is_l2 else abs(gap))

        stack, rows, columns = totals.shape
        for pair in range(stack):
            # Four rows at a time share each load of a column. Past the end, the last row is repeated.
            for i in range(0, rows, 4):
                j, k, n = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
                for column in range(columns):
                    a = b = c = d = first.dtype.type(0)
                    for site in range(first.shape[2]):
                        value = second[pair, column, site]
                        a, b = add(a, first[pair, i, site] - value), add(b, first[pair, j, site] - value)
                        c, d = add(c, first[pair, k, site] - value), add(d, first[pair, n, site] - value)
                    totals[pair, i, column], totals[pair, j, column] = a, b
                    totals[pair, k, column], totals[pair, n, column] = c, d

    return accumulate
