"""Drawing a stationary field on a torus by the Fourier transform, and keeping one corner of it."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import fft

from sdpcore.arrays import Array

VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Circulant:
    """The white coordinates are the real and imaginary parts of half a spectrum, and a last one for `pin`."""

    shape: tuple[int, ...]
    torus: tuple[int, ...]
    amplitudes: Array
    pin: Array | None = None
    """The field's value at some point, as a linear form in the white noise. It is taken from every site."""

    @classmethod
    def of(cls, covariance: Array, shape: tuple[int, ...]) -> "Circulant":
        """From a covariance wrapped around the torus, which is positive semi-definite but for rounding."""
        spectrum = fft.rfftn(covariance).real
        if spectrum.min() < -1e-10 * spectrum.max():
            raise ArithmeticError("the wrapped covariance has a negative eigenvalue, so draws would be wrong")
        variances = spectrum.clip(0) / covariance.size / _repeats(covariance.shape)
        return cls(shape, covariance.shape, np.sqrt(variances).astype(np.float32))

    def pinned(self, covariance: Array, variance: float) -> "Circulant":
        """Less its value at a point that has this covariance with the torus, and this variance."""
        cross = fft.rfftn(covariance) / covariance.size
        slopes = np.divide(cross, self.amplitudes, out=np.zeros_like(cross), where=self.amplitudes > 0)
        slopes = slopes.view(float).ravel()
        unexplained = math.sqrt(max(variance - slopes @ slopes, 0))
        return replace(self, pin=np.r_[slopes, unexplained].astype(np.float32))

    @property
    def dimension(self) -> int:
        return 2 * self.amplitudes.size + (self.pin is not None)

    @property
    def energies(self) -> Array:
        """A wave's cosine and sine have the mean squares (1 +- the mean of cos(2 phase)) / 2."""
        axes = zip(self.shape, self.torus, self.amplitudes.shape, strict=True)
        means = [fft.fft(np.ones(n), length)[2 * np.arange(kept) % length] / n for n, length, kept in axes]
        doubled = reduce(np.multiply.outer, means).real[..., None]
        squares = np.square(self.amplitudes * _repeats(self.torus), dtype=float)[..., None]
        waves = (squares * (1 + doubled * [1, -1]) / 2).clip(0).ravel()
        if self.pin is None:
            return waves
        size = math.prod(self.shape)
        levels = replace(self, pin=None).adjoint(np.full(size, 1 / size))
        return (np.r_[waves, 0] + self.pin * (self.pin - 2 * np.r_[levels, 0])).clip(0)

    def colour(self, white: Array) -> Array:
        fields = np.empty((len(white), *self.shape), np.float32)
        step = max(VALUES_AT_ONCE // self.dimension, 1)
        for start in range(0, len(white), step):
            noise = np.ascontiguousarray(white[start : start + step, : 2 * self.amplitudes.size], np.float32)
            waves = noise.view(np.complex64).reshape(-1, *self.amplitudes.shape) * self.amplitudes
            # Cutting each axis down once it is transformed spares the later ones the padding.
            for axis, count in enumerate(self.shape[:-1], 1):
                waves = fft.ifft(waves, axis=axis, norm="forward", overwrite_x=True)
                waves = waves[(slice(None),) * axis + (slice(count),)]
            fields[start : start + step] = fft.irfft(waves, norm="forward")[..., : self.shape[-1]]
        fields = fields.reshape(len(white), math.prod(self.shape))
        if self.pin is not None:
            fields -= (white @ self.pin)[:, None]
        return fields

    def adjoint(self, vector: Array) -> Array:
        waves = fft.rfftn(np.asarray(vector, float).reshape(self.shape), self.torus)
        white = (waves * (self.amplitudes * _repeats(self.torus))).view(float).ravel()
        return white if self.pin is None else np.r_[white, 0] - self.pin * vector.sum(dtype=float)


def wrap(values: Array, offsets: Array, length: int, axis: int = 0) -> Array:
    """Values at whole offsets along an axis, added up around a circle of this length."""
    values = np.moveaxis(values, axis, 0)
    circle = np.zeros((length, *values.shape[1:]))
    for start in range(0, len(offsets), length):
        circle[offsets[start : start + length] % length] += values[start : start + length]
    return np.moveaxis(circle, 0, axis)


def _repeats(torus: tuple[int, ...]) -> Array:
    """How many waves each one of the half spectrum stands for. The last axis has an even length."""
    return np.r_[1, np.full(torus[-1] // 2 - 1, 2), 1].astype(np.float32)
