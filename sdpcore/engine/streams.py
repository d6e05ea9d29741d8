"""Random streams that follow from the seed and a chunk's place in the job, and from nothing else."""

import zlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Streams:
    """A family of independent generators, one for each name.

    Giving weights and fields a stream each keeps the points of a sweep on common random numbers: drawing
    more of one does not shift the other.
    """

    seed: int
    path: tuple[int, ...] = ()

    def under(self, *names: str | int) -> "Streams":
        """An independent family."""
        steps = (zlib.crc32(name.encode()) if isinstance(name, str) else name for name in names)
        return Streams(self.seed, (*self.path, *steps))

    def __call__(self, *names: str | int) -> np.random.Generator:
        """The generator of this name, from its start: asking twice gives the same numbers twice."""
        sequence = np.random.SeedSequence(self.seed, spawn_key=self.under(*names).path)
        return np.random.Generator(np.random.SFC64(sequence))
