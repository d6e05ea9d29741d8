"""Truncation the slow way: every weight, every atom, no tilts."""

import numpy as np

from benchmarks.speed.truncation import NORMS
from sdpcore import parse
from sdpcore.fields.kernels import covariance


def plain_rows(request, count=30_000, terms=60):
    """Each row's (mean, standard error), for a request with one cut and one threshold."""
    request, rng = parse(request), np.random.default_rng(5)
    process, norm, (threshold,) = request.process, NORMS[request.norm], request.thresholds
    matrix, mean = covariance(process.kernel, request.sites.coordinates()), process.mean_at(request.sites)
    factor = np.linalg.cholesky(matrix).T

    def fields(count):
        return rng.standard_normal((count, len(mean))) @ factor

    if request.weights:
        weights, left, rest = np.tile(request.weights, (count, 1)), np.zeros(count), 0
    else:
        kept = process.alpha + process.discount * np.arange(1, terms + 1)
        broken = rng.beta(1 - process.discount, kept, (count, terms))
        before = np.cumprod(np.c_[np.ones(count), 1 - broken], axis=1)
        weights, left, rest = broken * before[:, :-1], before[:, -1], (1 - process.discount) / (1 + kept[-1])
    if request.removed:
        dropped, left = weights[:, np.array(request.removed) - 1], 0 * left
    else:
        dropped = weights[:, request.levels[0] :]

    # The weights past `terms` are so small that one field with their mean energy stands for them.
    error = sum(weight[:, None] * (mean + fields(count)) for weight in dropped.T)
    error += left[:, None] * (mean + np.sqrt(rest) * fields(count))
    mass, energy = dropped.sum(axis=1) + left, (dropped**2).sum(axis=1) + left**2 * rest
    shift = mass * norm(mean[None])
    if request.remainder == "last_atom":
        error -= mass[:, None] * (mean + fields(count))
        energy, shift = energy + mass**2, 0
    centre = shift + np.sqrt(energy) * norm(fields(1_000_000)).mean()
    spread = energy * (
        matrix.diagonal().max() if request.norm == "sup" else np.linalg.eigvalsh(matrix)[-1] / len(mean)
    )
    values = {
        "leftover_mass": mass,
        "leftover_energy": energy,
        "mean_error": norm(error),
        "tail": norm(error) > threshold,
        "centred_tail": norm(error) - centre > threshold,
        "tail_bound": np.exp(-(np.maximum(threshold - centre, 0) ** 2) / (2 * spread)),
        "centred_bound": np.exp(-(threshold**2) / (2 * spread)),
        "printed_bound": np.exp(-threshold / spread),
        "printed_squared_bound": np.exp(-(threshold**2) / spread),
    }
    if request.data_size:
        values["miss_probability"] = 1 - (1 - mass) ** request.data_size
    return {name: (value.mean(), value.std() / np.sqrt(count)) for name, value in values.items()}
