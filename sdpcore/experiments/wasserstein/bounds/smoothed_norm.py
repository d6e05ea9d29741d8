"""Fitted linear forms, all of them at once: phi_j(x) = max over l of [<l, x> - (l - l_j)' M (l - l_j) / 2].

The maximum is over every form of dual norm at most 1, so phi_j is 1-Lipschitz. Where M is large, l is held at
the anchor l_j. Where it is small, l is free to follow x. So phi_j measures only the part of x that M lets by.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdpcore.arrays import Array
from sdpcore.fields.norms import norms
from sdpcore.models.base import Norm

STEPS = 28
RELAXATION = 1.7


class Solved(NamedTuple):
    """For each field and anchor: phi from below and from above, and l - l_j at about the best l."""

    low: Array
    high: Array
    deviation: Array


@dataclass(frozen=True)
class SmoothedNorm:
    norm: Norm
    modes: Array
    """(mode, site), orthonormal."""
    stiffness: Array
    """The eigenvalue of M on each mode, and last on all other directions."""
    anchors: Array
    """(anchor, site)."""
    penalty: float
    """Of the solver. It changes only how far apart `low` and `high` end."""

    def __call__(self, fields: Array) -> Solved:
        """By the alternating direction method of multipliers, which splits the quadratic from the ball."""
        damping = self.penalty / (self.stiffness + self.penalty)
        start = self.apply(damping, fields / self.penalty)[:, None] + self.apply(1 - damping, self.anchors)
        free, form, excess = start, np.zeros_like(start), np.zeros_like(start)
        for _ in range(STEPS):
            excess += RELAXATION * free + (1 - RELAXATION) * form
            form = into_dual_ball(excess, self.norm)
            excess -= form
            free = start + self.apply(damping, form - excess)
        strain, deviation = form - self.anchors, free - self.anchors
        low = np.vecdot(form, fields[:, None]) - np.vecdot(strain, self.apply(self.stiffness, strain)) / 2
        # phi_j(x) is also the least over z of norm(x - z) + <l_j, z> + z' M^-1 z / 2.
        smooth = self.apply(self.stiffness, deviation)
        high = norms(fields[:, None] - smooth, self.norm) + np.vecdot(self.anchors + deviation / 2, smooth)
        return Solved(low.astype(float), high, deviation)

    def apply(self, eigenvalues: Array, vectors: Array) -> Array:
        """Multiply by the matrix that has M's eigenvectors and these eigenvalues."""
        flat = vectors.reshape(-1, vectors.shape[-1])
        scaled = self.modes * (eigenvalues[:-1] - eigenvalues[-1])[:, None]
        return (flat @ self.modes.T @ scaled + eigenvalues[-1] * flat).reshape(vectors.shape)


def into_dual_ball(forms: Array, norm: Norm) -> Array:
    """The nearest forms l with <l, x> <= norm(x) for every x."""
    sites = forms.shape[-1]
    if norm == "l1":
        return np.clip(forms, -1 / sites, 1 / sites)
    if norm == "l2":
        return forms / np.maximum(np.sqrt(sites * np.vecdot(forms, forms)), 1)[..., None]
    running = np.sort(abs(forms))[..., ::-1].cumsum(axis=-1)
    running -= 1
    running /= np.arange(1, sites + 1, dtype=forms.dtype)
    level = running.max(axis=-1, keepdims=True, initial=0)
    return forms - np.minimum(np.maximum(forms, -level), level)
