"""The `contraction` experiment: a chain for each simulated data set, run side by side in stretches."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from sdpcore.arrays import Json
from sdpcore.engine.experiment import Chunk, Experiment, Outcome, Report, Shelf
from sdpcore.experiments.contraction import rows
from sdpcore.experiments.contraction.chain import Chains
from sdpcore.experiments.contraction.request import Contraction

CHAINS_AT_ONCE = 256
UNSTARTED: Json = {"sweeps": 0, "needs": [], "drawn": 0, "means": 0}


class ContractionExperiment(Experiment[Contraction]):
    """The state queues the chains under way. One that ends leaves its means in `done`, and another starts."""

    def start(self) -> Json:
        return self._topped_up({"queue": [], "started": 0, "done": {}})

    def pending(self, state: Json) -> Iterator[Chunk]:
        for chain in state["queue"]:
            args = {name: chain[name] for name in ("size", "replicate", "sweeps")}
            yield Chunk(
                f"fit{chain['size']}x{chain['replicate']}", chain["sweeps"], args, tuple(chain["needs"])
            )

    def run(self, chunk: Chunk, inputs: Shelf) -> Outcome:
        size, replicate, sweeps = (chunk.args[name] for name in ("size", "replicate", "sweeps"))
        labels = inputs[chunk.needs[0]]["labels"] if chunk.needs else None
        return self._chains.stretch(self.streams.under(size, replicate), size, sweeps, labels)

    def fold(self, state: Json, chunk: Chunk, summary: Json) -> Json:
        chain, *queue = state["queue"]
        means, drawn, total = np.array(chain["means"]), chain["drawn"], self.request.draws
        for measured in summary["measured"]:
            values = np.array([measured[name] for name in self.request.distances])
            # Summed over the draws, this compares the later ones with the earlier.
            drift = (2 * drawn / (total - 1) - 1) * values[:, :2].mean(axis=1)
            means, drawn = means + np.c_[values, drift] / total, drawn + 1
        if drawn < total:
            reached = {
                "sweeps": summary["sweeps"],
                "needs": [chunk.key],
                "drawn": drawn,
                "means": means.tolist(),
            }
            return state | {"queue": [*queue, chain | reached]}
        size = str(chain["size"])
        done = state["done"] | {size: [*state["done"].get(size, []), means.tolist()]}
        return self._topped_up(state | {"queue": queue, "done": done})

    def report(self, state: Json) -> Report:
        tables = {int(size): np.array(state["done"][size]) for size in sorted(state["done"], key=int)}
        report = rows.report(self.request, tables)
        return replace(
            report, samples=self.progress(state)[0], converged=report.converged and not state["queue"]
        )

    def progress(self, state: Json) -> tuple[int, float]:
        """The data sets done, and the share of the sweeps, each counted by its data set's size."""
        request, queue = self.request, state["queue"]
        done = sum(int(size) * len(table) for size, table in state["done"].items())
        done += sum(chain["size"] * min(chain["sweeps"] / (2 * request.warmup), 1) for chain in queue)
        return state["started"] - len(queue), done / (request.replicates * sum(request.sample_sizes))

    def _topped_up(self, state: Json) -> Json:
        sizes, queue, started = self.request.sample_sizes, list(state["queue"]), state["started"]
        while len(queue) < CHAINS_AT_ONCE and started < self.request.replicates * len(sizes):
            replicate, place = divmod(started, len(sizes))
            queue.append(UNSTARTED | {"size": sizes[place], "replicate": replicate})
            started += 1
        return state | {"queue": queue, "started": started}

    @cached_property
    def _chains(self) -> Chains:
        return Chains(self.request)
