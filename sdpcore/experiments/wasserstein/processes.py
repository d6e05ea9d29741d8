"""Two processes: a closed form, or else the best bounds that a pilot finds, measured on fresh draws."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sdpcore.arrays import Arrays, Json
from sdpcore.engine.experiment import Chunk, Outcome, Shelf
from sdpcore.engine.moments import Tally
from sdpcore.engine.rows import exact
from sdpcore.engine.sampling import Design
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein import formulas
from sdpcore.experiments.wasserstein.bounds.catalogue import BOUNDS, FIRST_ORDER, LOWER, UPPER
from sdpcore.experiments.wasserstein.choice import Trial, best_lower, best_upper
from sdpcore.experiments.wasserstein.route import ROUNDING, Bracket, Mean, Route
from sdpcore.experiments.wasserstein.setting import Setting, canonical
from sdpcore.experiments.wasserstein.sizes import MAX_SAMPLED_ORDER
from sdpcore.fields.field import Field
from sdpcore.fields.norms import norms
from sdpcore.measures.weights import Sticks
from sdpcore.models.laws import Process
from sdpcore.result import Estimate

BASES, RETRIAL = "bases-0", "-1"
# The end that varies less takes fewer draws, but no less than this share of them.
LEAST_SHARE = 0.25
MOST_COST = 4  # of one end, in units of `cost`, so that a slow bound does not make for long chunks
AFFORDABLE_SECONDS = 0.015  # for one draw of a bound, unless the plain coupling is itself that slow
NEGLIGIBLE = 1e-9  # in a factor: far inside the allowance for rounding, and its powers would underflow


class TwoProcesses(Route):
    def cost(self) -> float:
        """A lower bound takes about five times as long as the plain coupling."""
        return 6 * super().cost()

    def pilots(self, fitted: Json) -> Iterator[list[Chunk]]:
        yield [Chunk("bases")]
        yield [Chunk(name, needs=(BASES,)) for name in fitted[BASES].get("trials", ())]
        first_round = {key: summary for key, summary in fitted.items() if not key.endswith(RETRIAL)}
        close = [trial for leaders in _leaders(first_round).values() if len(leaders) > 1 for trial in leaders]
        yield [Chunk(trial.name, 1, needs=(BASES, f"{trial.name}-0")) for trial in close]

    def pilot(self, streams: Streams, chunk: Chunk, inputs: Shelf) -> Outcome:
        if chunk.key == BASES:
            return self._bases()
        kind, setting = BOUNDS[chunk.stage], self._setting(inputs[BASES])
        # The trials of a round have the same random numbers, so that chance seldom decides between them.
        streams = Streams(streams.seed).under("trials", chunk.index)
        if chunk.index:
            return kind(setting, inputs[f"{chunk.stage}-0"]).retrial(streams)
        return kind(setting).trial(streams)

    def design(self, fitted: Json) -> Design:
        chosen = {end: leaders[0] for end, leaders in _leaders(fitted).items() if leaders}
        ends = {}
        for end, trial in chosen.items():
            share = max(trial.variance / max(other.variance for other in chosen.values()), LEAST_SHARE)
            ends[end] = vars(trial) | {"share": min(share, MOST_COST * self.cost() / trial.seconds)}
        keys = (BASES, *(f"{trial.name}-0" for trial in chosen.values())) if ends else ()
        return Design(fitted[BASES] | {"ends": ends}, keys, exact=not ends)

    def batch(self, streams: Streams, size: int, design: Json, inputs: Shelf) -> Tally:
        setting, tally = self._setting(inputs[BASES]), {}
        for end, trial in design["ends"].items():
            bound = BOUNDS[trial["name"]](setting, inputs[f"{trial['name']}-0"])
            count = max(math.ceil(size * trial["share"]), min(size, 2))
            tally[end] = bound.moments(streams.under(end), count)
        return tally

    def bracket(self, design: Json, tally: Tally) -> Bracket:
        if "known" in design:
            return Bracket.known(*design["known"])

        def row(end: str, formula: str) -> Estimate:
            if end not in design["ends"]:
                return exact(f"{end}_bound", {}, design[formula][0], method=design[formula][1])
            trial, unit = design["ends"][end], design["unit"]
            mean = Mean(*self.controlled(tally[end]), tally[end].count, trial["power"], unit)
            limits = ROUNDING * unit, design["floor"][0]
            return mean.root(f"{end}_bound", trial["method"], self.request.confidence, *limits)

        upper = row("upper", "ceiling")
        if design["trials"] == ["rescaling"]:
            return Bracket(upper.model_copy(update={"name": "lower_bound"}), upper, closed=True)
        ceiling, method = design["ceiling"]
        if upper.value > ceiling:
            upper = exact("upper_bound", {}, ceiling, method=method)
        return Bracket(row("lower", "floor"), upper).ordered()

    @cached_property
    def _sides(self) -> list[tuple[str, Process]]:
        """The one with the heavier atoms first."""
        return sorted(self.request.processes.items(), key=lambda side: -Sticks.of(side[1]).mean_energy)

    def _setting(self, arrays: Arrays) -> Setting:
        request, (first, second) = self.request, (Sticks.of(process) for _, process in self._sides)
        norm = "l2" if request.sites.size == 1 else request.norm
        p, r = min(request.p, MAX_SAMPLED_ORDER), min(request.r, MAX_SAMPLED_ORDER)
        return Setting((first, second), norm, p, r, **arrays)

    def _bases(self) -> Outcome:
        """The canonical coordinates, what formulas give, and the bounds that are worth a trial."""
        request, sites = self.request, self.request.sites
        fields = [Field(sites, process.kernel, f"{path}.kernel") for path, process in self._sides]
        first, second = (Sticks.of(process) for _, process in self._sides)
        gap = np.subtract(*(process.mean_at(sites) for _, process in self._sides))
        sd = max(math.sqrt(field.variances.max()) for field in fields)
        unit = max(sd, abs(gap).max()) or 1.0
        ratio = formulas.scale_ratio(*(field.covariance for field in fields)) if first == second else None
        if sd == 0 or ratio == 1:
            fields[0].check()
            return Outcome({"known": (norms(gap / unit, request.norm) * unit, "the gap in means")})
        # With a discount and p other than r, the leftover's effect keeps the ends a little apart.
        rescaled = ratio is not None and not gap.any() and (request.p == request.r or not first.discount)
        if ratio and rescaled:  # any factor will do, as no bound that needs the overlaps is tried
            factors = np.multiply.outer([1, ratio], fields[0].factor / unit)
            overlaps = np.zeros(factors.shape[1])
        else:
            factors, overlaps = canonical(*(field.factor / unit for field in fields))
        precise = self._setting({"factors": factors, "overlaps": overlaps, "offset": gap / unit})
        if known := formulas.closed_form(precise, request.p, request.r, rescaled=rescaled):
            return Outcome({"known": (known[0] * unit, known[1])})
        low, high = min(request.p, request.r), max(request.p, request.r)
        limits = {"floor": formulas.floor(precise, low), "ceiling": formulas.ceiling(precise, max(high, 2))}
        summary = {name: (value * unit, method) for name, (value, method) in limits.items()}
        factors[abs(factors) < NEGLIGIBLE] = 0
        arrays = {
            "factors": factors.astype(np.float32, order="C"),
            "overlaps": overlaps,
            "offset": (gap / unit).astype(np.float32),
        }
        trials = _worth_a_trial(self._setting(arrays), rescaled=rescaled, sampled=high <= MAX_SAMPLED_ORDER)
        return Outcome(summary | {"unit": unit, "trials": trials}, arrays)


def _worth_a_trial(setting: Setting, *, rescaled: bool, sampled: bool) -> list[str]:
    if rescaled:
        return ["rescaling" if sampled else "norm_integral"]
    affordable = max(AFFORDABLE_SECONDS, 16 * UPPER["ranks"](setting).seconds)
    outclassed = FIRST_ORDER if setting.norm == "l2" and min(setting.p, setting.r) >= 2 else set()
    bounds = {
        name: BOUNDS[name](setting)
        for name in [*(UPPER if sampled else ()), *LOWER]
        if name not in outclassed
    }
    return [name for name, bound in bounds.items() if bound.seconds <= affordable and bound.applies]


def _leaders(fitted: Json) -> dict[str, list[Trial]]:
    """For each end, by each bound's latest trial."""
    bases = fitted[BASES]
    if "known" in bases:
        return {}
    trials = [Trial(name, **fitted[f"{name}-0"] | fitted.get(name + RETRIAL, {})) for name in bases["trials"]]
    return {
        "upper": best_upper([trial for trial in trials if trial.name not in LOWER]),
        "lower": best_lower(
            [trial for trial in trials if trial.name in LOWER], bases["floor"][0] / bases["unit"]
        ),
    }
