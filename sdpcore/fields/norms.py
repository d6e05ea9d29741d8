"""The three norms of a field. Each gives a constant field its absolute value."""

from functools import reduce

import numpy as np
from numba import njit

from sdpcore.arrays import Array
from sdpcore.models.base import Norm

# Longer sums are added up in pieces of this length, or float32 would lose digits.
PIECE = 2048


def norms(fields: Array, norm: Norm) -> Array:
    """Along the last axis: the largest, the root mean square or the mean of the absolute values."""
    size = fields.shape[-1]
    rows = np.ascontiguousarray(fields, np.float32 if fields.dtype == np.float32 else float).reshape(-1, size)
    if norm == "sup":
        bits = rows.view(f"i{rows.itemsize}")
        values = _largest(bits, bits.dtype.type(np.iinfo(bits.dtype).max)).view(rows.dtype).astype(float)
    else:
        values = reduce(np.add, (_sums(rows[:, at : at + PIECE], norm) for at in range(0, size, PIECE)))
        values = np.sqrt(values / size) if norm == "l2" else values / size
    return values.reshape(fields.shape[:-1])[()]


def _sums(rows: Array, norm: Norm) -> Array:
    total = np.einsum("ij,ij->i", rows, rows) if norm == "l2" else np.einsum("ij->i", np.abs(rows))
    return total.astype(float)


@njit(cache=True, nogil=True)
def _largest(bits: Array, unsigned: np.integer) -> Array:
    """Without their signs floats sort as their bits do, and a maximum of integers vectorises."""
    whole = bits.dtype.type
    largest = np.empty(len(bits), bits.dtype)
    for row in range(len(bits)):
        most = whole(0)
        for column in range(bits.shape[1]):
            most = max(most, whole(bits[row, column] & unsigned))
        largest[row] = most
    return largest
