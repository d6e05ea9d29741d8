"""Keeping a small window of chunks on the cluster, each chosen by fair share."""

import asyncio
import logging
from collections import Counter
from functools import partial

from sdpcore.engine.remote import CHUNKS_PER_SLOT, Reply
from sdpcore.engine.tasks import Task
from service.dispatch.live import Ending, LiveJob
from service.dispatch.shares import Shares
from worker.pool import ChunkLost, Pool, WorkerDied

log = logging.getLogger("sdp")

# A death counts against every chunk on that worker. So a suspect gets the cluster to itself, and a job fails
# only for deaths that no other job could have caused, and for more of them than bad luck would bring.
DEATHS_TO_SUSPECT, DEATHS_TO_FAIL = 2, 8
MOST_CHARGED_SECONDS = 2.0  # anything longer is a new worker compiling, which is no one job's doing
MOST_UNSAVED_BYTES = 2**27


class Traffic:
    """Owners take turns by the worker time they have had, and so do the jobs of one owner."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._owners: Shares[str] = Shares()
        self._jobs: dict[str, Shares[LiveJob]] = {}
        self._flights: dict[LiveJob, set[asyncio.Task[Reply]]] = {}
        self._suspects: dict[LiveJob, Task] = {}
        self.out = 0
        self.counts: Counter[str] = Counter()
        self.worker_seconds = 0.0

    def add(self, job: LiveJob) -> None:
        self._owners.add(job.owner)
        self._jobs.setdefault(job.owner, Shares()).add(job)
        self._flights[job] = set()
        self.fill()

    def remove(self, job: LiveJob) -> None:
        """Give the job no more chunks, and call back those that it has."""
        if job in self._flights:
            for flight in self._flights.pop(job):
                flight.cancel()
            self._suspects.pop(job, None)
            self._jobs[job.owner].remove(job)

    def has_chunks(self, job: LiveJob) -> bool:
        return bool(self._flights.get(job))

    def recall(self) -> None:
        """The cluster has lost everything."""
        for flights in self._flights.values():
            for flight in flights:
                flight.cancel()

    def fill(self) -> None:
        if self._pool.obstacle:
            return
        if self._suspects:
            if not self.out:
                self._launch(*next(iter(self._suspects.items())))
            return
        while self.out < CHUNKS_PER_SLOT * self._pool.slots:
            jobs = (job for owner in self._owners.in_turn() for job in self._jobs[owner].in_turn())
            if not any(map(self._offer, jobs)):
                return

    def _offer(self, job: LiveJob) -> bool:
        assert job.run
        if job.ending or job.arrays.unsaved_bytes > MOST_UNSAVED_BYTES:
            return False
        try:
            task = job.run.take()
        except Exception as error:
            job.fail(error)
            return False
        if task:
            self._launch(job, task)
        return task is not None

    def _launch(self, job: LiveJob, task: Task) -> None:
        charged = job.chunk_seconds
        self._jobs[job.owner].serve(job, charged)
        place = self._owners.serve(job.owner, charged)
        flight = asyncio.create_task(self._pool.run(job.courier, task, -place))
        flight.add_done_callback(partial(self._land, job, task, charged))
        self._flights[job].add(flight)
        self.out += 1

    def _land(self, job: LiveJob, task: Task, charged: float, flight: asyncio.Task[Reply]) -> None:
        self.out -= 1
        error = ChunkLost() if flight.cancelled() else flight.exception()
        spent = 0.0 if error else flight.result().seconds
        self.worker_seconds += spent
        self.counts["lost" if isinstance(error, ChunkLost) else "failed" if error else "done"] += 1
        for_the_job = min(spent, MOST_CHARGED_SECONDS)
        self._owners.correct(job.owner, for_the_job - charged)
        self._jobs[job.owner].correct(job, for_the_job - charged)
        self._flights.get(job, set()).discard(flight)
        if job in self._flights and job.run and not job.ending and job.run.wants(task):
            try:
                if isinstance(error, ChunkLost):
                    self._retry(job, task, error)
                else:
                    self._fold(job, task, flight.result())
            except Exception as failure:
                job.fail(failure)
        suspect = self._suspects.get(job)
        if (
            suspect
            and job.run
            and (job.ending or not job.run.wants(suspect) or (suspect is task and not error))
        ):
            del self._suspects[job]
        self.fill()

    def _fold(self, job: LiveJob, task: Task, reply: Reply) -> None:
        assert job.run
        job.run.give(task, reply.outcome)
        job.folds += 1
        job.chunk_seconds = min(reply.seconds, MOST_CHARGED_SECONDS)
        job.deaths.pop(task.key, None)
        if job.run.finished:
            job.end(Ending("succeeded"))
        elif job.arrays.unsaved_bytes > MOST_UNSAVED_BYTES / 2:
            job.attention.set()

    def _retry(self, job: LiveJob, task: Task, loss: ChunkLost) -> None:
        assert job.run
        if isinstance(loss, WorkerDied):
            job.deaths[task.key] += 1
            log.warning("job %s lost chunk %s with a worker", job.id, task.key)
        deaths = job.deaths[task.key]
        if deaths >= DEATHS_TO_FAIL:
            reason = (
                f"Its chunk {task.chunk.key} killed {deaths} workers in a row, most likely by passing their "
                "memory limit. Use fewer sites, or raise --worker-memory-gib; the workers' logs say more."
            )
            job.end(Ending("failed", reason))
        elif deaths < DEATHS_TO_SUSPECT or self._suspects.setdefault(job, task) is not task:
            job.run.release(task)
