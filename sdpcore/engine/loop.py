"""The one loop. The library, the command and the service differ only in where they run its tasks."""

from collections.abc import Iterator, MutableMapping
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

from sdpcore.arrays import Arrays, Json
from sdpcore.engine.experiment import Chunk, Experiment, Outcome, Report
from sdpcore.engine.tasks import Task
from sdpcore.kinds import experiment_for
from sdpcore.models.request import Request
from sdpcore.result import Result
from sdpcore.version import __version__

# Chunks wait in memory for their turn to be folded, so a stalled one must not let the rest pile up.
MAX_AHEAD = 4096

Store = MutableMapping[str, Arrays]


class Run:
    """A request in progress: `take` tasks, `execute` them anywhere and in any order, `give` them back.

    Summaries are folded in the experiment's own order, so who ran what, and when, changes nothing.
    `request` comes from `parse`. `store` keeps chunks' arrays, and `checkpoint` is what an earlier run of the
    same request on the same store had reached.
    """

    def __init__(self, request: Request, store: Store | None = None, checkpoint: Json | None = None) -> None:
        self.request = request
        self._store = {} if store is None else store
        points = request.points()
        experiments = [experiment_for(point) for _, point in points]
        for experiment in experiments:
            experiment.align(experiments)
        states = checkpoint["states"] if checkpoint else [experiment.start() for experiment in experiments]
        self._points = [
            _Point(index, at, experiment, state, self._store)
            for index, ((at, _), experiment, state) in enumerate(
                zip(points, experiments, states, strict=True)
            )
        ]

    @classmethod
    def refining(cls, request: Request, store: Store, earlier: Request, checkpoint: Json) -> "Run":
        """A run that reuses the work of `earlier`, which differs only in how long it samples."""
        run = cls(request, store)
        for point, (_, before), state in zip(
            run._points, earlier.points(), checkpoint["states"], strict=True
        ):
            point.move_to(point.experiment.resume(state, before))
        return run

    @property
    def finished(self) -> bool:
        return all(point.head is None for point in self._points)

    def take(self) -> Task | None:
        """A task that nobody has, or None until more come back."""
        # The least busy point first: running far ahead on one risks work that is thrown away.
        live = (point for point in self._points if point.head is not None)
        for point in sorted(live, key=lambda point: len(point.out)):
            if task := point.take():
                return task
        return None

    def give(self, task: Task, outcome: Outcome) -> None:
        """Hand back a task's outcome. One that is no longer wanted is ignored."""
        self._points[task.point].give(task.chunk, outcome)

    def release(self, task: Task) -> None:
        """A task was lost, so `take` should offer it again."""
        self._points[task.point].release(task.chunk)

    def wants(self, task: Task) -> bool:
        """Whether the outcome of a task that is out could still be used."""
        return task.chunk.key in self._points[task.point].out

    def checkpoint(self) -> Json:
        """All that has been folded, as JSON. It never changes afterwards."""
        return {"states": [point.state for point in self._points]}

    def progress(self) -> tuple[int, float]:
        """The samples so far, and a guess at the fraction of the work done."""
        samples, done = 0, 0.0
        for point in self._points:
            count, fraction = point.experiment.progress(point.state)
            samples, done = samples + count, done + (1.0 if point.head is None else min(fraction, 0.99))
        return samples, done / len(self._points)

    def result(self) -> Result:
        """The answer so far. Its arrays are gathered when they are first read."""
        reports = [(point.at, point.report()) for point in self._points]
        return Result(
            request=self._echo,
            estimates=[
                row.model_copy(update={"at": row.at | at})
                for at, report in reports
                for row in report.estimates
                if self.request.wants(row.name)
            ],
            claims=[
                row.model_copy(update={"at": row.at | at}) for at, report in reports for row in report.claims
            ],
            samples=sum(report.samples for _, report in reports),
            converged=self.finished and all(report.converged for _, report in reports),
            warnings=[_placed(warning, at) for at, report in reports for warning in report.warnings],
            versions=versions(),
        ).with_arrays(self.arrays)

    def arrays(self) -> Arrays:
        """The result's arrays. In a sweep each name ends with its point's number, from 0."""
        return {
            f"{name}_{point.index}" if point.at else name: array
            for point in self._points
            for name, array in point.experiment.arrays(point.state, point.shelf).items()
        }

    @cached_property
    def _echo(self) -> Json:
        return self.request.model_dump(mode="json")


@cache
def versions() -> dict[str, str]:
    """Of everything that a result's bytes depend on."""
    return {"sdpcore": __version__} | {name: version(name) for name in ("numpy", "scipy", "numba")}


def _placed(warning: str, at: Json) -> str:
    return f"At {', '.join(f'{key} = {value}' for key, value in at.items())}: {warning}" if at else warning


class _Shelf(dict[str, Arrays]):
    """One point's view of the store. It reads on demand and keeps nothing."""

    def __init__(self, store: Store, point: int) -> None:
        self.store, self.prefix = store, f"{point}-"

    def __missing__(self, key: str) -> Arrays:
        return self.store[self.prefix + key]


class _Point:
    """One experiment, and the chunks of it that are out or waiting for their turn."""

    def __init__(self, index: int, at: Json, experiment: Experiment[Any], state: Json, store: Store) -> None:
        self.index, self.at, self.experiment = index, at, experiment
        self.shelf = _Shelf(store, index)
        self.out: dict[str, Outcome | None] = {}
        self._ahead: Iterator[Chunk] = iter(())
        self.move_to(state)

    def move_to(self, state: Json) -> None:
        self.state = state
        self._report: Report | None = None
        self.head = next(self.experiment.pending(state), None)
        if self.head is None:
            self.out.clear()
        if self.head is None or self.head.key not in self.out:
            self._ahead = iter(())

    def take(self) -> Task | None:
        chunk = self._next_free()
        if chunk is None:
            self._ahead = self.experiment.pending(self.state)
            chunk = self._next_free()
        if chunk is None:
            return None
        task = Task(self.index, self._request, chunk, {key: self.shelf[key] for key in chunk.needs})
        self.out[chunk.key] = None
        return task

    def give(self, chunk: Chunk, outcome: Outcome) -> None:
        if chunk.key in self.out:
            self.out[chunk.key] = outcome
        while self.head and (ready := self.out.get(self.head.key)):
            if ready.arrays:
                self.shelf.store[self.shelf.prefix + self.head.key] = ready.arrays
            state = self.experiment.fold(self.state, self.head, ready.summary)
            del self.out[self.head.key]
            self.move_to(state)

    def release(self, chunk: Chunk) -> None:
        self.out.pop(chunk.key, None)
        self._ahead = iter(())

    def report(self) -> Report:
        self._report = self._report or self.experiment.report(self.state)
        return self._report

    def _next_free(self) -> Chunk | None:
        if len(self.out) >= MAX_AHEAD and self.head and self.head.key in self.out:
            return None
        return next((chunk for chunk in self._ahead if chunk.key not in self.out), None)

    @cached_property
    def _request(self) -> str:
        return self.experiment.request.model_dump_json()
