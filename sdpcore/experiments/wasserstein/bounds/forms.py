"""Sharing a measure out among linear forms: f(P) = max over plans of the mean of <l, x>.

Each form l takes a fixed mass. A light atom can go wholly to the form that suits it, while a heavy one must
serve many, so f sees how fine the weights are at every scale.
"""

import numpy as np

from sdpcore.arrays import Array, Arrays
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.bounds.bound import Bound
from sdpcore.experiments.wasserstein.inner import costs_from_below, least_cost
from sdpcore.experiments.wasserstein.setting import Draws, mean_fields
from sdpcore.experiments.wasserstein.sizes import atoms, quantum, transport_seconds
from sdpcore.fields.norms import norms
from sdpcore.models.base import Norm

FORMS = 192


class SharedForms(Bound):
    """For `l2` and r >= 2, the mean field's norm is an orthogonal direction, and joins in at an angle."""

    METHOD = "the best sharing of the atoms among linear forms"

    @property
    def applies(self) -> bool:
        return self.setting.weights_differ and bool(self.setting.energies[1])

    @property
    def quanta(self) -> tuple[float, float]:
        return quantum(self.setting.laws[0], 0.03), quantum(self.setting.laws[1], 0.15)

    @property
    def seconds(self) -> float:
        rows = sum(map(atoms, self.setting.laws, self.quanta))
        return super().seconds + 2 * transport_seconds(rows, FORMS, 0)

    def fit(self, streams: Streams) -> Arrays:
        setting = self.setting
        fields = setting.colour(1, setting.white(streams.under("forms"), FORMS // 2)[:, 0]).astype(float)
        sizes = norms(fields, setting.norm)
        joined = setting.norm == "l2" and setting.r >= 2
        # Hölder's inequality asks that the dual norms have an L^(r / (r - 1)) norm of at most 1.
        r = 2 if joined else setting.r
        lengths = (sizes / np.mean(sizes**r) ** (1 / r)) ** (r - 1)
        forms = steepest_forms(fields, setting.norm) * lengths[:, None]
        forms, counts = np.unique(np.vstack([forms, -forms]), axis=0, return_counts=True)
        fitted: Arrays = {
            "forms": forms.astype(np.float32),
            "masses": counts / FORMS,
            "mix": np.array([1.0, 0.0]),
        }
        if joined:
            draws, gaps = self._gaps(streams, self.trial_size // 3, fitted)
            mix = np.maximum(gaps @ draws.likelihood, 1e-100)
            fitted["mix"] = mix / np.linalg.norm(mix)
        return fitted

    def sample(self, streams: Streams, count: int) -> Array:
        draws, gaps = self._gaps(streams, count, self.fitted)
        return draws.table(self.fitted["mix"] @ gaps)

    def _gaps(self, streams: Streams, count: int, fitted: Arrays) -> tuple[Draws, Array]:
        """Side 1's f less side 0's, and side 0's mean-field norm less side 1's, both from below."""
        draws, gaps = self.setting.draw(streams, count, self.quanta), np.empty(count)
        forms, masses = -fitted["forms"].T, fitted["masses"]
        for index in range(count):
            (first, starts), (second, ends) = draws.measure(0, index), draws.measure(1, index)
            gaps[index] = costs_from_below(first, masses, starts @ forms)[0, 1]
            gaps[index] -= least_cost(second[0], masses, ends @ forms)
        guess, mean = (mean_fields(version, draws.atoms[0]) for version in draws.weights[0])
        other = norms(mean_fields(draws.weights[1, 0], draws.atoms[1]), "l2")
        return draws, np.array([gaps, np.vecdot(steepest_forms(guess, "l2"), mean) - other])


def steepest_forms(fields: Array, norm: Norm) -> Array:
    """For each field x, a form l of dual norm at most 1 with <l, x> = norm(x)."""
    sites = fields.shape[-1]
    if norm == "l1":
        return np.sign(fields) / sites
    if norm == "l2":
        return fields / (sites * np.maximum(norms(fields, norm), 1e-15))[:, None]
    return np.sign(fields) * (np.arange(sites) == abs(fields).argmax(axis=1)[:, None])
