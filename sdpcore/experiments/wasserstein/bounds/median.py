"""The rewarded median: f(P) = min over c of [integral of norm(x - c) dP - reward norm(c)].

A minimum of 1-Lipschitz maps is 1-Lipschitz. It is low when one heavy atom lies far out, so it tells weights
apart. Side 1 needs it from below, which takes a dual solution. For side 0 any centre c will do.
"""

import numpy as np

from sdpcore.arrays import Array, Arrays
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein import sizes
from sdpcore.experiments.wasserstein.bounds.bound import Bound
from sdpcore.experiments.wasserstein.setting import Draws, mean_fields
from sdpcore.fields.norms import norms
from sdpcore.measures.transport import ground_distances
from sdpcore.measures.transport_simplex import simplex
from sdpcore.models.base import Norm

# The finer the weights, the more the reward must add to an atom for it to be the median.
REWARDS, FINE_REWARDS, FINE_ENERGY = (0.15, 0.4, 0.7), (0.45, 0.7, 0.85), 0.15
# The search over sites stops once none could lower the minimum by more than this.
SLACK = 3e-4
WEISZFELD_STEPS = 24


class Median(Bound):
    METHOD = "the rewarded median"

    @property
    def applies(self) -> bool:
        return self.setting.weights_differ

    @property
    def seconds(self) -> float:
        # For `sup`, the sites to be tried grow in number with the atoms.
        solves = 3 + sizes.atoms(self.setting.laws[1], self.quanta[1]) / 8 if self._norm == "sup" else 2
        return super().seconds * solves

    @property
    def _norm(self) -> Norm:
        return "l1" if self.setting.sites == 1 else self.setting.norm

    def fit(self, streams: Streams) -> Arrays:
        if self._norm == "l2":  # with a reward, no quick dual solution is known
            return {"reward": np.array(0.0)}
        rewards = FINE_REWARDS if self.setting.laws[0].mean_energy < FINE_ENERGY else REWARDS
        return self.best_of(streams, [{"reward": np.array(reward)} for reward in rewards])

    def sample(self, streams: Streams, count: int) -> Array:
        draws, reward = self.setting.draw(streams, count, self.quanta), float(self.fitted["reward"])
        (_, centres), (floors, _) = (self._solve(draws, side, reward) for side in (0, 1))
        distances = norms(draws.atoms[0] - centres[:, None], self._norm)
        ceilings = np.vecdot(draws.weights[0, 1], distances) - reward * norms(centres, self._norm)
        return draws.table(floors - ceilings)

    def _solve(self, draws: Draws, side: int, reward: float) -> tuple[Array, Array]:
        weights, atoms = draws.weights[side, 0], draws.atoms[side]
        if self._norm == "l1":
            return sitewise_medians(weights, atoms, reward)
        if self._norm == "l2":
            return geometric_medians(weights, atoms)
        found = [
            sup_median(own[own > 0], fields[own > 0], reward)
            for own, fields in zip(weights, atoms, strict=True)
        ]
        floors, centres = zip(*found, strict=True)
        return np.array(floors), np.array(centres, np.float32)


def sup_median(weights: Array, atoms: Array, reward: float, slack: float = SLACK) -> tuple[float, Array]:
    """f from below, and a centre within `slack` of that.

    norm(c) is the largest of +-c[t]. For one signed site, the dual pairs atoms with each other, and a mass
    `reward` of them with that site, for the greatest total distance. Any such pairing bounds every site.
    """
    size = len(weights)
    signed = np.hstack([atoms, -atoms]).astype(float)
    masses, gains = np.append(weights, reward), np.empty((size + 1, size + 1))
    gains[:size, :size] = ground_distances(atoms, atoms, "sup")
    top = 2 * signed.max() + 1
    gains[size, size] = -2 * top  # the site may not pair with itself
    floors, best = np.full(signed.shape[1], -np.inf), np.inf
    site, nodes = int((weights @ signed).argmax()), np.arange(2 * size + 2)
    while floors[site] < best - slack:
        gains[size, :size] = gains[:size, size] = -signed[:, site]
        cost, parent, flow, potential = simplex(masses, masses, top - gains)
        value = (top * (1 + reward) - cost) / 2
        rows, columns = np.minimum(nodes, parent), np.maximum(nodes, parent) - size - 1
        at_site = (parent >= 0) & ((rows == size) != (columns == size))
        pull = flow[at_site] @ signed[np.minimum(rows, columns)[at_site]] / 2
        np.maximum(floors, value + pull[site] - pull, out=floors)
        if value < best:
            best, chosen, radii = (
                value,
                site,
                (top + potential[:size] - potential[size + 1 : -1])[:, None] / 2,
            )
        site = int(floors.argmin())
    # Every point of the box where the atoms' balls meet is as good. Its middle suits the lumped atoms best.
    edges = (signed + radii).min(axis=0).reshape(2, -1)
    centre, (flipped, at) = (edges[0] - edges[1]) / 2, divmod(chosen, atoms.shape[1])
    centre[at] = edges[flipped, at] * (1 - 2 * flipped)
    return floors.min(), centre


def sitewise_medians(weights: Array, atoms: Array, reward: float) -> tuple[Array, Array]:
    """f for `l1`, and its centre: at each site, the better of the quantiles (1 +- reward) / 2."""
    columns = np.ascontiguousarray(atoms.mT)
    order = columns.argsort(axis=-1)
    running = np.take_along_axis(weights[:, None], order, -1).cumsum(axis=-1)
    values, centres = [], []
    for level in ((1 - reward) / 2, (1 + reward) / 2):
        rank = (running < level).sum(axis=-1, keepdims=True)
        centre = np.take_along_axis(columns, np.take_along_axis(order, rank, -1), -1)
        values.append(np.vecdot(abs(columns - centre), weights[:, None]) - reward * abs(centre[..., 0]))
        centres.append(centre[..., 0])
    return np.minimum(*values).mean(axis=1), np.where(values[0] < values[1], *centres)


def geometric_medians(weights: Array, atoms: Array) -> tuple[Array, Array]:
    """f for `l2` with no reward, from below, and a centre from Weiszfeld's steps.

    Vectors u of length at most 1 with mean 0 give the mean of <u, x> as a floor.
    """
    mean = centre = mean_fields(weights, atoms)
    squares = np.vecdot(atoms, atoms)
    for _ in range(WEISZFELD_STEPS):
        squared = squares - 2 * (atoms @ centre[..., None])[..., 0] + np.vecdot(centre, centre)[:, None]
        pulls = weights / np.sqrt(np.maximum(squared, 1e-6 * squares + 1e-30))
        centre = mean_fields(pulls / pulls.sum(axis=1, keepdims=True), atoms)
    units = atoms - centre[:, None]
    units /= np.maximum(np.linalg.norm(units, axis=-1, keepdims=True), 1e-15)
    # The atom that pulls hardest may be the median itself, where its vector is free to balance the others.
    anchor = np.arange(len(atoms)), pulls.argmax(axis=1)
    free = units[anchor] - mean_fields(weights, units) / weights[anchor][:, None]
    units[anchor] = free / np.maximum(np.linalg.norm(free, axis=1, keepdims=True), 1)
    imbalance = np.linalg.norm(mean_fields(weights, units), axis=1)
    floors = np.vecdot(weights, np.vecdot(units, atoms - mean[:, None])) / (1 + imbalance)
    return floors / np.sqrt(atoms.shape[-1]), centre
