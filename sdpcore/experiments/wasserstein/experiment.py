"""The nested distance as a bracket, beside the bounds of the article's Theorem 2."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

from sdpcore.arrays import Arrays, Json
from sdpcore.engine.experiment import Chunk, Outcome, Report, Shelf
from sdpcore.engine.moments import Tally
from sdpcore.engine.sampling import Design, MonteCarlo
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.finite import TwoFiniteLaws
from sdpcore.experiments.wasserstein.processes import TwoProcesses
from sdpcore.experiments.wasserstein.request import BRACKET, Wasserstein
from sdpcore.experiments.wasserstein.route import Bracket, Route
from sdpcore.experiments.wasserstein.semidiscrete import FiniteAndProcess
from sdpcore.experiments.wasserstein.theorem import TheoremTwo
from sdpcore.result import Estimate

ROUTES = TwoFiniteLaws, FiniteAndProcess, TwoProcesses  # by the number of processes
# No tolerance is taken relative to less than this share of the fields' sd.
LEAST_SCALE = 0.01
WIDE_GAP = 0.1


class WassersteinExperiment(MonteCarlo[Wasserstein]):
    min_samples = 250

    def __init__(self, request: Wasserstein) -> None:
        super().__init__(request)
        self.route: Route = ROUTES[len(request.processes)](request)
        self.theorem = TheoremTwo(request)

    def cost(self) -> float:
        return self.route.cost()

    @cached_property
    def block(self) -> int:
        return 2 ** max(math.floor(math.log2(self.route.BLOCK_SECONDS / self.cost())), 0)

    def pilots(self, fitted: Json) -> Iterator[list[Chunk]]:
        return chain([[Chunk("constants")]], self.route.pilots(fitted) if self.request.wants_bracket else ())

    def pilot(self, streams: Streams, chunk: Chunk, inputs: Shelf) -> Outcome:
        if chunk.stage == "constants":
            return Outcome(self.theorem.constants())
        return self.route.pilot(streams, chunk, inputs)

    def design(self, fitted: Json) -> Design:
        design = self.route.design(fitted) if self.request.wants_bracket else Design(exact=True)
        args = {"route": design.args, "sampled": not design.exact, "constants": fitted["constants-0"]}
        return replace(design, args=args, exact=design.exact and not self.theorem.sampled)

    def batch(self, streams: Streams, size: int, design: Json, inputs: Shelf) -> Tally:
        tally = self.route.batch(streams, size, design["route"], inputs) if design["sampled"] else {}
        if self.theorem.sampled:
            tally["theorem"] = self.theorem.batch(streams, size, design["constants"])
        return tally

    def rows(self, design: Json, tally: Tally) -> Report:
        theorem = self.theorem.rows(design["constants"], tally.get("theorem"))
        if not self.request.wants_bracket:
            return Report(theorem)
        bracket = self.route.bracket(design["route"], tally)
        estimates = [bracket.lower, bracket.upper, _distance(bracket), *theorem]
        return Report(estimates, self.theorem.claims(theorem, bracket), _gap_warnings(bracket))

    def unmet(self, design: Json, tally: Tally) -> list[tuple[Estimate, float]]:
        """Both bounds are held to a share of the upper one."""
        rows = {row.name: row for row in self.rows(design, tally).estimates}
        request, wide = self.request, []
        for name, row in rows.items():
            scale = max(
                rows["upper_bound" if name in BRACKET else name].value,
                LEAST_SCALE * design["constants"]["sd"],
            )
            most = max(request.atol or 0.0, (request.rtol or 0.0) * scale)
            if request.decides(name) and row.half_width > most:
                wide.append((row, row.half_width / max(most, 1e-300)))
        return wide

    def arrays(self, state: Json, shelf: Shelf) -> Arrays:
        return self.route.arrays(shelf) if state["design"] and self.request.wants_bracket else {}


def _distance(bracket: Bracket) -> Estimate:
    """Each end of `ci` misses with at most half the chance that the confidence allows."""
    lower, upper, closed = bracket
    if closed:
        return upper.model_copy(update={"name": "distance"})
    middle, ci = lower.value / 2 + upper.value / 2, (lower.ci[0], upper.ci[1])
    return Estimate(name="distance", at={}, value=middle, std_error=None, ci=ci)


def _gap_warnings(bracket: Bracket) -> list[str]:
    lower, upper, _ = bracket
    if upper.value <= (1 + WIDE_GAP) * lower.value or upper.ci[0] <= lower.ci[1]:
        return []
    return [
        f"The distance lies between {lower.value:.3g} and {upper.value:.3g}. "
        "That gap is between the bounds themselves, so more samples will not narrow it."
    ]
