"""Chains run side by side in stretches, are judged at fixed lengths, and are summarised when they stop."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sdpcore.arrays import Array, Arrays, Json
from sdpcore.engine.experiment import Chunk, Experiment, Outcome, Report, Shelf
from sdpcore.experiments.posterior import partitions, predictions, rows, scores
from sdpcore.experiments.posterior.chain import Chain
from sdpcore.experiments.posterior.model import Model
from sdpcore.experiments.posterior.plan import Plan
from sdpcore.experiments.posterior.request import Posterior
from sdpcore.experiments.posterior.schedule import FIRST_STOP, Schedule, thinned, window
from sdpcore.result import Estimate

SUMMARY_SHARE = 0.2  # of the progress bar


class PosteriorExperiment(Experiment[Posterior]):
    """The state counts the stretches that each chain has run, and holds the rows so far. Draws are arrays."""

    def __init__(self, request: Posterior) -> None:
        super().__init__(request)
        self.schedule = Schedule(request)
        self.plan = Plan(self.schedule)

    @cached_property
    def model(self) -> Model:
        return Model(self.request)

    def start(self) -> Json:
        # `kept` is the length last judged, and `summarised` is None until the chains have stopped.
        return {"stretches": {}, "kept": 0, "judged": None, "summarised": None, "rows": []}

    def resume(self, state: Json, earlier: Posterior) -> Json:
        """No stretch depends on when the run stops, so all are kept and only judged again."""
        return self.start() | {"stretches": state["stretches"]}

    def pending(self, state: Json) -> Iterator[Chunk]:
        if state["summarised"] is None:
            kept = self.schedule.after(state["kept"])
            yield from self.plan.next_stretches("chain", kept, state["stretches"]) or [
                self.plan.judging(kept)
            ]
            return
        kept, done = state["kept"], state["summarised"]
        if plain := self.plan.next_stretches("plain", self.plan.plain_draws(kept), state["stretches"]):
            yield from plain
            return
        parts, totals = self.plan.summaries(kept)
        yield from parts[done:] or totals[done - len(parts) :]

    def run(self, chunk: Chunk, inputs: Shelf) -> Outcome:
        request, plan, args = self.request, self.plan, chunk.args
        rng, kept = self.streams(chunk.stage, chunk.index), args.get("kept", 0)
        match args["work"]:
            case "stretch":
                chain = Chain(self.model, self.schedule.blocks, plain=args["family"] == "plain")
                before = inputs[chunk.needs[0]] if chunk.needs else None
                return Outcome(
                    arrays=chain.stretch(rng, args["chain"], self.schedule.stretch(chunk.index), before)
                )
            case "judge":
                return Outcome(rows.judge(self.model, plan.scalars(inputs, kept)))
            case "coclustering":
                labels = np.concatenate(
                    [plan.stored(inputs, "chain", chain, thinned(kept), "labels") for chain in plan.chains]
                )
                return Outcome(arrays=partitions.coclustering(labels, range(*args["rows"])))
            case "fields":
                states = plan.states(inputs, args["family"], args["chain"], range(*args["draws"]))
                return Outcome(
                    arrays=predictions.Targets(self.model, range(*args["sites"])).summarise(rng, states)
                )
            case "densities":
                states = plan.states(inputs, args["family"], args["chain"], range(*args["draws"]))
                plain = args["family"] == "plain"
                return Outcome(
                    arrays={args["family"]: scores.log_densities(rng, self.model, states, plain=plain)}
                )
            case "sites":
                moments = (self._joined(inputs, chunk, name) for name in ("new_means", "new_variances"))
                return Outcome(
                    {"rows": rows.dump(predictions.site_rows(request, range(*args["sites"]), *moments))}
                )
        gaussian = self._joined(inputs, chunk, "plain") if request.wants("log_score_gain") else None
        found = scores.score_rows(self._joined(inputs, chunk, "chain"), gaussian, request.confidence)
        return Outcome({"rows": rows.dump(found)})

    def fold(self, state: Json, chunk: Chunk, summary: Json) -> Json:
        if chunk.args["work"] == "stretch":
            return state | {"stretches": state["stretches"] | {chunk.stage: chunk.index + 1}}
        if chunk.args["work"] == "judge":
            kept = chunk.args["kept"]
            met = (
                self.request.samples is None and kept >= FIRST_STOP and not rows.unmet(self.request, summary)
            )
            stopped = met or kept == self.request.most_draws
            return state | {"kept": kept, "judged": summary, "summarised": 0 if stopped else None}
        return state | {
            "summarised": state["summarised"] + 1,
            "rows": state["rows"] + summary.get("rows", []),
        }

    def report(self, state: Json) -> Report:
        if (judged := state["judged"]) is None:
            return Report()
        request, samples = self.request, state["kept"] * self.request.chains
        estimates = [Estimate(**row) for row in judged["rows"] + state["rows"]]
        estimates.sort(key=lambda row: request.ROWS.index(row.name))
        if state["summarised"] is None:
            return Report(estimates, samples=samples)
        warnings = judged["warnings"] + scores.warnings(estimates) + rows.median_warnings(estimates)
        if unmet := [text for text, _ in rows.unmet(request, judged)]:
            effort = "samples" if request.samples else "max_samples"
            warnings.append(
                f"Not converged after {samples:,} draws: {', '.join(unmet)}. Chains have mixed when R-hat "
                f"is below {rows.MOST_RHAT} and ESS at least {rows.LEAST_ESS}; raise {effort}."
            )
        return Report(estimates, warnings=warnings, samples=samples, converged=not unmet)

    def progress(self, state: Json) -> tuple[int, float]:
        request, kept = self.request, state["kept"]
        if state["summarised"] is not None:
            share = state["summarised"] / sum(map(len, self.plan.summaries(kept)))
            return kept * request.chains, 1 - SUMMARY_SHARE * (1 - share)
        needed = request.most_draws
        if request.samples is None:
            more = max((more for _, more in rows.unmet(request, state["judged"])), default=1) if kept else 1
            needed = min(max(round(kept * more), self.schedule.after(kept), 2 * FIRST_STOP), needed)
        run = sum(self.schedule.stretch(count).start for count in state["stretches"].values())
        return kept * request.chains, (1 - SUMMARY_SHARE) * min(run / request.chains / window(needed).stop, 1)

    def arrays(self, state: Json, shelf: Shelf) -> Arrays:
        request, kept = self.request, state["kept"]
        if not kept:
            return {}
        draws, names = self.plan.scalars(shelf, kept), [name for name, _ in rows.scalar_names(request)]
        arrays = dict(zip(names, draws, strict=True)) | {"clusters": draws[0].astype(np.int64)}
        if request.covariates:
            arrays["coefficient"] = np.stack(list(draws[-len(request.covariates) :]), axis=-1)
        if (state["summarised"] or 0) < len(self.plan.summaries(kept)[0]):
            return arrays

        together = [shelf[chunk.key] for chunk in self.plan.coclustering(kept)]
        partition, sites = partitions.representative(together), request.sites.size
        blocks = [predictions.pooled(shelf[chunk.key] for chunk in parts) for parts in self.plan.fields(kept)]
        mean, sd = (np.hstack(columns) for columns in zip(*blocks, strict=True))
        arrays |= {
            "replicates": request.fitted,
            "coclustering": np.vstack([part["shares"] for part in together]),
            "partition": partition,
            "cluster_fields": np.array(
                [mean[partition == label, :sites].mean(axis=0) for label in range(partition.max() + 1)]
            ),
            "fitted": mean[:, :sites].copy(),
            "fitted_sd": sd[:, :sites].copy(),
        }
        if request.predict_at:
            arrays |= {"predicted": mean[:, sites:].copy(), "predicted_sd": sd[:, sites:].copy()}
        return arrays

    def _joined(self, inputs: Shelf, chunk: Chunk, name: str) -> Array:
        """(columns, chains, draws), from the parts that a chunk needs, which come chain by chain."""
        draws = np.concatenate([inputs[key][name] for key in chunk.needs if name in inputs[key]])
        return np.ascontiguousarray(draws.T).reshape(draws.shape[1], self.request.chains, -1)
