"""The `sample` experiment: the weights first, which settle how many atoms there are, and then the atoms."""

import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from sdpcore.arrays import Array, Arrays, Json
from sdpcore.engine.experiment import Chunk, Experiment, Outcome, Report, Shelf
from sdpcore.experiments.sample.request import Sample
from sdpcore.experiments.sample.sticks import STICKS_AT_ONCE, break_until, pick_atoms
from sdpcore.fields.field import Field, normals
from sdpcore.fields.limits import MAX_DENSE_SITES, draw_seconds
from sdpcore.measures.weights import Sticks
from sdpcore.models.request import EFFORT

CHUNK_SECONDS = 0.25
VALUES_A_CHUNK = 2**22
# A site whose variance is a smaller share of the largest would lose its digits in float32.
SMALLEST_SHARE = 1e-40


class SampleExperiment(Experiment[Sample]):
    def __init__(self, request: Sample) -> None:
        super().__init__(request)
        self.sticks = Sticks.of(request.process)
        self.field = Field(request.sites, request.process.kernel, "process.kernel")
        per_draw = self.sticks.count_until(request.leftover) + request.realisations
        self.draws_a_chunk = math.ceil(STICKS_AT_ONCE / 2 / per_draw)
        in_time = CHUNK_SECONDS / draw_seconds(request.sites, request.process.kernel)
        self.atoms_a_chunk = math.ceil(min(in_time, VALUES_A_CHUNK / request.sites.size))

    def align(self, sweep: Sequence[Self]) -> None:
        self.draws_a_chunk = min(point.draws_a_chunk for point in sweep)
        self.atoms_a_chunk = min(point.atoms_a_chunk for point in sweep)

    def start(self) -> Json:
        # The chunks folded at each stage, the draws and atoms that have weights, and the atoms drawn.
        return {"chunks": {"weights": 0, "atoms": 0}, "draws": 0, "atoms": 0, "drawn": 0, "scale": 1.0}

    def pending(self, state: Json) -> Iterator[Chunk]:
        if state["draws"] < self.request.draws:
            stage, done, total, size = "weights", state["draws"], self.request.draws, self.draws_a_chunk
        else:
            stage, done, total, size = "atoms", state["drawn"], state["atoms"], self.atoms_a_chunk
        for index, first in enumerate(range(done, total, size), state["chunks"][stage]):
            yield Chunk(stage, index, {"size": min(size, total - first)})

    def run(self, chunk: Chunk, inputs: Shelf) -> Outcome:
        rng, size = self.streams(chunk.stage, chunk.index), chunk.args["size"]
        if chunk.stage == "atoms":
            return Outcome({"scale": self.field.scale}, {"atoms": self._atoms(rng, size)})
        weights, counts = break_until(rng, self.sticks, self.request.leftover, size)
        picks = pick_atoms(self.streams("picks", chunk.index), weights, counts, self.request.realisations)
        return Outcome({"atoms": len(weights)}, {"weights": weights, "counts": counts, "picks": picks})

    def fold(self, state: Json, chunk: Chunk, summary: Json) -> Json:
        state, size = state | {"chunks": state["chunks"] | {chunk.stage: chunk.index + 1}}, chunk.args["size"]
        if chunk.stage == "atoms":
            return state | {"drawn": state["drawn"] + size, "scale": summary["scale"]}
        return state | {"draws": state["draws"] + size, "atoms": state["atoms"] + summary["atoms"]}

    def report(self, state: Json) -> Report:
        warnings = [
            f"{name} has no effect on sample; draws says how many measures are drawn."
            for name in EFFORT
            if getattr(self.request, name) is not None
        ]
        samples, fraction = self.progress(state)
        return Report(warnings=warnings, samples=samples, converged=fraction == 1)

    def progress(self, state: Json) -> tuple[int, float]:
        atoms = max(state["atoms"], 1)
        return state["draws"] * state["drawn"] // atoms, state["drawn"] / atoms

    def resume(self, state: Json, earlier: Sample) -> Json:
        return state

    def arrays(self, state: Json, shelf: Shelf) -> Arrays:
        """Of the draws whose atoms are all there, so a cancelled job gives whole measures."""
        if not state["drawn"]:
            return {}
        parts = [shelf[f"weights-{index}"] for index in range(state["chunks"]["weights"])]
        weights, counts, picks = (
            np.concatenate([part[name] for part in parts]) for name in ("weights", "counts", "picks")
        )
        offsets = np.r_[0, np.cumsum(counts)]
        offsets = offsets[offsets <= state["drawn"]]
        atoms = np.empty((state["drawn"], self.field.size))
        for index in range(state["chunks"]["atoms"]):
            atoms[index * self.atoms_a_chunk :][: self.atoms_a_chunk] = shelf[f"atoms-{index}"]["atoms"]
        draws, total = len(offsets) - 1, offsets[-1]
        weights, atoms = weights[:total], atoms[:total]
        atoms *= state["scale"]
        atoms += self.request.process.mean_at(self.request.sites)
        return {
            "weights": weights,
            "atoms": atoms,
            "offsets": offsets,
            "mean_fields": csr_array((weights, np.arange(total), offsets), shape=(draws, total)) @ atoms,
            "realisations": atoms[offsets[:-1, None] + picks[:draws]],
        }

    def _atoms(self, rng: np.random.Generator, count: int) -> Array:
        """Centred, and in units of the field's scale."""
        field = self.field
        least = field.variances.min(where=field.variances > 0, initial=np.inf)
        if least < SMALLEST_SHARE * field.scale**2 and field.size <= MAX_DENSE_SITES:
            return normals(rng, count, len(field.factor)) @ field.factor / field.scale
        atoms = field.draw(rng, count)
        atoms[:, field.variances == 0] = 0  # a transform leaves rounding at the origin of `brownian`
        return atoms
