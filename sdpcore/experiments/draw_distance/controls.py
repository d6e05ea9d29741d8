"""Control variates: functions of a pair of draws that move with its distance, and whose mean is exactly 0.

Most rest on one fact. A process's atoms are exchangeable and independent of its weights, so any score of an
atom that treats the others alike has the same mean under the weights as under equal weights.
"""

import numpy as np

from sdpcore.arrays import Array
from sdpcore.experiments.draw_distance.sides import Draws, ProcessSide, Side

CONTROLS = 6
SHARPNESS = 1.25
# Past this mean sum of squared weights, a second heavy atom is too rare to fit a slope on.
MOST_ENERGY = 0.9


def controls(sides: tuple[Side, Side], draws: tuple[Draws, Draws], distances: Array) -> Array:
    """(CONTROLS, pairs), the most useful first. `distances` is (pairs, first's atoms, second's atoms)."""
    a, b = (each.weights for each in draws)
    u, v = map(_reference_weights, draws)
    independent = np.vecdot(a, np.matvec(distances, b)) - np.vecdot(u, np.matvec(distances, v))
    energy, size = np.zeros((2, len(a)))
    shifts, expected = np.zeros((2, *draws[0].atoms.shape[::2])), np.zeros((2, len(a)))
    for side, each, equal, sign in zip(sides, draws, (u, v), (1, -1), strict=True):
        if isinstance(side, ProcessSide) and each.noise is not None and each.broken is not None:
            both = np.stack([each.weights, equal], axis=1)
            shifts += sign * (both.astype(each.noise.dtype) @ each.noise).swapaxes(0, 1)
            expected += side.variance * np.vecdot(both, both).T
            size += (
                np.vecdot(each.noise, each.noise).mean(axis=1, dtype=float) / side.field.size - side.variance
            )
            energy += _energy(side, each.broken)
    # The squared l2 distance between the two mean fields, under the weights and under equal weights.
    gap = draws[0].centres - draws[1].centres
    mean_fields = np.vecdot(shifts, shifts + 2 * gap) / shifts.shape[-1] - expected
    return np.array(
        [_nearness(a, u, b, v, distances), energy, mean_fields[0], size, independent, mean_fields[1]]
    )


def _reference_weights(draws: Draws) -> Array:
    """Equal weights for a process. A finite law's atoms are not exchangeable, so it keeps its own."""
    return draws.weights if draws.noise is None else np.full_like(draws.weights, 1 / draws.weights.shape[1])


def _nearness(a: Array, u: Array, b: Array, v: Array, distances: Array) -> Array:
    """Scores each atom by a soft minimum of its distances to the other side, as Sinkhorn's method does."""
    gaps = (distances.min(axis=(1, 2), keepdims=True) - distances).astype(np.float32)
    softness = gaps.std(axis=(1, 2)) / SHARPNESS + 1e-30
    gaps /= softness[:, None, None]
    kernel = np.exp(np.maximum(gaps, -30, out=gaps), out=gaps)
    rows, columns = np.matvec(kernel, b.astype(np.float32)), np.vecmat(a.astype(np.float32), kernel)
    return softness * (np.vecdot(u - a, np.log(rows)) + np.vecdot(v - b, np.log(columns)))


def _energy(side: ProcessSide, weights: Array) -> Array | float:
    """The sum of the squared weights less its mean, with the leftover's share at its own mean."""
    if side.sticks.mean_energy > MOST_ENERGY:
        return 0.0
    squares, rest = weights**2, side.sticks.after(weights.shape[1] - 1)
    return squares[:, :-1].sum(axis=1) + squares[:, -1] * rest.mean_energy - side.sticks.mean_energy
