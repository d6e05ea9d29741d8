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
from sdpcore.experiments.wasserstein.route import ROUNDING, Bracket, Mean, Route
from sdpcore.experiments.wasserstein.setting import Setting, canonical
from sdpcore.experiments.wasserstein.sizes import MAX_SAMPLED_ORDER
from sdpcore.fields.field import Field
from sdpcore.fields.norms import norms
from sdpcore.measures.weights import Sticks
from sdpcore.models.laws import Process
from sdpcore.result import Estimate

BASES = "bases-0"
# A lower bound must stand this many of its pilot's standard errors above 0, since its root is steep there.
SURE = 3
# The end that varies less takes fewer draws, but no less than this share of them.
LEAST_SHARE = 0.25
AFFORDABLE_SECONDS = 0.015  # for one draw of a bound, unless the plain coupling is itself that slow
NEGLIGIBLE = 1e-9  # in a factor: far inside the allowance for rounding, and its powers would underflow


class TwoProcesses(Route):
    def cost(self) -> float:
        return 6 * super().cost()

    def pilots(self, fitted: Json) -> Iterator[list[Chunk]]:
        yield [Chunk("bases")]
        yield [Chunk(name, needs=(BASES,)) for name in fitted[BASES].get("trials", ())]

    def pilot(self, streams: Streams, chunk: Chunk, inputs: Shelf) -> Outcome:
        if chunk.key == BASES:
            return self._bases()
        # Every trial has the same random numbers, so that chance seldom decides between them.
        return BOUNDS[chunk.stage](self._setting(inputs[BASES])).trial(Streams(streams.seed).under("trials"))

    def design(self, fitted: Json) -> Design:
        bases = fitted[BASES]
        trials = [fitted[f"{name}-0"] | {"name": name} for name in bases.get("trials", ())]
        ends = {}
        if uppers := [trial for trial in trials if trial["name"] not in LOWER]:
            ends["upper"] = min(uppers, key=lambda trial: _cautious(trial, -1))
        if lowers := [trial for trial in trials if trial["name"] in LOWER and _cautious(trial, SURE) > 0]:
            best = max(lowers, key=lambda trial: _cautious(trial, 1))
            if _cautious(best, 1) * bases["unit"] > bases["floor"][0]:
                ends["lower"] = best
        needs = {end: _variance(trial) for end, trial in ends.items()}
        for end, trial in ends.items():
            share = max(needs[end] / max(needs.values()), LEAST_SHARE)
            trial["share"] = min(share, 4 * self.cost() / trial["seconds"])
        keys = (BASES, *(f"{trial['name']}-0" for trial in ends.values())) if ends else ()
        return Design(bases | {"ends": ends}, keys, exact=not ends)

    def batch(self, streams: Streams, size: int, design: Json, inputs: Shelf) -> Tally:
        setting, tally = self._setting(inputs[BASES]), {}
        for end, trial in design["ends"].items():
            bound = BOUNDS[trial["name"]](setting, inputs[f"{trial['name']}-0"])
            tally[end] = bound.moments(
                streams.under(end), max(math.ceil(size * trial["share"]), min(size, 2))
            )
        return tally

    def bracket(self, design: Json, tally: Tally) -> Bracket:
        if "known" in design:
            return Bracket.known(*design["known"])

        def row(end: str, formula: str) -> Estimate:
            if end not in design["ends"]:
                return exact(f"{end}_bound", {}, design[formula][0], method=design[formula][1])
            moments, trial, unit = tally[end].controlled(1), design["ends"][end], design["unit"]
            mean = Mean(moments.mean[0], moments.std_error(), moments.count, trial["power"], unit)
            limits = ROUNDING * unit, design["floor"][0]
            return mean.root(f"{end}_bound", trial["method"], self.request.confidence, *limits)

        upper = row("upper", "ceiling")
        if design["trials"] == ["rescaling"]:
            return Bracket(upper.model_copy(update={"name": "lower_bound"}), upper, closed=True)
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
        rescaled = ratio is not None and request.p == request.r and not gap.any()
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


def _cautious(trial: Json, errors: float) -> float:
    """A bound as its pilot saw it, less this many standard errors."""
    return max(trial["mean"] - errors * trial["spread"] / math.sqrt(trial["count"]), 0) ** (
        1 / trial["power"]
    )


def _variance(trial: Json) -> float:
    """Of one draw, on the scale of the distance."""
    slope = max(trial["mean"], 1e-100) ** (1 / trial["power"] - 1) / trial["power"]
    return max((slope * trial["spread"]) ** 2, 1e-100)
