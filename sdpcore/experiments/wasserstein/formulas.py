"""What is known of the distance between two processes without sampling."""

import math

import numpy as np
from scipy.special import gammaln

from sdpcore.arrays import Array
from sdpcore.experiments.wasserstein.setting import Setting
from sdpcore.fields.norms import norms
from sdpcore.models.base import Norm

Known = tuple[float, str]
"""A value, and the name of its formula."""
CEILING = "a moment of the distance between two atoms"
# Covariances that agree to this share of the largest variance differ only by rounding.
SAME = 1e-14
FLOOR_ROUNDING = 1e-12  # a floor can be the distance itself, and must not pass it in the last digit


def scale_ratio(first: Array, second: Array) -> float | None:
    """The c with `second` = c^2 `first`, if these covariances have one."""
    top, other = first.max(), second.max()
    if not (top and other) or abs(first / top - second / other).max() > SAME:
        return None
    return 1.0 if abs(other - top) <= SAME * top else math.sqrt(other) / math.sqrt(top)


def closed_form(setting: Setting, p: float, r: float, *, rescaled: bool) -> Known | None:
    """With one law for the weights and p = r, the distance is W_r between the base measures."""
    if setting.weights_differ or p != r:
        return None
    if setting.norm == "l2" and r == 2:
        return math.hypot(setting.displacement, norms(setting.offset, "l2")), "the Bures distance"
    if rescaled and (len(setting.overlaps) == 1 or (setting.norm == "l1" and r == 1)):
        sds = np.linalg.norm(np.subtract(*setting.factors), axis=0)
        return float(norms(sds, setting.norm)) * normal_moment(
            r
        ), "the gap in scale times the norm of a field"
    return None


def floor(setting: Setting, order: float) -> Known:
    """The best lower bound that has a formula, where `order` is the lesser of p and r."""
    found = [(float(norms(setting.offset, setting.norm)), "the gap in means")]
    if setting.norm == "sup" or setting.sites == 1:
        gaps = np.subtract(*np.linalg.norm(setting.factors, axis=1))
        found.append((abs(gaps).max() * normal_moment(order), "the gap in sd at one site"))
    if setting.norm != "l1" and order >= 2:
        # 2 - 2 c = 4 sin^2 of half the angle between the sides' (sqrt(s), sqrt(1 - s)), with no cancellation.
        first, second = (math.asin(math.sqrt(law.mean_energy)) for law in setting.laws)
        mismatch = 2 * math.sin((first - second) / 2) * math.sqrt(setting.overlaps.sum())
        value = math.hypot(setting.displacement, norms(setting.offset, "l2"), mismatch)
        found.append((value, "the covariances of the mean field and of the atoms around it"))
    value, method = max(found, key=lambda known: known[0])
    return max(value - FLOOR_ROUNDING, 0.0), method


def ceiling(setting: Setting, order: float) -> Known:
    """An upper bound for any p and r up to `order`: a moment of the distance between two atoms."""
    first, second = setting.factors
    moves = np.vstack([first, second]) if setting.weights_differ else first - second
    moment = moment_ceiling(np.linalg.norm(moves, axis=0), setting.norm, order)
    return float(norms(setting.offset, setting.norm)) + moment, CEILING


def normal_moment(order: float) -> float:
    """(E |N|^order)^(1 / order) for a standard normal N."""
    return math.sqrt(2) * math.exp((gammaln((order + 1) / 2) - gammaln(0.5)) / order)


def moment_ceiling(sds: Array, norm: Norm, order: float) -> float:
    """At least (E norm(Z)^order)^(1 / order), for order >= 2 and any centred Gaussian Z with these sds."""
    if norm != "sup":
        return float(norms(sds, norm)) * normal_moment(order)
    top = sds.max() or 1.0
    return min(top * np.linalg.norm(sds / top, k) * normal_moment(k) for k in (order, 1.5 * order, 2 * order))
