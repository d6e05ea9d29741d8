"""What a `truncation` request may ask."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from sdpcore.errors import invalid
from sdpcore.fields.limits import check_field
from sdpcore.models.base import Items, NonNegative, Norm, Positive, integer, optional
from sdpcore.models.laws import Process, check_sums_to_one
from sdpcore.models.request import Request

MAX_LEVEL = 10**9
MAX_PAIRS = 5000  # of a level and a threshold
MAX_STICKS = 10_000  # drawn one by one for `removed`
MAX_LEVEL_SITES = 10**7  # with a mean, each level takes the norm of a field of its own
LEAST_RISK = 1e-11

Remainder = Literal["dropped", "last_atom"]
TAILS = ("tail", "centred_tail")
BOUNDS = ("tail_bound", "centred_bound", "printed_bound", "printed_squared_bound")


class Truncation(Request):
    """How large is the error e, the sum of the dropped weights times their atoms?"""

    ROWS: ClassVar = (
        "leftover_mass",
        "leftover_energy",
        "miss_probability",
        "mean_error",
        *TAILS,
        *BOUNDS,
        "recommended_level",
    )
    DECIDING: ClassVar = ("mean_error", "tail", "recommended_level")
    MAX_SAMPLES: ClassVar = 2 * 10**7

    kind: Literal["truncation"] = "truncation"
    process: Process
    norm: Norm = "sup"
    levels: Items[Annotated[int, *integer(0, MAX_LEVEL)]] | None = optional(
        "How many terms are kept.", max_length=1000
    )
    thresholds: Items[Positive] | None = optional(
        "The sizes of error whose tails are wanted.", max_length=200
    )
    remainder: Remainder = Field("dropped", description="What becomes of the leftover mass.")
    weights: Items[NonNegative] | None = optional("A fixed weight vector.", max_length=10**6)
    removed: Items[Annotated[int, *integer(1, MAX_LEVEL)]] | None = optional(
        "The dropped terms, counted from 1, in place of `levels`.", max_length=MAX_STICKS
    )
    risk: Annotated[float, Field(ge=LEAST_RISK, lt=1)] | None = optional(
        "Find the least level whose tail is below this probability."
    )
    data_size: Annotated[int, *integer(1, 10**12)] | None = optional(
        "The number of draws, none of which should land on a dropped atom."
    )

    def rows_on_offer(self) -> tuple[str, ...]:
        cut = bool(self.levels or self.removed)
        offered = {"miss_probability": cut and self.data_size, "recommended_level": self.risk}
        offered |= dict.fromkeys(TAILS + BOUNDS, cut and bool(self.thresholds))
        return tuple(name for name in self.ROWS if offered.get(name, cut))

    def row_count(self) -> int:
        return len(self.levels or [0]) * (4 + len(TAILS + BOUNDS) * len(self.thresholds or ()))

    def completed(self) -> Self:
        return super().completed().replace(process=self.process.completed())

    def check(self) -> None:
        self.process.check_on(self.sites, "process", needs_alpha=not self.weights)
        check_field(self.sites, self.process.kernel, "process.kernel")
        if self.weights:
            check_sums_to_one(self.weights, "weights")
        for name in ("levels", "thresholds", "removed"):
            values = getattr(self, name) or ()
            if len(set(values)) < len(values):
                raise invalid(name, "lists a value twice; give each once")
        if self.removed:
            self._check_removed(self.removed)
        elif not self.levels and self.risk is None:
            raise invalid("levels", "give levels, or removed, or a risk to find a level for")
        if self.risk is not None and not self.thresholds and not self.data_size:
            raise invalid(
                "thresholds", "risk is the chance of an error above a threshold; give one, or data_size"
            )
        if self.remainder == "last_atom" and 0 in (self.levels or ()):
            raise invalid("levels", "level 0 keeps no atom to take the leftover; start from 1")
        levels = len(self.levels or ())
        if levels * len(self.thresholds or ()) > MAX_PAIRS:
            raise invalid("levels", f"with these thresholds makes more than {MAX_PAIRS:,} pairs; give fewer")
        if not self.process.is_centred and levels * self.sites.size > MAX_LEVEL_SITES:
            most = MAX_LEVEL_SITES // self.sites.size
            raise invalid("levels", f"with a mean on this many sites, give at most {most}")
        super().check()

    def _check_removed(self, removed: list[int]) -> None:
        for name in ("levels", "risk", "data_size"):
            if getattr(self, name) is not None:
                raise invalid(
                    name, "goes with dropping all terms past a level; leave out either it or removed"
                )
        if self.weights and max(removed) > len(self.weights):
            raise invalid("removed", f"there are only {len(self.weights)} weights; count them from 1")
        if self.weights and len(removed) == len(self.weights) and self.remainder == "last_atom":
            raise invalid("removed", "keeps no atom to take the leftover; keep at least one")
        if not self.weights and self.process.discount and max(removed) - min(removed) >= MAX_STICKS:
            raise invalid(
                "removed", f"with a discount, the terms must lie within {MAX_STICKS:,} of each other"
            )
