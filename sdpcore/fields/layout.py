"""How one kernel is laid over a large grid. Needs only NumPy.

The kernel is split into Gaussians of short scales and of long ones. The short ones die out within a little
padding, so they are drawn on a torus. The long ones are smooth, so they are drawn at a few Chebyshev nodes
and interpolated. Both parts are covariances by construction, whatever the lengthscale.
"""

import bisect
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdpcore.arrays import Array
from sdpcore.fields import costs, geometry, mixtures
from sdpcore.fields.costs import Cost
from sdpcore.fields.mixtures import Mixture
from sdpcore.models.kernel import Kernel
from sdpcore.models.sites import Sites

REACH = 6.3
"""In scales. A Gaussian is below 2.5e-9 past it."""
NEGLIGIBLE_WEIGHT = 1e-12
_FAST_LENGTHS = sorted(2**a * 3**b * 5**c for a in range(1, 26) for b in range(7) for c in range(4))


@dataclass(frozen=True)
class Layout:
    """Axes of one site are left out, and lengths are in a unit of the layout's own."""

    shape: tuple[int, ...]
    steps: Array
    torus: tuple[int, ...] | None
    nodes: tuple[int, ...] | None = None
    short: Mixture | None = None
    """None for `spherical`, which is no mixture: it all goes on the torus, and the unit is its range."""
    long: Mixture | None = None
    origin: Array | None = None
    """Where `brownian` is 0, from the first site, in steps."""
    aside: float = 0.0
    """How far that is from the line or plane of the grid."""

    @cached_property
    def cost(self) -> Cost:
        total = costs.of_torus(math.prod(self.torus or [0]), math.prod(self.shape))
        if self.nodes is None or self.long is None:
            return total
        total += costs.of_product(self.nodes, self.shape)
        if self.origin is not None:
            return total + costs.of_blocks(2, math.prod(self.nodes))
        widths = np.outer(1 / self.long.scales, self.steps * self.shape)
        return total + costs.of_gaussians(widths, self.nodes)


def lay_out(sites: Sites, kernel: Kernel) -> Layout:
    """The cheapest layout. Its cost is infinite if none is within the limits."""
    counts, spacing = np.array(sites.grid), geometry.steps(sites)
    varying = counts > 1
    shape = tuple(counts[varying].tolist())
    log_steps = (np.log(np.maximum(spacing, 1e-300)) - np.log(kernel.lengthscale or 1.0))[varying]
    if kernel.family == "spherical":
        steps = np.exp(log_steps.clip(-100, 0))
        return Layout(shape, steps, _torus(shape, 1 / steps))

    log_unit = float((log_steps + np.log(counts[varying] - 1)).max())
    steps = np.exp((log_steps - log_unit).clip(-100))
    origin, aside, gap = None, 0.0, np.zeros(len(shape))
    if kernel.hurst:
        corner = np.array([axis[0] for axis in sites.axes()])
        origin = (-corner / np.maximum(spacing, 1e-300))[varying]
        aside = math.hypot(*corner[~varying]) * math.exp(-log_unit)
        gap = np.maximum(-origin, origin - (counts[varying] - 1)).clip(0)
        mixture = _brownian(kernel.hurst, steps, origin, math.hypot(aside, *(gap * steps)), log_unit)
    else:
        mixture = mixtures.of_correlation(kernel, log_unit).within(math.log(steps.min() / 8), 14)
        mixture = mixture[mixture.weights > NEGLIGIBLE_WEIGHT]

    layouts = []
    for split in 2.0 ** np.arange(0, -11, -0.5):
        is_short = mixture.log_scales <= math.log(split)
        short, long = mixture[is_short], mixture[~is_short]
        reach = REACH * split / steps
        torus = _torus(shape, reach + np.minimum(gap, reach)) if short.weights.size else None
        needed = nodes_needed((counts[varying] - 1) * steps / split)
        nodes = tuple(np.minimum(needed, shape).tolist()) if long.weights.size else None
        layouts.append(Layout(shape, steps, torus, nodes, short, long, origin, aside))
    return min(layouts, key=lambda layout: layout.cost.total)


def nodes_needed(widths: Array) -> Array:
    """To interpolate a Gaussian covariance to 1e-9 along an axis that is this many scales long."""
    return np.ceil(3.1 * widths + 9).astype(int)


def _brownian(hurst: float, steps: Array, origin: Array, away: float, log_unit: float) -> Mixture:
    """Over all the distances that there are among the sites and the origin."""
    nearest = away or math.hypot(*((origin - origin.round()) * steps)) or 1.0
    least, most = math.log(max(min(steps.min(), nearest), 1e-100) / 8), math.log(min(1 + away, 1e100)) + 12
    mixture = mixtures.of_power(hurst, least, most)
    return Mixture(mixture.weights * math.exp(2 * hurst * log_unit), mixture.log_scales)


def _torus(shape: tuple[int, ...], padding: Array) -> tuple[int, ...]:
    """Even lengths that transform quickly, and leave at least this many steps around the back."""
    lengths = (min(count - 1 + max(more, 1), 2**25) for count, more in zip(shape, padding, strict=True))
    return tuple(_FAST_LENGTHS[bisect.bisect_left(_FAST_LENGTHS, length)] for length in lengths)
