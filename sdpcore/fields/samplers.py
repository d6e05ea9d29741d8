"""Linear maps from white noise to fields, and the ways to put them together."""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Protocol

import numpy as np

from sdpcore.arrays import Array


class Sampler(Protocol):
    """A linear map from white noise to the field, in units of `Field.scale`."""

    @property
    def dimension(self) -> int:
        """The white coordinates that one draw takes."""

    @property
    def energies(self) -> Array:
        """What each white coordinate adds to the expected squared `l2` norm."""

    def colour(self, white: Array) -> Array:
        """(count, dimension) white noise to new (count, sites) fields, in float32, row by row."""

    def adjoint(self, vector: Array) -> Array:
        """The transpose, in float64: colour(white) @ vector = white @ adjoint(vector)."""


@dataclass(frozen=True)
class White:
    sd: float
    dimension: int

    @property
    def energies(self) -> Array:
        return np.full(self.dimension, self.sd**2 / self.dimension)

    def colour(self, white: Array) -> Array:
        return np.multiply(white, self.sd, dtype=np.float32, order="C")

    def adjoint(self, vector: Array) -> Array:
        return self.sd * np.asarray(vector, float)


@dataclass(frozen=True)
class Product:
    """The Kronecker product of (rank, sites) matrices in float32. With one, it is a plain factor."""

    matrices: tuple[Array, ...]
    slots: tuple[int, ...]
    """The shape of the white noise. It may pass the ranks, so that a change of rank moves no coordinate."""

    @classmethod
    def of(cls, *matrices: Array, slots: tuple[int, ...] | None = None) -> "Product":
        ranks = tuple(map(len, matrices))
        return cls(tuple(np.asarray(matrix, np.float32) for matrix in matrices), slots or ranks)

    @property
    def dimension(self) -> int:
        return math.prod(self.slots)

    @property
    def energies(self) -> Array:
        means = [np.einsum("ij,ij->i", each, each, dtype=float) / each.shape[1] for each in self.matrices]
        return self._in_slots(reduce(np.multiply.outer, means))

    def colour(self, white: Array) -> Array:
        used = (slice(None), *(slice(len(matrix)) for matrix in self.matrices))
        return along_axes(white.reshape(len(white), *self.slots)[used], self.matrices)

    def adjoint(self, vector: Array) -> Array:
        field = vector.reshape(1, *(matrix.shape[1] for matrix in self.matrices))
        flat = along_axes(field, tuple(matrix.T for matrix in self.matrices))
        return self._in_slots(flat.reshape([len(matrix) for matrix in self.matrices]))

    def rows(self, sites: Array) -> Array:
        """Those rows of the covariance."""
        places = np.unravel_index(sites, [matrix.shape[1] for matrix in self.matrices])
        by_axis = [matrix[:, place].T @ matrix for matrix, place in zip(self.matrices, places, strict=True)]
        return reduce(row_products, by_axis)

    def _in_slots(self, values: Array) -> Array:
        padding = [(0, slots - used) for slots, used in zip(self.slots, values.shape, strict=True)]
        return np.pad(values.astype(float), padding).ravel()


@dataclass(frozen=True)
class Sum:
    """Of independent fields."""

    parts: tuple[Sampler, ...]

    @property
    def dimension(self) -> int:
        return sum(part.dimension for part in self.parts)

    @property
    def energies(self) -> Array:
        return np.concatenate([part.energies for part in self.parts])

    def colour(self, white: Array) -> Array:
        ends = accumulate(part.dimension for part in self.parts)
        fields = (
            part.colour(white[:, end - part.dimension : end])
            for part, end in zip(self.parts, ends, strict=True)
        )
        return reduce(lambda total, more: np.add(total, more, out=total), fields)

    def adjoint(self, vector: Array) -> Array:
        return np.concatenate([part.adjoint(vector) for part in self.parts])


def along_axes(tensors: Array, matrices: tuple[Array, ...]) -> Array:
    """Each of a stack of tensors times one matrix along each axis, flattened, in float32."""
    count, shape = len(tensors), list(tensors.shape[1:])
    tensors = tensors.astype(np.float32, copy=False)
    for axis, matrix in enumerate(matrices):
        before, after = count * math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        if after == 1:
            tensors = tensors.reshape(before, shape[axis]) @ matrix
        else:
            tensors = matrix.T @ tensors.reshape(before, shape[axis], after)
        shape[axis] = matrix.shape[1]
    return tensors.reshape(count, math.prod(shape))


def row_products(first: Array, second: Array) -> Array:
    """The Kronecker product of each row of one with the same row of the other."""
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), first.shape[1] * second.shape[1])


def separable(weights: Array, factors: list[Array]) -> Array:
    """The sum over k of weight_k times the outer product of the factors' k-th rows."""
    leading = reduce(row_products, factors[:-1], weights[:, None])
    return (leading.T @ factors[-1]).reshape([factor.shape[1] for factor in factors])
