"""How often intervals hold the truth. One module a kind, which lists its own studies in `STUDIES`."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sdpcore.arrays import Json


@dataclass(frozen=True)
class Truth:
    """A row's true value, from a closed form or a quadrature that shares no code with the estimator."""

    name: str
    value: float
    at: Json = field(default_factory=dict)
    conservative: bool = False
    """A bracket, or an interval that is wide on purpose: it may cover more often than it says."""


@dataclass(frozen=True)
class Study:
    """A request that is run over many seeds, once with `tolerance` and once with `samples`."""

    title: str
    request: Json
    truths: Callable[[], list[Truth]]
    tolerance: Json | None
    """The stopping fields, such as {"rtol": 0.03}; None for a kind that has no stopping rule."""
    samples: int | None
    quick: bool = False
    """Cheap enough for the short version in the tests."""
