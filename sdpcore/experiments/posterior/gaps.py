"""Drawing the missing cells. A filled gap ties its replicate to its cluster, so labels move first."""

import math

import numpy as np
from numpy.random import Generator

from sdpcore.arrays import Array
from sdpcore.experiments.posterior import evidence
from sdpcore.experiments.posterior.evidence import kernel
from sdpcore.experiments.posterior.mixture import Mixture
from sdpcore.experiments.posterior.moves import census, choose, relabel, renumber

MAY_SIT_ALONE = 64  # replicates an iteration, since each takes a factorisation


def fill(
    rng: Generator,
    mixture: Mixture,
    values: Array,
    rotated: Array,
    missing: Array,
    labels: Array,
    *,
    move: bool,
) -> None:
    """Draw the missing cells of `values` and `rotated`, in place. With `move`, draw the labels first."""
    atoms = mixture.atoms(rng, rotated, missing, labels) @ mixture.vectors.T
    fields = atoms[labels]
    if move and len(atoms) < len(labels):
        moved, alone = _move(rng, mixture, values, rotated, missing, labels, atoms)
        fields[moved] = atoms[labels[moved]]
        if len(alone):
            fields[alone] = (
                mixture.atoms(rng, rotated[alone], missing[alone], np.arange(len(alone))) @ mixture.vectors.T
            )
        renumber(labels, np.bincount(labels, minlength=len(labels)))
    cells = np.flatnonzero(missing > 0)
    values.flat[cells] = fields.take(cells) + rng.standard_normal(len(cells))
    np.matmul(values, mixture.vectors, out=rotated)


def _move(
    rng: Generator,
    mixture: Mixture,
    values: Array,
    rotated: Array,
    missing: Array,
    labels: Array,
    atoms: Array,
) -> tuple[Array, Array]:
    """Relabel by the observed cells. Gives those who joined a cluster, and those who left to be alone."""
    sizes, before = np.bincount(labels, minlength=len(labels)), labels.copy()
    shared = np.flatnonzero(sizes > 1)
    fits = np.full((len(labels), len(shared) + 1), -np.inf)
    fits[:, :-1] = values @ atoms[shared].T - (1 - missing) @ (atoms[shared] ** 2).T / 2
    some, empty = rng.permutation(len(labels))[:MAY_SIT_ALONE], np.zeros((1, values.shape[1]))
    gains = evidence.joining_gains(
        rotated[some], missing[some], empty, np.zeros(1, np.int64), mixture.shrink, mixture.vectors
    )
    fits[some, -1] = gains[:, 0] + mixture.occam[1]
    seating = mixture.seating
    reseat(fits, shared, labels, sizes, seating.cohesion, seating.opening, rng.random(len(labels)))
    changed = np.flatnonzero(labels != before)
    alone = sizes[labels[changed]] == 1
    return changed[~alone], changed[alone]


@kernel
def reseat(
    fits: Array, shared: Array, labels: Array, sizes: Array, cohesion: Array, opening: Array, uniforms: Array
) -> None:
    """Draw each label among the `shared` clusters, given their atoms, and being alone, with no atom given.

    `fits` has a column for each of those choices. A shared cluster keeps two members, so that it keeps its
    atom.
    """
    clusters, last = census(sizes)[0], len(shared)
    for row in range(len(labels)):
        alone = sizes[labels[row]] == 1
        if sizes[labels[row]] == 2 or (alone and fits[row, last] == -math.inf):
            continue
        clusters -= alone
        for place in range(last):
            size = sizes[shared[place]] - (labels[row] == shared[place])
            fits[row, place] += cohesion[size + 1] - cohesion[size]
        fits[row, last] += opening[clusters + 1] - opening[clusters]
        place = choose(fits[row], last + 1, uniforms[row])
        if place < last or not alone:
            relabel(labels, sizes, row, shared[place] if place < last else census(sizes)[1])
        clusters += place == last
