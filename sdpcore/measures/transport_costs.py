"""The distance between every atom of one measure and every atom of another."""

import numpy as np
from numba import njit

from sdpcore.arrays import Array
from sdpcore.measures.transport_vector import smaller
from sdpcore.models.base import Norm


def ground_costs(first_atoms: Array, second_atoms: Array, norm: Norm, r: float) -> Array:
    """norm(first[i] - second[j])^r, in float64. Divide the atoms by their scale if the power could overflow."""
    distances = ground_distances(first_atoms, second_atoms, norm)
    return distances if r == 1 else distances**r


def ground_distances(first_atoms: Array, second_atoms: Array, norm: Norm) -> Array:
    kind = np.result_type(first_atoms, second_atoms, np.float32)
    first, second = np.ascontiguousarray(first_atoms, kind), np.ascontiguousarray(second_atoms, kind)
    return _pairs(first, second, ("sup", "l2", "l1").index(norm))


@njit(cache=True, nogil=True, fastmath=True)
def _pairs(first, second, norm):
    out = np.empty((len(first), len(second)))
    sites = first.shape[1]
    for i in range(len(first)):
        for j in range(len(second)):
            total = first[i, 0] - first[i, 0]
            if norm == 0:
                for s in range(sites):
                    total = smaller(total, -abs(first[i, s] - second[j, s]))
                out[i, j] = -total
            elif norm == 1:
                for s in range(sites):
                    gap = first[i, s] - second[j, s]
                    total += gap * gap
                out[i, j] = np.sqrt(total / sites)
            else:
                for s in range(sites):
                    total += abs(first[i, s] - second[j, s])
                out[i, j] = total / sites
    return out
