"""Draws from the two laws, in a common origin and unit that suit float32."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdpcore.arrays import Array
from sdpcore.engine.streams import Streams
from sdpcore.fields.field import Field
from sdpcore.fields.norms import norms
from sdpcore.measures.weights import Sticks
from sdpcore.models.laws import FiniteLaw, Process
from sdpcore.models.pair import Pair

LIGHTEST = 1e-300  # in place of a weight of 0, which the simplex does not take
# Float32 holds the atoms unless some lie this many of a field's sds from the origin.
FLOAT32_EXTENT = 100
FIELDS_PER_STREAM = 256


@dataclass(frozen=True)
class Frame:
    origin: Array
    unit: float
    precision: type[np.floating]

    def place(self, fields: Array) -> Array:
        return ((fields - self.origin) / self.unit).astype(self.precision)


@dataclass(frozen=True)
class Draws:
    """A stack of measures. A process's atoms are its centre plus `noise`; a finite law has no noise."""

    weights: Array  # (draws, atoms)
    centres: Array  # (draws or 1, sites): the mean of an atom that is picked by weight
    atoms: Array  # (draws, atoms, sites)
    noise: Array | None = None
    broken: Array | None = None
    """A process's weights as they were broken, with the leftover mass last."""
    known: Array | float = 0.0
    """A part of each draw's distance to the other side whose mean is known to be 0."""


class ProcessSide:
    def __init__(self, process: Process, field: Field, frame: Frame, top: int) -> None:
        self.sticks, self.field, self.frame, self.top = Sticks.of(process), field, frame, top
        self.centre = frame.place(process.mean_at(field.sites))[None]
        self.ratio = _sd(field) / frame.unit

    @cached_property
    def variance(self) -> float:
        """E of the mean square of an atom's noise."""
        return float(self.field.sampler.energies.sum()) * self.ratio**2

    def draw(self, streams: Streams, count: int, atoms: int) -> Draws:
        return self._draws(_weights(self.sticks, streams, count, atoms), self._noise(streams, count, atoms))

    def deepen(self, streams: Streams, draws: Draws, chosen: int, atoms: int) -> Draws:
        """One of these draws, with its last weight broken on until it has that many atoms."""
        assert draws.noise is not None
        assert draws.broken is not None
        weights, noise = draws.broken[chosen, None], draws.noise[chosen, None]
        broken = weights.shape[1] - 1
        pieces = weights[:, -1:] * _weights(self.sticks.after(broken), streams, 1, atoms - broken)
        more = self._noise(streams, 1, atoms - broken - 1)
        return self._draws(np.hstack([weights[:, :-1], pieces]), np.hstack([noise, more]))

    def _draws(self, broken: Array, noise: Array) -> Draws:
        """On the top rung the last atom takes the leftover, which errs in a known direction.

        Below it all atoms share the leftover, which is nearer the truth and so keeps the steps small.
        """
        weights, count = broken.copy(), broken.shape[1]
        if count < self.top:
            weights[:, -1] = 0
            weights += broken[:, -1:] / count
        atoms = noise + self.centre if self.centre.any() else noise
        return Draws(np.maximum(weights, LIGHTEST), self.centre, atoms, noise, broken)

    def _noise(self, streams: Streams, count: int, atoms: int) -> Array:
        """A few places in the order at a time, so that the first atoms are the same however many follow."""
        noise = np.empty((count, atoms, self.field.size), self.frame.precision)
        step = max(min(FIELDS_PER_STREAM, 2**21 // self.field.size) // count, 1)
        for start in range(0, atoms, step):
            part = noise[:, start : start + step].swapaxes(0, 1)
            fields = self.field.draw(streams("atoms", start), len(part) * count)
            np.multiply(fields.reshape(part.shape), self.frame.precision(self.ratio), out=part)
        return noise


class FiniteSide:
    def __init__(self, law: FiniteLaw, frame: Frame, request: Pair) -> None:
        self.weights = [np.array(measure.weights) / sum(measure.weights) for measure in law.measures]
        self.atoms = [frame.place(np.array(measure.atoms)) for measure in law.measures]
        self.probabilities = np.array(law.probabilities) / sum(law.probabilities or ())
        # W_r to the process's mean. A draw's distance is within a few sds of it, so taking it out leaves
        # nothing for a rare and distant measure to hide.
        reaches = (norms(atoms, request.norm) for atoms in self.atoms)
        self.radii = np.array(
            [power_mean(*pair, request.r) for pair in zip(reaches, self.weights, strict=True)]
        )

    def draw(self, streams: Streams, count: int, atoms: int) -> Draws:
        """Short measures are padded with weightless copies of their first atom."""
        chosen = streams("measures").choice(len(self.weights), count, p=self.probabilities)
        weights = np.zeros((count, atoms))
        fields = np.empty((count, atoms, self.atoms[0].shape[1]), self.atoms[0].dtype)
        for measure in np.unique(chosen):
            size, places = len(self.weights[measure]), chosen == measure
            weights[places, :size] = self.weights[measure]
            fields[places, :size], fields[places, size:] = self.atoms[measure], self.atoms[measure][0]
        centres = (weights[:, None].astype(fields.dtype) @ fields)[:, 0]
        known = self.radii[chosen] - self.probabilities @ self.radii
        return Draws(np.maximum(weights, LIGHTEST), centres, fields, known=known)

    def deepen(self, streams: Streams, draws: Draws, chosen: int, atoms: int) -> Draws:
        return Draws(draws.weights[chosen, None], draws.centres[chosen, None], draws.atoms[chosen, None])


Side = ProcessSide | FiniteSide


def sides(request: Pair, tops: tuple[int, int]) -> tuple[Frame, Side, Side]:
    """The origin is the mean of a process. `tops` are the sides' atoms on the top rung."""
    fields = {
        path: Field(request.sites, law.kernel, f"{path}.kernel") for path, law in request.processes.items()
    }
    origin = next(iter(request.processes.values())).mean_at(request.sites)
    places = (
        [law.mean_at(request.sites)] if isinstance(law, Process) else [each.atoms for each in law.measures]
        for law in request.sides.values()
    )
    sds = [_sd(field) for field in fields.values()]
    unit = max(*sds, *(float(abs(place - origin).max()) for side in places for place in side)) or 1.0
    frame = Frame(origin, unit, np.float32 if unit <= FLOAT32_EXTENT * min(sds) else np.float64)
    first, second = (
        ProcessSide(law, fields[path], frame, top)
        if isinstance(law, Process)
        else FiniteSide(law, frame, request)
        for (path, law), top in zip(request.sides.items(), tops, strict=True)
    )
    return frame, first, second


def power_mean(values: Array, weights: Array | None, r: float) -> float:
    """(The weighted mean of values^r)^(1/r), without overflow."""
    largest = (values if weights is None else values[weights > 0]).max() or 1.0
    return float(largest * np.average(np.minimum(values / largest, 1) ** r, weights=weights) ** (1 / r))


def _weights(sticks: Sticks, streams: Streams, count: int, atoms: int) -> Array:
    if atoms == 1:
        return np.ones((count, 1))
    weights, left = sticks.draw(streams("weights"), atoms - 1, count)
    return np.vstack([weights, left[-1]]).T


def _sd(field: Field) -> float:
    return float(np.sqrt(field.variances.max()))
