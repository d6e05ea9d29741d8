"""Weights in decreasing order, drawn for several laws from shared randomness, and cut down without bias."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import betaincinv, exp1, gammaln

from sdpcore.arrays import Array
from sdpcore.engine.streams import Streams
from sdpcore.measures.weights import Sticks

# Dirichlet weights stop at about exp(-DEPTH) of the largest. Nothing else here is an approximation.
DEPTH = 25
# Pitman-Yor sticks: how many share their quantiles, and the draws that stand for the mass past the last.
SHARED_STICKS, REMAINDER_DRAWS = 24, 32
FIRST_GAPS = 64
RARE = 0.1  # of alpha + discount
CONTROL_POWERS = (1.5, 2.0, 3.0)


@dataclass(frozen=True)
class Ranked:
    """Draws of each law's weights. Column j of every law belongs to the same, j-th, atom."""

    weights: Array
    """(laws, 2, draws, atoms): two versions, independent given the true weights, whose mean they have."""
    likelihood: Array
    """What each draw's value must be multiplied by, for its mean to be right."""
    controls: Array
    """(controls, draws): functions of the weights whose mean, so multiplied, is 0."""


def ranked(streams: Streams, laws: Sequence[Sticks], count: int) -> Ranked:
    """Equal laws get equal weights."""
    distinct = list(dict.fromkeys(laws))
    # The first gaps have a stream of their own, so that they do not change with the laws.
    gaps = streams("later arrivals").standard_exponential((count, max(map(length, laws))))
    gaps[:, :FIRST_GAPS] = streams("arrivals").standard_exponential((count, FIRST_GAPS))[:, : gaps.shape[1]]
    discounted = any(law.discount for law in laws)
    likelihood = _favour_second_atom(streams("rare"), gaps[:, 0 if discounted else 1], distinct)
    if discounted:
        heads, remainders = zip(*(_sorted_sticks(streams, law, gaps) for law in distinct), strict=True)
        weights = np.zeros((len(distinct), 2, count, gaps.shape[1] + 2 * REMAINDER_DRAWS * len(distinct)))
        for index, law in enumerate(distinct):
            start = gaps.shape[1] + 2 * REMAINDER_DRAWS * index
            shares = _urn(streams("urn", index), law.after(gaps.shape[1]), count)
            weights[index, ..., : gaps.shape[1]] = heads[index]
            weights[index, ..., start : start + 2 * REMAINDER_DRAWS] = remainders[index][:, None] * shares
    else:
        arrivals = np.cumsum(gaps, axis=1)
        heads = tuple(_ferguson_klass(arrivals / law.alpha) for law in distinct)
        remainders = (np.zeros(count),) * len(distinct)
        weights = np.broadcast_to(np.array(heads)[:, None], (len(distinct), 2, *gaps.shape))
    controls = [
        (head**power).sum(axis=1)
        + remainder**power * mean_power_sum(law.after(head.shape[1]), power)
        - mean_power_sum(law, power)
        for law, head, remainder in zip(distinct, heads, remainders, strict=True)
        for power in CONTROL_POWERS
        if not is_rare(law)
    ]
    order = [distinct.index(law) for law in laws]
    return Ranked(weights[order], likelihood, np.reshape(controls, (-1, count)))


def is_rare(law: Sticks) -> bool:
    """Whether a second atom of any size is rare."""
    return law.alpha + law.discount < RARE


def length(law: Sticks) -> int:
    """How many weights are drawn one by one."""
    if law.discount:
        return math.ceil(min(law.count_until(1e-6) + 16, 256 + 12 * law.alpha))
    return math.ceil(DEPTH * law.alpha + 3 * math.sqrt(DEPTH * law.alpha)) + 8


def mean_power_sum(law: Sticks, power: float) -> float:
    """E of the sum of the weights to this power."""
    upper = gammaln(power - law.discount) + gammaln(law.alpha + 1)
    return math.exp(upper - gammaln(1 - law.discount) - gammaln(law.alpha + power))


def thin(rng: np.random.Generator, weights: Array, quantum: float, kept: int = 0) -> Array:
    """Gather the weights below `quantum` into lumps of about that size, on atoms picked in proportion.

    Each result has `weights` for its mean. The laws along the first axis make the same picks from the mass
    that they have in common. The first `kept` weights stay as they are.
    """
    light = weights.max(axis=0) < quantum
    light[..., :kept] = False
    tail = weights * light
    common = tail.min(axis=0)
    thinned = weights - tail + _resample(rng, common, quantum)
    return thinned + _resample(rng, tail - common, quantum) if len(weights) > 1 else thinned


def compress(weights: Array, kept: int = 0) -> Array:
    """Each draw without the atoms, past the first `kept`, that no law or version gives any mass."""
    unused = weights.reshape(-1, *weights.shape[-2:]).max(axis=0) == 0
    unused[:, :kept] = False
    order = np.argsort(unused, axis=1, kind="stable")[:, : (~unused).sum(axis=1).max()]
    return weights[..., np.arange(len(order))[:, None], order]


def _resample(rng: np.random.Generator, weights: Array, quantum: float) -> Array:
    """Systematic resampling along the last axis."""
    running = np.cumsum(weights, axis=-1)
    total = running[..., -1:].copy()
    picks = np.maximum(np.ceil(total / quantum), 1)
    running /= np.where(total > 0, total, 1)
    taken = np.floor(running * picks + rng.random(total.shape))
    return np.diff(taken, axis=-1, prepend=0) * (total / picks)


def _ferguson_klass(levels: Array) -> Array:
    """The jumps J of a gamma process, which solve E1(J) = level, divided by their sum."""
    log_jumps = -levels - np.euler_gamma  # exact to rounding once J is past the table's end
    log_jumps += np.interp(levels, *_inverse_table())
    jumps = np.exp(np.maximum(log_jumps - log_jumps[:, :1], -200))
    return jumps / jumps.sum(axis=1, keepdims=True)


@cache
def _inverse_table() -> tuple[Array, Array]:
    """E1(J), and what log J then exceeds -E1(J) - gamma by."""
    log_jumps = np.concatenate([np.linspace(3.7, -4, 30_000, endpoint=False), np.linspace(-4, -40, 5_000)])
    levels = exp1(np.exp(log_jumps))
    return levels, log_jumps + levels + np.euler_gamma


def _sorted_sticks(streams: Streams, law: Sticks, gaps: Array) -> tuple[Array, Array]:
    """The first sticks, largest first, and the mass past them."""
    count, sticks = gaps.shape
    shared = min(SHARED_STICKS, sticks)
    shapes = law.alpha + law.discount * np.arange(1, shared + 1)
    kept = betaincinv(shapes, 1 - law.discount, np.exp(-gaps[:, :shared]))
    later = law.after(shared).log_remainders(streams("sticks"), sticks - shared, count).T
    kept = np.hstack([kept, np.exp(later)])
    left = np.cumprod(kept, axis=1)
    weights = 1 - kept
    weights[:, 1:] *= left[:, :-1]
    return -np.sort(-weights, axis=1), left[:, -1]


def _urn(rng: np.random.Generator, law: Sticks, count: int) -> Array:
    """Two runs of draws from one measure, by its Polya urn: each run's share of each atom that was drawn."""
    seated = np.zeros((2, count, 2 * REMAINDER_DRAWS))
    chances, tables, rows = np.zeros(seated.shape[1:]), np.zeros(count, int), np.arange(count)
    for customer, uniform in enumerate(rng.random((2 * REMAINDER_DRAWS, count))):
        passed = np.cumsum(chances, axis=1) <= (uniform * (law.alpha + customer))[:, None]
        table = np.minimum(passed.sum(axis=1), tables)
        chances[rows, table] += 1 - law.discount * (table == tables)
        seated[customer // REMAINDER_DRAWS, rows, table] += 1 / REMAINDER_DRAWS
        tables += table == tables
    return seated


def _favour_second_atom(rng: np.random.Generator, gap: Array, laws: Sequence[Sticks]) -> Array:
    """Make this exponential gap, in place, an even mixture that is often short. Returns the likelihood."""
    if len(laws) == 1 or not all(map(is_rare, laws)):
        return np.ones(len(gap))  # the difference between the laws does not hang on a rare event
    means = np.array([1.0] + [2 * (law.alpha + law.discount) for law in laws])
    gap *= rng.choice(means, len(gap))
    return np.exp(-gap) / (np.exp(-gap[:, None] / means) / means).mean(axis=1)
