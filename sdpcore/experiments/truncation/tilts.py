"""Draws of the field Z that favour a large norm of (pull x mean + Z), with their density ratios.

A tilt is (pull, strength). Strength 0 is the true law, and strength k reaches about k sds into the tail.
"""

from collections.abc import Sequence
from typing import Protocol

import numba
import numpy as np
from scipy.special import erf, expit, log_ndtr, logsumexp, ndtr, ndtri

from sdpcore.arrays import Array
from sdpcore.engine.streams import Streams
from sdpcore.fields.field import Field, normals
from sdpcore.models.base import Norm

STRENGTHS = range(1, 12)
Tilt = tuple[float, int]


class Tilts(Protocol):
    def draw(self, streams: Streams, tilt: Array) -> tuple[Array, Array]:
        """A field from each of these tilts, in units of its scale, and the ratios as (tilts, replicates)."""


def tilts_for(field: Field, norm: Norm, mean: Array, tilts: Sequence[Tilt]) -> Tilts:
    offset = mean / field.scale
    if norm == "sup":
        return SiteTilts(field, offset, tilts)
    if norm == "l1" and field.kernel.family == "white":
        return FoldedTilts(offset, tilts)
    return SpectralTilts(field, norm, offset, tilts)


class SiteTilts:
    """For `sup`: the density is multiplied by the sum over sites and signs of exp(+-k (pull mean + Z)).

    That is a mixture over sites, in which the field is shifted by k times its covariance with the site.
    """

    def __init__(self, field: Field, offset: Array, tilts: Sequence[Tilt]) -> None:
        self.field, self.tilts = field, tilts
        # Less the largest, so that float32 keeps Z beside a large mean.
        signed = np.concatenate([offset, -offset]) - abs(offset).max()
        self.offsets = {
            pull: np.maximum(pull * signed, -1e30).astype(np.float32) for pull, strength in tilts if strength
        }
        variances = np.tile(field.variances / field.scale**2, 2)
        self.log_totals, self.cumulative = np.zeros(len(tilts)), {}
        for index, (pull, strength) in enumerate(tilts):
            if strength:
                log_odds = strength * self.offsets[pull].astype(float) + strength**2 * variances / 2
                self.log_totals[index] = logsumexp(log_odds)
                self.cumulative[index] = np.cumsum(np.exp(log_odds - self.log_totals[index]))[:-1]

    def draw(self, streams: Streams, tilt: Array) -> tuple[Array, Array]:
        size = self.field.size
        fields = self.field.draw(streams("field"), len(tilt))
        uniforms = streams("site").random(len(tilt))
        site, shift = np.zeros(len(tilt), int), np.zeros(len(tilt), np.float32)
        for index, cumulative in self.cumulative.items():
            members = tilt == index
            sign, site[members] = np.divmod(np.searchsorted(cumulative, uniforms[members]), size)
            shift[members] = self.tilts[index][1] * (1 - 2 * sign)
        fields = np.ascontiguousarray(fields)
        if self.cumulative:
            _shift(fields, self.field.rows(site), shift)

        ratios = np.ones((len(self.tilts), len(tilt)))
        for pull, offsets in self.offsets.items():
            family = [index for index in self.cumulative if self.tilts[index][0] == pull]
            strengths = np.array([self.tilts[index][1] for index in family])
            below, peaks = _below_peak(fields, offsets)
            sums = _power_sums(np.exp(below, out=below), strengths.max())
            exponents = np.outer(strengths, peaks) - self.log_totals[family, None]
            ratios[family] = sums[strengths - 1] * np.exp(np.minimum(exponents, 600))
        return fields, ratios


class SpectralTilts:
    """For `l2` and `l1`: the white noise's density is multiplied by exp(theta (e . x^2 / 2 + b . x)).

    e and b make that the squared `l2` norm, or the nearest such form to the `l1` norm. The coordinates stay
    independent normals, and theta is set by how far the tilt should be from the true law.
    """

    def __init__(self, field: Field, norm: Norm, offset: Array, tilts: Sequence[Tilt]) -> None:
        self.field, self.tilts = field, tilts
        self.energies = field.principal_sampler.energies
        self.slopes = {pull: self._slopes(norm, pull * offset) for pull in {pull for pull, _ in tilts}}
        self.thetas = [self._theta(self.slopes[pull], strength) for pull, strength in tilts]
        self.log_totals = [
            theta * self.slopes[pull] @ centre / 2 + np.log(variance).sum() / 2
            for (pull, _), theta in zip(tilts, self.thetas, strict=True)
            for centre, variance in [self._law(self.slopes[pull], theta)]
        ]

    def draw(self, streams: Streams, tilt: Array) -> tuple[Array, Array]:
        sampler = self.field.principal_sampler
        white = np.ascontiguousarray(normals(streams("field"), len(tilt), sampler.dimension))
        for index in np.unique(tilt):
            centre, variance = self._law(self.slopes[self.tilts[index][0]], self.thetas[index])
            members = tilt == index
            white[members] = white[members] * np.sqrt(variance, dtype=np.float32) + centre.astype(np.float32)
        wide = white.astype(float)
        linear = {pull: wide @ slopes for pull, slopes in self.slopes.items()}
        quadratic = np.square(wide, out=wide) @ self.energies / 2
        exponents = [
            theta * (quadratic + linear[pull]) - log_total
            for (pull, _), theta, log_total in zip(self.tilts, self.thetas, self.log_totals, strict=True)
        ]
        return sampler.colour(white), np.exp(np.minimum(exponents, 600))

    def _slopes(self, norm: Norm, offset: Array) -> Array:
        if not offset.any():
            return np.zeros(len(self.energies))
        if norm == "l1":
            # The first two Hermite coefficients of |offset + Z| at each site.
            sd = np.maximum(np.sqrt(self.field.variances) / self.field.scale, 1e-6)
            z = np.clip(offset / sd, -30, 30)
            offset = erf(z / np.sqrt(2)) / max(np.mean(np.sqrt(2 / np.pi) * np.exp(-(z**2) / 2) / sd), 1e-6)
        return self.field.principal_sampler.adjoint(offset) / self.field.size

    def _law(self, slopes: Array, theta: float) -> tuple[Array, Array]:
        variance = 1 / (1 - theta * self.energies)
        return theta * slopes * variance, variance

    def _theta(self, slopes: Array, strength: int) -> float:
        """The theta whose Kullback-Leibler divergence is about strength^2 / 2, as a shift's would be."""
        largest = self.energies.max(initial=0)
        if strength == 0 or largest == 0:
            return 0.0
        low, high = -200.0, 10.0  # the log odds of theta x largest
        for _ in range(14):
            middle = (low + high) / 2
            theta = 1 / (largest * (1 + np.exp(-middle)))
            centre, variance = self._law(slopes, theta)
            divergence = (variance - 1 - np.log(variance) + centre**2).sum()
            low, high = (middle, high) if divergence < strength**2 else (low, middle)
        return float(theta)


class FoldedTilts:
    """For `l1` at independent sites, where a quadratic is far from the norm: exp(theta sum |pull mean + Z|).

    Each site takes a sign, and then a normal shifted by theta and cut off at 0.
    """

    def __init__(self, offset: Array, tilts: Sequence[Tilt]) -> None:
        self.offset, self.tilts = offset, tilts
        self.thetas, self.log_totals = [], []
        for pull, strength in tilts:
            near = np.minimum(abs(pull * offset), 8)
            folded_mean = near * erf(near / np.sqrt(2)) + np.sqrt(2 / np.pi) * np.exp(-(near**2) / 2)
            self.thetas.append(strength / np.sqrt((1 + near**2 - folded_mean**2).sum()))
            self.log_totals.append(np.logaddexp(*self._log_odds(abs(pull * offset), self.thetas[-1])).sum())

    def draw(self, streams: Streams, tilt: Array) -> tuple[Array, Array]:
        fields = np.array(normals(streams("field"), len(tilt), len(self.offset)), float)
        rng, outward = streams("folds"), np.where(self.offset < 0, -1.0, 1.0)
        for index in np.unique(tilt[tilt > 0]):
            centre, theta = abs(self.tilts[index][0] * self.offset), self.thetas[index]
            same, opposite = self._log_odds(centre, theta)
            signs, depths = rng.random((2, np.count_nonzero(tilt == index), len(centre)))
            flipped = signs > expit(same - opposite)
            kept = np.where(flipped, ndtr(theta - centre), ndtr(theta + centre))
            fields[tilt == index] = np.where(flipped, -outward, outward) * (
                theta - ndtri((1 - depths) * kept)
            )
        # |offset + Z| - |offset|, in a form that keeps Z beside a large offset.
        fields_out = fields * outward
        excess = {
            pull: np.maximum(fields_out, -2 * abs(pull * self.offset) - fields_out).sum(axis=1)
            for pull in {pull for pull, _ in self.tilts}
        }
        exponents = [
            theta * excess[pull] - log_total
            for (pull, _), theta, log_total in zip(self.tilts, self.thetas, self.log_totals, strict=True)
        ]
        return fields, np.exp(np.minimum(exponents, 600))

    @staticmethod
    def _log_odds(centre: Array, theta: float) -> tuple[Array, Array]:
        """The tilted mass on the mean's side of 0, and on the other."""
        same, opposite = log_ndtr(theta + centre), log_ndtr(theta - centre) - 2 * theta * centre
        return same + theta**2 / 2, opposite + theta**2 / 2


@numba.njit(cache=True, nogil=True, fastmath=True)
def _shift(fields: Array, rows: Array, shift: Array) -> None:
    for i in range(len(fields)):
        for j in range(fields.shape[1]):
            fields[i, j] += shift[i] * rows[i, j]


def _below_peak(fields: Array, offsets: Array) -> tuple[Array, Array]:
    size = fields.shape[1]
    signed = np.empty((len(fields), 2 * size), np.float32)
    np.add(offsets[:size], fields, out=signed[:, :size])
    np.subtract(offsets[size:], fields, out=signed[:, size:])
    peaks = signed.max(axis=1)
    signed -= peaks[:, None]
    return np.maximum(signed, -60, out=signed), peaks.astype(float)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _power_sums(values: Array, highest: int) -> Array:
    """Each row's sum of first, second, ... powers, for values whose largest is 1."""
    sums = np.empty((highest, len(values)))
    powers = np.empty(values.shape[1], np.float32)
    zero, least = np.float32(0), np.float32(1e-11)
    for i in range(len(values)):
        for j in range(len(powers)):
            powers[j] = 1
        for k in range(highest):
            total = zero
            for j in range(len(powers)):
                power = powers[j] * values[i, j]
                powers[j] = power if power > least else zero  # subnormal numbers are slow
                total += power
            sums[k, i] = total
    return sums
