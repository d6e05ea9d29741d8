"""One unfinished job in memory, and its way to and from the store."""

import asyncio
import json
import logging
import time
from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

from sdpcore.arrays import Arrays, Json
from sdpcore.engine.loop import Run
from sdpcore.engine.remote import Courier, fingerprint
from sdpcore.errors import Problem, RequestError
from sdpcore.kinds import parse
from sdpcore.result import Result
from service.storage.arrays import ArrayFolder
from service.storage.database import timestamp
from service.storage.jobs import JobStore, Record, State

log = logging.getLogger("sdp")

RESTARTED = "Started again from zero, as its checkpoint was written by another version of the code."
FRESH_SECONDS = 0.25
REPORTING_SHARE = 0.1  # of the service's time that one job's estimates may take, however often it is polled


class Ending(NamedTuple):
    state: State
    error: str | None = None
    problems: tuple[Problem, ...] = ()


class Snapshot(NamedTuple):
    """A job's progress at one moment. Unlike the `Run` that it came from, any thread may read it."""

    checkpoint: Json
    samples: int
    fraction: float


class LiveJob:
    """It costs next to nothing while it is queued: `load` builds its `Run`."""

    def __init__(self, store: JobStore, record: Record) -> None:
        self.store, self.record = store, record
        self.id, self.owner, self.seconds = record.id, record.owner, record.seconds
        self.run: Run | None = None
        self.ending: Ending | None = None
        self.attention = asyncio.Event()
        """Set when its keeper should not wait for the next checkpoint."""
        self.ended = asyncio.Event()
        """Set once the end is in the store, or the service is stopping."""
        self.folds = 0
        self.chunk_seconds = 0.05
        self.deaths: Counter[str] = Counter()
        """For each chunk not yet done, the workers that have died with it."""
        self._loading, self._reporting = asyncio.Lock(), asyncio.Lock()
        self._estimate: tuple[int, float, str | None] = (-1, 0.0, None)

    @cached_property
    def arrays(self) -> ArrayFolder:
        return self.store.arrays(self.id)

    @cached_property
    def courier(self) -> Courier:
        return Courier()

    @property
    def restarted(self) -> bool:
        return self.record.code not in (None, fingerprint())

    def end(self, ending: Ending) -> None:
        """The first ending stands."""
        self.ending = self.ending or ending
        self.attention.set()

    def fail(self, error: Exception) -> None:
        self.end(self.failure(error))

    async def load(self) -> Run:
        async with self._loading:
            self.run = self.run or await asyncio.to_thread(self._read)
        return self.run

    def progress(self) -> tuple[int, float]:
        return self.run.progress() if self.run else (self.record.samples, self.record.fraction)

    def snapshot(self) -> Snapshot:
        assert self.run
        return Snapshot(self.run.checkpoint(), *self.run.progress())

    async def so_far(self) -> Result | None:
        """The estimate so far. It is worked out on a copy, so that the job carries on meanwhile."""
        if not (self.run or self.record.samples):
            return None
        try:
            run = await self.load()
            checkpoint = run.checkpoint()
            result = await asyncio.to_thread(lambda: Run(run.request, self.arrays, checkpoint).result())
        except Exception:
            log.exception("job %s has no estimate so far", self.id)
            return None
        return result if result.estimates else None

    async def so_far_json(self) -> str | None:
        async with self._reporting:
            folds, fresh_until, text = self._estimate
            if folds != self.folds and (text is None or time.monotonic() > fresh_until):
                folds, started = self.folds, time.monotonic()
                result = await self.so_far()
                text = await asyncio.to_thread(result.model_dump_json) if result else None
                lasts = max((time.monotonic() - started) / REPORTING_SHARE, FRESH_SECONDS)
                self._estimate = folds, started + lasts, text
            return text

    # These write to the disk, so they are called in a thread. Each can be called again after it has failed.

    def save_start(self) -> None:
        note = RESTARTED if self.restarted else self.record.note
        self.store.update(
            self.id, {}, state="running", started_at=self.record.started_at or timestamp(), note=note
        )

    def save(self, snapshot: Snapshot) -> None:
        self.arrays.flush()
        self.store.update(self.id, {"checkpoint": json.dumps(snapshot.checkpoint)}, **self._columns(snapshot))

    def conclude(self) -> tuple[str | None, Arrays]:
        """The result's document and arrays, once no more chunks will be folded."""
        assert self.ending
        if self.run is None or self.ending.state == "failed":
            return None, {}
        try:
            result = self.run.result()
            if self.run.finished or result.estimates:
                return result.model_dump_json(), result.arrays
        except Exception as error:
            failure = self.failure(error)
            self.ending = failure if self.ending.state == "succeeded" else self.ending
        return None, {}

    def save_end(self, result: str | None, arrays: Arrays) -> None:
        assert self.ending
        state, error, problems = self.ending
        documents, columns = {"result": result}, {}
        if self.run and state != "failed":
            try:
                self.arrays.flush()
                if arrays:
                    self.arrays.write(self.arrays.result, arrays)
            except OSError:
                # Cancelling is how one makes room, so it cannot wait for room. The last checkpoint stands.
                if state == "succeeded":
                    raise
                arrays = {}
            else:
                snapshot = self.snapshot()
                documents["checkpoint"], columns = json.dumps(snapshot.checkpoint), self._columns(snapshot)
        texts = (self.store.document(self.id, "request"), *documents.values())
        self.store.update(
            self.id,
            documents,
            state=state,
            finished_at=timestamp(),
            error=error,
            errors=json.dumps([problem._asdict() for problem in problems]),
            has_arrays=bool(arrays),
            bytes=self.arrays.stored_bytes() + sum(len(text or "") for text in texts),
            **columns,
        )

    def _read(self) -> Run:
        request = parse(json.loads(self.store.document(self.id, "request") or ""))
        if self.restarted:
            log.warning("job %s starts again from zero: its checkpoint is from other code", self.id)
            self.arrays.erase()
        checkpoint = self.record.code == fingerprint() and self.store.document(self.id, "checkpoint")
        return Run(request, self.arrays, json.loads(checkpoint) if checkpoint else None)

    def _columns(self, snapshot: Snapshot) -> dict[str, Any]:
        return {
            "samples": snapshot.samples,
            "fraction": snapshot.fraction,
            "seconds": self.seconds,
            "code": fingerprint(),
        }

    def failure(self, error: Exception) -> Ending:
        if isinstance(error, RequestError):
            return Ending("failed", str(error), tuple(error.problems))
        log.error("job %s met an error", self.id, exc_info=error)
        return Ending("failed", f"{type(error).__name__}: {error}")
