"""The request for `mean_field`."""

from typing import ClassVar, Literal, Self

from pydantic import Field

from sdpcore.fields.limits import check_field
from sdpcore.models.base import Norm
from sdpcore.models.laws import Process
from sdpcore.models.request import Request


class MeanField(Request):
    """How large the mean field of a draw is, and whether it is Gaussian given the weights (Theorem 1)."""

    ROWS: ClassVar[tuple[str, ...]] = ("energy", "field_norm", "mean_norm", "variance_ratio", "kurtosis")
    DECIDING: ClassVar[tuple[str, ...]] = ("field_norm", "mean_norm")
    MAX_SAMPLES: ClassVar[int] = 10**8

    kind: Literal["mean_field"] = "mean_field"
    process: Process
    norm: Norm = Field("sup", description="Largest, root mean square or mean absolute value over the sites.")

    def check(self) -> None:
        super().check()
        self.process.check_on(self.sites, "process")
        check_field(self.sites, self.process.kernel, "process.kernel")

    def completed(self) -> Self:
        return super().completed().replace(process=self.process.completed())
