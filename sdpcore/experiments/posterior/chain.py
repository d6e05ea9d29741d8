"""One Markov chain: where it starts, one iteration, and a stretch of them."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from sdpcore.arrays import Array, Arrays
from sdpcore.experiments.posterior import gaps, schedule
from sdpcore.experiments.posterior.blocks import BLOCK
from sdpcore.experiments.posterior.evidence import add_up
from sdpcore.experiments.posterior.mixture import random_pairs
from sdpcore.experiments.posterior.model import LENGTHSCALE, NOISE, POSITIVES, Model
from sdpcore.experiments.posterior.parameters import Clustered
from sdpcore.experiments.posterior.tuning import Tuning, tune

RETUNE_AT = (0, 1, 3, 7, 15, 30, 60, schedule.WARM_UP - 1)
SPLIT_MERGES, RESEATED = 10, 24  # an iteration


@dataclass(frozen=True)
class State:
    """Atoms and missing cells are not part of it: each iteration draws them afresh."""

    labels: Array
    logs: Array
    """Of `model.POSITIVES`."""
    terms: Array
    """The mean and the coefficients."""
    site_means: Array

    @property
    def noise_sd(self) -> float:
        return math.exp(self.logs[NOISE] / 2)

    def trend(self, design: Array) -> Array:
        """The regression, shaped as one term of `design`."""
        return (self.terms @ design.reshape(len(design), math.prod(design.shape[1:]))).reshape(
            design.shape[1:]
        )

    def residuals(self, values: Array, missing: Array, design: Array) -> Array:
        """What the atoms must explain, in units of the noise's sd, and 0 where a cell is missing."""
        residuals = (values - (self.trend(design) + self.site_means)) / self.noise_sd
        return residuals * (1 - missing) if len(missing) else residuals


class Chain:
    """With `plain`, every replicate stays a cluster of its own, which is a Gaussian process."""

    def __init__(self, model: Model, blocks: int, *, plain: bool = False) -> None:
        self.model, self.blocks, self.plain = model, blocks, plain

    def stretch(self, rng: Generator, number: int, iterations: range, before: Arrays | None) -> Arrays:
        """The draws of these iterations, and the state to carry on from. `before` is the last stretch's."""
        if before:
            state = State(*(np.array(before[f"last_{name}"]) for name in State.__annotations__))
            tuning = Tuning(before["root"], before["ridge"])
        else:
            state, tuning = self.start(rng, number)
        parameters, clusters, labels, site_means = [], [], [], []
        for iteration in iterations:
            if iteration in RETUNE_AT:
                state, tuning = self.retuned(state)
            state = self.step(rng, state, tuning)
            parameters.append(np.concatenate([state.logs, state.terms]))
            clusters.append(state.labels.max() + 1)
            if schedule.is_stored(iteration):
                labels.append(state.labels.astype(np.int16))
                site_means.append(state.site_means)
        return {
            "parameters": np.array(parameters),
            "scalars": scalars(self.model, rng, np.array(clusters), np.array(parameters), tuning.spacing),
            "stored": np.array([iteration for iteration in iterations if schedule.is_stored(iteration)], int),
            "labels": np.array(labels, np.int16).reshape(-1, self.model.replicates),
            "site_means": np.array(site_means).reshape(-1, self.model.sites),
            **{f"last_{name}": value for name, value in vars(state).items()},
            **tuning._asdict(),
        }

    def start(self, rng: Generator, number: int) -> tuple[State, Tuning]:
        """By turns one cluster, all alone, random clusters and k-means, with parameters to suit."""
        model, count = self.model, self.model.replicates
        site_averages = model.values.sum(axis=0) / np.maximum(model.scales.observed.sum(axis=0), 1)
        filled = np.where(model.scales.observed, model.values, site_averages)
        style, some = 1 if self.plain else number % 4, math.isqrt(count)
        labels = np.arange(count) if style == 1 else rng.permutation(count) % (some if style else 1)
        for _ in range(5 * (style == 3)):
            centres = add_up(filled, labels, labels.max() + 1) / np.bincount(labels)[:, None]
            nearest = ((centres**2).sum(axis=1) / 2 - filled @ centres.T).round(9).argmin(axis=1)
            labels = np.unique(nearest, return_inverse=True)[1]
        centres, precisions, least, most = model.prior
        logs = centres + model.learned * rng.standard_normal(4) / np.sqrt(np.maximum(precisions, 2))
        state = State(labels, np.clip(logs, least, most), model.term_centres, np.zeros(model.sites))
        for _ in range(3):
            state, tuning = self.retuned(state)
            state = self.draw_parameters(rng, state, filled - state.trend(model.design), tuning)
        return state, tuning

    def retuned(self, state: State) -> tuple[State, Tuning]:
        """New proposals, and the state with its lengthscale on their lattice."""
        tuning, logs = tune(self.model, state.logs, state.labels), state.logs.copy()
        # Inwards, or a lengthscale at the edge of its prior would be rounded out of it.
        rounding = math.ceil if logs[LENGTHSCALE] < self.model.prior[2, LENGTHSCALE] + 1 else math.floor
        logs[LENGTHSCALE] = tuning.spacing * rounding(logs[LENGTHSCALE] / tuning.spacing)
        return replace(state, logs=logs), tuning

    def step(self, rng: Generator, state: State, tuning: Tuning) -> State:
        model, labels = self.model, state.labels.copy()
        mixture = model.mixture(state.logs)
        residuals = state.residuals(model.values, model.missing, model.design)
        rotated = residuals @ mixture.vectors
        if not self.plain:
            blocks, pairs = self._proposals(rng)
            mixture.redraw(rng, rotated, model.missing, labels, blocks)
            if len(model.missing):
                # Open gaps make a proposal dear, so one near pair and one random pair have them.
                mixture.split_or_merge(rng, residuals, rotated, model.missing, labels, pairs[:2])
        if len(model.missing):
            count = 0 if self.plain else max(RESEATED, model.replicates // 8)
            moving = rng.permutation(model.replicates)[:count]
            gaps.fill(rng, mixture, residuals, rotated, model.missing, labels, moving)
        if not self.plain:
            mixture.sweep(rng, rotated, labels)
            mixture.split_or_merge(rng, residuals, rotated, model.missing[:0], labels, pairs[2:])
        state = State(labels, state.logs, state.terms, state.site_means)
        return self.draw_parameters(rng, state, residuals * state.noise_sd + state.site_means, tuning)

    def draw_parameters(self, rng: Generator, state: State, residuals: Array, tuning: Tuning) -> State:
        """`residuals` are the complete data less the regression."""
        if not (len(state.terms) or self.model.learned.any()):
            return state
        clustered = Clustered(self.model, residuals, state.labels)
        logs = clustered.draw_logs(rng, state.logs, tuning)
        return State(state.labels, logs, *clustered.draw_linear(rng, logs, state.terms))

    def _proposals(self, rng: Generator) -> tuple[Array, Array]:
        """Blocks, and pairs to split or merge. No choice here may depend on the state."""
        neighbourhoods = self.model.neighbourhoods
        anchors = (rng.random(self.blocks + SPLIT_MERGES // 2) * len(neighbourhoods)).astype(np.int64)
        near = neighbourhoods[anchors]
        rng.permuted(near[:, 1:], axis=1, out=near[:, 1:])
        pairs = random_pairs(rng, len(neighbourhoods), SPLIT_MERGES)
        if len(pairs):
            pairs[::2] = near[self.blocks :, :2]
        return np.ascontiguousarray(near[: self.blocks, :BLOCK]), pairs


def scalars(model: Model, rng: Generator, clusters: Array, parameters: Array, spacing: float) -> Array:
    """(draws, rows): the scalar rows' draws in the user's units, in the order of `SCALARS`."""
    columns = [clusters]
    if "alpha" in model.request.learned:
        columns.append(model.seating.draw_alpha(rng, clusters))
    positives = np.exp(parameters[:, :4])
    # Spread over the lattice's cell, keeping its mean, so that the quantiles do not move in steps.
    positives[:, LENGTHSCALE] *= 1 + spacing * (rng.random(len(clusters)) - 0.5)
    for name, draws in zip(POSITIVES, positives.T, strict=True):
        if name in model.request.learned:
            columns.append(model.scales.unit(name) * draws)
    for term, draws in zip(model.scales.terms.values(), parameters[:, 4:].T, strict=True):
        columns.append(term.origin + term.unit * draws)
    return np.column_stack(columns).astype(float)
