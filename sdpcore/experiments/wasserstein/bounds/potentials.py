"""Lower bounds that tell kernels apart, by smoothed norms that are trained on the pilot."""

import itertools
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdpcore.arrays import Array, Arrays
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.bounds.bound import Bound
from sdpcore.experiments.wasserstein.bounds.smoothed_norm import STEPS, SmoothedNorm, into_dual_ball
from sdpcore.experiments.wasserstein.inner import costs_from_below, least_cost
from sdpcore.experiments.wasserstein.setting import Draws
from sdpcore.experiments.wasserstein.sizes import atoms
from sdpcore.fields.norms import norms
from sdpcore.measures.transport import solve

MOST_MODES, MOST_ANCHOR_MODES = 192, 3
TRAINING_ROUNDS, TRAINING_SECONDS = 16, 0.5
STIFFEST, SOFTEST = 12.0, 1e-3
ANCHOR_RADIUS = 1.3  # in the dual norm; farther out, the solver settles too slowly
STIFFNESS_RATE, ANCHOR_RATE, BIAS_RATE = 1.5, 0.4, 0.2


class Shares(NamedTuple):
    """How one side's fields were shared among the anchors, and l - l_j for each pair."""

    masses: Array
    deviations: Array


class _Potential(Bound):
    """The rough side should score high on each phi_j, and the smooth side low."""

    @property
    @abstractmethod
    def spreads(self) -> Array:
        """How much of each side's sd the choice of an anchor can use."""

    @abstractmethod
    def shares(self, streams: Streams, count: int, phi: SmoothedNorm, biases: Array) -> list[Shares]:
        """On fresh draws, the rough side's first."""

    @property
    def phi(self) -> SmoothedNorm:
        modes, stiffness, anchors = (self.fitted[name] for name in ("modes", "stiffness", "anchors"))
        return SmoothedNorm(self.setting.norm, modes, stiffness, anchors, float(self.fitted["penalty"]))

    @property
    def solve_seconds(self) -> float:
        sites = self.setting.sites
        return STEPS * (5e-8 + sites * (5e-9 + 5e-11 * min(sites, MOST_MODES)))

    @cached_property
    def rough(self) -> int:
        """The side whose excess of variance is spread over more modes than anchors could cover."""
        if "rough" in self.fitted:
            return int(self.fitted["rough"])
        sds = np.linalg.norm(self.setting.factors @ self._modes(0).T, axis=1)
        excess = np.sort(np.maximum(sds - sds[::-1], 0) ** 2)
        beyond = self.setting.energies * self.setting.sites - np.square(sds).sum(axis=1)
        return int(np.argmax(beyond + excess.sum(axis=1) - excess[:, -MOST_ANCHOR_MODES:].sum(axis=1) / 2))

    def fit(self, streams: Streams) -> Arrays:
        """Stochastic ascent. At the optimum both sides use each anchor, and each mode of l, alike."""
        phi, reach = self._guess(streams)
        biases = np.zeros(len(phi.anchors))
        self.fitted = {"anchors": phi.anchors}
        count = min(max(round(TRAINING_SECONDS / TRAINING_ROUNDS / self.seconds), 12), 256)
        for done in range(TRAINING_ROUNDS):
            rate = 1 - done / TRAINING_ROUNDS
            sides = self.shares(streams.under(done), count, phi, biases)
            masses = [side.masses.sum(axis=0) for side in sides]
            pulls = [np.einsum("ij,ijk->jk", *side) / count for side in sides]
            rough, smooth = (_mode_energies(phi, side) for side in sides)
            change = np.exp(STIFFNESS_RATE * rate * (smooth - rough) / (smooth + rough + 1e-30))
            step = phi.apply(phi.stiffness, pulls[0] - pulls[1]) * (ANCHOR_RATE * rate * len(biases))
            phi = replace(
                phi,
                stiffness=self._stiffness(phi.stiffness * change, reach),
                anchors=self._anchors(phi.anchors + step / (reach * self._closeness)),
            )
            biases += BIAS_RATE * rate * self.setting.displacement * (masses[0] - masses[1]) / count
        fitted = {"rough": self.rough, "biases": biases} | vars(phi)
        return {name: np.asarray(value) for name, value in fitted.items() if name != "norm"}

    def _modes(self, rough: int) -> Array:
        """Eigenvectors of the Gaussian map onto the smooth side, from the one that it stretches most."""
        overlaps = self.setting.overlaps[:MOST_MODES]
        roots = np.sqrt(overlaps + 1e-8 * self.setting.energies.max())[:, None]
        stretched = self.setting.factors[1 - rough, :MOST_MODES] / roots
        return np.linalg.svd(stretched, full_matrices=False).Vh.astype(np.float32)

    def _guess(self, streams: Streams) -> tuple[SmoothedNorm, float]:
        """What would be best if l were the displacement x - y of the Gaussian map, divided by a `reach`."""
        setting, sides = self.setting, [self.rough, 1 - self.rough]
        modes = self._modes(self.rough)
        rough, smooth = np.linalg.norm(setting.factors[sides] @ modes.T, axis=1)
        offset = setting.offset * (1 - 2 * self.rough)
        moves = setting.white(streams, 64)[:, 0] @ np.subtract(*setting.factors[sides]) + offset
        reach = float(np.mean(np.vecdot(moves, moves)) / norms(moves, setting.norm).mean())
        ratios = np.append(smooth / np.maximum(rough - smooth, 1e-12), 0)
        ratios[-1] = ratios.clip(SOFTEST)[:-1].min()
        stiffness = self._stiffness(reach * ratios / (2 if setting.norm == "sup" else 1), reach)
        lead = np.maximum(smooth * self.spreads[sides[1]] - rough * self.spreads[sides[0]], 0)
        chosen = np.argsort(-lead)[:MOST_ANCHOR_MODES]
        chosen = chosen[lead[chosen] ** 2 > 0.002 * setting.sites * self.setting.displacement**2]
        signs = np.array(list(itertools.product((0.8, -0.8), repeat=len(chosen))))
        anchors = self._anchors((offset + (signs * lead[chosen]) @ modes[chosen]) / reach)
        # The best forms for `sup` sit on a few sites, however many there are.
        sparsity = max(setting.sites / 64, 1) ** 0.5 if setting.norm == "sup" else 1
        penalty = reach * self._closeness / (2.5 * sparsity)
        return SmoothedNorm(setting.norm, modes, stiffness, anchors, penalty), reach

    @property
    def _closeness(self) -> float:
        """The fields' size, as a multiple of how far the Gaussian map moves them."""
        return float(np.sqrt(self.setting.energies.max())) / self.setting.displacement

    def _stiffness(self, wanted: Array, reach: float) -> Array:
        return np.clip(wanted, SOFTEST * reach, STIFFEST * self._closeness * reach).astype(np.float32)

    def _anchors(self, wanted: Array) -> Array:
        return (ANCHOR_RADIUS * into_dual_ball(wanted / ANCHOR_RADIUS, self.setting.norm)).astype(np.float32)


class BasePotential(_Potential):
    """f(P) = the integral of min_j (phi_j + b_j) dP. Its mean is that of one atom, which is a draw."""

    METHOD = "a fitted potential between the base measures"

    @property
    def applies(self) -> bool:
        return self.setting.kernels_differ

    @property
    def seconds(self) -> float:
        return 2 * self.solve_seconds * len(self.fitted.get("anchors", range(4)))

    @property
    def spreads(self) -> Array:
        return np.ones(2)

    def shares(self, streams: Streams, count: int, phi: SmoothedNorm, biases: Array) -> list[Shares]:
        draws = self._draw(streams, count)
        found = [phi(draws.atoms[side][:, 0]) for side in (self.rough, 1 - self.rough)]
        return [
            Shares(np.eye(len(biases))[(one.low + biases).argmin(axis=1)], one.deviation) for one in found
        ]

    def sample(self, streams: Streams, count: int) -> Array:
        draws, biases = self._draw(streams, count), self.fitted["biases"]
        rough, smooth = (self.phi(draws.atoms[side][:, 0]) for side in (self.rough, 1 - self.rough))
        return draws.table((rough.low + biases).min(axis=1) - (smooth.high + biases).min(axis=1))

    def _draw(self, streams: Streams, count: int) -> Draws:
        white = self.setting.white(streams, count)
        return self.setting.dress(
            np.ones((2, 1, count, 1)), (white, white), np.ones(count), np.empty((0, count))
        )


class SharedPotentials(_Potential):
    """f(P) = the least mean of phi_j(x) over plans that give each anchor the same mass.

    It sees both differences at once: heavy atoms must serve anchors that do not suit them, and rough atoms
    score high at every anchor.
    """

    METHOD = "the best sharing of the atoms among fitted potentials"

    @property
    def applies(self) -> bool:
        setting = self.setting
        return setting.kernels_differ and setting.weights_differ and self.rough == 0

    @property
    def quanta(self) -> tuple[float, float]:
        return 0.03, 0.05

    @property
    def seconds(self) -> float:
        fields = sum(map(atoms, self.setting.laws, self.quanta))
        return fields * self.solve_seconds * 2**MOST_ANCHOR_MODES

    @property
    def spreads(self) -> Array:
        return np.array([1 - law.mean_energy for law in self.setting.laws])

    def shares(self, streams: Streams, count: int, phi: SmoothedNorm, biases: Array) -> list[Shares]:
        draws, sides = self.setting.draw(streams, count, self.quanta), []
        for weights, fields in zip(draws.weights[:, 0], draws.atoms, strict=True):
            found = phi(fields[weights > 0])
            plans = [
                solve(own[own > 0], np.ones(len(biases)), costs).plan
                for own, costs in zip(weights, _by_draw(found.low, weights > 0), strict=True)
            ]
            sides.append(Shares(np.vstack(plans), found.deviation))
        return sides

    def sample(self, streams: Streams, count: int) -> Array:
        draws, phi = self.setting.draw(streams, count, self.quanta), self.phi
        masses = np.full(len(phi.anchors), 1 / len(phi.anchors))
        first, second = draws.weights[0].any(axis=0), draws.weights[1, 0] > 0
        lows = _by_draw(phi(draws.atoms[0][first]).low, first)
        highs = _by_draw(phi(draws.atoms[1][second]).high, second)
        gaps = [
            costs_from_below(draws.weights[0, :, index][:, first[index]], masses, low)[0, 1]
            - least_cost(draws.weights[1, 0, index, second[index]], masses, high)
            for index, (low, high) in enumerate(zip(lows, highs, strict=True))
        ]
        return draws.table(gaps)


def _by_draw(rows: Array, used: Array) -> list[Array]:
    return np.split(rows, used.sum(axis=1).cumsum()[:-1])


def _mode_energies(phi: SmoothedNorm, shares: Shares) -> Array:
    """The summed square of l - l_j on each mode, and last on all other directions."""
    used = shares.masses > 0
    masses, deviations = shares.masses[used], shares.deviations[used]
    on_modes = masses @ np.square(deviations @ phi.modes.T)
    return np.append(on_modes, max(masses @ np.vecdot(deviations, deviations) - on_modes.sum(), 0))
