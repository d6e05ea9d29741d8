"""The log predictive density of held-out replicates, with the atoms and their own gaps integrated out."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp

from sdpcore.arrays import Array
from sdpcore.engine.rows import critical_value, measured
from sdpcore.experiments.posterior import diagnostics, gaps, rows
from sdpcore.experiments.posterior.chain import State
from sdpcore.experiments.posterior.model import Model
from sdpcore.result import Estimate


def log_densities(rng: Generator, model: Model, states: Sequence[State], *, plain: bool) -> Array:
    """(draws, held-out replicates), on the data's own scale. With `plain`, each opens a cluster."""
    held = np.array(model.request.holdout)
    values, missing = model.standardised(held)
    design, cells = model.regressors(model.request.covariates, held, model.sites), (1 - missing).sum(axis=1)
    jacobian = np.nansum(model.scales.table[held], axis=1) if model.request.transform else 0.0
    found = []
    for state in states:
        mixture = model.mixture(state.logs)
        labels, rotated, chances = state.labels[:0], values[:0], np.ones(1)
        if not plain:
            residuals = state.residuals(model.values, model.missing, model.design)
            labels, rotated = state.labels, residuals @ mixture.vectors
            if len(model.missing):
                gaps.fill(rng, mixture, residuals, rotated, model.missing, labels, moving=labels[:0])
            chances = model.seating.next_seat(np.bincount(labels))
        newcomers = state.residuals(values, missing, design)
        gains = mixture.joining(newcomers @ mixture.vectors, missing, rotated, labels) + np.log(chances)
        noise = (newcomers**2).sum(axis=1) / 2 + cells * math.log(
            math.sqrt(2 * math.pi) * model.scales.spread * state.noise_sd
        )
        found.append(np.logaddexp.reduce(gains, axis=1) - noise)
    return np.array(found) - jacobian


def score_rows(mixed: Array, plain: Array | None, confidence: float) -> list[Estimate]:
    """From log densities under the mixture and the Gaussian process, each (replicates, chains, draws)."""
    own = _Score(mixed)
    found = [_row("log_score", own.scores, [own], confidence)]
    if plain is not None:
        other = _Score(plain)
        found.append(_row("log_score_gain", own.scores - other.scores, [own, other], confidence))
    return found


class _Score:
    """Each replicate's log of its mean density, and the error of their mean by the delta method."""

    def __init__(self, logs: Array) -> None:
        scores = logsumexp(logs, axis=(1, 2)) - math.log(logs[0].size)
        relative = np.exp(logs - scores[:, None, None])
        # The log of an average falls short by half its relative variance.
        self.scores = scores + rows.mean_and_error(relative)[1] ** 2 / 2
        influence = relative.mean(axis=0, keepdims=True)
        _, (self.error,), (self.size,) = rows.mean_and_error(influence)
        (self.rhat,), (self.bulk,) = diagnostics.mixing(influence)


def _row(name: str, scores: Array, fits: list[_Score], confidence: float) -> Estimate:
    rhat = np.fmax.reduce([fit.rhat for fit in fits])
    return measured(
        name,
        {},
        scores.mean(),
        math.hypot(*(fit.error for fit in fits)),
        critical_value(confidence, min(fit.size for fit in fits) / rows.DRAWS_A_DEGREE),
        sd=scores.std(ddof=1) / math.sqrt(len(scores)) if len(scores) > 1 else None,
        ess=min(fit.bulk for fit in fits),
        rhat=None if np.isnan(rhat) else rhat,
    )


def warnings(estimates: list[Estimate]) -> list[str]:
    return [
        f"The clusters predict the held-out replicates no better than a plain Gaussian process does "
        f"(log_score_gain {row.value:.3g})."
        for row in estimates
        if row.name == "log_score_gain" and row.value < (row.sd or 0)
    ]
