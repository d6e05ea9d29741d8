"""How finely measures are thinned, and what they then cost. Light enough to run at submission."""

import math

from sdpcore.measures.weights import Sticks

# Past this order a sample says too little about a moment, so the upper bound comes from a formula.
MAX_SAMPLED_ORDER = 8.0


def quantum(law: Sticks, light: float = 0.03) -> float:
    """The weight below which atoms are lumped: for a Dirichlet process, a share `light` of the mass."""
    return light / (law.alpha + 4)


def atoms(law: Sticks, quantum: float) -> float:
    """About how many atoms a thinned measure has."""
    dirichlet = 3 + law.alpha * (math.log1p(1 / ((law.alpha + 1) * quantum)) + 0.5)
    return min(dirichlet * (quantum * (law.alpha + 1)) ** -(law.discount * 0.7), 3 + 1 / quantum)


def transport_seconds(rows: float, columns: float, sites: int) -> float:
    return 1e-6 + rows * columns * (1.5e-8 + 4e-11 * min(rows, columns) + 5e-11 * sites)


def pair_seconds(first: float, second: float, sites: int) -> float:
    """To draw two measures with this many atoms, and solve the transport between them."""
    colouring = 2 * max(first, second) * sites * (8e-9 + 2e-11 * sites)
    return 2e-5 + colouring + transport_seconds(first, second, sites)
