"""The `contraction` experiment: a chain for each simulated data set, run side by side in stretches."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from sdpcore.arrays import Json
from sdpcore.engine.experiment import Chunk, Experiment, Outcome, Report, Shelf
from sdpcore.engine.moments import Moments, merge, tally_from_json, tally_to_json
from sdpcore.experiments.contraction import rows
from sdpcore.experiments.contraction.chain import Chains
from sdpcore.experiments.contraction.request import Contraction

CHAINS_AT_ONCE = 256


class ContractionExperiment(Experiment[Contraction]):
    """The state queues the chains under way. One that ends joins its size's tally, and another starts."""

    def start(self) -> Json:
        return self._topped_up({"queue": [], "started": 0, "tally": {}})

    def pending(self, state: Json) -> Iterator[Chunk]:
        for chain in state["queue"]:
            args = {name: chain[name] for name in ("size", "replicate", "sweeps")}
            yield Chunk(_stage(chain), chain["sweeps"], args, tuple(chain["needs"]))

    def run(self, chunk: Chunk, inputs: Shelf) -> Outcome:
        size, replicate, sweeps = (chunk.args[name] for name in ("size", "replicate", "sweeps"))
        labels = inputs[chunk.needs[0]]["labels"] if chunk.needs else None
        return self._chains.stretch(self.streams.under(size, replicate), size, sweeps, labels)

    def fold(self, state: Json, chunk: Chunk, summary: Json) -> Json:
        chain, *queue = state["queue"]
        sums, drawn, total = np.array(chain["sums"]), chain["drawn"], self.request.draws
        for measured in summary["measured"]:
            values = np.array([measured[name] for name in self.request.distances])
            # Summed over the draws, this weight compares the later ones with the earlier.
            lateness = 2 * drawn / (total - 1) - 1
            sums, drawn = sums + np.c_[values, lateness * values[:, rows.UPPER]], drawn + 1
        if drawn < total:
            chain = chain | {
                "sweeps": summary["sweeps"],
                "needs": [chunk.key],
                "drawn": drawn,
                "sums": sums.tolist(),
            }
            return state | {"queue": [*queue, chain]}
        tally = merge(
            tally_from_json(state["tally"]), {str(chain["size"]): Moments.of(sums[..., None] / total)}
        )
        return self._topped_up(state | {"queue": queue, "tally": tally_to_json(tally)})

    def report(self, state: Json) -> Report:
        tally = {int(size): moments for size, moments in tally_from_json(state["tally"]).items()}
        report = rows.report(self.request, dict(sorted(tally.items())))
        return replace(
            report, samples=self.progress(state)[0], converged=report.converged and not state["queue"]
        )

    def progress(self, state: Json) -> tuple[int, float]:
        """The data sets done, and the share of the sweeps, each counted by its data set's size."""
        request = self.request
        done = sum(int(size) * moments["count"] for size, moments in state["tally"].items())
        done += sum(
            chain["size"] * min(chain["sweeps"] / (2 * request.warmup), 1) for chain in state["queue"]
        )
        return state["started"] - len(state["queue"]), done / (request.replicates * sum(request.sample_sizes))

    def _topped_up(self, state: Json) -> Json:
        sizes, queue, started = self.request.sample_sizes, list(state["queue"]), state["started"]
        while len(queue) < CHAINS_AT_ONCE and started < self.request.replicates * len(sizes):
            replicate, place = divmod(started, len(sizes))
            queue.append(
                {
                    "size": sizes[place],
                    "replicate": replicate,
                    "sweeps": 0,
                    "needs": [],
                    "drawn": 0,
                    "sums": 0,
                }
            )
            started += 1
        return state | {"queue": queue, "started": started}

    @cached_property
    def _chains(self) -> Chains:
        return Chains(self.request)


def _stage(chain: Json) -> str:
    return f"fit{chain['size']}x{chain['replicate']}"
