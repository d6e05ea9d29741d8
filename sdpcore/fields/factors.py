"""Factors of covariance matrices, singular or not, with nothing added to the diagonal."""

import numpy as np
from scipy.linalg import lapack

from sdpcore.arrays import Array
from sdpcore.errors import invalid
from sdpcore.fields import geometry
from sdpcore.models.kernel import ROUNDING

DROPPED = 1e-12
"""The most of a site's variance that a factor leaves out."""
# Entries this small change nothing, and their products would be subnormal, which is slow.
FLUSHED = 1e-18


def upper_factor(matrix: Array) -> Array:
    """An upper triangular (rank, size) R with R.T @ R = `matrix`, which is of order 1 and is overwritten.

    This is Cholesky's factor in the given order, so it moves continuously with the matrix. Where that
    algorithm would break down, the same factor is reached by pivoting and then rotating the pivots away.
    """
    size, diagonal = len(matrix), matrix.diagonal().copy()
    _flush(matrix)
    np.fill_diagonal(matrix, np.where(diagonal == 0, 1, diagonal))
    _, failed = lapack.dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)
    if not failed and matrix.diagonal().min() ** 2 > 100 * DROPPED:
        return _upper(matrix if diagonal.all() else matrix[diagonal != 0], np.flatnonzero(diagonal))
    if diagonal.max() <= DROPPED:
        return np.zeros((0, size))
    # The other triangle is untouched.
    np.fill_diagonal(matrix, diagonal)
    pivoted, pivots, rank, _ = lapack.dpstrf(matrix.T, tol=DROPPED, overwrite_a=1)
    columns = _upper(pivoted[:rank], np.arange(rank)).T[np.argsort(pivots)]
    factor = _upper(lapack.dgeqrf(columns.T, lwork=64 * size, overwrite_a=1)[0], np.arange(rank))
    factor *= np.where(factor.diagonal() < 0, -1.0, 1.0)[:, None]
    return factor


def scaled_factor(covariance: Array, given_at: str | None = None) -> Array:
    """`upper_factor` of any covariance, accurate relative to each site's own variance. Overwrites it.

    `given_at` is the path of a kernel that a user typed in, which may be no covariance at all.
    """
    sd = np.sqrt(covariance.diagonal().clip(0))
    original = covariance.copy() if given_at else covariance
    inverse = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 0)
    with np.errstate(over="ignore"):
        covariance *= inverse
        covariance *= inverse[:, None]
    factor = upper_factor(covariance.clip(-2, 2, out=covariance))
    factor *= sd
    if given_at and not _reproduces(factor, original, sd):
        del factor
        return _nearest_factor(original, given_at)
    return factor


def principal_axes(gram: Array) -> tuple[Array, Array]:
    """Eigenvalues from the largest, and eigenvectors as rows."""
    values, vectors = np.linalg.eigh(gram)
    return values[::-1].clip(0), vectors[:, ::-1].T


def with_fixed_signs(rows: Array) -> Array:
    """Each row or its negative, by its product with a fixed vector that has no symmetry."""
    return (
        rows
        * np.where(rows @ np.cos(np.sqrt(np.arange(rows.shape[1]) / rows.shape[1]) * 2.5) < 0, -1, 1)[:, None]
    )


def _upper(matrix: Array, starts: Array) -> Array:
    for row, start in zip(matrix, starts, strict=True):
        row[:start] = 0
    return _flush(matrix)


def _flush(matrix: Array) -> Array:
    rows = matrix.T if matrix.strides[0] < matrix.strides[1] else matrix
    for band in geometry.bands(*rows.shape):
        rows[band] *= np.abs(rows[band]) > FLUSHED
    return matrix


def _reproduces(factor: Array, covariance: Array, sd: Array) -> bool:
    bands = (slice(start, start + 512) for start in range(0, len(sd), 512))
    return all(
        (np.abs(factor[:, band].T @ factor - covariance[band]) <= ROUNDING * np.outer(sd[band], sd)).all()
        for band in bands
    )


def _nearest_factor(covariance: Array, path: str) -> Array:
    """Of the matrix less its negative eigenvalues, provided that rounding explains them."""
    unit = np.abs(covariance).max()
    covariance /= unit
    values, vectors, *_ = lapack.dsyevr(covariance.T, overwrite_a=1)
    if values[0] < -ROUNDING * np.abs(values).max():
        raise invalid(
            f"{path}.values", f"must be positive semi-definite, but has the eigenvalue {values[0] * unit:.3g}"
        )
    vectors *= np.sqrt(values.clip(0) * unit)
    return scaled_factor(np.matmul(vectors, vectors.T, out=covariance))
