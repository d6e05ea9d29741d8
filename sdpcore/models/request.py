"""What every request has."""

import secrets
import sys
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from sdpcore.errors import invalid, nearest
from sdpcore.models import sweep as sweeps
from sdpcore.models.base import Fraction, Items, Model, NonNegative, Text, integer, optional
from sdpcore.models.sites import Sites

MAX_SEED = 2**53 - 1
Count = Annotated[int, *integer(2, 10**12)]
# The fields that say how long to sample. They never change what is sampled.
EFFORT = ("rtol", "atol", "max_samples", "samples")


class Request(Model):
    """An experiment to run. Each kind adds its own fields."""

    ROWS: ClassVar[tuple[str, ...]] = ()
    """The names that `outputs` may list."""
    DECIDING: ClassVar[tuple[str, ...]] = ()
    """The rows that decide stopping when `outputs` is left out."""
    MAX_SAMPLES: ClassVar[int] = 10**7
    """The default of `max_samples`."""
    STOPS: ClassVar[bool] = True
    """Whether the kind has a stopping rule that the fields of `EFFORT` set."""

    kind: str
    sites: Sites
    seed: Annotated[int, *integer(0, MAX_SEED)] | None = optional("Drawn, and echoed, if left out.")
    rtol: Annotated[float, Field(ge=0, le=1)] | None = optional("Relative half-width to stop at; 0.01.")
    atol: NonNegative | None = optional("Absolute half-width to stop at; 0.")
    max_samples: Count | None = optional("Stop here even if the tolerance is not met.")
    samples: Count | None = optional("A fixed number of replicates, in place of a tolerance.")
    confidence: Fraction = Field(0.95, description="The level of each row's `ci`.")
    outputs: Items[str] | None = optional("The rows wanted; all of them decide stopping.")
    sweep: dict[Text, Items[Any]] | None = optional("Values to try, by the dotted path of a field.")
    label: Text | None = optional("Free text.")

    def wants(self, row: str) -> bool:
        return self.outputs is None or row in self.outputs

    def decides(self, row: str) -> bool:
        return row in (self.outputs or self.DECIDING)

    def rows_on_offer(self) -> tuple[str, ...]:
        """Those of `ROWS` that this request can give."""
        return self.ROWS

    def row_count(self) -> int:
        """About how many rows the result has."""
        return len(self.ROWS)

    def array_bytes(self) -> float:
        """About how large the result's arrays are."""
        return 0

    def completed(self) -> Self:
        """With the seed and every default in force filled in."""
        seed = secrets.randbelow(MAX_SEED + 1) if self.seed is None else self.seed
        return self.replace(seed=seed, sites=self.sites.completed(), **self.default_effort())

    def default_effort(self) -> dict[str, Any]:
        """The stopping rule's fields, with their defaults."""
        if self.samples is not None or not self.STOPS:
            return {}
        rtol = 0.01 if self.rtol is None else self.rtol
        return {"rtol": rtol, "atol": self.atol or 0.0, "max_samples": self.max_samples or self.MAX_SAMPLES}

    def points(self) -> list[tuple[dict[str, Any], Self]]:
        """Each combination of `sweep`, and the completed request that runs it."""
        return sweeps.points(self)

    @classmethod
    def prepare(cls, data: dict[str, Any]) -> dict[str, Any]:
        if "pandas" in sys.modules:  # otherwise there can be no data frame
            from sdpcore.files.frames import resolve

            data = resolve(data)
        return sweeps.with_first_point(super().prepare(data))

    def check(self) -> None:
        for name in ("rtol", "atol", "max_samples"):
            if self.samples is not None and getattr(self, name) is not None:
                raise invalid("samples", f"give either samples or {name}, not both")
        for name in self.outputs or ():
            if name not in self.ROWS:
                raise invalid(
                    "outputs", f"no row is named {name!r:.60}; did you mean '{nearest(name, self.ROWS)}'?"
                )
            if name not in self.rows_on_offer():
                raise invalid(
                    "outputs", f"this request has no {name}, only {', '.join(self.rows_on_offer())}"
                )
