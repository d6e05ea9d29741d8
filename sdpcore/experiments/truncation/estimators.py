"""From weighted replicates to estimates, with every source of error in the interval.

A row's columns are its weighted value and two controls: the weight, and the field's weighted mean square,
each less its known mean. A row that uses mu is evaluated at three values around the pilot's, and
interpolated at a fresh estimate of mu, which is one more column.
"""

import math

import numpy as np

from sdpcore.arrays import Array, Json
from sdpcore.engine import rows
from sdpcore.engine.moments import Moments
from sdpcore.experiments.truncation.integrands import CENTRED, LATTICE, Integrands, Item
from sdpcore.experiments.truncation.pilot import NEGLIGIBLE
from sdpcore.experiments.truncation.request import BOUNDS
from sdpcore.result import Estimate

ROUNDING = 1e-5  # bounds the relative error of float32 fields and of the leftover's table
TILTS_SEEN = 500  # replicates by which the tilts have hit any event that is not negligible


def lookups(item: Item) -> int:
    """The evaluations of the leftover's law that a replicate takes."""
    return len(item.thresholds) * (3 if item.name in CENTRED else 1) * (LATTICE if item.name in BOUNDS else 1)


def tally(integrands: Integrands, item: Item, design: Json) -> Moments:
    draws, mu, step = integrands.draws, design["mu"], design["step"]
    weight = draws.of(item.cut).weight
    centres = (mu - step, mu, mu + step) if item.name in CENTRED else (mu,)
    columns = [integrands.values(item, centre) * weight for centre in centres]
    if item.name in CENTRED:
        columns.append((draws.field_norm - mu) * draws.field_weight / (step or 1.0))
    columns += [integrands.unit(item) * weight - 1, draws.excess * weight]
    return Moments.of(np.stack(np.broadcast_arrays(*columns), axis=1))


def estimates(
    item: Item, places: list[Json], moments: Moments, design: Json, confidence: float
) -> list[Estimate]:
    """One row for each threshold, whose `at`s are `places`."""
    count, critical = moments.count, rows.critical_value(confidence, moments.count)
    # The most that could have escaped every replicate, where only the untilted ones would see it.
    unseen = -math.log((1 - confidence) / 2) / (count * design["mixture"]["shares"][0][0])
    controlled, found = moments.controlled(2), []
    for index, at in enumerate(places):
        row = controlled[index]
        value, gradient = _at_mu(row.mean) if item.name in CENTRED else (row.mean[0], np.ones(1))
        # One replicate's worth is added too: what is rarer than that may not have been seen at all.
        error = math.hypot(row.std_error(gradient), value * ROUNDING, value / count)
        if item.name == "mean_error":
            scale = item.cut.scale.moment(1)
            found.append(rows.measured(item.name, at, value * scale, error * scale, critical, floor=0))
            continue
        reached = value < 0.5 and (count >= TILTS_SEEN or value > rows.FEW * error)
        found.append(
            rows.probability(item.name, at, value, error, critical, unseen=NEGLIGIBLE if reached else unseen)
        )
    return found


def _at_mu(means: Array) -> tuple[float, Array]:
    """The parabola through the three values, at the estimate of mu, and its gradient in all four means."""
    values, x = means[:3], means[3]
    basis, slopes = (
        np.array([x * (x - 1) / 2, 1 - x**2, x * (x + 1) / 2]),
        np.array([x - 0.5, -2 * x, x + 0.5]),
    )
    if values.min() < 1e-200 or values.max() > 1e3 * values.min():
        return float(basis @ values), np.append(basis, slopes @ values)
    # A tail is nearer to a parabola in logs.
    value = math.exp(min(basis @ np.log(values), 1))
    return value, value * np.append(basis / values, slopes @ np.log(values))
