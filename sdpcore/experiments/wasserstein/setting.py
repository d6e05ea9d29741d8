"""Two processes in the coordinates that every bound on their distance works in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import svd

from sdpcore.arrays import Array
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.sizes import atoms, pair_seconds
from sdpcore.fields.field import normals
from sdpcore.fields.norms import norms
from sdpcore.measures.ranked import compress, is_rare, ranked, thin
from sdpcore.measures.weights import Sticks
from sdpcore.models.base import Norm


def canonical(first: Array, second: Array) -> tuple[Array, Array]:
    """From factors of K1 and K2, factors (A, B) with A B' / sites = diag(g), and the overlaps g.

    For one white z, (z A, z B) is the coupling of N(0, K1) and N(0, K2) that is closest in mean square.
    """
    left, overlaps, right = svd((second @ first.T).T, overwrite_a=True)
    rank, sites = max(len(first), len(second), 1), first.shape[1]
    factors = np.zeros((2, rank, sites))
    np.matmul(left.T, first, out=factors[0, : len(first)])
    np.matmul(right, second, out=factors[1, : len(second)])
    # Singular vectors' signs are arbitrary, and a flip would cost a sweep its common random numbers.
    factors *= np.copysign(1, (factors @ np.linspace(1, 0, sites) ** 4).sum(axis=0))[:, None]
    return factors, np.pad(overlaps / sites, (0, rank - len(overlaps)))


@dataclass(frozen=True)
class Draws:
    """Pairs of measures. Both have their j-th atom from the same white noise."""

    weights: Array
    """(side, version, draw, atom), thinned."""
    atoms: tuple[Array, Array]
    """(draw, atom, site) for each side."""
    likelihood: Array
    controls: Array

    def measure(self, side: int, draw: int) -> tuple[Array, Array]:
        """The versions' weights, and the atoms that any of them uses."""
        weights = self.weights[side, :, draw]
        used = weights.any(axis=0)
        return weights[:, used], self.atoms[side][draw, used]

    def table(self, values: Array | list[float]) -> Array:
        """The draws' values, and under them the controls."""
        return np.vstack([np.vstack([values, self.controls]) * self.likelihood, self.likelihood - 1])


@dataclass(frozen=True)
class Setting:
    """Side 0 has the heavier atoms, and side 1 is the more spread out. The origin is side 1's mean."""

    laws: tuple[Sticks, Sticks]
    norm: Norm
    p: float
    r: float
    factors: Array
    """(side, coordinate, site): the canonical factors."""
    overlaps: Array
    offset: Array
    """Side 0's mean."""

    @property
    def sites(self) -> int:
        return self.factors.shape[2]

    @property
    def weights_differ(self) -> bool:
        return self.laws[0] != self.laws[1]

    @cached_property
    def kernels_differ(self) -> bool:
        return bool(abs(self.factors[0] - self.factors[1]).max() > 1e-5 * abs(self.factors).max())

    @cached_property
    def energies(self) -> Array:
        """Each side's tr K / sites."""
        return np.square(self.factors, dtype=float).sum(axis=(1, 2)) / self.sites

    @cached_property
    def displacement(self) -> float:
        """The Bures distance between the kernels: the root mean square of z A - z B."""
        return float(np.sqrt(np.square(np.subtract(*self.factors), dtype=float).sum() / self.sites))

    def seconds(self, quanta: tuple[float, float]) -> float:
        """Roughly what it takes to draw a pair, and solve one transport problem between them."""
        first, second = map(atoms, self.laws, quanta)
        return pair_seconds(first, second, self.sites)

    def white(self, streams: Streams, draws: int, atoms: int = 1) -> Array:
        """(draw, atom, coordinate). A draw's first atoms are the same however many follow."""
        return normals(streams("atoms"), draws, atoms * len(self.overlaps)).reshape(draws, atoms, -1)

    def colour(self, side: int, white: Array) -> Array:
        """That side's atoms, less their mean."""
        return (white.reshape(-1, white.shape[-1]) @ self.factors[side]).reshape(*white.shape[:-1], -1)

    def draw(self, streams: Streams, count: int, quanta: tuple[float, float]) -> Draws:
        """Pairs whose sides are thinned apart, each to its own quantum."""
        found = ranked(streams, self.laws, count)
        sides = [thin(streams("thin"), found.weights[[side]], quanta[side]) for side in (0, 1)]
        weights = compress(np.concatenate(sides))
        white = self.white(streams, *weights.shape[2:])
        return self.dress(weights, (white, white), found.likelihood, found.controls)

    def dress(self, weights: Array, white: tuple[Array, Array], likelihood: Array, controls: Array) -> Draws:
        """Give weights their atoms, with controls whose mean is 0 whatever the weights are."""
        centred = self.colour(0, white[0]), self.colour(1, white[1])
        excess = weights[0, 0] - weights[1, 0]
        more = []
        for side, (law, fields) in enumerate(zip(self.laws, centred, strict=True)):
            own, sizes = weights[side, 0], norms(fields, self.norm)
            surplus = norms(fields, "l2") ** 2 - self.energies[side]
            more += [np.vecdot(own, surplus), np.vecdot(abs(excess), surplus), np.vecdot(excess, sizes)]
            if not is_rare(law):
                mean_field = norms(mean_fields(own, fields), self.norm)
                more.append(mean_field - np.sqrt(np.vecdot(own, own)) * np.vecdot(own, sizes))
        return Draws(
            weights, (centred[0] + self.offset, centred[1]), likelihood, np.vstack([controls, *more])
        )


def mean_fields(weights: Array, fields: Array) -> Array:
    """(draw, atom) weights and (draw, atom, site) atoms to (draw, site)."""
    return (weights.astype(fields.dtype)[:, None] @ fields)[:, 0]
