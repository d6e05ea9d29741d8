"""What the requests that compare two laws share."""

from typing import Annotated, Self

from pydantic import Field

from sdpcore.models.base import Norm
from sdpcore.models.laws import FiniteLaw, Law, Process
from sdpcore.models.request import Request

MAX_ORDER = 100
Order = Annotated[float, Field(ge=1, le=MAX_ORDER)]


class Pair(Request):
    """Two laws of random measures on the same sites. Each kind adds its own limits on their size."""

    first: Law = Field(description="A process, or a finite list of measures.")
    second: Law = Field(description="A process, or a finite list of measures.")
    norm: Norm = Field("sup", description="The distance between two fields.")
    r: Order = Field(1.0, description="The order of the Wasserstein distance between two measures.")

    @property
    def sides(self) -> dict[str, Process | FiniteLaw]:
        """Each law, by its path in the request."""
        return {"first": self.first, "second": self.second}

    @property
    def processes(self) -> dict[str, Process]:
        return {path: law for path, law in self.sides.items() if isinstance(law, Process)}

    def completed(self) -> Self:
        return super().completed().replace(first=self.first.completed(), second=self.second.completed())

    def check(self) -> None:
        super().check()
        for path, law in self.sides.items():
            law.check_on(self.sites, path)
