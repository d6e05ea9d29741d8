"""Weighted replicates of the error, from a mixture of tilts of the weights and of the field."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdpcore.arrays import Array, Json
from sdpcore.engine.streams import Streams
from sdpcore.experiments.truncation import shapes
from sdpcore.experiments.truncation.cuts import Cut
from sdpcore.experiments.truncation.request import Truncation
from sdpcore.experiments.truncation.tilts import STRENGTHS, Tilt, Tilts, tilts_for
from sdpcore.fields.field import Field
from sdpcore.fields.norms import norms

SLAB = 2**17  # field values worked on at once, so that they stay in the processor's cache
UNTILTED = 0.1  # the least share of the true law, which caps every weight


@dataclass(frozen=True)
class Mixture:
    """`shares[j, k]` is the chance of the weights' tilt j with the field's `tilts[k]`. 0 is no tilt."""

    tilts: tuple[Tilt, ...]
    shares: Array

    @classmethod
    def broad(cls, pulls: list[float], *, fixed_weights: bool) -> "Mixture":
        """Every tilt, before anything is known of which are needed."""
        tilts = ((0.0, 0), *((pull, strength) for pull in pulls for strength in STRENGTHS))
        shares = np.outer([3.0] + [0.0 if fixed_weights else 1.0] * (shapes.TILTS - 1), np.ones(len(tilts)))
        shares *= 0.7 / shares.sum()
        shares[0, 0] += 0.3
        return cls(tilts, shares)

    def to_json(self) -> Json:
        return {"tilts": [list(tilt) for tilt in self.tilts], "shares": self.shares.tolist()}

    @classmethod
    def from_json(cls, document: Json) -> "Mixture":
        return cls(
            tuple((pull, strength) for pull, strength in document["tilts"]), np.array(document["shares"])
        )


class Replicates(NamedTuple):
    """Of one cut, each over R."""

    weight: Array
    shift: Array
    """a norm(mean)"""
    root: Array
    """q"""
    size: Array
    """norm(a mean + q Z)"""


class Sampler:
    """The field and mean of one request."""

    def __init__(self, request: Truncation) -> None:
        self.norm = request.norm
        self.field = Field(request.sites, request.process.kernel, "process.kernel")
        self.mean = np.array(request.process.mean_at(request.sites))
        # Large factors are read once a slab, so a slab of theirs is never thin.
        self.slab = max(SLAB // self.field.size, min(256, 2**21 // self.field.size), 1)
        self._tilts: dict[tuple[Tilt, ...], Tilts] = {}

    @cached_property
    def mean_size(self) -> float:
        return float(norms(self.mean[None], self.norm)[0])

    @cached_property
    def mean_square(self) -> float:
        return float(self.field.variances.mean()) / self.field.scale**2

    def pulls(self, cuts: list[Cut]) -> list[float]:
        """The multiples of the mean beside which Z may have to be large: a / q, and less when q is large."""
        ratios = [a / q for a, q in (cut.typical for cut in cuts) if a * q * self.mean_size]
        if not ratios:
            return [0.0]
        return [0.0, *sorted({min(ratios) / 2, min(ratios), max(ratios)})]

    def tilts(self, tilts: tuple[Tilt, ...]) -> Tilts:
        prepared = self._tilts.get(tilts) or tilts_for(self.field, self.norm, self.mean, tilts)
        self._tilts = {tilts: prepared}  # only the last: on a large grid they are large
        return prepared


class Draws:
    """`count` replicates of the field. Every cut pairs them with weights from the same random numbers."""

    def __init__(self, sampler: Sampler, mixture: Mixture, streams: Streams, count: int) -> None:
        self.sampler, self.mixture, self.streams = sampler, mixture, streams
        pairs = np.searchsorted(
            np.cumsum(mixture.shares.T.ravel())[:-1], streams("tilt").random(count), "right"
        )
        field_tilt, self._shape_tilt = np.divmod(pairs, shapes.TILTS)

        tilts = sampler.tilts(mixture.tilts)
        self._slabs = [slice(start, start + sampler.slab) for start in range(0, count, sampler.slab)]
        self._fields: list[Array] = []
        self.field_norm, self.field_ratios = np.empty(count), np.empty((len(mixture.tilts), count))
        self.excess = np.empty(count)
        """The field's mean square less its expectation."""
        for slab in self._slabs:
            fields, self.field_ratios[:, slab] = tilts.draw(streams.under(slab.start), field_tilt[slab])
            self.field_norm[slab] = norms(fields, sampler.norm) * sampler.field.scale
            self.excess[slab] = norms(fields, "l2") ** 2 - sampler.mean_square
            if sampler.mean_size:
                self._fields.append(fields)
        self._by_shape_tilt = mixture.shares @ self.field_ratios
        # Cuts come one after another, and with Dirichlet weights all have one shape: keeping the last serves.
        self._shapes: dict[shapes.Shape, shapes.Drawn] = {}
        self._replicates: dict[tuple[shapes.Shape, str], Replicates] = {}

    @property
    def field_weight(self) -> Array:
        """The importance weights for what depends on the field alone."""
        return 1 / self._by_shape_tilt.sum(axis=0)

    def shape(self, cut: Cut) -> shapes.Drawn:
        if cut.shape not in self._shapes:
            self._shapes = {cut.shape: cut.shape.draw(self.streams, self._shape_tilt)}
        return self._shapes[cut.shape]

    def of(self, cut: Cut) -> Replicates:
        key = cut.shape, cut.remainder
        if key not in self._replicates:
            mass, energy, ratios = self.shape(cut)
            a, q = cut.coefficients(mass, energy)
            with np.errstate(over="ignore"):
                weight = 1 / np.einsum("ji,ji->i", ratios, self._by_shape_tilt)
            self._replicates = {key: Replicates(weight, a * self.sampler.mean_size, q, self._sizes(a, q))}
        return self._replicates[key]

    def _sizes(self, a: Array, q: Array) -> Array:
        if not (self._fields and a.any()):
            return q * self.field_norm
        sampler = self.sampler
        errors = (
            (q[slab] * sampler.field.scale)[:, None] * fields + np.outer(a[slab], sampler.mean)
            for slab, fields in zip(self._slabs, self._fields, strict=True)
        )
        return np.concatenate([norms(error, sampler.norm) for error in errors])
