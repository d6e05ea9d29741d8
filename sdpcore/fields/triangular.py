"""Drawing through triangular factors: one of the whole covariance, or one for each symmetry of a grid.

A stationary field on a grid is the sum of independent parts that are even or odd along each axis. Each part
lives on one corner of the grid, so with d axes a draw takes 2^d times fewer operations, and the factors 4^d.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numba import njit
from scipy.linalg import blas

from sdpcore.arrays import Array
from sdpcore.fields import factors, geometry
from sdpcore.fields.samplers import Product, Sampler

# Below this rank a plain product is quicker than a triangular one that is then put in order.
TRIANGLE_PAYS_FROM = 96
VALUES_IN_CACHE = 2**16


@dataclass(frozen=True)
class Block:
    """An upper triangular (rank, size) factor, cut after its square part."""

    square: Array
    rest: Array

    @classmethod
    def of(cls, factor: Array) -> "Block":
        rank = len(factor)
        return cls(*(part.astype(np.float32, order="C") for part in (factor[:, :rank], factor[:, rank:])))

    def colour(self, white: Array, out: Array) -> None:
        rank = len(self.square)
        np.matmul(white[:, :rank], self.rest, out=out[:, rank:])
        if rank:
            head = out if rank == out.shape[1] else np.empty((len(out), rank), np.float32)
            head[:] = white[:, :rank]
            blas.strmm(1.0, self.square.T, head.T, lower=1, overwrite_b=1)
            if head is not out:
                out[:, :rank] = head

    def times(self, vector: Array) -> Array:
        """The factor times a vector, padded to the block's size."""
        head, tail = np.split(vector.astype(np.float32), [len(self.square)])
        return np.r_[self.square @ head + self.rest @ tail, np.zeros(len(tail))]

    def squares_times(self, vector: Array) -> Array:
        """Likewise, of the factor's entries squared."""
        return Block(self.square**2, self.rest**2).times(vector)


@dataclass(frozen=True)
class Triangular:
    """Each block has `size` white coordinates whatever its rank, so that a change of rank moves none."""

    blocks: tuple[Block, ...]
    size: int
    places: Array
    """For each site, its corner times `size`, plus its column in the blocks."""

    @property
    def dimension(self) -> int:
        return len(self.blocks) * self.size if len(self.blocks) > 1 else len(self.blocks[0].square)

    @property
    def energies(self) -> Array:
        shares = np.bincount(self.places % self.size, minlength=self.size) / len(self.places)
        return np.concatenate([block.squares_times(shares) for block in self.blocks])[: self.dimension]

    def colour(self, white: Array) -> Array:
        fields = np.empty((len(white), len(self.places)), np.float32)
        step = max(VALUES_IN_CACHE // len(self.places), min(self.size, 512))
        for start in range(0, len(white), step):
            some = white[start : start + step]
            parts = np.empty((len(self.blocks), len(some), self.size), np.float32)
            for index, block in enumerate(self.blocks):
                block.colour(some[:, index * self.size :], parts[index])
            _unfold(parts, self.places, fields[start : start + step])
        return fields

    def adjoint(self, vector: Array) -> Array:
        corners = np.bincount(self.places, vector, len(self.blocks) * self.size).reshape(-1, self.size)
        parts = _signs(len(self.blocks)) @ corners
        white = [block.times(part) for block, part in zip(self.blocks, parts, strict=True)]
        return np.concatenate(white)[: self.dimension]


def of_factor(factor: Array, places: Array) -> Sampler:
    """From an upper triangular factor, and each site's column in it."""
    if len(factor) < max(TRIANGLE_PAYS_FROM, factor.shape[1] / 4):
        return Product.of(factor[:, places])
    return Triangular((Block.of(factor),), factor.shape[1], places.astype(np.uint32))


def of_lags(table: Array) -> Sampler:
    """From a stationary covariance at each offset on a grid."""
    table = np.squeeze(table)
    half = [(count + 1) // 2 for count in table.shape]
    corner = geometry.lattice([np.arange(count) for count in half])
    order = geometry.coarse_to_fine(corner / half)
    blocks = []
    for signs in product((1, -1), repeat=table.ndim):
        part = table
        for axis, sign in reversed(list(enumerate(signs))):
            first, second = np.indices((half[axis], half[axis]))
            across = table.shape[axis] - 1 - first - second
            part = (part.take(abs(first - second), axis) + sign * part.take(across, axis)) / 2
        part = part.transpose(np.r_[0 : part.ndim : 2, 1 : part.ndim : 2]).reshape(len(order), -1)
        blocks.append(Block.of(factors.upper_factor(part.take(order, 0).take(order, 1))))

    sites = np.indices(table.shape).reshape(table.ndim, -1)
    mirrored = np.array(table.shape)[:, None] - 1 - sites
    corners = np.ravel_multi_index(tuple(mirrored < sites), [2] * table.ndim)
    columns = np.argsort(order)[np.ravel_multi_index(tuple(np.minimum(sites, mirrored)), half)]
    return Triangular(tuple(blocks), len(order), (corners * len(order) + columns).astype(np.uint32))


def _signs(count: int) -> Array:
    """The sign that each part has in each corner: a Hadamard matrix."""
    index = np.arange(count)
    return (-1.0) ** np.bitwise_count(index & index[:, None])


@njit(cache=True, nogil=True)
def _unfold(parts: Array, places: Array, fields: Array) -> None:
    """Add the parts up in each corner, with the signs of `_signs`, and put the sites in order."""
    count, _, size = parts.shape
    corners = np.empty(count * size, np.float32)
    for row in range(len(fields)):
        for corner in range(count):
            total, first = corners[corner * size : (corner + 1) * size], parts[0, row]
            for column in range(size):
                total[column] = first[column]
            for index in range(1, count):
                shared, part = corner & index, parts[index, row]
                sign = np.float32(1 - 2 * ((shared ^ shared >> 1 ^ shared >> 2) & 1))
                for column in range(size):
                    total[column] += sign * part[column]
        field = fields[row]
        for site in range(len(places)):
            field[site] = corners[places[site]]
