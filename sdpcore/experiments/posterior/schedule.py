"""How a fit is cut into chunks. It follows from the problem alone, never from how long the fit runs.

Chains are judged when each has `kept` draws, which follow a burn-in that grows with them.
"""

import itertools
import math
from bisect import bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sdpcore.experiments.posterior.request import Posterior

WARM_UP = 100  # iterations in which the proposals are tuned
FIRST_STOP, GROWTH = 250, 1.25  # in draws a chain
GLIMPSES = (16, 64)  # a slow fit reports at these too
CHUNK_SECONDS = 0.5
NEW_SITES_A_BLOCK = 256
MOST_PARTS = 8  # of a chain's fields, since each leaves a replicates x sites table in the store


def burn_in(kept: int) -> int:
    return max(WARM_UP, kept // 4)


def stride(kept: int) -> int:
    """Fields are summarised at every so many draws. Powers of two nest, so a longer run finds its draws."""
    return 1 << int(0.2 + 0.8 * math.log2(max(kept / FIRST_STOP, 1)))


def is_stored(iteration: int) -> bool:
    """Whether any run that reaches this iteration could summarise it."""
    return iteration >= WARM_UP and iteration % stride(min(iteration - WARM_UP, iteration * 4 // 5)) == 0


def window(kept: int) -> range:
    """The iterations that are kept."""
    return range(burn_in(kept), burn_in(kept) + kept)


def thinned(kept: int) -> range:
    """Those of them that are summarised."""
    return window(kept)[-burn_in(kept) % stride(kept) :: stride(kept)]


class Schedule:
    """Costs are by formula, in seconds on one core."""

    def __init__(self, request: "Posterior") -> None:
        self.request = request
        replicates, sites = len(request.fitted), request.sites.size
        self.new_sites = request.predict_at.size if request.predict_at else 0
        gaps = sum(row.count(None) for row in request.observations) / (len(request.observations) * sites)

        def integrating(members: int) -> float:
            """The gaps of a cluster of this size."""
            rank = sites * (1 - (1 - gaps) ** members)
            return 1e-9 * sites + (gaps > 0) * 1e-9 * rank**2 * (4 + sites / 10)

        rotation = replicates * sites * (5e-9 + 6e-11 * sites)
        varying = any(isinstance(values[0], list) for values in (request.covariates or {}).values())
        rotations = 5 + 3 * (gaps > 0) + varying * len(request.covariates or ())
        rest = (
            1.5e-4
            + rotations * rotation
            + replicates * integrating(1)
            + replicates**2 * (5e-9 + 5e-11 * sites)
        )
        block = 5e-6 + 63 * integrating(3)
        self.blocks = max(min(replicates // 4, round(2 * rest / block)), 1)
        # Factorisations are kept and mostly reused, but a worker's first stretches must make them.
        factoring = ("lengthscale" in request.learned) * 2e-10 * sites**3
        self.iteration_seconds = rest + self.blocks * block + 6 * integrating(replicates) + factoring
        self.field_seconds = 2e-4 + factoring + replicates * integrating(1) + 3 * rotation
        self.score_seconds = self.field_seconds + len(request.holdout or ()) * replicates * integrating(1)
        self.field_seconds += replicates * min(self.new_sites, NEW_SITES_A_BLOCK) * (2e-8 + 6e-11 * sites)
        self._ends, self._more_ends = [0], self._stretch_ends()

    def checkpoints(self) -> Iterator[int]:
        """The numbers of draws a chain at which the chains are judged."""
        if self.iteration_seconds * self.request.chains * FIRST_STOP > 4:
            yield from GLIMPSES
        yield from (round(FIRST_STOP * GROWTH**step) for step in itertools.count())

    def after(self, kept: int) -> int:
        """The next checkpoint, or the most that may be kept."""
        return min(next(draws for draws in self.checkpoints() if draws > kept), self.request.most_draws)

    def stretch(self, index: int) -> range:
        """The iterations of a chain's stretch."""
        while len(self._ends) <= index + 1:
            self._ends.append(next(self._more_ends))
        return range(self._ends[index], self._ends[index + 1])

    def stretches(self, iterations: range) -> range:
        """The stretches that hold these iterations."""
        while self._ends[-1] <= iterations[-1]:
            self._ends.append(next(self._more_ends))
        return range(bisect_right(self._ends, iterations[0]) - 1, bisect_right(self._ends, iterations[-1]))

    def site_blocks(self) -> list[range]:
        """The new sites, in groups that are summarised together. The first goes with the data's sites."""
        return split(range(self.new_sites), NEW_SITES_A_BLOCK) or [range(0)]

    def field_parts(self, kept: int) -> list[range]:
        """A chain's summarised draws, in the groups whose fields one chunk computes."""
        draws = thinned(kept)
        return split(draws, max(CHUNK_SECONDS / self.field_seconds, math.ceil(len(draws) / MOST_PARTS)))

    def stored_bytes(self) -> float:
        """About what the chunks leave in the store, if the fit runs to its limit."""
        request, most = self.request, self.request.most_draws
        replicates, sites, draws = len(request.fitted), request.sites.size, len(thinned(most))
        parts = len(self.field_parts(most))
        states = 4 * draws * (2 * replicates + 8 * sites) + 10 * most * (7 + len(request.covariates or ()))
        return request.chains * (states + 16 * (sites + self.new_sites) * (draws + parts * replicates))

    def _stretch_ends(self) -> Iterator[int]:
        reached = 0
        for kept in self.checkpoints():
            pieces = split(range(reached, window(kept).stop), CHUNK_SECONDS / self.iteration_seconds)
            yield from (piece.stop for piece in pieces)
            reached = window(kept).stop


def split(items: range, most: float) -> list[range]:
    """Into the fewest pieces of nearly one length, at most `most` or 1."""
    count = math.ceil(len(items) / max(int(most), 1))
    return [items[len(items) * piece // count : len(items) * (piece + 1) // count] for piece in range(count)]
