"""Which replicates go together."""

import numpy as np

from sdpcore.arrays import Array, Arrays

CANDIDATES = 100


def coclustering(labels: Array, rows: range) -> Arrays:
    """From (draws, replicates): these rows of the share of draws in which two replicates are together.

    Also their part of each candidate's squared distance from that matrix (Binder's loss), less a constant.
    """
    own, counts = labels[:, rows.start : rows.stop, None], np.zeros((len(rows), labels.shape[1]), np.int32)
    for some, every in zip(own, labels, strict=True):
        counts += some == every
    step = -(-len(labels) // CANDIDATES)
    costs = len(labels) - 2 * counts
    losses = [
        (costs * (some == every)).sum() for some, every in zip(own[::step], labels[::step], strict=True)
    ]
    shares = (counts / len(labels)).astype(np.float32)
    return {"shares": shares, "losses": np.array(losses), "candidates": own[::step, :, 0].copy()}


def representative(parts: list[Arrays]) -> Array:
    """The candidate with the least loss, numbered from the largest cluster."""
    best = np.sum([part["losses"] for part in parts], axis=0).argmin()
    labels = np.concatenate([part["candidates"][best] for part in parts])
    _, firsts, sizes = np.unique(labels, return_index=True, return_counts=True)
    return np.argsort(np.lexsort((firsts, -sizes)))[labels]
