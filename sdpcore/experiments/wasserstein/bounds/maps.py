"""Lower bounds from simple maps f with |f(P) - f(Q)| <= W_r(P, Q)."""

from abc import abstractmethod

import numpy as np

from sdpcore.arrays import Array, Arrays
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.bounds.bound import Bound
from sdpcore.experiments.wasserstein.inner import power_from_above, power_from_below
from sdpcore.experiments.wasserstein.setting import Draws, mean_fields
from sdpcore.experiments.wasserstein.sizes import quantum
from sdpcore.fields.norms import norms
from sdpcore.measures.ranked import length, ranked
from sdpcore.measures.transport import ground_distances

# How far behind the nearer side's mean a norm is measured from, in units of the gap between the means.
SETBACKS = (0.0, 1.0, 4.0)
PRINCIPAL_AXES = 16


class _Size(Bound):
    """D >= a - b for the L^p norms a and b of f >= 0 on the `far` side and on the other.

    As a mean: D^p >= t^(p - 1) (a^p - b^p / (1 - t)^(p - 1)) for any t in (0, 1), with equality at 1 - b / a.
    """

    @property
    def power(self) -> float:
        return self.setting.p

    @abstractmethod
    def powers(self, streams: Streams, count: int, far: int, centres: list[Array]) -> tuple[Draws, Array]:
        """f^p, as (centre, 2, draw): from below on the far side, then from above on the other."""

    def fit(self, streams: Streams) -> Arrays:
        options = []
        for far in (0, 1):
            offset = self.setting.offset
            centres = [offset * (1 + back if far else -back) for back in SETBACKS[: 3 if offset.any() else 1]]
            draws, powers = self.powers(streams, self.trial_size // 3, far, centres)
            sizes = np.maximum(powers @ draws.likelihood / len(draws.likelihood), 1e-300) ** (1 / self.power)
            for centre, (a, b) in zip(centres, sizes, strict=True):
                share = np.clip(1 - b / a, 1e-3, 1 - 1e-3)
                options.append((a - b, {"far": np.array(far), "centre": centre, "share": np.array(share)}))
        return max(options, key=lambda option: option[0])[1]

    def sample(self, streams: Streams, count: int) -> Array:
        draws, ((far, near),) = self.powers(streams, count, int(self.fitted["far"]), [self.fitted["centre"]])
        share, less = self.fitted["share"], self.power - 1
        return draws.table(share**less * (far - near / (1 - share) ** less))


class NormIntegral(_Size):
    """f(P) = (integral of norm(x - c)^r dP)^(1/r)."""

    METHOD = "the integral of the norm"

    @property
    def applies(self) -> bool:
        return self.setting.kernels_differ or self.setting.p != self.setting.r

    @property
    def quanta(self) -> tuple[float, float]:
        return (min(map(quantum, self.setting.laws)),) * 2  # alike, so that equal weights stay equal

    def powers(self, streams: Streams, count: int, far: int, centres: list[Array]) -> tuple[Draws, Array]:
        setting = self.setting
        draws = setting.draw(streams, count, self.quanta)

        def power(side: int, centre: Array) -> Array:
            guess, value = np.vecdot(
                draws.weights[side], norms(draws.atoms[side] - centre, setting.norm) ** setting.r
            )
            return (power_from_below if side == far else power_from_above)(
                guess, value, setting.p / setting.r
            )

        return draws, np.array([[power(far, centre), power(1 - far, centre)] for centre in centres])


class MeanField(_Size):
    """f(P) = norm(mean field - c). Given the weights, the mean field is the mean plus sqrt(S) Z."""

    METHOD = "the mean field"

    @property
    def applies(self) -> bool:
        return self.setting.weights_differ

    def powers(self, streams: Streams, count: int, far: int, centres: list[Array]) -> tuple[Draws, Array]:
        setting = self.setting
        found, white = ranked(streams, setting.laws, count), setting.white(streams, count)
        draws = setting.dress(np.ones((2, 1, count, 1)), (white, white), found.likelihood, found.controls)

        def power(side: int, centre: Array) -> Array:
            # f is convex: it falls with the remainder's atoms at their mean, and rises with them lumped.
            weights = found.weights[side, 0, :, : max(map(length, setting.laws)) if side == far else None]
            mean = setting.offset * (side == 0)
            field = np.linalg.norm(weights, axis=1)[:, None] * (draws.atoms[side][:, 0] - mean)
            return norms(field + mean - centre, setting.norm) ** setting.p

        return draws, np.array([[power(far, centre), power(1 - far, centre)] for centre in centres])


class Spread(Bound):
    """f(P) = half the mean distance between two independent atoms of P."""

    METHOD = "the mean distance between two atoms"

    @property
    def applies(self) -> bool:
        return self.setting.weights_differ and self.setting.kernels_differ  # else the median sees more

    def fit(self, streams: Streams) -> Arrays:
        return self.best_of(streams, [{"sign": np.array(sign)} for sign in (1, -1)])

    def sample(self, streams: Streams, count: int) -> Array:
        draws = self.setting.draw(streams, count, self.quanta)

        def spread(weights: Array, atoms: Array) -> float:
            return weights[0] @ ground_distances(atoms, atoms, self.setting.norm) @ weights[1] / 2

        gaps = [spread(*draws.measure(1, index)) - spread(*draws.measure(0, index)) for index in range(count)]
        return draws.table(self.fitted["sign"] * np.array(gaps))


class SingularValues(Bound):
    """f(P) = a unit vector times (norm of the mean field, singular values of the centred, weighted atoms)."""

    METHOD = "the singular values of the weighted atoms"

    @property
    def applies(self) -> bool:
        return self.setting.norm == "l2" and self.setting.r >= 2 and self.setting.weights_differ

    def fit(self, streams: Streams) -> Arrays:
        leading = self.setting.factors[:, :PRINCIPAL_AXES].reshape(-1, self.setting.sites)
        axes = np.linalg.svd(leading.astype(float), full_matrices=False).Vh[:PRINCIPAL_AXES].T
        draws, gaps, _ = self._gaps(streams, self.trial_size // 2, axes)
        mean = draws.likelihood @ gaps
        return {"axes": axes, "direction": mean / (np.linalg.norm(mean) or 1)}

    def sample(self, streams: Streams, count: int) -> Array:
        draws, gaps, slack = self._gaps(streams, count, self.fitted["axes"])
        return draws.table(gaps @ self.fitted["direction"] - slack)

    def _gaps(self, streams: Streams, count: int, axes: Array) -> tuple[Draws, Array, Array]:
        """Light atoms are put at their mean. The last array allows for how far that moves the measures."""
        setting = self.setting
        found = ranked(streams, setting.laws, count)
        heads = found.weights[:, 0, :, : max(map(length, setting.laws))]
        heads = heads[..., : (heads.max(axis=(0, 1)) > 1e-8).sum()]
        light = np.maximum(1 - heads.sum(axis=-1, keepdims=True), 0)
        white = setting.white(streams, *heads.shape[1:])
        features = []
        for side in (0, 1):
            atoms = white @ (setting.factors[side] @ axes / np.sqrt(setting.sites))
            mean = mean_fields(heads[side], atoms)
            covariance = (atoms.mT * heads[side][:, None]) @ atoms - mean[..., None] * mean[:, None]
            mean += (side == 0) * setting.offset @ axes / np.sqrt(setting.sites)
            roots = np.sqrt(np.linalg.eigvalsh(covariance).clip(0))
            features.append(np.c_[np.linalg.norm(mean, axis=1), roots])
        draws = Draws(heads, (white, white), found.likelihood, found.controls)
        return draws, features[1] - features[0], np.sqrt(light[..., 0].T * setting.energies).sum(axis=1)
