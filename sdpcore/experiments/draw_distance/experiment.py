"""The `draw_distance` experiment: exact between two finite laws, and by Monte Carlo otherwise."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from sdpcore.arrays import Array, Arrays, Json
from sdpcore.engine.experiment import Chunk, Outcome, Report, Shelf
from sdpcore.engine.moments import Tally
from sdpcore.engine.rows import critical_value, exact
from sdpcore.engine.sampling import CHUNK_SECONDS, Design, MonteCarlo
from sdpcore.engine.streams import Streams
from sdpcore.experiments.draw_distance.finite import FinitePairs, summarise
from sdpcore.experiments.draw_distance.ladder import Ladder, ladder
from sdpcore.experiments.draw_distance.quantiles import bin_edges
from sdpcore.experiments.draw_distance.replicates import Replicates
from sdpcore.experiments.draw_distance.request import QUANTILES, DrawDistance
from sdpcore.experiments.draw_distance.rows import leftover_reach, mean_row, quantile_rows
from sdpcore.measures.weights import Sticks
from sdpcore.result import Estimate

PILOT_PAIRS = 16
# Sampling stops once its own error is this share of the part of an interval that it cannot narrow.
WORTH_SAMPLING = 1 / 3
# Below this mean sum of squared weights, no atom is heavy enough for a few rare pairs to hold the variance.
# Pairs are dear there, so we insist only on enough of them for order statistics to enclose each quantile.
DIFFUSE_ENERGY = 0.05
GATHERED = "gather-0"


class DrawDistanceExperiment(MonteCarlo[DrawDistance]):
    def __init__(self, request: DrawDistance) -> None:
        super().__init__(request)
        energies = [Sticks.of(law).mean_energy for law in request.processes.values()]
        diffuse = len(energies) == 2 and max(energies) < DIFFUSE_ENERGY
        self.min_samples = 80 if diffuse else 200

    def cost(self) -> float:
        return CHUNK_SECONDS if self.request.finite_laws else self._ladder.seconds

    def pilots(self, fitted: Json) -> Iterator[list[Chunk]]:
        if laws := self.request.finite_laws:
            pairs = len(laws[0].measures) * len(laws[1].measures)
            chunks = _shares("solve", pairs, self._exact_seconds)
            yield chunks
            yield [Chunk("gather", needs=tuple(chunk.key for chunk in chunks))]
        else:
            yield _shares("pilot", PILOT_PAIRS, PILOT_PAIRS * self.cost())

    def pilot(self, streams: Streams, chunk: Chunk, inputs: Shelf) -> Outcome:
        if chunk.stage == "pilot":
            return Outcome(self._replicates.pilot(streams, chunk.args["stop"] - chunk.args["start"]))
        if chunk.stage == "solve":
            return Outcome(arrays=self._finite_pairs.solve(**chunk.args))
        laws = self.request.finite_laws
        assert laws
        distances = np.concatenate([inputs[key]["distances"] for key in chunk.needs])
        return Outcome(
            summarise(distances, laws), {"distances": distances.reshape(len(laws[0].measures), -1)}
        )

    def design(self, fitted: Json) -> Design:
        if self.request.finite_laws:
            return Design(fitted[GATHERED], exact=True)
        pilots = [fitted[key] for key in sorted(fitted)]
        distances = [distance for pilot in pilots for distance in pilot["distances"]]
        reach = sum(
            leftover_reach(
                float(np.median(distances)),
                np.concatenate([pilot["separations"][side] for pilot in pilots]),
                leftover,
                self.request.r,
            )
            for side, leftover in enumerate(self._ladder.leftovers)
        )
        ceiling = pilots[0]["farthest"] + 4 * max(distances)
        return Design({"unit": pilots[0]["unit"], "reach": reach, "pilot": distances, "ceiling": ceiling})

    def batch(self, streams: Streams, size: int, design: Json, inputs: Shelf) -> Tally:
        return self._replicates.batch(streams, size, self._edges(design))

    def rows(self, design: Json, tally: Tally) -> Report:
        request = self.request
        if request.finite_laws:
            quantiles = zip(QUANTILES, design["quantiles"], strict=True)
            rows = [exact("quantile", {"q": q}, value) for q, value in quantiles]
            return Report([exact("mean_distance", {}, design["mean"]), *rows])
        edges = self._edges(design)
        rows = [] if edges is None else quantile_rows(design, tally, edges, request.confidence)
        return Report([mean_row(design, tally, request.r, request.confidence), *rows])

    def allowed(self, row: Estimate, estimates: list[Estimate]) -> float:
        beyond_sampling = row.half_width - critical_value(self.request.confidence, math.inf) * (
            row.std_error or 0
        )
        return max(super().allowed(row, estimates), (1 + WORTH_SAMPLING) * beyond_sampling)

    def report(self, state: Json) -> Report:
        """Standard errors now answer for the whole interval, and a tolerance out of reach is owned up to."""
        report = super().report(state)
        if self.request.finite_laws:
            return report
        critical = self.critical(report.samples)
        rows = [row.model_copy(update={"std_error": row.half_width / critical}) for row in report.estimates]
        tolerance = super().allowed
        wide = [
            row for row in rows if self.request.decides(row.name) and row.half_width > tolerance(row, rows)
        ]
        if not (report.converged and wide and self.request.samples is None):
            return replace(report, estimates=rows)
        warning = (
            f"Stopped short of the tolerance for {', '.join(row.title for row in wide)}. The interval "
            "is mostly the allowance for leftover mass and rounding, which more samples will not narrow."
        )
        return replace(report, estimates=rows, converged=False, warnings=[*report.warnings, warning])

    def arrays(self, state: Json, shelf: Shelf) -> Arrays:
        if GATHERED not in state["fitted"]:
            return {}
        return shelf["solve-0"] | shelf[GATHERED]

    def _edges(self, design: Json) -> Array | None:
        if not self.request.wants("quantile"):
            return None
        return bin_edges(design["pilot"], design["ceiling"], 8 if self.request.decides("quantile") else 1)

    @cached_property
    def _ladder(self) -> Ladder:
        return ladder(self.request)

    @cached_property
    def _replicates(self) -> Replicates:
        return Replicates(self.request, self._ladder)

    @cached_property
    def _finite_pairs(self) -> FinitePairs:
        return FinitePairs(self.request)

    @cached_property
    def _exact_seconds(self) -> float:
        return self.request.exact_seconds()


def _shares(stage: str, pairs: int, seconds: float) -> list[Chunk]:
    size = math.ceil(pairs / math.ceil(seconds / CHUNK_SECONDS))
    starts = enumerate(range(0, pairs, size))
    return [
        Chunk(stage, index, {"start": start, "stop": min(start + size, pairs)}) for index, start in starts
    ]
