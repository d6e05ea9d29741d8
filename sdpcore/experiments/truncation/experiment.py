"""The `truncation` experiment: which rows are wanted, how they are tallied, and when they are done."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sdpcore.arrays import Json
from sdpcore.engine import rows
from sdpcore.engine.experiment import Chunk, Outcome, Report, Shelf
from sdpcore.engine.moments import Tally
from sdpcore.engine.sampling import Design, MonteCarlo
from sdpcore.engine.streams import Streams
from sdpcore.experiments.truncation import estimators, search
from sdpcore.experiments.truncation.claims import claims
from sdpcore.experiments.truncation.cuts import Cut, Cuts
from sdpcore.experiments.truncation.integrands import Integrands, Item, bound_given_weights
from sdpcore.experiments.truncation.pilot import Pilot
from sdpcore.experiments.truncation.request import BOUNDS, MAX_LEVEL, TAILS, Remainder, Truncation
from sdpcore.experiments.truncation.sampler import Draws, Mixture, Sampler
from sdpcore.fields.limits import draw_seconds
from sdpcore.result import Estimate

SETTLED = 1e-12  # a probability whose whole interval is below this has met any tolerance
NO_LEVEL = (
    f"Where recommended_level is missing, no level up to {MAX_LEVEL:,} is enough. "
    "Lower the discount, or allow a larger threshold or risk."
)


class TruncationExperiment(MonteCarlo[Truncation]):
    """Pilots find the candidates for each recommended level, and then the mixture of tilts."""

    def __init__(self, request: Truncation) -> None:
        super().__init__(request)
        self.cuts = Cuts(request)
        self.thresholds = tuple(request.thresholds or ())

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.request)

    def cost(self) -> float:
        return self._cost

    def pilots(self, fitted: Json) -> Iterator[list[Chunk]]:
        request = self.request
        if request.data_size:
            yield [Chunk("data")]
        seated = fitted["data-0"]["level"] if request.data_size else 0
        yield [
            Chunk("search", index, {"least": max(seated, int(remainder == "last_atom"))})
            for index, (_, remainder) in enumerate(self._questions)
        ]
        if self._items or self._questions or self._needs_sigma:
            yield [Chunk("fit", args={"searches": self._searches(fitted)})]

    def pilot(self, streams: Streams, chunk: Chunk, inputs: Shelf) -> Outcome:
        if chunk.stage == "data":
            misses = [cut.miss_probability(self.request.data_size or 1) for _, cut in self.cuts.asked]
            return Outcome({"level": search.level_for_data(self.cuts), "misses": misses})
        needs_sigma = chunk.stage == "fit" and self._needs_sigma
        sigma = math.sqrt(self.sampler.field.weak_variance(self.request.norm)) if needs_sigma else 0.0
        pilot = Pilot(self.sampler, streams, int(np.clip(0.5 / self._draw_cost, 192, 2048)), sigma)
        if chunk.stage == "search":
            least = min(chunk.args["least"], self.cuts.last_level)
            levels = search.candidates(pilot, self.cuts, *self._questions[chunk.index], least)
            return Outcome({"least": least, "levels": levels})
        items = list(self._tallied(chunk.args["searches"]).values())
        if not items:
            return Outcome({"sigma": sigma})
        fit = pilot.fit(
            items, lambda name: self.request.decides(name) or (name == "tail" and bool(self._questions))
        )
        return Outcome(
            {"sigma": sigma, "mixture": fit.mixture.to_json(), "mu": fit.mu, "step": 2 * fit.mu_error}
        )

    def design(self, fitted: Json) -> Design:
        fit = fitted.get("fit-0", {})
        return Design(
            fit | {"searches": self._searches(fitted), "data": fitted.get("data-0")}, exact="mu" not in fit
        )

    def batch(self, streams: Streams, size: int, design: Json, inputs: Shelf) -> Tally:
        draws = Draws(self.sampler, Mixture.from_json(design["mixture"]), streams, size)
        integrands = Integrands(draws, design["sigma"])
        items = self._tallied(design["searches"])
        return {key: estimators.tally(integrands, item, design) for key, item in items.items()}

    def rows(self, design: Json, tally: Tally) -> Report:
        estimates = [
            row
            for index, (at, cut) in enumerate(self.cuts.asked)
            for row in self._cut_rows(index, at, cut, design, tally)
            if self.request.wants(row.name)
        ]
        verdicts = claims(self.request, estimates)
        recommended = [row for row, _ in self._recommendations(design, tally)]
        asked = len(self._questions) or bool(self.request.risk and self.request.wants("recommended_level"))
        warnings = [NO_LEVEL] if len(recommended) < asked else []
        return Report(estimates + recommended, verdicts, warnings)

    def unmet(self, design: Json, tally: Tally) -> list[tuple[Estimate, float]]:
        unmet = [pair for pair in super().unmet(design, tally) if pair[0].name != "recommended_level"]
        for row, tails in self._recommendations(design, tally):
            ratio = max((tail.half_width / max(self.allowed(tail, []), 1e-300) for tail in tails), default=0)
            if row.half_width > 0 and ratio > 1:
                unmet.append((row, ratio))
        return unmet

    def allowed(self, row: Estimate, estimates: list[Estimate]) -> float:
        settled = row.name in TAILS + BOUNDS and row.ci[1] < SETTLED
        return math.inf if settled else super().allowed(row, estimates)

    def _cut_rows(self, index: int, at: Json, cut: Cut, design: Json, tally: Tally) -> Iterator[Estimate]:
        yield rows.exact("leftover_mass", at, cut.leftover_mass)
        yield rows.exact("leftover_energy", at, cut.leftover_energy)
        if self.request.data_size:
            yield rows.exact("miss_probability", at, design["data"]["misses"][index])
        for name in self._names:
            places = [at] if name == "mean_error" else [at | {"threshold": t} for t in self.thresholds]
            if item := self._items.get(key := f"{name} {index}"):
                yield from estimators.estimates(item, places, tally[key], design, self.request.confidence)
                continue
            values = np.zeros(len(places))
            if not cut.is_empty:
                values = bound_given_weights(
                    name, 0, cut.typical[1] * design["sigma"], np.array(self.thresholds)
                )
            yield from (rows.exact(name, place, value) for place, value in zip(places, values, strict=True))

    def _recommendations(self, design: Json, tally: Tally) -> Iterator[tuple[Estimate, list[Estimate]]]:
        """Each recommended level, with the tails of the candidates that are still in doubt."""
        seated = design["data"]["level"] if design["data"] else 0
        if seated > self.cuts.last_level:
            return
        if self.request.risk and not self.thresholds and self.request.wants("recommended_level"):
            yield rows.exact("recommended_level", {}, seated), []
        items = self._tallied(design["searches"])
        for index, (threshold, remainder) in enumerate(self._questions):
            levels, least = (design["searches"][index][name] for name in ("levels", "least"))
            tails = [
                estimators.estimates(items[key], [{}], tally[key], design, self.request.confidence)[0]
                if (key := f"search {index} {level}") in items
                else rows.exact("tail", {}, 0.0)
                for level in levels
            ]
            row = search.recommend(
                {"threshold": threshold, "remainder": remainder}, levels, tails, self.cuts, least
            )
            if row is None:
                continue
            nearest = np.unique(np.searchsorted(levels, [row.ci[0], row.ci[1] - 1]).clip(max=len(levels) - 1))
            yield row, [tails[place] for place in nearest]

    @cached_property
    def _names(self) -> list[str]:
        """The rows wanted of each cut that are not closed forms of the weights alone."""
        return [
            name
            for name in ("mean_error", *(TAILS + BOUNDS if self.thresholds else ()))
            if self.request.wants(name)
        ]

    @property
    def _needs_sigma(self) -> bool:
        return bool(self.cuts.asked) and any(name in BOUNDS for name in self._names)

    @cached_property
    def _items(self) -> dict[str, Item]:
        """The rows of the request's own cuts that have to be sampled."""
        return {
            f"{name} {index}": Item(name, cut, () if name == "mean_error" else self.thresholds)
            for index, (_, cut) in enumerate(self.cuts.asked)
            for name in self._names
            if not cut.is_empty and not (cut.is_fixed and name in BOUNDS and name != "tail_bound")
        }

    @cached_property
    def _questions(self) -> list[tuple[float, Remainder]]:
        """What a level is to be recommended for."""
        if self.request.risk is None or not self.request.wants("recommended_level"):
            return []
        return [(threshold, remainder) for threshold in self.thresholds for remainder in search.REMAINDERS]

    def _searches(self, fitted: Json) -> list[Json]:
        return [fitted[f"search-{index}"] for index in range(len(self._questions))]

    def _tallied(self, searches: list[Json]) -> dict[str, Item]:
        """`_items`, and the tails at the candidate levels."""
        return self._items | {
            f"search {index} {level}": Item("tail", cut, (threshold,))
            for index, (threshold, remainder) in enumerate(self._questions)
            for level in searches[index]["levels"]
            if not (cut := self.cuts.at(level, remainder)).is_empty
        }

    @cached_property
    def _draw_cost(self) -> float:
        return draw_seconds(self.request.sites, self.request.process.kernel) + 3e-9 * self.request.sites.size

    @cached_property
    def _cost(self) -> float:
        request = self.request
        shapes = [*{cut.shape: None for _, cut in self.cuts.asked}]
        varied = request.weights or request.process.discount
        candidates = search.CANDIDATES * len(self._questions)
        count = len(shapes) + (candidates if varied else len(self._questions))
        weights = sum(shape.seconds for shape in shapes) + 2e-6 * (count - len(shapes))
        means = 0 if request.process.is_centred else 2e-9 * request.sites.size * count
        lookups = sum(estimators.lookups(item) for item in self._items.values()) + candidates
        return self._draw_cost + weights + means + 1e-8 * lookups + 3e-7
