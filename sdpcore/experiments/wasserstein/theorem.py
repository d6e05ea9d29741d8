"""The two lower bounds in the proof of the article's Theorem 2, and what the bracket says of them."""

from functools import cached_property

import numpy as np

from sdpcore.arrays import Array, Json
from sdpcore.engine.moments import Moments
from sdpcore.engine.rows import at_most, critical_value, exact, measured
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.request import Wasserstein
from sdpcore.experiments.wasserstein.route import Bracket
from sdpcore.fields.field import Field
from sdpcore.fields.norms import norms
from sdpcore.measures.weights import Sticks
from sdpcore.models.laws import FiniteLaw
from sdpcore.result import Claim, Estimate

FIELDS_PER_REPLICATE, VALUES_AT_ONCE = 8, 2**23
STATEMENTS = {
    "norm_gap_bound": "The distance is at least the gap in the expected integral of the norm.",
    "theorem_2_proof_as_printed": "The distance is at least the bound that ends the proof of Theorem 2, "
    "in which a process counts as E norm(theta)^2 / (1 + alpha).",
}


class TheoremTwo:
    """Each row is abs(first side's term - second side's).

    A finite law's term is c, the expected integral of the norm. A process's is E norm(theta) in `norm_gap`,
    and E S x E norm(theta)^2 in `printed_bound`.
    """

    def __init__(self, request: Wasserstein) -> None:
        self.request = request
        self.names: list[str] = [
            name
            for name in ("norm_gap", "printed_bound")
            if name in request.rows_on_offer() and request.wants(name)
        ]

    @cached_property
    def sampled(self) -> list[str]:
        """The rows that are not known exactly."""
        processes = list(self.request.processes.values())
        if len(processes) == 2 and processes[0].kernel == processes[1].kernel:
            first, second = (process.mean_at(self.request.sites) for process in processes)
            if np.array_equal(first, second):
                same = Sticks.of(processes[0]) == Sticks.of(processes[1])
                return [name for name in self.names if name == "printed_bound" and not same]
        return self.names if processes else []

    def constants(self) -> Json:
        """The fields' largest sd, the unit that their norms are drawn in, and the finite laws' terms."""
        sd = max((np.sqrt(field.variances.max()) for field in self._fields.values()), default=0.0)
        means = (
            abs(process.mean_at(self.request.sites)).max() for process in self.request.processes.values()
        )
        signed = zip((1, -1), self.request.sides.values(), strict=True)
        finite = sum(sign * self._mean_norm(law) for sign, law in signed if isinstance(law, FiniteLaw))
        return {"sd": sd, "unit": max([sd, *means]) or 1.0, "finite": finite}

    def batch(self, streams: Streams, size: int, constants: Json) -> Moments:
        """The processes' terms, from the same white noise."""
        count = min(size * FIELDS_PER_REPLICATE, VALUES_AT_ONCE // self.request.sites.size)
        unit, terms = constants["unit"], np.zeros((2, count))
        for path, process in self.request.processes.items():
            field = self._fields[path]
            noise = field.draw(streams("theorem"), count) * np.float64(field.scale / unit)
            sizes = norms(noise + process.mean_at(field.sites) / unit, self.request.norm)
            terms += np.array([sizes, Sticks.of(process).mean_energy * sizes**2]) * (
                1 if path == "first" else -1
            )
        return Moments.of(terms)

    def rows(self, constants: Json, moments: Moments | None) -> list[Estimate]:
        rows = []
        for name in self.names:
            if name not in self.sampled or moments is None:
                rows.append(exact(name, {}, abs(constants["finite"])))
                continue
            column = int(name == "printed_bound")
            unit = constants["unit"] ** (column + 1)
            value, error = (
                moments.mean[column] * unit + constants["finite"],
                moments.std_error(np.eye(2)[column]) * unit,
            )
            critical = critical_value(self.request.confidence, moments.count)
            rows.append(measured(name, {}, abs(value), error, critical, floor=0.0))
        return rows

    def claims(self, rows: list[Estimate], bracket: Bracket) -> list[Claim]:
        """A bound holds if it is below the bracket, and is violated only if it is above."""
        processes = self.request.processes.values()
        as_printed = self.request.norm == "sup" and all(
            law.is_centred and not law.discount for law in processes
        )
        claims = []
        for row in rows:
            if row.name == "printed_bound" and not as_printed:
                continue
            name = "norm_gap_bound" if row.name == "norm_gap" else "theorem_2_proof_as_printed"
            holds = at_most(row, bracket.lower) == "holds" or (row.exact and row.value == 0)
            violated = at_most(row, bracket.upper) == "violated"
            verdict = "violated" if violated else "holds" if holds else "undecided"
            claims.append(Claim(name=name, at={}, statement=STATEMENTS[name], verdict=verdict))
        return claims

    @cached_property
    def _fields(self) -> dict[str, Field]:
        sites = self.request.sites
        return {
            path: Field(sites, law.kernel, f"{path}.kernel") for path, law in self.request.processes.items()
        }

    def _mean_norm(self, law: FiniteLaw) -> float:
        integrals = [
            np.average(_norms(np.array(each.atoms), self.request), weights=each.weights)
            for each in law.measures
        ]
        return float(np.average(integrals, weights=law.probabilities))


def _norms(atoms: Array, request: Wasserstein) -> Array:
    unit = abs(atoms).max() or 1.0
    return norms(atoms / unit, request.norm) * unit
