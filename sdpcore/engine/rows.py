"""From means and standard errors to a result's rows and verdicts."""

import math
from typing import Any

from scipy.special import expit, logit, stdtrit

from sdpcore.result import Estimate, Verdict

MARGIN = 5  # standard errors behind a verdict, so that chance does not refute a theorem
EXACT_TOLERANCE = 1e-9
FEW = 3  # standard errors from 0 or 1, which is about nine replicates


def critical_value(confidence: float, count: float) -> float:
    """The half-width, in standard errors, of an interval for the mean of `count` replicates."""
    return float(stdtrit(max(count - 1, 1), (1 + confidence) / 2))


def exact(name: str, at: dict[str, Any], value: float, **extra: Any) -> Estimate:
    return Estimate(name=name, at=at, value=value, std_error=0.0, ci=(value, value), exact=True, **extra)


def measured(
    name: str,
    at: dict[str, Any],
    value: float,
    std_error: float,
    critical: float,
    *,
    floor: float = -math.inf,
    **extra: Any,
) -> Estimate:
    """A row with a symmetric interval, cut at the least value that the quantity can have."""
    ci = max(value - critical * std_error, floor), max(value + critical * std_error, floor)
    return Estimate(name=name, at=at, value=max(value, floor), std_error=std_error, ci=ci, **extra)


def probability(
    name: str, at: dict[str, Any], value: float, std_error: float, critical: float, *, unseen: float
) -> Estimate:
    """A row whose interval is symmetric in the log odds, and so stays inside [0, 1].

    When few replicates fell on one side, their variance says little. The interval then runs from that end,
    and is longer by `unseen`: the most probability that could have escaped them all.
    """
    value = min(max(value, 0.0), 1.0)
    near = min(value, 1 - value)
    if near <= max(FEW * std_error, unseen):
        reach = min(near + critical * std_error + unseen, 1.0)
        ci = (0.0, reach) if value < 0.5 else (1 - reach, 1.0)
        return Estimate(name=name, at=at, value=value, std_error=std_error + unseen / critical, ci=ci)
    reach = critical * std_error / (value * (1 - value))
    low, high = expit(logit(value) - reach), expit(logit(value) + reach)
    return Estimate(
        name=name, at=at, value=value, std_error=std_error, ci=(min(low, value), max(high, value))
    )


def at_most(small: Estimate, large: Estimate) -> Verdict:
    """The verdict on `small` <= `large`. Errors add, which is safe however the two are correlated."""
    slack = large.value - small.value
    if small.exact and large.exact:
        return "holds" if slack >= -_rounding(small, large) else "violated"
    margin = MARGIN * ((small.std_error or 0) + (large.std_error or 0)) + _rounding(small, large)
    return "holds" if slack > margin else "violated" if slack < -margin else "undecided"


def equal(row: Estimate, value: float) -> Verdict:
    """The verdict on `row` = `value`."""
    margin = MARGIN * (row.std_error or 0) + EXACT_TOLERANCE * abs(value)
    return "violated" if abs(row.value - value) > margin else "consistent"


def _rounding(first: Estimate, second: Estimate) -> float:
    return EXACT_TOLERANCE * max(abs(first.value), abs(second.value))
