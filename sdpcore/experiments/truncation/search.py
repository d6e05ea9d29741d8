"""How many atoms are needed: the least level whose tail is below the risk."""

import bisect
import math
from collections.abc import Callable
from functools import cache

import numpy as np

from sdpcore.arrays import Json
from sdpcore.experiments.truncation.cuts import Cuts
from sdpcore.experiments.truncation.integrands import Integrands, Item
from sdpcore.experiments.truncation.pilot import Pilot
from sdpcore.experiments.truncation.request import Remainder
from sdpcore.experiments.truncation.sampler import Draws, Mixture
from sdpcore.result import Estimate

REMAINDERS: tuple[Remainder, ...] = ("dropped", "last_atom")
CANDIDATES = 7


def least_level(enough: Callable[[int], bool], first: int, last: int) -> int:
    """The least level from `first` that is `enough`, as all higher ones are; `last` + 1 if none is."""
    high = first
    while high < last and not enough(high):
        first, high = high + 1, min(2 * high + 1, last)
    return first + bisect.bisect_left(range(first, high + 1), True, key=enough)


def level_for_data(cuts: Cuts) -> int:
    """The least level at which all the data are likely enough to land on kept atoms."""
    size, risk = cuts.request.data_size, cuts.request.risk
    if size is None or risk is None:
        return 0
    return least_level(lambda n: cuts.at(n, "dropped").miss_probability(size) <= risk, 0, cuts.last_level)


def candidates(pilot: Pilot, cuts: Cuts, threshold: float, remainder: Remainder, least: int) -> list[int]:
    """Levels from `least` up whose tails are worth measuring: all those in doubt, or a spread of them."""
    risk, last = cuts.request.risk or 0.0, cuts.last_level

    def item(level: int) -> Item:
        return Item("tail", cuts.at(level, remainder), (threshold,))

    def tails_under(mixture: Mixture, name: str) -> Callable[[int], tuple[float, float]]:
        integrands = Integrands(Draws(pilot.sampler, mixture, pilot.streams.under(name), pilot.count), 0.0)

        @cache
        def tail(level: int) -> tuple[float, float]:
            values = integrands.values(item(level), 0.0)[0]
            weight = integrands.draws.of(cuts.at(level, remainder)).weight
            mean = float(values @ weight / weight.sum())
            return mean, float(np.linalg.norm((values - mean) * weight) / weight.sum())

        return tail

    start = cuts.at(least, remainder)
    rough = tails_under(Mixture.broad(pilot.sampler.pulls([start]), fixed_weights=start.is_fixed), "rough")
    guess = min(least_level(lambda n: rough(n)[0] < risk, least, last), last)
    near = [item(level) for level in sorted({max(guess - 1, least), guess})]
    tail = tails_under(pilot.fit(near, lambda name: True).mixture, "fine")

    # In log odds, where the error is nearly the same at neighbouring levels.
    mean, error = tail(max(guess - 1, least))
    doubt = math.exp(min(0.1 + 5 * error / max(mean * (1 - mean), 1e-300), 3))
    odds = risk / (1 - risk)
    low, high = (
        least_level(lambda n, edge=edge: tail(n)[0] < edge / (1 + edge), least, last)  # type: ignore[misc]
        for edge in (odds * doubt, odds / doubt)
    )
    inner = np.linspace(low - 1, high, CANDIDATES)
    outer = [low - 1 - (high - low), high + (high - low)]
    return sorted({int(np.clip(round(level), least, last)) for level in [*inner, *outer]})


def recommend(at: Json, levels: list[int], tails: list[Estimate], cuts: Cuts, least: int) -> Estimate | None:
    """From the candidates' tails, whose log is linear between them. None if no level allowed is enough."""
    risk, last = cuts.request.risk or 0.0, cuts.last_level

    def crossing(end: int) -> int | None:
        """The first level at which this end of the tail's interval is below the risk, if any is known."""
        above = [math.log(max(tail.ci[end], 1e-300) / risk) for tail in tails]
        index = max((i + 1 for i, gap in enumerate(above) if gap >= 0), default=0)
        if index == 0:
            return levels[0] if end else least
        if index == len(levels):
            return None
        share = above[index - 1] / (above[index - 1] - above[index])
        return min(levels[index - 1] + 1 + int(share * (levels[index] - levels[index - 1])), levels[index])

    low, high = crossing(0), crossing(1)
    low = levels[-1] + 1 if low is None else low
    if low > last:
        return None
    high = last + 1 if high is None else high
    return Estimate(name="recommended_level", at=at, value=high, std_error=None, ci=(low, high))
