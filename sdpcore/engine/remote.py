"""Sending tasks to other processes, without sending a job's large inputs again with every chunk."""

import hashlib
import json
import pickle
import threading
import time
import uuid
from collections import OrderedDict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from sdpcore.arrays import Arrays
from sdpcore.engine.experiment import Outcome
from sdpcore.engine.loop import versions
from sdpcore.engine.tasks import Task, execute

LARGE_BYTES = 2**17
CHUNKS_PER_SLOT = 2
"""One runs while the next travels, so a worker never waits, and little is thrown away when a job stops."""


class Reply(NamedTuple):
    outcome: Outcome
    seconds: float


@cache
def fingerprint() -> str:
    """Names this code and its numerical libraries. Work done under another name may give other bytes."""
    digest = hashlib.sha256(json.dumps(versions()).encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def size_of(piece: str | Arrays) -> int:
    return len(piece) if isinstance(piece, str) else sum(array.nbytes for array in piece.values())


class Recent:
    """The few pieces last used, within a budget of bytes. The very last is kept whatever its size."""

    def __init__(self, budget: int = 2**28, most: int = 64) -> None:
        self._budget, self._most = budget, most
        self._pieces: OrderedDict[str, Any] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, name: str) -> Any:
        with self._lock:
            if name in self._pieces:
                self._pieces.move_to_end(name)
            return self._pieces.get(name)

    def put(self, name: str, piece: str | Arrays) -> None:
        with self._lock:
            self._pieces[name] = piece
            while len(self._pieces) > 1 and (
                len(self._pieces) > self._most or sum(map(size_of, self._pieces.values())) > self._budget
            ):
                self._pieces.popitem(last=False)


class Courier:
    """Packs one job's tasks for `deliver`. A large piece travels once, and after that only its name does."""

    def __init__(self) -> None:
        self._job = uuid.uuid4().hex
        self._sent: set[str] = set()

    def pack(self, task: Task, *, whole: bool = False) -> bytes:
        """`whole` is for a task that came back undone, from a worker that lacked one of its pieces."""
        pieces: list[tuple[str | None, Any]] = []
        contents: dict[str, str | Arrays] = {"": task.request, **task.inputs}
        for key, piece in contents.items():
            if size_of(piece) < LARGE_BYTES:
                pieces.append((None, piece))
            else:
                name = f"{self._job}/{task.point}/{key}"
                pieces.append((name, piece if whole or name not in self._sent else None))
                self._sent.add(name)
        # As bytes, which a scheduler passes on without looking inside.
        return pickle.dumps((fingerprint(), task.point, task.chunk, pieces))


_received = Recent()


def deliver(parcel: bytes) -> bytes:
    """On a worker: run a packed task, and pack its reply."""
    started = time.perf_counter()
    code, point, chunk, pieces = pickle.loads(parcel)
    if code != fingerprint():
        raise RuntimeError(
            f"a worker has other code than the caller; install the same sdpcore there (it has {versions()})"
        )
    request, *inputs = found = [_received.get(name) if piece is None else piece for name, piece in pieces]
    for name, piece in pieces:
        if name and piece is not None:
            _received.put(name, piece)
    if any(piece is None for piece in found):
        return pickle.dumps(None)
    outcome = execute(Task(point, request, chunk, dict(zip(dict.fromkeys(chunk.needs), inputs, strict=True))))
    return pickle.dumps(Reply(outcome, time.perf_counter() - started))


def unpack(reply: bytes) -> Reply | None:
    """What `deliver` gave, or None if the task must be sent again whole."""
    return pickle.loads(reply)


def new_key() -> str:
    """Dask would answer a repeated key from memory, and it keeps a record of each new prefix for ever."""
    return f"chunk-{uuid.uuid4().hex}"
