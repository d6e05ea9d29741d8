"""mu = E norm(Z)."""

from sdpcore.arrays import Json
from sdpcore.engine.moments import Moments
from sdpcore.engine.streams import Streams
from sdpcore.fields.field import Field
from sdpcore.fields.limits import draw_seconds
from sdpcore.fields.norms import norms
from sdpcore.models.base import Norm


class FieldNorm:
    def __init__(self, field: Field, norm: Norm) -> None:
        self.field, self.norm = field, norm

    def cost(self) -> float:
        return draw_seconds(self.field.sites, self.field.kernel)

    def prepare(self) -> Json:
        return {"exact": None if self.field.variances.any() else 0.0, "scale": self.field.scale}

    def batch(self, streams: Streams, size: int, design: Json) -> Moments:
        return Moments.of(norms(self.field.draw(streams("field"), size), self.norm))

    def estimate(self, moments: Moments, design: Json) -> tuple[float, float]:
        return design["scale"] * float(moments.mean[0]), design["scale"] * moments.std_error()
