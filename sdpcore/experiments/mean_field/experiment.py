"""The `mean_field` experiment. Given the weights the centred mean field has the law of sqrt(S) Z."""

from collections.abc import Iterator
from functools import cached_property

from sdpcore.arrays import Json
from sdpcore.engine.experiment import Chunk, Outcome, Report, Shelf
from sdpcore.engine.moments import Tally
from sdpcore.engine.rows import equal, exact, measured
from sdpcore.engine.sampling import Design, MonteCarlo
from sdpcore.engine.streams import Streams
from sdpcore.experiments.mean_field import sums
from sdpcore.experiments.mean_field.field_norm import FieldNorm
from sdpcore.experiments.mean_field.request import MeanField
from sdpcore.experiments.mean_field.roots import mean_root_energy
from sdpcore.fields.field import Field
from sdpcore.measures.weights import Sticks
from sdpcore.result import Claim, Estimate

THEOREM_1 = "Given the weights, the mean field is Gaussian with covariance (sum of squared weights) K."
SCALE_MIXTURE = "Mixing that Gaussian over the weights gives back a field with covariance K, so energy = 1."
NO_VARIANCE = "No site has any variance, so variance_ratio and kurtosis are undefined and left out."
SET_UP = Chunk("set_up")


class MeanFieldExperiment(MonteCarlo[MeanField]):
    def __init__(self, request: MeanField) -> None:
        super().__init__(request)
        self.sticks = Sticks.of(request.process)
        self.field = Field(request.sites, request.process.kernel, "process.kernel")
        self.field_norm = FieldNorm(self.field, request.norm)
        self.wants_norm = request.wants("field_norm") or request.wants("mean_norm")
        self.wants_sums = request.wants("variance_ratio") or request.wants("kurtosis")
        if self.field_norm.may_coarsen and not self.wants_sums:
            self.min_samples = 250  # a large field is dear, and its sup is only mildly skewed

    @cached_property
    def terms(self) -> int:
        return sums.term_count(self.sticks) if self.wants_sums else 0

    def cost(self) -> float:
        per_term = 1e-7 if self.sticks.discount else 3e-8
        return 2e-7 + self.terms * per_term + (self.field_norm.cost() if self.wants_norm else 0)

    def pilots(self, fitted: Json) -> Iterator[list[Chunk]]:
        yield [SET_UP]

    def pilot(self, streams: Streams, chunk: Chunk, inputs: Shelf) -> Outcome:
        self.field.check()
        return Outcome(
            {
                "norm": self.field_norm.prepare(streams) if self.wants_norm else None,
                "root_energy": mean_root_energy(self.sticks) if self.request.wants("mean_norm") else None,
                "probes": sums.probe(self.field) if self.wants_sums else None,
            }
        )

    def design(self, fitted: Json) -> Design:
        found = fitted[SET_UP.key]
        return Design(found, exact=not (found["probes"] or _samples_norm(found)))

    def batch(self, streams: Streams, size: int, design: Json, inputs: Shelf) -> Tally:
        tally: Tally = {}
        if _samples_norm(design):
            tally["norm"] = self.field_norm.batch(streams, size, design["norm"])
        if probes := design["probes"]:
            tally["sums"] = sums.standardised_moments(streams, self.sticks, self.terms, probes, size)
        return tally

    def rows(self, design: Json, tally: Tally) -> Report:
        request, process = self.request, self.request.process
        energy = exact("energy", {}, self.sticks.mean_energy)
        estimates, claims = [energy, *self._norm_rows(design, tally)], []
        if "sums" in tally:
            rows, verdict = sums.judge(tally["sums"], design["probes"], self.critical(tally["sums"].count))
            estimates += rows
            if all(request.wants(row.name) for row in rows):
                claims.append(Claim(name="theorem_1", at={}, statement=THEOREM_1, verdict=verdict))
        as_in_article = request.norm == "sup" and process.is_centred and not process.discount
        undefined = self.wants_sums and not design["probes"]
        if as_in_article and request.wants("energy") and not undefined:
            verdict = equal(energy, 1)
            claims.append(
                Claim(name="scale_mixture_as_printed", at={}, statement=SCALE_MIXTURE, verdict=verdict)
            )
        return Report(estimates, claims, [NO_VARIANCE] if undefined else [])

    def _norm_rows(self, design: Json, tally: Tally) -> list[Estimate]:
        """mu, and E sqrt(S) mu, whose first factor has no Monte Carlo error."""
        if not design["norm"]:
            return []
        factors = {"field_norm": 1.0} | (
            {"mean_norm": design["root_energy"]} if design["root_energy"] else {}
        )
        if "norm" not in tally:
            return [exact(name, {}, factor * design["norm"]["exact"]) for name, factor in factors.items()]
        value, error = self.field_norm.estimate(tally["norm"], design["norm"])
        critical = self.critical(tally["norm"].count)
        return [
            measured(name, {}, factor * value, factor * error, critical, floor=0)
            for name, factor in factors.items()
        ]


def _samples_norm(design: Json) -> bool:
    return bool(design["norm"]) and design["norm"]["exact"] is None
