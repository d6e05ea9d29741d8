"""Two finite laws: W_r between every pair of measures, and then W_p over those, all exactly."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sdpcore.arrays import Arrays, Json
from sdpcore.engine.experiment import Chunk, Outcome, Shelf
from sdpcore.engine.moments import Tally
from sdpcore.engine.sampling import CHUNK_SECONDS, Design
from sdpcore.engine.streams import Streams
from sdpcore.experiments.draw_distance.finite import FinitePairs
from sdpcore.experiments.wasserstein.route import Bracket, Route
from sdpcore.measures.transport import wasserstein_plan


class TwoFiniteLaws(Route):
    def pilots(self, fitted: Json) -> Iterator[list[Chunk]]:
        draws = self.request.between_draws()
        pairs = math.prod(len(law.measures) for law in draws.finite_laws or ())
        step = math.ceil(pairs * CHUNK_SECONDS / draws.exact_seconds())
        inner = [
            Chunk("inner", index, {"start": start, "stop": min(start + step, pairs)})
            for index, start in enumerate(range(0, pairs, step))
        ]
        yield inner
        yield [Chunk("outer", needs=tuple(chunk.key for chunk in inner))]

    def pilot(self, streams: Streams, chunk: Chunk, inputs: Shelf) -> Outcome:
        if chunk.stage == "inner":
            return Outcome(arrays=self._pairs.solve(**chunk.args))
        first, second = (law.probabilities or [] for law in self._pairs.laws)
        distances = np.concatenate([inputs[key]["distances"] for key in chunk.needs]).reshape(len(first), -1)
        distance, coupling = wasserstein_plan(first, second, distances, self.request.p)
        return Outcome(
            {"distance": distance}, inputs["inner-0"] | {"distances": distances, "coupling": coupling}
        )

    def design(self, fitted: Json) -> Design:
        return Design(fitted["outer-0"], exact=True)

    def bracket(self, design: Json, tally: Tally) -> Bracket:
        return Bracket.known(design["distance"], "the nested linear program")

    def cost(self) -> float:
        return CHUNK_SECONDS  # nothing is sampled

    def arrays(self, shelf: Shelf) -> Arrays:
        return shelf["outer-0"]

    @cached_property
    def _pairs(self) -> FinitePairs:
        return FinitePairs(self.request.between_draws())
