"""Time to a given accuracy on one core, beside what a careful user would write. One module a kind."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from sdpcore import Result
from sdpcore.arrays import Json
from sdpcore.result import Estimate

Z = 1.96

Baseline = Callable[[Result], float]
"""The seconds that another method needs, set-up included, to be as accurate as this result's request asks."""


@dataclass(frozen=True)
class Race:
    """One request, and what it is timed against. A module lists its own in `RACES`."""

    title: str
    request: Json
    baselines: dict[str, Baseline] = field(default_factory=dict)
    target: str = ""
    """What it must reach. Races without one are the second grid, of other settings and sizes."""


def replicates(variance: float, result: Result, row: Estimate) -> int:
    """How many a script needs for the row. It stops right at the tolerance, even where we went past it."""
    return math.ceil(variance * (Z / max(result.request["rtol"] * row.value, row.half_width)) ** 2)
