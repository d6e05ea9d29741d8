"""Breaking sticks until little is left."""

import math

import numpy as np

from sdpcore.arrays import Array
from sdpcore.measures.weights import Sticks

STICKS_AT_ONCE = 2**20


def break_until(rng: np.random.Generator, sticks: Sticks, leftover: float, draws: int) -> tuple[Array, Array]:
    """The weights of each draw in turn, and how many each has. A draw's last weight takes the leftover."""
    step = max(min(math.ceil(sticks.count_until(leftover)), STICKS_AT_ONCE // draws), 1)
    going, log_left = np.arange(draws), np.zeros(draws)
    owners, weights, level = [], [], 0
    while len(going):
        steps = sticks.after(level).log_remainders(rng, step, len(going))
        path = np.cumsum(np.vstack([log_left, steps]), axis=0)
        unfinished = path >= math.log(leftover)
        pieces = np.exp(path[:-1]) * np.where(unfinished[1:], -np.expm1(steps), 1)
        broken = unfinished[:-1].T
        weights.append(pieces.T[broken])
        owners.append(np.repeat(going, broken.sum(axis=1)))
        going, log_left, level = going[unfinished[-1]], path[-1, unfinished[-1]], level + step
    owner = np.concatenate(owners)
    return np.concatenate(weights)[np.argsort(owner, kind="stable")], np.bincount(owner)


def pick_atoms(rng: np.random.Generator, weights: Array, counts: Array, picks: int) -> Array:
    """(draws, picks) positions within each draw, with its weights as their probabilities."""
    ends, mass = np.cumsum(counts)[:, None], np.cumsum(weights)
    starts = ends - counts[:, None]
    before = mass[starts] - weights[starts]
    chosen = np.searchsorted(mass, before + rng.random((len(counts), picks)), side="right")
    return np.clip(chosen, starts, ends - 1) - starts
