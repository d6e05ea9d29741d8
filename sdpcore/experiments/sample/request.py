"""The request for `sample`."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field

from sdpcore.errors import RequestError, invalid
from sdpcore.fields.limits import check_field
from sdpcore.measures.weights import Sticks
from sdpcore.models.base import Fraction, integer
from sdpcore.models.laws import Process
from sdpcore.models.request import Request
from sdpcore.models.sweep import MAX_ARRAY_BYTES

# The sticks of one draw are broken in one chunk.
MAX_ATOMS_A_DRAW = 2 * 10**7


class Sample(Request):
    """Random measures drawn from a process, their mean fields, and fields drawn from each of them."""

    STOPS = False

    kind: Literal["sample"] = "sample"
    process: Process
    draws: Annotated[int, *integer(1, 10**9)] = Field(1, description="How many measures to draw.")
    leftover: Fraction = Field(
        1e-6, description="Sticks are broken until less than this is left; the last atom takes it."
    )
    realisations: Annotated[int, *integer(0, 10**9)] = Field(
        0, description="How many fields to draw from each measure."
    )

    def atoms_a_draw(self, draws: int) -> float:
        """About the most that this many draws have on average: with a discount the count varies widely."""
        sticks = Sticks.of(self.process)
        spread = sticks.discount / math.sqrt(draws * (1 + sticks.alpha * (1 - sticks.discount)))
        return sticks.count_until(self.leftover) * (1 + 8 * spread)

    def array_bytes(self) -> float:
        return self._bytes(self.draws, self.realisations)

    def check(self) -> None:
        if self.outputs:
            raise invalid("outputs", "sample gives arrays and no rows; leave it out")
        super().check()
        self.process.check_on(self.sites, "process")
        check_field(self.sites, self.process.kernel, "process.kernel")
        if self.atoms_a_draw(1) > MAX_ATOMS_A_DRAW or self._bytes(1, 0) > MAX_ARRAY_BYTES:
            raise self._too_many_atoms()
        if self.array_bytes() > MAX_ARRAY_BYTES:
            name = "draws" if self._bytes(self.draws, 0) > MAX_ARRAY_BYTES else "realisations"
            raise invalid(
                name,
                f"the arrays would take about {self.array_bytes() / 2**20:,.0f} MiB, and the limit is "
                f"{MAX_ARRAY_BYTES // 2**20:,}; ask for fewer {name} a job, or use fewer sites",
            )

    def completed(self) -> Self:
        return super().completed().replace(process=self.process.completed())

    def _bytes(self, draws: int, realisations: int) -> float:
        return 8 * draws * (self.atoms_a_draw(draws) + 1 + realisations) * (self.sites.size + 1)

    def _too_many_atoms(self) -> RequestError:
        name = "process.discount" if self.process.discount else "process.alpha"
        most = min(MAX_ATOMS_A_DRAW, MAX_ARRAY_BYTES // (8 * (self.sites.size + 1)) - 1)
        return invalid(
            name,
            f"one draw could have {self.atoms_a_draw(1):.3g} atoms, and {self.sites.size:,} sites allow "
            f"{most:,}; lower {name}, raise leftover, or use fewer sites",
        )
