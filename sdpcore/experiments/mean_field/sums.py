"""Theorem 1 put to the test: sums of weighted atoms, term by term, at a few sites."""

import math

import numpy as np

from sdpcore.arrays import Array, Json
from sdpcore.engine.moments import Moments
from sdpcore.engine.rows import equal, measured
from sdpcore.engine.streams import Streams
from sdpcore.fields.field import Field, normals
from sdpcore.measures.weights import Sticks
from sdpcore.result import Estimate, Verdict

PROBES = 8
ENERGY_LEFT = 1e-3
MAX_TERMS = 2**17


def term_count(sticks: Sticks) -> int:
    """Enough terms to hold all but `ENERGY_LEFT` of the expected energy.

    The theorem is about any given weights, so it holds for a sum cut anywhere, and the cut adds no bias.
    """
    alpha, discount = sticks.alpha, sticks.discount
    most = min(math.ceil((1 + alpha) / ENERGY_LEFT), MAX_TERMS)
    kept = alpha + discount * np.arange(1, most + 1)
    squared_mass = np.cumprod(kept * (kept + 1) / ((kept + 1 - discount) * (kept + 2 - discount)))
    return min(1 + int(np.count_nonzero(squared_mass * (1 + alpha) / (1 + kept) > ENERGY_LEFT)), most)


def probe(field: Field) -> Json | None:
    """The correlation of an atom at a few evenly numbered sites. None if no site varies."""
    varying = np.flatnonzero(field.variances > 0)
    if not len(varying):
        return None
    sites = np.unique(varying[np.linspace(0, len(varying) - 1, PROBES).astype(int)])
    sd = np.sqrt(field.variances[sites])
    correlation = np.clip(field.among(sites) / sd / sd[:, None], -1, 1)
    values, vectors = np.linalg.eigh(correlation)
    return {"correlation": correlation, "root": vectors * np.sqrt(values.clip(0)) @ vectors.T}


def standardised_moments(streams: Streams, sticks: Sticks, terms: int, probes: Json, size: int) -> Moments:
    """Of the means over the probes of Y^2 and Y^4, where Y = sum pi_j theta_j / sqrt(K_tt sum pi_j^2)."""
    root = np.array(probes["root"], np.float32)
    weights = sticks.draw(streams("weights"), terms, size)[0].T
    # A large discount can make every weight underflow, and any weights will do.
    weights = np.maximum(weights, 1e-150)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    atoms = normals(streams("atoms"), size, terms * len(root)).reshape(-1, len(root)) @ root
    sums = weights.astype(np.float32, order="C")[:, None, :] @ atoms.reshape(size, terms, -1)
    squares = np.square(sums[:, 0], dtype=float)
    return Moments.of([squares.mean(axis=1), np.square(squares).mean(axis=1)])


def judge(moments: Moments, probes: Json, critical: float) -> tuple[list[Estimate], Verdict]:
    """The rows `variance_ratio` and `kurtosis`, and the verdict on their being 1 and 3.

    A sample's own variance of fourth powers is too often low, so the intervals use the variances that
    normal sums have: 2 mean(R^2) and 24 mean(R^4) a replicate, with R the probes' correlation.
    """
    correlation: Array = np.array(probes["correlation"])
    second, fourth = map(float, moments.mean)
    errors = [
        math.sqrt(size * np.mean(correlation**power) / moments.count) for size, power in ((2, 2), (24, 4))
    ]
    rows = [
        measured("variance_ratio", {}, second, errors[0], critical, floor=0),
        measured("kurtosis", {}, fourth / second**2, errors[1], critical, floor=1),
    ]
    # Both statistics have a long right tail, so a refutation must stand by the sample's error too.
    own = [errors[0] * second, moments.std_error((-2 * fourth / second**3, 1 / second**2))]
    verdicts = [
        equal(row.model_copy(update={"std_error": max(error, other)}), value)
        for row, error, other, value in zip(rows, errors, own, (1, 3), strict=True)
    ]
    return rows, "violated" if "violated" in verdicts else "consistent"
