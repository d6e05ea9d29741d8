"""Choosing a bound for each end from what the pilots saw. A poor choice widens the bracket, and no more."""

import math
from dataclasses import dataclass

# A lower bound must stand this many of its pilot's standard errors above 0, since its root is steep there.
SURE = 3
# Two bounds are tried again if they are within this many standard errors of each other.
CLOSE = 2.5


@dataclass(frozen=True)
class Trial:
    """The mean and sd of `count` draws of a bound on D^power."""

    name: str
    method: str
    power: float
    seconds: float
    mean: float
    spread: float
    count: int

    def at(self, errors: float) -> float:
        """The bound on D, moved by this many standard errors."""
        return max(self.mean + errors * self.spread / math.sqrt(self.count), 0) ** (1 / self.power)

    @property
    def variance(self) -> float:
        """Of one draw, on the scale of D."""
        slope = max(self.mean, 1e-100) ** (1 / self.power - 1) / self.power
        return max((slope * self.spread) ** 2, 1e-100)


def best_upper(trials: list[Trial]) -> list[Trial]:
    """The lowest, and the runner-up if it is close."""
    return _leaders(sorted(trials, key=lambda trial: trial.at(1)))


def best_lower(trials: list[Trial], floor: float) -> list[Trial]:
    """The highest, and the runner-up if it is close, among those that beat the exact `floor`."""
    useful = (trial for trial in trials if trial.at(-SURE) > 0 and trial.at(-1) > floor)
    return _leaders(sorted(useful, key=lambda trial: -trial.at(-1)))


def _leaders(ranking: list[Trial]) -> list[Trial]:
    if len(ranking) < 2:
        return ranking
    first, second = ranking[:2]
    error = math.hypot(first.at(1) - first.at(0), second.at(1) - second.at(0))
    return [first, second] if abs(first.at(0) - second.at(0)) < CLOSE * error else [first]
