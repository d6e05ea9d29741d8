"""Building the sampler that a `Layout` describes: a circulant part and an interpolated part."""

import math
from functools import reduce

import numpy as np

from sdpcore.arrays import Array
from sdpcore.fields import kernels, smooth
from sdpcore.fields.circulant import Circulant, wrap
from sdpcore.fields.layout import REACH, Layout
from sdpcore.fields.mixtures import Mixture
from sdpcore.fields.samplers import Sampler, separable
from sdpcore.fields.terms import Term

# In scales. Past this a Gaussian is below the rounding of a double.
SUPPORT = 8.7
GAUSSIANS_AT_ONCE = 8


def samplers(term: Term, layout: Layout) -> list[Sampler]:
    """Independent fields whose sum has the term's covariance."""
    if layout.short is None or layout.long is None:
        return [_compact(term, layout)]
    short, long = (
        Mixture(term.variance * part.weights, part.log_scales) for part in (layout.short, layout.long)
    )
    return [
        *([_rough(short, layout)] if layout.torus else []),
        *([smooth.interpolated(long, layout)] if layout.nodes else []),
    ]


def _compact(term: Term, layout: Layout) -> Sampler:
    assert layout.torus
    offsets = [np.arange(math.ceil(1 / step)) for step in layout.steps]
    squares = [(offset * step) ** 2 for offset, step in zip(offsets, layout.steps, strict=True)]
    table = term.variance * kernels.stationary(term.kernel, np.sqrt(reduce(np.add.outer, squares)))
    for axis, (offset, length) in enumerate(zip(offsets, layout.torus, strict=True)):
        both = np.r_[-offset[:0:-1], offset]
        table = wrap(table.take(abs(both), axis), both, length, axis)
    return Circulant.of(table, layout.shape)


def _rough(mixture: Mixture, layout: Layout) -> Sampler:
    sampler = Circulant.of(_wrapped(mixture, layout, np.zeros(len(layout.shape))), layout.shape)
    if layout.origin is None:
        return sampler
    # A Gaussian that cannot reach the grid from the origin must not come round the back of the torus.
    gap = np.maximum(-layout.origin, layout.origin - np.array(layout.shape) + 1) * layout.steps
    weights = (
        mixture.weights * _gaussian(layout.aside, mixture.scales) * (gap.max() <= REACH * mixture.scales)
    )
    shared = Mixture(weights, mixture.log_scales)[weights > 0]
    return sampler.pinned(_wrapped(shared, layout, layout.origin), mixture.weights.sum())


def _wrapped(mixture: Mixture, layout: Layout, centre: Array) -> Array:
    """The covariance between the torus and a point on it, whose place is given in steps."""
    assert layout.torus

    def circle(scale: float, middle: float, step: float, length: int) -> Array:
        reach = math.ceil(SUPPORT * scale / step)
        offsets = round(middle) + np.arange(-reach, reach + 1)
        return wrap(_gaussian((offsets - middle) * step, scale), offsets, length)

    total = np.zeros(layout.torus)
    for start in range(0, len(mixture.weights), GAUSSIANS_AT_ONCE):
        some = mixture[start : start + GAUSSIANS_AT_ONCE]
        axes = zip(centre, layout.steps, layout.torus, strict=True)
        total += separable(some.weights, [np.array([circle(s, *axis) for s in some.scales]) for axis in axes])
    return total


def _gaussian(distance: Array | float, scale: Array | float) -> Array:
    return np.exp(-np.square(np.minimum(np.abs(distance) / scale, 40)) / 2)
