"""Experiments that average independent replicates: pilots first, then batches until it is time to stop."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from sdpcore.arrays import Json
from sdpcore.engine.experiment import Chunk, Experiment, Outcome, R, Report, Shelf
from sdpcore.engine.moments import Tally, merge, tally_from_json, tally_to_json
from sdpcore.engine.rows import critical_value
from sdpcore.engine.streams import Streams
from sdpcore.result import Estimate

# Chunks start at one block, so that a quick job ends soon, and grow, so that a long one pays little overhead.
BLOCK_SECONDS, CHUNK_SECONDS = 0.015, 0.4
CHUNKS_PER_DOUBLING = 8
CHECKS_PER_DOUBLING = 32
NAMED_IN_WARNING = 6


@dataclass(frozen=True)
class Design:
    """What the pilots settled. It travels with every batch."""

    args: Json = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    exact: bool = False
    """Every row wanted is known already, so nothing is sampled."""


class MonteCarlo(Experiment[R]):
    """A kind supplies `cost`, `batch` and `rows`; if it has pilots, also `pilots`, `pilot` and `design`."""

    min_samples = 500
    """No tolerance is judged on fewer replicates, since their variance could be low by chance."""

    @abstractmethod
    def cost(self) -> float:
        """Roughly the seconds that a replicate takes, by formula and never by a clock."""

    def pilots(self, fitted: Json) -> Iterator[list[Chunk]]:
        """Rounds of set-up. When a round is asked for, `fitted` has every earlier summary, by key."""
        return iter(())

    def pilot(self, streams: Streams, chunk: Chunk, inputs: Shelf) -> Outcome:
        """Run one chunk of set-up."""
        raise NotImplementedError

    def design(self, fitted: Json) -> Design:
        return Design()

    @abstractmethod
    def batch(self, streams: Streams, size: int, design: Json, inputs: Shelf) -> Tally:
        """Summarise `size` fresh replicates, at most a block of them."""

    @abstractmethod
    def rows(self, design: Json, tally: Tally) -> Report:
        """Estimates, claims and warnings. `tally` is empty if the design is exact."""

    def unmet(self, design: Json, tally: Tally) -> list[tuple[Estimate, float]]:
        """Each deciding row that is too wide, and its half-width as a multiple of what is allowed."""
        estimates = self.rows(design, tally).estimates
        widths = [(row, self.allowed(row, estimates)) for row in estimates if self.request.decides(row.name)]
        return [(row, row.half_width / max(most, 1e-300)) for row, most in widths if row.half_width > most]

    def allowed(self, row: Estimate, estimates: list[Estimate]) -> float:
        """The half-width at which a deciding row is done. It must shrink with `rtol` and `atol`."""
        return max(self.request.atol or 0.0, (self.request.rtol or 0.0) * abs(row.value))

    def critical(self, count: float) -> float:
        return critical_value(self.request.confidence, count)

    @cached_property
    def block(self) -> int:
        """The replicates held in memory at once."""
        return 2 ** max(round(math.log2(BLOCK_SECONDS / self.cost())), 0)

    def align(self, sweep: Sequence[Self]) -> None:
        self.block = min(point.block for point in sweep)

    # `tally` covers whole chunks only. A last, shorter chunk is kept apart in `rest`, so that a refinement
    # can drop it and carry on as a fresh run would.

    def start(self) -> Json:
        fresh: Json = {"fitted": {}, "design": None, "chunks": 0, "count": 0, "tally": {}, "rest": None}
        return self._settled(fresh | {"met": False, "needed": None})

    def pending(self, state: Json) -> Iterator[Chunk]:
        if state["design"] is None:
            yield from self._pilots_left(state["fitted"])
            return
        design = state["design"]
        if design["exact"] or state["met"] or state["rest"]:
            return
        index, count = state["chunks"], state["count"]
        while count < self._limit:
            whole = self._chunk_size(index)
            size = min(whole, self._limit - count)
            args = {"design": design["args"], "first": count // self.block, "block": self.block, "size": size}
            yield Chunk("batch" if size == whole else f"rest{size}", index, args, tuple(design["needs"]))
            index, count = index + 1, count + size

    def run(self, chunk: Chunk, inputs: Shelf) -> Outcome:
        if chunk.stage != "batch" and not chunk.stage.startswith("rest"):
            return self.pilot(self.streams.under(chunk.stage, chunk.index), chunk, inputs)
        design, first, block, size = (chunk.args[name] for name in ("design", "first", "block", "size"))
        tally: Tally = {}
        for number, done in enumerate(range(0, size, block), first):
            streams = self.streams.under("batch", number)
            tally = merge(tally, self.batch(streams, min(block, size - done), design, inputs))
        return Outcome({"size": size, "tally": tally_to_json(tally)})

    def fold(self, state: Json, chunk: Chunk, summary: Json) -> Json:
        if state["design"] is None:
            return self._settled(state | {"fitted": state["fitted"] | {chunk.key: summary}})
        if chunk.stage != "batch":
            return state | {"rest": summary}
        tally = merge(tally_from_json(state["tally"]), tally_from_json(summary["tally"]))
        counts = {"chunks": state["chunks"] + 1, "count": state["count"] + summary["size"]}
        return self._judged(state | counts | {"tally": tally_to_json(tally)})

    def report(self, state: Json) -> Report:
        design, samples = state["design"], _samples(state)
        if design is None or (samples < 2 and not design["exact"]):
            return Report()
        tally = merge(
            tally_from_json(state["tally"]), tally_from_json((state["rest"] or {}).get("tally", {}))
        )
        report = replace(self.rows(design["args"], tally), samples=samples)
        if design["exact"] or state["met"] or samples == self.request.samples:
            return replace(report, converged=True)
        if samples < self._limit:
            return report
        wide = [row for row, _ in self.unmet(design["args"], tally)]
        return replace(report, converged=not wide, warnings=report.warnings + _too_wide(wide, samples))

    def progress(self, state: Json) -> tuple[int, float]:
        samples = _samples(state)
        return samples, min(samples / min(state["needed"] or math.inf, self._limit), 1.0)

    def resume(self, state: Json, earlier: R) -> Json:
        new = self.request
        # A fresh run must pass every check that the earlier one passed, or it might have stopped sooner.
        as_strict = new.samples is not None or (
            earlier.samples is None
            and (new.rtol or 0) <= (earlier.rtol or 0)
            and (new.atol or 0) <= (earlier.atol or 0)
        )
        if as_strict and state["count"] <= self._limit:
            return self._judged(state | {"rest": None, "met": False, "needed": None})
        return self._settled(self.start() | {"fitted": state["fitted"]})

    @property
    def _limit(self) -> int:
        return self.request.samples or self.request.max_samples or 0

    def _chunk_size(self, index: int) -> int:
        doublings = math.floor(math.log2(max(CHUNK_SECONDS / (self.block * self.cost()), 1)))
        return self.block << min(index // CHUNKS_PER_DOUBLING, doublings)

    def _pilots_left(self, fitted: Json) -> list[Chunk]:
        for chunks in self.pilots(fitted):
            if left := [chunk for chunk in chunks if chunk.key not in fitted]:
                return left
        return []

    def _settled(self, state: Json) -> Json:
        if self._pilots_left(state["fitted"]):
            return state
        design = self.design(state["fitted"])
        return state | {"design": {"args": design.args, "needs": list(design.needs), "exact": design.exact}}

    def _judged(self, state: Json) -> Json:
        """With the tolerance judged, if this is one of the fixed counts at which it is."""
        stride = max((1 << state["chunks"].bit_length()) // (2 * CHECKS_PER_DOUBLING), 1)
        if self.request.samples is not None or state["count"] < self.min_samples or state["chunks"] % stride:
            return state
        unmet = self.unmet(state["design"]["args"], tally_from_json(state["tally"]))
        worst = min(max((ratio for _, ratio in unmet), default=1.0), 1e6)
        return state | {"met": not unmet, "needed": state["count"] * worst**2}


def _samples(state: Json) -> int:
    return state["count"] + (state["rest"]["size"] if state["rest"] else 0)


def _too_wide(rows: list[Estimate], samples: int) -> list[str]:
    if not rows:
        return []
    names = ", ".join(row.title for row in rows[:NAMED_IN_WARNING])
    more = f" and {len(rows) - NAMED_IN_WARNING} more" if len(rows) > NAMED_IN_WARNING else ""
    return [f"Stopped at max_samples ({samples:,}) short of the tolerance for {names}{more}."]
