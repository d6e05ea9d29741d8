"""Choosing the mixture of tilts. Any choice is unbiased, so a pilot's luck can cost only time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sdpcore.arrays import Array
from sdpcore.engine.streams import Streams
from sdpcore.experiments.truncation.integrands import Integrands, Item
from sdpcore.experiments.truncation.sampler import UNTILTED, Draws, Mixture, Sampler

NEGLIGIBLE = 1e-13  # a probability that no tolerance is held to, and that the mixture is not fitted to
ROUNDS, STEPS = 4, 25
ENOUGH = 25  # effective replicates behind every row, for a fit to be trusted
LEAST_SHARE = 0.004
SPECTATOR = 0.2  # how much the variance of a row that does not decide stopping counts
MOST_ROWS = 400  # that the fit looks at; neighbouring rows need the same tilts


@dataclass(frozen=True)
class Fit:
    mixture: Mixture
    mu: float
    mu_error: float


class Pilot:
    def __init__(self, sampler: Sampler, streams: Streams, count: int, sigma: float) -> None:
        self.sampler, self.streams, self.count, self.sigma = sampler, streams, count, sigma

    def fit(self, items: Sequence[Item], decides: Callable[[str], bool]) -> Fit:
        """Draw from every tilt, and again from the better ones while some row has had few hits."""
        cuts = [item.cut for item in items]
        broad = Mixture.broad(self.sampler.pulls(cuts), fixed_weights=all(cut.is_fixed for cut in cuts))
        draws = Draws(self.sampler, broad, self.streams.under(0), self.count)
        weight = draws.field_weight
        mu = float(weight @ draws.field_norm / weight.sum())
        mu_error = float(np.linalg.norm(weight * (draws.field_norm - mu)) / weight.sum())
        items = _thinned(items)
        for number in range(1, ROUNDS + 1):
            problem = _Variances(Integrands(draws, self.sigma), items, mu, decides)
            shares = problem.minimise(broad.shares)
            if problem.least_effective >= ENOUGH or number == ROUNDS:
                break
            again = Mixture(broad.tilts, 0.75 * shares + 0.25 * broad.shares)
            draws = Draws(self.sampler, again, self.streams.under(number), self.count)
        # The farthest tilts stay in when a row is beyond the fit: they are what shows it to be negligible.
        spare = 0.1 if problem.has_unseen or problem.least_effective < ENOUGH else 0.0
        shares = np.where(shares < LEAST_SHARE, 0, shares)
        shares = (1 - spare) * shares / shares.sum() + spare * broad.shares
        used = np.flatnonzero(shares.any(axis=0))
        return Fit(Mixture(tuple(broad.tilts[k] for k in used), shares[:, used]), mu, mu_error)


def _thinned(items: Sequence[Item]) -> list[Item]:
    """About `MOST_ROWS` rows, spread over the cuts with both ends kept, and every name for each cut."""
    cuts = list(dict.fromkeys(item.cut for item in items))
    rows = sum(len(item.thresholds) or 1 for item in items)
    places = np.linspace(0, len(cuts) - 1, min(max(len(cuts) * MOST_ROWS // rows, 8), len(cuts), 24))
    kept = {cuts[round(place)] for place in places}
    return [item for item in items if item.cut in kept]


class _Variances:
    """The rows' relative variances under any mixture, estimated from the draws of one.

    With ratios A_j and B_k, a mixture has density sum shares_jk A_j B_k, and a row's second moment is the
    mean of f^2 w over it, for the draws' own weights w. That is convex in the shares.
    """

    def __init__(self, integrands: Integrands, items: list[Item], mu: float, decides: Callable[[str], bool]):
        draws = integrands.draws
        self.field_ratios = np.minimum(draws.field_ratios, 1e100)
        self.least_effective, self.has_unseen = np.inf, False
        groups: dict[object, tuple[Array, list[Array], list[Array]]] = {}
        for item in items:
            weight, values = draws.of(item.cut).weight, integrands.values(item, mu)
            means = values @ weight / len(weight)
            seen = means > (NEGLIGIBLE if item.thresholds else 0)
            self.has_unseen |= not seen.all()
            if not seen.any():
                continue
            relative = values[seen] / means[seen, None]
            effective = len(weight) ** 2 / ((relative * weight) ** 2).sum(axis=1)
            self.least_effective = min(self.least_effective, effective.min())
            # The control takes out what a row shares with a constant, if it is not rare.
            slope = np.minimum((relative * weight**2).sum(axis=1) / (weight @ weight), 1)
            squares = (relative - slope[:, None]) ** 2 * weight / len(weight)
            ratios = np.minimum(draws.shape(item.cut).ratios, 1e100)
            group = groups.setdefault(item.cut.shape, (ratios, [], []))
            group[1].append(squares * (1 if decides(item.name) else SPECTATOR))
            group[2].append((1 - slope) ** 2 * (1 if decides(item.name) else SPECTATOR))
        self.groups = [
            (ratios, np.vstack(rows), np.concatenate(base)) for ratios, rows, base in groups.values()
        ]

    def minimise(self, shares: Array) -> Array:
        """Multiplicative steps on the sum of the squared variances, which the worst rows rule."""
        for _ in range(STEPS):
            gain = np.zeros_like(shares)
            for ratios, squares, base in self.groups:
                inverse = 1 / np.einsum("ji,ji->i", ratios, shares @ self.field_ratios)
                variances = np.maximum(squares @ inverse - base, 1e-3)
                gain += (ratios * (variances @ squares * inverse**2)) @ self.field_ratios.T
            shares = shares * gain**0.75 if (shares * gain).any() else shares.copy()
            shares /= shares.sum()
            if shares[0, 0] < UNTILTED:
                shares *= (1 - UNTILTED) / (1 - shares[0, 0])
                shares[0, 0] = UNTILTED
        return shares
