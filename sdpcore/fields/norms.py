"""The three norms of a field. Each gives a constant field its absolute value."""

import numpy as np

from sdpcore.arrays import Array
from sdpcore.models.base import Norm


def norms(fields: Array, norm: Norm) -> Array:
    """Along the last axis: the largest, the root mean square or the mean of the absolute values."""
    if norm == "sup":
        return np.maximum(fields.max(axis=-1), -fields.min(axis=-1)).astype(float)
    if norm == "l2":
        return np.sqrt(np.einsum("...i,...i->...", fields, fields).astype(float) / fields.shape[-1])
    return np.abs(fields).mean(axis=-1).astype(float)
