"""From the tallies to rows, with what truncation can still do added to each interval."""

import math

import numpy as np

from sdpcore.arrays import Array, Json
from sdpcore.engine.moments import REPLICATES_PER_CONTROL, Moments, Tally
from sdpcore.engine.rows import critical_value
from sdpcore.experiments.draw_distance.controls import CONTROLS
from sdpcore.experiments.draw_distance.quantiles import quantile
from sdpcore.experiments.draw_distance.request import QUANTILES
from sdpcore.experiments.draw_distance.sides import power_mean
from sdpcore.result import Estimate

ROUNDING = 1e-6  # of a distance between float32 atoms


def leftover_reach(distance: float, separations: Array, leftover: float, r: float) -> float:
    """How far W_r can fall when a leftover mass is spread over its own atoms, in place of sitting on one.

    With D the distance between two independent atoms, it is the larger of leftover E D, the triangle
    inequality's bound at r = 1, and (W^r + leftover E D^r)^(1/r) - W.
    """
    if not (leftover and separations.any()):
        return 0.0
    moved = leftover ** (1 / r) * power_mean(separations, None, r)
    together = 2 ** (1 / r) * power_mean(np.array([distance, moved]), None, r)
    return max(leftover * float(separations.mean()), together - distance)


def mean_row(design: Json, tally: Tally, r: float, confidence: float) -> Estimate:
    """Mass on one atom overstates W_r^r on average, so the reach is downward but for the root's curvature."""
    moments = tally["mean"]
    used = min(moments.count // REPLICATES_PER_CONTROL, CONTROLS)
    best = Moments(
        moments.count, moments.mean[: used + 1], moments.scatter[: used + 1, : used + 1]
    ).controlled(used)
    value, error, reach = max(float(best.mean[0]), 0.0), best.std_error(), design["reach"]
    margin = critical_value(confidence, moments.count - used) * error + ROUNDING * value
    curvature = reach * min((r - 1) * reach / (value or 1.0), 1.0)
    interval = value - margin - reach, value + margin + curvature
    return _row("mean_distance", {}, value, error, interval, design["unit"])


def quantile_rows(design: Json, tally: Tally, edges: Array, confidence: float) -> list[Estimate]:
    """Each is widened by the root mean square of what the higher rungs do to a distance."""
    steps = math.fsum(
        math.sqrt(moments.mean[0]) for name, moments in tally.items() if name.startswith("step")
    )
    critical, rows = critical_value(confidence, tally["values"].count), []
    for q in QUANTILES:
        value, low, high, resolution = quantile(q, tally["histogram"], edges, tally["values"], confidence)
        error = max((high - low) / 2 - resolution, 0.0) / critical
        margin = steps + ROUNDING * value
        interval = low - margin - design["reach"], high + margin
        rows.append(_row("quantile", {"q": q}, value, error, interval, design["unit"]))
    return rows


def _row(
    name: str, at: Json, value: float, error: float, interval: tuple[float, float], unit: float
) -> Estimate:
    ci = max(interval[0], 0.0) * unit, interval[1] * unit
    return Estimate(name=name, at=at, value=value * unit, std_error=error * unit, ci=ci)
