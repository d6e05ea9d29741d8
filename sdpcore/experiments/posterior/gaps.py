"""Drawing the missing cells. A filled gap ties its replicate to its cluster, so labels move first."""

import math

import numpy as np
from numpy.random import Generator

from sdpcore.arrays import Array
from sdpcore.experiments.posterior.evidence import kernel
from sdpcore.experiments.posterior.mixture import Mixture
from sdpcore.experiments.posterior.moves import census, choose, relabel, renumber


def fill(
    rng: Generator,
    mixture: Mixture,
    values: Array,
    rotated: Array,
    missing: Array,
    labels: Array,
    moving: Array,
) -> None:
    """Draw the atoms, the labels of the replicates `moving`, and every missing cell, all in place.

    The labels follow Neal's (2000) algorithm 2 on the observed cells. Each moving replicate brings the atom
    that it would have if it were alone.
    """
    atoms = mixture.atoms(rng, rotated, missing, labels) @ mixture.vectors.T
    if len(moving):
        own, lacking = rotated[moving], missing[moving]
        atoms = np.vstack(
            [atoms, mixture.atoms(rng, own, lacking, np.arange(len(moving))) @ mixture.vectors.T]
        )
        fits = values[moving] @ atoms.T - (1 - lacking) @ (atoms**2).T / 2
        alone = mixture.joining(own, lacking, rotated[:0], labels[:0])[:, 0]
        sizes, seating = np.bincount(labels, minlength=len(atoms)), mixture.seating
        reseat(fits, alone, moving, labels, sizes, seating.cohesion, seating.opening, rng.random(len(moving)))
    replicates, sites = np.divmod(np.flatnonzero(missing > 0), values.shape[1])
    values[replicates, sites] = atoms[labels[replicates], sites] + rng.standard_normal(len(sites))
    np.matmul(values, mixture.vectors, out=rotated)
    if len(moving):
        renumber(labels, sizes)


@kernel
def reseat(
    fits: Array,
    alone: Array,
    moving: Array,
    labels: Array,
    sizes: Array,
    cohesion: Array,
    opening: Array,
    uniforms: Array,
) -> None:
    """`fits` is the log likelihood of each moving replicate under each atom, the last being their own."""
    clusters = census(sizes)[0]
    for index in range(len(moving)):
        row, own = moving[index], len(sizes) - len(moving) + index
        clusters -= sizes[labels[row]] == 1
        for label in range(len(sizes)):
            size = sizes[label] - (labels[row] == label)
            fits[index, label] += cohesion[size + 1] - cohesion[size] if size else -math.inf
        fits[index, own] = alone[index] + opening[clusters + 1] - opening[clusters]
        relabel(labels, sizes, row, choose(fits[index], len(sizes), uniforms[index]))
        clusters += labels[row] == own
