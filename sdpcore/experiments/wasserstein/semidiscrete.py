"""A finite law against a process. Both ends are measured on the same draws, and nearly meet.

Lower: for any potentials psi, D^p >= E min_i [W_r(P, M_i)^p - psi_i] + sum of probability_i psi_i.
Upper: each block of draws is shared among the measures by an exact plan, which is a coupling of the laws.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from sdpcore.arrays import Array, Json
from sdpcore.engine.experiment import Chunk, Outcome, Shelf
from sdpcore.engine.moments import Moments, Tally
from sdpcore.engine.rows import exact
from sdpcore.engine.sampling import Design
from sdpcore.engine.streams import Streams
from sdpcore.experiments.draw_distance.sides import FiniteSide, ProcessSide, power_mean, sides
from sdpcore.experiments.wasserstein.formulas import CEILING, moment_ceiling
from sdpcore.experiments.wasserstein.inner import (
    costs_from_below,
    least_cost,
    power_from_above,
    power_from_below,
)
from sdpcore.experiments.wasserstein.route import ROUNDING, UNSEEN_DRAWS, Bracket, Mean, Route
from sdpcore.experiments.wasserstein.sizes import MAX_SAMPLED_ORDER, quantum
from sdpcore.fields.norms import norms
from sdpcore.measures.ranked import compress, ranked, thin
from sdpcore.measures.transport import ground_costs, solve
from sdpcore.models.laws import FiniteLaw

MOST_PILOT_CHUNKS, PILOT_DRAWS_PER_MEASURE = 6, 150
RARE_DRAWS, MOST_PILOT_DRAWS = 10, 50_000  # the pilot should hit the rarest measure this often
POTENTIALS = "potentials-0"
NEVER = -1e100  # the potential of a measure of probability 0
VALUES_AT_ONCE = 2**22
# The share of the mass that is lumped, which is all that keeps the ends apart against a single measure.
LIGHT = 0.01


class FiniteAndProcess(Route):
    BLOCK_SECONDS = 1.0  # the ends come closer as a block grows

    def cost(self) -> float:
        """No less than makes a block of a few hundred draws for each measure, past which little is gained."""
        return max(super().cost(), self.BLOCK_SECONDS / (256 * self._measures))

    def pilots(self, fitted: Json) -> Iterator[list[Chunk]]:
        rarest = min(chance for chance in self._law.probabilities or () if chance)
        wanted = min(PILOT_DRAWS_PER_MEASURE * (self._measures - 1) + RARE_DRAWS / rarest, MOST_PILOT_DRAWS)
        size = math.ceil(min(wanted, self.BLOCK_SECONDS / super().cost()))
        chunks = min(math.ceil(wanted / size), MOST_PILOT_CHUNKS)
        costs = [Chunk("costs", index, {"size": size}) for index in range(chunks)]
        yield costs
        yield [Chunk("potentials", needs=tuple(chunk.key for chunk in costs))]

    def pilot(self, streams: Streams, chunk: Chunk, inputs: Shelf) -> Outcome:
        if chunk.stage == "costs":
            weights, _ = self._weights(streams, chunk.args["size"])
            return Outcome(arrays={"costs": self._from_below(streams, weights)[1]})
        request, (unit, process, finite) = self.request, self._sides
        costs = np.vstack([inputs[key]["costs"] for key in chunk.needs])
        potentials = solve(np.ones(len(costs)), finite.probabilities, costs).second_potentials
        potentials[finite.probabilities == 0] = NEVER
        possible = (costs - potentials)[:, finite.probabilities > 0]
        depth = (possible - possible.min(axis=1, keepdims=True)).std(axis=0).max()
        sds = np.sqrt(process.field.variances) / unit
        ceiling = moment_ceiling(sds, request.norm, max(request.p, request.r, 2))
        ceiling += power_mean(finite.radii, finite.probabilities, request.p)
        rounding = ROUNDING * (1.0 if process.frame.precision is np.float32 else max(sds.max(), 1e-8))
        summary = {"unit": unit, "ceiling": ceiling * unit, "rounding": rounding * unit, "depth": depth}
        return Outcome(summary, {"potentials": potentials})

    def design(self, fitted: Json) -> Design:
        return Design(fitted[POTENTIALS], (POTENTIALS,))

    def batch(self, streams: Streams, size: int, design: Json, inputs: Shelf) -> Tally:
        potentials, probabilities = inputs[POTENTIALS]["potentials"], self._sides[2].probabilities
        weights, controls = self._weights(streams, size)
        guesses, floors, surplus = self._from_below(streams, weights)
        lower = (floors - potentials).min(axis=1) + probabilities @ potentials
        plan = solve(np.ones(size), probabilities, guesses**self._exponent).plan
        upper = 0.0
        for draw, atoms in enumerate(self._atoms(streams, weights)):
            second = weights[1, draw, weights[:, draw].any(axis=0)]
            for chosen in np.flatnonzero(plan[draw]):
                masses, points = self._targets[chosen]
                cost = least_cost(second, masses, self._costs(atoms, points))
                upper += plan[draw, chosen] * power_from_above(guesses[draw, chosen], cost, self._exponent)
        return {"lower": Moments.of([lower, surplus, *controls]), "gap": Moments.of([upper - lower.mean()])}

    def bracket(self, design: Json, tally: Tally) -> Bracket:
        request, gap = self.request, tally["gap"]
        (value, error), count = self.controlled(tally["lower"]), tally["lower"].count
        power, widths = min(request.p, MAX_SAMPLED_ORDER), (request.confidence, design["rounding"])
        # A draw that prefers a rare measure lowers the sum by about `depth`, and none may have come yet.
        error = math.hypot(error, UNSEEN_DRAWS * design["depth"] / count)
        mean = Mean(value, error, count, power, design["unit"])
        lower = mean.root("lower_bound", "potentials fitted to the measures", *widths)
        if max(request.p, request.r) > MAX_SAMPLED_ORDER:
            return Bracket(lower, exact("upper_bound", {}, design["ceiling"], method=CEILING))
        # A few blocks say little about their own spread, so the gap's size is counted as spread too.
        error += math.hypot(gap.std_error(), gap.mean[0] / gap.count)
        mean = replace(mean, value=mean.value + gap.mean[0], std_error=error)
        return Bracket(lower, mean.root("upper_bound", "exact plans for blocks of draws", *widths)).ordered()

    @property
    def _law(self) -> FiniteLaw:
        return next(law for law in self.request.sides.values() if isinstance(law, FiniteLaw))

    @property
    def _measures(self) -> int:
        return len(self._law.measures)

    @property
    def _exponent(self) -> float:
        return min(self.request.p, MAX_SAMPLED_ORDER) / min(self.request.r, MAX_SAMPLED_ORDER)

    @cached_property
    def _sides(self) -> tuple[float, ProcessSide, FiniteSide]:
        frame, *both = sides(self.request, tops=(0, 0))  # the weights are drawn here, not by rungs
        process, finite = sorted(both, key=lambda side: isinstance(side, FiniteSide))
        assert isinstance(process, ProcessSide)
        assert isinstance(finite, FiniteSide)
        return frame.unit, process, finite

    @cached_property
    def _targets(self) -> list[tuple[Array, Array]]:
        finite = self._sides[2]
        return [
            (masses[masses > 0], atoms[masses > 0])
            for masses, atoms in zip(finite.weights, finite.atoms, strict=True)
        ]

    def _costs(self, atoms: Array, points: Array) -> Array:
        return ground_costs(atoms, points, self.request.norm, min(self.request.r, MAX_SAMPLED_ORDER))

    def _weights(self, streams: Streams, count: int) -> tuple[Array, Array]:
        """Two thinned versions of each draw's weights, and controls."""
        law = self._sides[1].sticks
        found = ranked(streams, [law], count)
        return compress(thin(streams("thin"), found.weights, quantum(law, LIGHT)))[0], found.controls

    def _atoms(self, streams: Streams, weights: Array) -> Iterator[Array]:
        """Each draw's atoms, the same whenever they are asked for. Only a few draws are held at once."""
        process, counts = self._sides[1], weights.any(axis=0).sum(axis=1)
        step = max(VALUES_AT_ONCE // (weights.shape[-1] * process.field.size), 1)
        for start in range(0, len(counts), step):
            ends = counts[start : start + step].cumsum()
            fields = process.field.draw(streams("atoms", start), ends[-1]).astype(process.frame.precision)
            yield from np.split(fields * process.frame.precision(process.ratio), ends[:-1])

    def _from_below(self, streams: Streams, weights: Array) -> tuple[Array, Array, Array]:
        """For each draw and measure: W_r^r for the first version, and W_r^p from below. Then a control."""
        masses, points = map(np.concatenate, zip(*self._targets, strict=True))
        ends = np.cumsum([len(each) for each, _ in self._targets])
        found, surplus = np.empty((weights.shape[1], len(self._targets), 2)), np.empty(weights.shape[1])
        for draw, atoms in enumerate(self._atoms(streams, weights)):
            versions = weights[:, draw, weights[:, draw].any(axis=0)]
            found[draw] = costs_from_below(versions, masses, self._costs(atoms, points), ends)
            surplus[draw] = versions[1] @ norms(atoms, "l2") ** 2 - self._sides[1].variance
        guesses = np.maximum(found[..., 0], 0)
        return guesses, power_from_below(guesses, found[..., 1], self._exponent), surplus
