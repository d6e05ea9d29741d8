"""An experiment is a pure state machine: it names chunks, runs them, folds their summaries, and reports."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

from sdpcore.arrays import Arrays, Json
from sdpcore.engine.streams import Streams
from sdpcore.models.request import Request
from sdpcore.result import Claim, Estimate

R = TypeVar("R", bound=Request)
Shelf = Mapping[str, Arrays]
"""The arrays that chunks gave, by the chunks' keys."""


@dataclass(frozen=True)
class Chunk:
    """About a second's work at most. Within a job and its refinements, one key is always the same work."""

    stage: str
    index: int = 0
    args: Json = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    """The keys of earlier chunks whose arrays this one reads."""

    @property
    def key(self) -> str:
        return f"{self.stage}-{self.index}"


@dataclass(frozen=True)
class Outcome:
    """What a chunk gives: a small summary to fold into the state, and large arrays to keep beside it."""

    summary: Json = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    """The answer so far. Rows that `outputs` leaves out are dropped later, but claims are not."""

    estimates: list[Estimate] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    samples: int = 0
    converged: bool = False


class Experiment(ABC, Generic[R]):
    """Only `run` may be slow: the rest is called in the process that serves the API.

    A state is plain JSON, and is never changed in place.
    """

    def __init__(self, request: R) -> None:
        assert request.seed is not None, "an experiment takes a completed request"
        self.request = request
        self.streams = Streams(request.seed)

    @abstractmethod
    def start(self) -> Json:
        """The state before any work."""

    @abstractmethod
    def pending(self, state: Json) -> Iterator[Chunk]:
        """Chunks that could run now, in the order they will be folded. None once the job is done.

        Those after the first may run ahead and be thrown away, if the job stops before their turn.
        """

    @abstractmethod
    def run(self, chunk: Chunk, inputs: Shelf) -> Outcome:
        """Do the work, from the request, the chunk and the arrays it needs, and nothing else."""

    @abstractmethod
    def fold(self, state: Json, chunk: Chunk, summary: Json) -> Json:
        """The state after the first pending chunk."""

    @abstractmethod
    def report(self, state: Json) -> Report:
        """The answer, in any state."""

    @abstractmethod
    def progress(self, state: Json) -> tuple[int, float]:
        """The samples so far, and a guess at the fraction of the work done."""

    def arrays(self, state: Json, shelf: Shelf) -> Arrays:
        """The result's arrays."""
        return {}

    def resume(self, state: Json, earlier: R) -> Json:
        """A state from which this request gives the bytes of a fresh run.

        `state` is that of `earlier`, which differs from this request only in how long it samples.
        """
        return self.start()

    def align(self, sweep: Sequence[Self]) -> None:
        """Agree with a sweep's other points on whatever common random numbers need."""
