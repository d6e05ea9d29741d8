"""What the three ways to a bracket share: two finite laws, one of each, or two processes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sdpcore.arrays import Arrays, Json
from sdpcore.engine.experiment import Chunk, Outcome, Shelf
from sdpcore.engine.moments import Moments, Tally
from sdpcore.engine.rows import critical_value, exact
from sdpcore.engine.sampling import Design
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.request import Wasserstein
from sdpcore.measures.weights import Sticks
from sdpcore.result import Estimate

# Atoms are held in float32, so a sampled bound's interval is longer by this share of the largest of them.
ROUNDING = 2e-6
UNSEEN_DRAWS = 2  # of a rare sort, that a standard error allows for
FEW_SECOND_ATOMS = 0.25  # the chance that two fields from one draw differ
FEW_HEAVY_ATOMS = 0.005  # 1 - discount


class Bracket(NamedTuple):
    lower: Estimate
    upper: Estimate
    closed: bool = False
    """Theory says that both are the distance."""

    @classmethod
    def known(cls, value: float, method: str) -> "Bracket":
        lower, upper = (exact(name, {}, value, method=method) for name in ("lower_bound", "upper_bound"))
        return cls(lower, upper, closed=True)

    def ordered(self) -> "Bracket":
        """Ends that nearly meet can cross by chance. The truths do not, so both then take one value."""
        if self.lower.value <= self.upper.value:
            return self
        known = [end.value for end in (self.lower, self.upper) if end.exact]
        middle = known[0] if known else self.lower.value / 2 + self.upper.value / 2
        lower, upper = (
            end.model_copy(update={"value": middle, "ci": (min(end.ci[0], middle), max(end.ci[1], middle))})
            for end in (self.lower, self.upper)
        )
        return Bracket(lower, upper)


class Route(ABC):
    """The part of `MonteCarlo` that depends on what the two laws are."""

    BLOCK_SECONDS = 0.08

    def __init__(self, request: Wasserstein) -> None:
        self.request = request

    @abstractmethod
    def pilots(self, fitted: Json) -> Iterator[list[Chunk]]: ...

    @abstractmethod
    def pilot(self, streams: Streams, chunk: Chunk, inputs: Shelf) -> Outcome: ...

    @abstractmethod
    def design(self, fitted: Json) -> Design: ...

    @abstractmethod
    def bracket(self, design: Json, tally: Tally) -> Bracket: ...

    def cost(self) -> float:
        return self.request.draw_seconds()

    def batch(self, streams: Streams, size: int, design: Json, inputs: Shelf) -> Tally:
        return {}

    def arrays(self, shelf: Shelf) -> Arrays:
        return {}

    def controlled(self, moments: Moments) -> tuple[float, float]:
        """The mean of the first column, with the others as controls, and its standard error.

        Controls can explain a draw of one atom fully. What is left then lies in the draws with a second atom,
        and where those are rare the sample may hold none. With a discount near 1 it may hold no heavy atom,
        which would move a draw's value by about a field's size.
        """
        best = moments.controlled(len(moments.mean) - 1)
        laws = [Sticks.of(law) for law in self.request.processes.values()]
        second, heavy = max(1 - law.mean_energy for law in laws), min(1 - law.discount for law in laws)

        def unseen(chance: float, rare_below: float) -> float:
            return min(UNSEEN_DRAWS / moments.count, 4 * chance) if chance < rare_below else 0.0

        spread = math.sqrt(moments.scatter[0, 0] / moments.count)
        errors = best.std_error(), spread * unseen(second, FEW_SECOND_ATOMS), unseen(heavy, FEW_HEAVY_ATOMS)
        return float(best.mean[0]), math.hypot(*errors)


@dataclass(frozen=True)
class Mean:
    """An estimate of a bound's `power`, in units of `unit` to that power."""

    value: float
    std_error: float
    count: int
    power: float
    unit: float

    def root(
        self, name: str, method: str, confidence: float, rounding: float, floor: float = 0.0
    ) -> Estimate:
        """The bound's row. Its interval is the mean's, carried through the root, and longer by `rounding`."""
        # Powers, and what controls leave of them, have long tails: their variance is less well known.
        critical = critical_value(confidence, self.count / (4 + 4 * self.power**2))
        # A short sample of a skewed power tends to miss its top, so that end is longer (Edgeworth's term).
        stretch = (_skewness(self.power) - _skewness(1)) * (2 * critical**2 + 1) / (6 * math.sqrt(self.count))
        means = (self.value + step * self.std_error for step in (-critical, 0, critical + stretch))
        low, value, high = (self.unit * max(mean, 0) ** (1 / self.power) for mean in means)
        ci = max(low - rounding, floor), max(high + rounding, floor)
        std_error = ((high - low) / 2 + rounding) / critical
        return Estimate(name=name, at={}, value=max(value, floor), std_error=std_error, ci=ci, method=method)


def _skewness(power: float) -> float:
    """Of |N|^power for a standard normal N. The norm of a field at more sites is less skewed."""
    first, second, third = (math.gamma((k * power + 1) / 2) / math.gamma(0.5) for k in (1, 2, 3))
    return (third - 3 * first * second + 2 * first**3) / (second - first**2) ** 1.5
