"""What a cluster's data say, with its atom and its missing cells integrated out.

Fields are in the eigenbasis U of the atoms' covariance, and in units of the noise's sd. With r_j an atom's
variance along axis j, a cluster of n replicates that sum to b has an atom N(V b, V), V = r / (1 + n r), and

    log evidence = (b' V b - sum of log(1 + n r)) / 2,

less terms that no partition changes. Missing cells count as 0 in b. If d_i are missing at site i, their sums
over those sites are N(C^-1 g, C^-1), with C = diag(1 / d) - U V U' and g = U V b, and the evidence gains
(g' C^-1 g - log det C - sum of log d) / 2. `shrink[n]` is V, and `missing` has no rows if nothing is missing.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from sdpcore.arrays import Array

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}
# Only kernels call helpers, and a wrapper for Python would take as long to compile as they do.
_UNWRAPPED: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
kernel, helper = njit(**_OPTIONS), njit(**_UNWRAPPED)

LEAST_PIVOT = 1e-15  # the rounding of C


@kernel
def add_up(rows: Array, labels: Array, count: int) -> Array:
    """The sum of the rows that have each of `count` labels."""
    totals = np.zeros((count, rows.shape[1]))
    for row in range(len(rows)):
        label = labels[row]
        for axis in range(rows.shape[1]):
            totals[label, axis] += rows[row, axis]
    return totals


@helper
def pull(totals: Array, row: int, shrink: Array, size: int) -> float:
    """b' V b / 2, for b = `totals[row]`."""
    square = 0.0
    for axis in range(totals.shape[1]):
        square += shrink[size, axis] * totals[row, axis] * totals[row, axis]
    return square / 2


@helper
def gap_evidence(total: Array, lacking: Array, shrink: Array, vectors: Array, work: Array) -> float:
    """What the missing cells add to the log evidence.

    `work` is (sites + 3, sites). It is left with C's Cholesky factor L, then scratch, L^-1 g, and C's sites.
    """
    sites = len(total)
    evidence, rank = 0.0, 0
    for site in range(sites):
        if lacking[site] == 0:
            continue
        work[sites + 2, rank], solved = site, 0.0
        for axis in range(sites):
            work[sites, axis] = vectors[site, axis] * shrink[axis]
            solved += work[sites, axis] * total[axis]
        for column in range(rank + 1):
            other, entry = int(work[sites + 2, column]), 0.0
            for axis in range(sites):
                entry -= work[sites, axis] * vectors[other, axis]
            for earlier in range(column):
                entry -= work[rank, earlier] * work[column, earlier]
            if column < rank:
                work[rank, column] = entry / work[column, column]
                solved -= work[rank, column] * work[sites + 1, column]
            else:
                pivot = entry + 1 / lacking[site]
                work[rank, rank] = math.sqrt(pivot if pivot > LEAST_PIVOT else LEAST_PIVOT)
        solved /= work[rank, rank]
        work[sites + 1, rank] = solved
        evidence += (solved * solved - math.log(work[rank, rank] * work[rank, rank] * lacking[site])) / 2
        rank += 1
    return evidence


@kernel
def complete_totals(
    totals: Array, lacking: Array, sizes: Array, shrink: Array, vectors: Array, normals: Array
) -> None:
    """Add to each cluster's total a draw of its missing cells. Takes a normal for each nonzero `lacking`."""
    sites = totals.shape[1]
    work, used = np.zeros((sites + 3, sites)), 0
    for cluster in range(len(totals)):
        gap_evidence(totals[cluster], lacking[cluster], shrink[sizes[cluster]], vectors, work)
        rank = 0
        for site in range(sites):
            rank += lacking[cluster, site] > 0
        for row in range(rank - 1, -1, -1):
            site, drawn = int(work[sites + 2, row]), (work[sites + 1, row] + normals[used]) / work[row, row]
            used += 1
            for earlier in range(row):
                work[sites + 1, earlier] -= work[row, earlier] * drawn
            for axis in range(sites):
                totals[cluster, axis] += drawn * vectors[site, axis]


@kernel
def joining_gains(
    newcomers: Array, missing: Array, totals: Array, sizes: Array, shrink: Array, vectors: Array
) -> Array:
    """(newcomers, clusters): what each adds to a complete cluster's log evidence, less log(1 + n r)."""
    sites = totals.shape[1]
    gains, work = np.zeros((len(newcomers), len(totals))), np.zeros((sites + 3, sites))
    joined = np.zeros((len(newcomers), sites))
    for cluster in range(len(totals)):
        size = sizes[cluster]
        before = pull(totals, cluster, shrink, size)
        for row in range(len(newcomers)):
            for axis in range(sites):
                joined[row, axis] = totals[cluster, axis] + newcomers[row, axis]
            gaps = gap_evidence(joined[row], missing[row], shrink[size + 1], vectors, work)
            gains[row, cluster] = pull(joined, row, shrink, size + 1) + gaps - before
    return gains
