"""The chunks of a fit, and reading draws back from their arrays.

A family is the chains of one model: "chain" for the mixture, and "plain" for the Gaussian process beside it.
"""

import itertools
from functools import lru_cache

import numpy as np

from sdpcore.arrays import Array, Json
from sdpcore.engine.experiment import Chunk, Shelf
from sdpcore.experiments.posterior.chain import State
from sdpcore.experiments.posterior.schedule import CHUNK_SECONDS, Schedule, split, thinned, window

PAIR_SECONDS = 1e-9  # to see whether two replicates are together in one draw


class Plan:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.request = schedule, schedule.request
        self.chains = range(self.request.chains)
        self.summaries = lru_cache(maxsize=1)(self._summaries)

    def next_stretches(self, family: str, kept: int, done: Json) -> list[Chunk]:
        """One for each chain that has yet to keep this many draws, the furthest behind first."""
        needed = self.schedule.stretches(window(kept)).stop if kept else 0
        chunks = []
        for index, chain in sorted((done.get(f"{family}{chain}", 0), chain) for chain in self.chains):
            if index < needed:
                needs = (_key(family, chain, index - 1),) if index else ()
                args = {"work": "stretch", "family": family, "chain": chain}
                chunks.append(Chunk(f"{family}{chain}", index, args, needs))
        return chunks

    def plain_draws(self, kept: int) -> int:
        """The Gaussian process mixes at once, so it needs only as many draws as are scored."""
        return len(thinned(kept)) if self.request.holdout and self.request.wants("log_score_gain") else 0

    def judging(self, kept: int) -> Chunk:
        return Chunk("judge", kept, {"work": "judge", "kept": kept}, self._every_chain(window(kept)))

    def coclustering(self, kept: int) -> list[Chunk]:
        replicates, needs = len(self.request.fitted), self._every_chain(thinned(kept))
        row_seconds = PAIR_SECONDS * replicates * len(thinned(kept)) * len(self.chains)
        return [
            Chunk(
                f"together{kept}", index, {"work": "coclustering", "kept": kept, "rows": _span(rows)}, needs
            )
            for index, rows in enumerate(split(range(replicates), CHUNK_SECONDS / row_seconds))
        ]

    def fields(self, kept: int) -> list[list[Chunk]]:
        """For each block of sites."""
        parts = self.schedule.field_parts(kept)
        return [
            self._over_draws(
                f"fields{kept}at{sites.start}", "chain", parts, work="fields", sites=_span(sites)
            )
            for sites in self.schedule.site_blocks()
        ]

    def scalars(self, shelf: Shelf, kept: int) -> Array:
        """(rows, chains, draws)."""
        draws = [self._every_draw(shelf, "chain", chain, window(kept), "scalars") for chain in self.chains]
        return np.ascontiguousarray(np.moveaxis(np.array(draws), 2, 0))

    def stored(self, shelf: Shelf, family: str, chain: int, iterations: range, name: str) -> Array:
        """An array that is kept only for the draws that may be summarised."""
        stretches = [shelf[key] for key in self._keys(family, chain, iterations)]
        return np.concatenate([arrays[name][np.isin(arrays["stored"], iterations)] for arrays in stretches])

    def states(self, shelf: Shelf, family: str, chain: int, iterations: range) -> list[State]:
        labels, site_means = (
            self.stored(shelf, family, chain, iterations, name) for name in ("labels", "site_means")
        )
        parameters = self._every_draw(shelf, family, chain, iterations, "parameters")
        return list(map(State, labels.astype(np.int64), parameters[:, :4], parameters[:, 4:], site_means))

    def _summaries(self, kept: int) -> tuple[list[Chunk], list[Chunk]]:
        """The chunks that read draws, and those that turn what they give into rows."""
        request, fields = self.request, self.fields(kept)
        parts, totals = [*self.coclustering(kept), *itertools.chain(*fields)], []
        if request.wants("predictive_mean") or request.wants("predictive_sd"):
            for index, block in enumerate(fields):
                args = {"work": "sites", "sites": block[0].args["sites"]}
                totals.append(Chunk(f"sites{kept}", index, args, tuple(chunk.key for chunk in block)))
        if request.holdout and (request.wants("log_score") or request.wants("log_score_gain")):
            most, scoring = CHUNK_SECONDS / self.schedule.score_seconds, []
            for family, length in (("chain", kept), ("plain", self.plain_draws(kept))):
                pieces = split(thinned(length), most)
                scoring += self._over_draws(f"scores{kept}{family}", family, pieces, work="densities")
            parts += scoring
            totals.append(Chunk("score", kept, {"work": "score"}, tuple(chunk.key for chunk in scoring)))
        return parts, totals

    def _over_draws(self, stage: str, family: str, pieces: list[range], **args: object) -> list[Chunk]:
        chunks: list[Chunk] = []
        for chain, draws in itertools.product(self.chains, pieces):
            where = {"family": family, "chain": chain, "draws": _span(draws)}
            chunks.append(Chunk(stage, len(chunks), args | where, self._keys(family, chain, draws)))
        return chunks

    def _every_draw(self, shelf: Shelf, family: str, chain: int, iterations: range, name: str) -> Array:
        first = self.schedule.stretch(self.schedule.stretches(iterations).start).start
        draws = np.concatenate([shelf[key][name] for key in self._keys(family, chain, iterations)])
        return draws[iterations.start - first : iterations.stop - first : iterations.step]

    def _keys(self, family: str, chain: int, iterations: range) -> tuple[str, ...]:
        return tuple(_key(family, chain, index) for index in self.schedule.stretches(iterations))

    def _every_chain(self, iterations: range) -> tuple[str, ...]:
        return tuple(key for chain in self.chains for key in self._keys("chain", chain, iterations))


def _key(family: str, chain: int, stretch: int) -> str:
    return Chunk(f"{family}{chain}", stretch).key


def _span(items: range) -> list[int]:
    return [items.start, items.stop, items.step]
