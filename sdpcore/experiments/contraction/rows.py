"""From each data set's posterior means to distances by sample size, and their log-log slopes."""

import math

import numpy as np

from sdpcore.arrays import Array
from sdpcore.engine.experiment import Report
from sdpcore.engine.rows import critical_value, exact
from sdpcore.experiments.contraction.request import Contraction, DiscreteTruth, HolderTruth
from sdpcore.result import Estimate

SURE_OF_DRIFT = 0.9999
WORTH_A_WARNING = 0.1  # of a distance


class DataSets:
    """One distance at one size, from a row for each data set."""

    def __init__(self, table: Array) -> None:
        lower, upper, leftover, self.drift = table.T
        self.count, self.values, self.leftover = len(table), (lower + upper) / 2, leftover.mean()
        # Where a bracket is tight, its lower end can pass the upper by chance.
        lower, upper = sorted((lower, upper), key=np.mean)
        self.ends = lower - self.leftover, upper + self.leftover

    def drifts(self) -> bool:
        """Whether the later draws differ from the earlier ones, the same way across the data sets."""
        margin = critical_value(SURE_OF_DRIFT, self.count) * _std_error(self.drift)
        return abs(self.drift.mean()) > margin + 1e-6 * self.values.mean()


def report(request: Contraction, tables: dict[int, Array]) -> Report:
    """For each size, a table of data sets x distances x (lower, upper, leftover, drift)."""
    estimates, warnings, drifting = [], [], []
    for index, name in enumerate(request.distances):
        sizes = {size: DataSets(table[:, index]) for size, table in tables.items() if len(table) > 1}
        is_bracket = name == "mixing_distance" and not isinstance(request.truth, DiscreteTruth)
        estimates += [_distance(name, size, sizes[size], is_bracket, request.confidence) for size in sizes]
        drifting += [f"{name}(size={size})" for size in sizes if sizes[size].drifts()]
        if any(each.leftover > WORTH_A_WARNING * each.values.mean() for each in sizes.values()):
            warnings.append(
                f"The intervals of {name} are widened for the mass that a posterior draw leaves past its "
                "last atom. More replicates will not narrow that; a lower alpha, discount or r will."
            )
        if len(sizes) < max(len(request.sample_sizes), 2):
            continue
        if all(each.ends[0].mean() > 0 for each in sizes.values()):
            estimates.append(_slope(name, sizes, is_bracket, request.confidence))
        else:
            warnings.append(f"There is no slope of {name}, since at some size it cannot be told from 0.")
        if request.has_printed_rate(name):
            estimates.append(exact("printed_slope", {"of": name}, _printed_slope(request, name)))
    if drifting:
        warnings.append(f"The chains were still drifting for {', '.join(drifting)}; raise warmup.")
    estimates.sort(key=lambda row: request.ROWS.index(row.name))
    return Report(estimates, warnings=warnings, converged=not drifting)


def skewed_interval(values: Array, confidence: float) -> tuple[float, float]:
    """Student's interval for the mean, stretched to Hall's on the side where skewness makes it too short."""
    margin = critical_value(confidence, len(values)) * _std_error(values)
    down, up = margin * _stretches(values, confidence)
    return float(values.mean() - down), float(values.mean() + up)


def _stretches(values: Array, confidence: float) -> Array:
    """How many times further than Student's interval Hall's reaches, downward and upward; at least once.

    With a = skewness / (6 sqrt(n)), Hall's cubic makes the t statistic nearly symmetric. Its inverse is
    (cbrt(1 + 6 a (t - a)) - 1) / (2 a), written here without the division by a.
    """
    mean, error, count = values.mean(), _std_error(values), len(values)
    t = critical_value(confidence, count) * np.array([1, -1])
    a = np.sum(((values - mean) / (error or 1)) ** 3) / (6 * count * (count - 1) * max(count - 2, 1))
    root = np.cbrt(1 + 6 * a * (t - a))
    return np.maximum(3 * (t - a) / (root**2 + root + 1) / t, 1)


def _distance(name: str, size: int, data: DataSets, is_bracket: bool, confidence: float) -> Estimate:
    (low, _), (_, high) = (skewed_interval(end, confidence) for end in data.ends)
    ceiling = math.inf if name == "mixing_distance" else 1.0
    value, low, high = np.clip([data.values.mean(), low, high], 0, ceiling)
    error = None if is_bracket else _std_error(data.values)
    sd = data.values.std(ddof=1)
    return Estimate(name=name, at={"size": size}, value=value, std_error=error, ci=(low, high), sd=sd)


def _slope(name: str, sizes: dict[int, DataSets], is_bracket: bool, confidence: float) -> Estimate:
    """Least squares on the logs. Each end of its interval takes, at each size, the end that tilts it most."""
    weights, data = _slope_weights(np.array(list(sizes))), sizes.values()
    values, counts = np.array([each.values.mean() for each in data]), np.array([each.count for each in data])
    variances = (weights * np.array([max(map(_std_error, each.ends)) for each in data]) / values) ** 2
    error = math.sqrt(variances.sum())
    # Welch's degrees of freedom, since each size has a variance of its own.
    freedom = 1 / ((variances / variances.sum()) ** 2 / (counts - 1)).sum() if error else math.inf
    stretches = np.array([_stretches(each.values, confidence) for each in data])
    stretches[weights < 0] = stretches[weights < 0, ::-1]
    down, up = critical_value(confidence, freedom + 1) * np.sqrt(variances @ stretches**2)
    terms = weights[:, None] * np.log([np.mean(each.ends, axis=1) for each in data])
    return Estimate(
        name="slope",
        at={"of": name},
        value=(weights * np.log(values)).sum(),
        std_error=None if is_bracket else error,
        ci=(terms.min(axis=1).sum() - down, terms.max(axis=1).sum() + up),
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


def _std_error(values: Array) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values))
