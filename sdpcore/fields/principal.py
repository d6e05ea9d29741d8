"""The leading principal axes of a field too large to diagonalise, from products with its sampler."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal, qr

from sdpcore.arrays import Array
from sdpcore.fields import factors
from sdpcore.fields.noise import normals
from sdpcore.fields.samplers import Sampler

MOST_AXES, AXES_VALUES = 64, 2**23
POWER_STEPS = 4
LANCZOS_STEPS, LANCZOS_SETTLED = 200, 1e-8


@dataclass(frozen=True)
class Rotated:
    """A sampler whose white noise along some orthonormal `axes` is replaced by new leading coordinates.

    The noise stays white, so the law is exact however roughly the axes were found.
    """

    base: Sampler
    axes: Array
    energies: Array

    @property
    def dimension(self) -> int:
        return len(self.axes) + self.base.dimension

    def colour(self, white: Array) -> Array:
        leading, rest = white[:, : len(self.axes)], white[:, len(self.axes) :]
        return self.base.colour(rest + (leading - rest @ self.axes.T) @ self.axes)

    def adjoint(self, vector: Array) -> Array:
        white = self.base.adjoint(vector)
        leading = self.axes @ white.astype(np.float32)
        return np.r_[leading, white - leading @ self.axes]


def leading_axes(sampler: Sampler, start: Array) -> tuple[Array, Array]:
    """The `axes` and `energies` of `Rotated`, by subspace iteration from one field and some random ones."""
    if not sampler.dimension:
        return np.zeros((0, 0), np.float32), np.zeros(0)
    count = min(max(AXES_VALUES // sampler.dimension, 1), MOST_AXES, sampler.dimension)
    images = normals(np.random.default_rng(0), count, sampler.dimension).astype(float)
    images[0] = sampler.adjoint(start)
    for _ in range(POWER_STEPS):
        axes = qr(images.T, mode="economic", overwrite_a=True)[0].T
        fields = sampler.colour(axes.astype(np.float32, order="C"))
        images = np.array([sampler.adjoint(field) for field in fields]) / len(start)
    energies, rotation = factors.principal_axes(axes @ images.T)
    # What is left to each old coordinate once its part along the axes is taken out.
    left = sampler.energies - 2 * np.einsum("ij,ij->j", axes, images)
    axes = factors.with_fixed_signs(rotation @ axes)
    return axes.astype(np.float32), np.r_[energies, (left + energies @ axes**2).clip(0)]


def largest_eigenvalue(sampler: Sampler, start: Array) -> float:
    """Of the sampler's covariance, by Lanczos's iteration, which rises to it."""
    vector, before = start / np.linalg.norm(start), np.zeros_like(start)
    diagonal, beside, found = [], [0.0], [0.0] * 4
    for _ in range(LANCZOS_STEPS):
        white = sampler.adjoint(vector)
        diagonal.append(white @ white)
        found.append(eigvalsh_tridiagonal(diagonal, beside[1:])[-1])
        after = (
            sampler.colour(white[None].astype(np.float32))[0] - diagonal[-1] * vector - beside[-1] * before
        )
        beside.append(float(np.linalg.norm(after)))
        if min(found[-1] - found[-5], beside[-1] / 100) <= LANCZOS_SETTLED * found[-1]:
            break
        vector, before = after / beside[-1], vector
    return float(found[-1])
