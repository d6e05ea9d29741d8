"""From the data sets' averages to distances by sample size, and their log-log slopes."""

import math
from typing import NamedTuple

import numpy as np

from sdpcore.arrays import Array
from sdpcore.engine.experiment import Report
from sdpcore.engine.moments import Moments
from sdpcore.engine.rows import critical_value, exact
from sdpcore.experiments.contraction.request import Contraction, DiscreteTruth, HolderTruth
from sdpcore.result import Estimate

LOWER, UPPER, LEFTOVER, DRIFT = range(4)
SURE_OF_DRIFT = 0.9999
WORTH_A_WARNING = 0.1  # of a distance


class End(NamedTuple):
    """One end of a distance, the leftover's allowance included."""

    mean: float
    std_error: float


def report(request: Contraction, by_size: dict[int, Moments]) -> Report:
    """`by_size` has, for each of `request.distances`, the four columns above over the data sets done."""
    estimates, warnings, drifting = [], [], []
    for index, name in enumerate(request.distances):
        sizes = {size: moments[index] for size, moments in by_size.items() if moments.count > 1}
        is_bracket = name == "mixing_distance" and not isinstance(request.truth, DiscreteTruth)
        estimates += [_distance(name, size, sizes[size], is_bracket, request.confidence) for size in sizes]
        drifting += [f"{name}(size={size})" for size in sizes if _drifts(sizes[size])]
        if any(each.mean[LEFTOVER] > WORTH_A_WARNING * each.mean[UPPER] for each in sizes.values()):
            warnings.append(
                f"The intervals of {name} are widened for the mass that a posterior draw leaves past its "
                "last atom. More replicates will not narrow that; a lower alpha, discount or r will."
            )
        if len(sizes) < max(len(request.sample_sizes), 2):
            continue
        if all(each.mean[LOWER] > each.mean[LEFTOVER] for each in sizes.values()):
            estimates.append(_slope(name, sizes, is_bracket, request.confidence))
        else:
            warnings.append(f"There is no slope of {name}, since it cannot be told from 0 at every size.")
        if request.has_printed_rate(name):
            estimates.append(exact("printed_slope", {"of": name}, _printed_slope(request, name)))
    if drifting:
        warnings.append(f"The chains were still drifting for {', '.join(drifting)}; raise warmup.")
    order = [*request.distances, "slope", "printed_slope"]
    estimates.sort(key=lambda row: order.index(row.name))
    return Report(estimates, warnings=warnings, converged=not drifting)


def _distance(name: str, size: int, moments: Moments, is_bracket: bool, confidence: float) -> Estimate:
    low, high = _ends(moments)
    critical, error = critical_value(confidence, moments.count), moments.std_error((0.5, 0.5, 0, 0))
    ceiling = math.inf if name == "mixing_distance" else 1.0
    return Estimate(
        name=name,
        at={"size": size},
        value=min(moments.mean[[LOWER, UPPER]].mean(), ceiling),
        std_error=None if is_bracket else error,
        ci=(
            float(np.clip(low.mean - critical * low.std_error, 0, ceiling)),
            min(high.mean + critical * high.std_error, ceiling),
        ),
        sd=error * math.sqrt(moments.count),
    )


def _slope(name: str, sizes: dict[int, Moments], is_bracket: bool, confidence: float) -> Estimate:
    """Least squares on the logs. The ends of its interval take, at each size, the end that tilts it most."""
    weights, counts = _slope_weights(np.array(list(sizes))), np.array([each.count for each in sizes.values()])
    ends = np.array([_ends(each) for each in sizes.values()])  # sizes, lower or upper, mean or error
    values = np.array([each.mean[[LOWER, UPPER]].mean() for each in sizes.values()])
    variances = (weights * ends[..., 1].max(axis=1) / values) ** 2
    error = math.sqrt(variances.sum())
    # Welch's degrees of freedom, since each size has a variance of its own.
    freedom = 1 / ((variances / variances.sum()) ** 2 / (counts - 1)).sum() if error else math.inf
    margin = critical_value(confidence, freedom + 1) * error
    terms = weights[:, None] * np.log(ends[..., 0])
    return Estimate(
        name="slope",
        at={"of": name},
        value=weights @ np.log(values),
        std_error=None if is_bracket else error,
        ci=(terms.min(axis=1).sum() - margin, terms.max(axis=1).sum() + margin),
        sd=math.sqrt(variances @ counts),
    )


def _printed_slope(request: Contraction, name: str) -> float:
    """Of (log T / T)^(a / (2 a + d)) for the mixing law, and of T^(-1/2) for the density."""
    if name != "mixing_distance":
        return -0.5
    assert isinstance(request.truth, HolderTruth)
    sizes, smoothness = np.array(request.sample_sizes), request.truth.smoothness
    axes = int(np.count_nonzero(np.ptp(request.sites.coordinates(), axis=0)))
    dimension = 2 if request.sites.lonlat else max(axes, 1)
    return smoothness / (2 * smoothness + dimension) * _slope_weights(sizes) @ np.log(np.log(sizes) / sizes)


def _slope_weights(sizes: Array) -> Array:
    centred = np.log(sizes) - np.log(sizes).mean()
    return centred / (centred @ centred)


def _ends(moments: Moments) -> tuple[End, End]:
    """The lower end can pass the upper by chance, where the bracket is tight, so they are put in order."""
    lower, upper = sorted((LOWER, UPPER), key=lambda column: moments.mean[column])
    errors = np.sqrt(moments.error_covariance.diagonal())
    low, high = moments.mean[[lower, upper]] + moments.mean[LEFTOVER] * np.array([-1, 1])
    return End(low, errors[lower]), End(high, errors[upper])


def _drifts(moments: Moments) -> bool:
    """Whether the later draws differ from the earlier ones, in the same direction across the data sets."""
    margin = critical_value(SURE_OF_DRIFT, moments.count) * moments.std_error((0, 0, 0, 1))
    return abs(moments.mean[DRIFT]) > margin + 1e-6 * moments.mean[UPPER]
