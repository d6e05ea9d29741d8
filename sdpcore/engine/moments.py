"""Means and covariances that merge, so that memory does not grow with the number of replicates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sdpcore.arrays import Array, Json

# Fitting a control costs about one replicate, and its own error must stay small beside the interval.
REPLICATES_PER_CONTROL = 50


@dataclass(frozen=True)
class Moments:
    """Of independent replicates of a vector, or of a stack of vectors (the leading axes)."""

    count: int
    mean: Array  # (..., columns)
    scatter: Array  # (..., columns, columns): sums of products about the mean

    @classmethod
    def of(cls, values: ArrayLike) -> "Moments":
        """From values shaped (..., columns, replicates); a flat array is one column."""
        table = np.atleast_2d(np.asarray(values, float))
        count = table.shape[-1]
        mean = table.sum(axis=-1) / max(count, 1)
        centred = table - mean[..., None]
        return cls(count, mean, centred @ centred.swapaxes(-1, -2))

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        share = other.count / max(count, 1)
        gap = other.mean - self.mean
        between = self.count * share * gap[..., :, None] * gap[..., None, :]
        return Moments(count, self.mean + share * gap, self.scatter + other.scatter + between)

    def __getitem__(self, index: int | tuple[int, ...]) -> "Moments":
        """One vector of the stack."""
        return Moments(self.count, self.mean[index], self.scatter[index])

    @property
    def error_covariance(self) -> Array:
        """The covariance of `mean`."""
        return self.scatter / max(self.count * (self.count - 1), 1)

    def std_error(self, gradient: ArrayLike = (1.0,)) -> float:
        """Of a smooth function of `mean` with this gradient (the delta method)."""
        slope = np.asarray(gradient, float)
        return float(np.sqrt(max(slope @ self.error_covariance @ slope, 0.0)))

    def controlled(self, controls: int) -> "Moments":
        """The other columns, less their regression on the last `controls`, whose true means are 0."""
        kept = self.mean.shape[-1] - controls
        mean, scatter = self.mean[..., :kept], self.scatter[..., :kept, :kept]
        if controls == 0 or self.count < REPLICATES_PER_CONTROL * controls:
            return Moments(self.count, mean, scatter)
        # Correlations, so that the pseudo-inverse drops redundant controls and not merely small ones.
        inner = self.scatter[..., kept:, kept:]
        spread = np.sqrt(np.diagonal(inner, axis1=-2, axis2=-1))
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        inverse = np.linalg.pinv(inner * scale[..., None] * scale[..., None, :], rcond=1e-10, hermitian=True)
        cross = self.scatter[..., :kept, kept:] * scale[..., None, :]
        slopes = cross @ inverse
        shift = (slopes @ (self.mean[..., kept:] * scale)[..., None])[..., 0]
        fitting = (
            (self.count - 1) * (self.count - 2) / (self.count - 1 - controls) / (self.count - 2 - controls)
        )
        return Moments(self.count, mean - shift, (scatter - slopes @ cross.swapaxes(-1, -2)) * fitting)

    def to_json(self) -> Json:
        return {"count": self.count, "mean": self.mean.tolist(), "scatter": self.scatter.tolist()}

    @classmethod
    def from_json(cls, document: Json) -> "Moments":
        return cls(document["count"], np.array(document["mean"]), np.array(document["scatter"]))


Tally = dict[str, Moments]


def merge(first: Tally, second: Tally) -> Tally:
    return first | {name: first[name] + more if name in first else more for name, more in second.items()}


def tally_to_json(tally: Tally) -> Json:
    return {name: moments.to_json() for name, moments in tally.items()}


def tally_from_json(document: Json) -> Tally:
    return {name: Moments.from_json(moments) for name, moments in document.items()}
