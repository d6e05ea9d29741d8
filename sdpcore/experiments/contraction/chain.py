"""One simulated data set, its chain of partitions, and the posterior draws measured along it."""

import math

import numpy as np
from numpy.random import Generator

from sdpcore.arrays import Array
from sdpcore.engine.experiment import Outcome
from sdpcore.engine.streams import Streams
from sdpcore.experiments.contraction import distances
from sdpcore.experiments.contraction.request import Contraction, sweep_seconds
from sdpcore.experiments.contraction.truths import Discrete, Gaussian, Holder, truth_of
from sdpcore.experiments.posterior.mixture import FixedMixture
from sdpcore.fields.field import Field
from sdpcore.fields.norms import norms
from sdpcore.measures.weights import Sticks, log_gamma

STRETCH_SECONDS = 0.5
MOST_NEW_ATOMS = 1024
NEGLIGIBLE = 1e-4  # about the most that the last new atom should do to a distance, relative to its scale
LIGHTEST = 1e-300

Measured = dict[str, list[float]]
"""For each distance, a lower and an upper estimate, and the most that truncating the draw can move it."""


class Chains:
    def __init__(self, request: Contraction) -> None:
        self.request, self.truth = request, truth_of(request)
        self.sticks, self.mean = Sticks.of(request.process), request.process.mean_at(request.sites)
        self.prior = Gaussian(Field(request.sites, request.process.kernel, "process.kernel"))

    def stretch(self, streams: Streams, size: int, sweeps: int, labels: Array | None) -> Outcome:
        """Carry a data set's chain on from that many sweeps, for a time that is counted by formula."""
        request, data = self.request, streams("data")
        fields = self.truth.draw(data, size)
        observations = fields + math.sqrt(request.noise_variance) * data.standard_normal(fields.shape)
        self.prior.field.check()
        fit = FixedMixture(
            observations, self.prior.field.covariance, self.mean, request.noise_variance, self.sticks
        )
        rng = streams("chain", sweeps)
        labels = fit.start(rng) if labels is None else labels
        spacing = math.ceil(request.warmup / request.draws)
        stops = range(request.warmup + spacing, request.warmup + spacing * request.draws + 1, spacing)
        seconds, measured = 0.0, []
        while seconds < STRETCH_SECONDS and sweeps < stops[-1]:
            labels, sweeps = fit.sweep(rng, labels, 1), sweeps + 1
            seconds += sweep_seconds(size, labels.max() + 1, request.sites.size)
            if sweeps in stops:
                drawing = streams("draw", sweeps)
                drawn, leftover = self.mixing_law(drawing, np.bincount(labels), fit.atoms(drawing, labels))
                measured.append(self.measure(streams.under("measure", sweeps), drawn, leftover))
                seconds += self._measuring_seconds(len(drawn.weights))
        arrays = {"labels": labels.astype(np.min_scalar_type(labels.max()))} if sweeps < stops[-1] else {}
        return Outcome({"sweeps": sweeps, "measured": measured}, arrays)

    def mixing_law(self, rng: Generator, sizes: Array, atoms: Array) -> tuple[Discrete, float]:
        """A draw given the clusters, and the leftover mass that its last atom stands in for.

        The k clusters and a new draw of the prior, with alpha + k d for alpha, have the weights
        Dirichlet(sizes - d, alpha + k d).
        """
        rest = self.sticks.after(len(sizes))
        logs = log_gamma(rng, np.r_[sizes - rest.discount, rest.alpha], (len(sizes) + 1,))
        shares = np.exp(logs - np.logaddexp.reduce(logs))
        broken, left = (shares[-1] * part[:, 0] for part in rest.draw(rng, MOST_NEW_ATOMS, 1))
        last = min(int((left > NEGLIGIBLE ** max(self.request.r, 2)).sum()), MOST_NEW_ATOMS - 1)
        weights = np.maximum(np.r_[shares[:-1], broken[: last + 1], left[last]], LIGHTEST)
        return Discrete(weights, np.vstack([atoms, self.mean + self.prior.draw(rng, last + 2)])), left[last]

    def measure(self, streams: Streams, drawn: Discrete, leftover: float) -> Measured:
        request, found = self.request, {}
        if "mixing_distance" in request.distances:
            ends = distances.mixing_distance(streams("mixing"), drawn, self.truth, request.norm, request.r)
            found["mixing_distance"] = [
                *ends,
                leftover ** (1 / request.r) * self._separation(streams("prior")),
            ]
        if request.distances != ["mixing_distance"] and not isinstance(self.truth, Holder):
            pair = distances.density_distances(streams("density"), drawn, self.truth, request.noise_variance)
            found["hellinger"] = [pair[0], pair[0], math.sqrt(leftover)]
            found["total_variation"] = [pair[1], pair[1], leftover]
        return found

    def _separation(self, rng: Generator) -> float:
        """Above the r-th power mean of the distance between two prior atoms, by Gaussian concentration."""
        mean = norms(self.prior.draw(rng, 32), self.request.norm).mean()
        return math.sqrt(2) * (
            mean + math.sqrt(self.request.r - 1) * math.sqrt(self.prior.field.variances.max())
        )

    def _measuring_seconds(self, atoms: int) -> float:
        points = 2 * (distances.true_draws(atoms) + distances.DENSITY_DRAWS)
        return points * (atoms + 200) * (self.request.sites.size + 200) * 6e-11
