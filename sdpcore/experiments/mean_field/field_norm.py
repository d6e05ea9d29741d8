"""mu = E norm(Z): by formula where there is one, and otherwise by draws with control variates.

For `sup` a replicate is one draw less its regression on controls whose means are 0. The first is the mean
excess of abs(Z) over a level. On a large field the second is its sup over a few well-spread sites less the
average of that sup over many cheap draws at those sites alone, and the third is those draws' mean excess.
"""

import math

import numpy as np
from scipy.special import ndtr

from sdpcore.arrays import Array, Json
from sdpcore.engine.moments import Moments
from sdpcore.engine.streams import Streams
from sdpcore.experiments.mean_field.roots import mean_root_quadratic
from sdpcore.fields import cache, costs, geometry
from sdpcore.fields.field import Field, normals, shared
from sdpcore.fields.limits import draw_seconds
from sdpcore.fields.norms import norms
from sdpcore.models.base import Norm

DIAGONALISED_UP_TO = 256
PILOT_DRAWS, PILOT_SECONDS = 48, 0.5
COARSE_FROM, COARSE_SIZES, CANDIDATES = 1000, (64, 128, 256, 512, 1024), 4096
# What float32 and the samplers' own error may add, as a share of the value. Controls can go below it.
ROUNDING = 1e-6
# About the share of the variance of a sup that the mean excess leaves.
LEFT_BY_EXCESS = 0.4


class FieldNorm:
    """`prepare` settles a design, `batch` follows it, and `estimate` reads the batches' moments."""

    def __init__(self, field: Field, norm: Norm) -> None:
        self.field, self.norm = field, norm
        self.seconds = draw_seconds(field.sites, field.kernel)
        self.may_coarsen = norm == "sup" and field.size > COARSE_FROM

    def cost(self) -> float:
        return self.seconds * (1 + self.may_coarsen)

    def prepare(self, streams: Streams) -> Json:
        field = self.field
        if self.norm == "l1" or not field.variances.any():
            return {"exact": math.sqrt(2 / math.pi) * np.sqrt(field.variances).mean()}
        mean_square = np.mean(field.variances / field.scale**2)
        if self.norm == "l2" and field.size <= DIAGONALISED_UP_TO:
            shares = np.linalg.eigvalsh(field.covariance / field.scale**2).clip(0) / field.size / mean_square
            return {"exact": field.scale * math.sqrt(mean_square) * mean_root_quadratic(shares)}
        design = {"exact": None, "scale": field.scale}
        return design | (self._fit_sup(streams) if self.norm == "sup" else {"mean_square": mean_square})

    def batch(self, streams: Streams, size: int, design: Json) -> Moments:
        fields = self.field.draw(streams("field"), size)
        values = norms(fields, self.norm)
        if self.norm == "l2":
            return Moments.of([values, values**2 - design["mean_square"]])
        controls = self._coarse_controls(streams, fields, design) if design["coarse"] else []
        return Moments.of([values, _excess(fields, design["level"]) - design["excess"], *controls])

    def estimate(self, moments: Moments, design: Json) -> tuple[float, float]:
        """The value and its standard error."""
        controlled = moments.controlled(len(moments.mean) - 1)
        value = design["scale"] * float(controlled.mean[0])
        return value, math.hypot(design["scale"] * controlled.std_error(), ROUNDING * value)

    def _fit_sup(self, streams: Streams) -> Json:
        field, sups, coarse_sups = self.field, [], []
        count, step = min(max(int(PILOT_SECONDS / self.seconds), 8), PILOT_DRAWS), max(2**22 // field.size, 1)
        for start in range(0, count, step):
            fields = field.draw(streams("field", start), min(step, count - start))
            sups.append(norms(fields, "sup"))
            if self.may_coarsen:
                coarse_sups.append(np.maximum.accumulate(abs(fields[:, _spread(field)]), axis=1))
        sup, sds = np.concatenate(sups), np.sqrt(field.variances) / field.scale
        level = float(np.float32(max(sup.mean() - sup.std() / 2, sup.mean() / 2)))
        design: Json = {"level": level, "excess": _mean_excess(sds, level), "coarse": None}
        if self.may_coarsen and (coarse := self._choose_coarse(sup, np.concatenate(coarse_sups))):
            design["coarse"] = coarse | {
                "excess": _mean_excess(sds[_spread(field)[: coarse["sites"]]], level)
            }
        return design

    def _choose_coarse(self, sup: Array, coarse_sups: Array) -> Json | None:
        """The number of coarse sites and of draws there with the least variance x time, if any pays."""
        best, least = None, LEFT_BY_EXCESS * self.seconds / 1.5
        for sites in (size for size in COARSE_SIZES if size <= coarse_sups.shape[1]):
            seconds = costs.of_blocks(1, sites).draw
            missed = max(float(np.var(sup - coarse_sups[:, sites - 1]) / np.var(sup)), 1e-6)
            ratio = self.seconds / seconds
            draws = math.ceil(min(math.sqrt(LEFT_BY_EXCESS / missed * ratio), ratio))
            work = (missed + LEFT_BY_EXCESS / draws) * (self.seconds + draws * seconds)
            if work < least:
                best, least = {"sites": sites, "draws": draws}, work
        return best

    def _coarse_controls(self, streams: Streams, fields: Array, design: Json) -> list[Array]:
        coarse = design["coarse"]
        sites = _spread(self.field)[: coarse["sites"]]
        sampler = cache.fetch((self.field.key, "coarse", len(sites)), lambda: self.field.sampler_at(sites))
        cheap = sampler.colour(normals(streams("coarse"), len(fields) * coarse["draws"], sampler.dimension))
        sup, excess = (
            values.reshape(len(fields), -1).mean(axis=1)
            for values in (norms(cheap, "sup"), _excess(cheap, design["level"]))
        )
        return [norms(fields.take(sites, axis=1), "sup") - sup, excess - coarse["excess"]]


@shared
def _spread(field: Field) -> Array:
    """Sites in an order such that any first few of them cover the region."""
    shape = field.sites.grid or [field.size]
    along = round(CANDIDATES ** (1 / sum(count > 1 for count in shape)))
    axes = [np.unique(np.linspace(0, count - 1, along).round().astype(int)) for count in shape]
    candidates = np.ravel_multi_index(tuple(geometry.lattice(axes).T), shape)
    count = min(max(COARSE_SIZES), field.size // 4)
    return candidates[geometry.coarse_to_fine(field.sites.coordinates()[candidates], count)[:count]]


def _excess(fields: Array, level: float) -> Array:
    """The mean over sites of (abs(Z) - level)+. Overwrites `fields`."""
    np.abs(fields, out=fields)
    fields -= level
    return np.einsum("ij->i", np.maximum(fields, 0, out=fields)).astype(float) / fields.shape[1]


def _mean_excess(sds: Array, level: float) -> float:
    """E of `_excess`: at one site, 2 sd (phi(z) - z (1 - Phi(z))) with z = level / sd."""
    z = level / np.maximum(sds, 1e-100)
    return float(np.mean(2 * sds * (np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) - z * ndtr(-z))))
