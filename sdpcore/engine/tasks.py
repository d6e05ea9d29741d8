"""Running one chunk, in whichever process is handed it."""

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from sdpcore.arrays import Arrays
from sdpcore.engine.experiment import Chunk, Experiment, Outcome
from sdpcore.kinds import experiment_for, validate


@dataclass(frozen=True)
class Task:
    """A chunk with all that is needed to run it anywhere."""

    point: int
    """Which point of the sweep it belongs to."""
    request: str
    """That point's request, as JSON."""
    chunk: Chunk
    inputs: dict[str, Arrays]

    @property
    def key(self) -> str:
        return f"{self.point}-{self.chunk.key}"


def execute(task: Task) -> Outcome:
    """The same bytes for the same task, in any process."""
    with one_thread():
        outcome = _experiment(task.request).run(task.chunk, task.inputs)
    # In the form they would have after a checkpoint, so that a resumed job does the same arithmetic.
    summary = json.loads(json.dumps(outcome.summary, default=lambda array: array.tolist()))
    return Outcome(summary, {name: np.asarray(array, order="C") for name, array in outcome.arrays.items()})


@lru_cache(maxsize=8)
def _experiment(request: str) -> Experiment[Any]:
    return experiment_for(validate(json.loads(request)))


@cache
def _blas() -> ThreadpoolController:
    import_module("scipy.linalg")  # SciPy has a BLAS of its own, which must be loaded to be found
    return ThreadpoolController()


_lock = threading.Lock()
_limits = ExitStack()
_inside = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """Linear algebra on one thread, as its sums otherwise depend on the number of cores.

    The limit is the whole process's, so it is lifted only when the last thread has left.
    """
    global _inside
    with _lock:
        if _inside == 0:
            _limits.enter_context(_blas().limit(limits=1))
        _inside += 1
    try:
        yield
    finally:
        with _lock:
            _inside -= 1
            if _inside == 0:
                _limits.close()
