"""The life of each job: queued, running with checkpoints, and ended in the store."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any

from service.dispatch.live import Ending, LiveJob
from service.dispatch.traffic import Traffic
from service.settings import Limits
from service.storage.database import STORAGE_ERRORS, timestamp
from service.storage.jobs import JobStore, Record
from worker.pool import Pool

log = logging.getLogger("sdp")

CHECKPOINT_SECONDS = 1.0
SAVING_SHARE = 0.05  # of the time that one job's checkpoints may take, however large they are
RETENTION_SECONDS = 60.0
LARGE_BYTES = 2**28  # results larger than this are put together one at a time, to bound our memory
JOBS_AT_ONCE = 4
"""Of one owner, or one a worker if that is more. The rest wait in order, so results arrive steadily."""


def disk_trouble(error: Exception) -> str:
    reason = error.strerror if isinstance(error, OSError) else error
    return f"The service cannot write to its disk, which may be full ({reason}). Delete jobs or make room."


class Dispatcher:
    def __init__(self, store: JobStore, pool: Pool, limits: Limits) -> None:
        self.store, self.pool, self.limits = store, pool, limits
        self.traffic = Traffic(pool)
        self.live: dict[str, LiveJob] = {}
        self.stopping = False
        self._queues: defaultdict[str, dict[str, LiveJob]] = defaultdict(dict)
        self._keepers: defaultdict[str, dict[str, asyncio.Task[None]]] = defaultdict(dict)
        self._unwritten: dict[str, str] = {}
        self._large = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.store.erase_strays()
        for record in self.store.unfinished():
            self.enqueue(record)
        chores = [
            asyncio.create_task(self.pool.watch(self._cluster_changed)),
            asyncio.create_task(self._expire()),
        ]
        try:
            yield
        finally:
            self.stop()
            await asyncio.gather(*(keeper for owned in self._keepers.values() for keeper in owned.values()))
            for chore in chores:
                chore.cancel()
            await asyncio.wait(chores)

    def stop(self) -> None:
        """Have every job checkpointed for the next start, and let go of those who wait for one."""
        self.stopping = True
        for job in self.live.values():
            job.attention.set()
            job.ended.set()

    def enqueue(self, record: Record) -> None:
        self.live[record.id] = self._queues[record.owner][record.id] = LiveJob(self.store, record)
        self._admit(record.owner)

    def cancel(self, job: LiveJob) -> None:
        if job.id in self._unwritten and job.ending == Ending("succeeded"):
            job.ending = Ending("cancelled")  # its arrays do not fit, and this is the way to be rid of them
        job.end(Ending("cancelled"))
        if job.id in self._queues[job.owner] and not self.stopping:
            self._start(job)

    def obstacle(self, job: str | None = None) -> str | None:
        """Why this job, or any job, is not moving."""
        trouble = self._unwritten.get(job) if job else next(iter(self._unwritten.values()), None)
        return trouble or self.pool.obstacle

    def _cluster_changed(self) -> None:
        if not self.pool.connected:
            self.traffic.recall()
        for owner in self._queues:
            self._admit(owner)
        self.traffic.fill()

    def _admit(self, owner: str) -> None:
        queue, room = self._queues[owner], max(JOBS_AT_ONCE, self.pool.slots)
        while queue and len(self._keepers[owner]) < room and not (self.stopping or self.pool.obstacle):
            self._start(next(iter(queue.values())))

    def _start(self, job: LiveJob) -> None:
        del self._queues[job.owner][job.id]
        self._keepers[job.owner][job.id] = asyncio.create_task(self._keep(job))

    async def _keep(self, job: LiveJob) -> None:
        """See one job through. Only this writes the job to the store, so its writes cannot cross."""
        try:
            await self._work(job)
        except Exception as error:
            job.fail(error)
        self.traffic.remove(job)
        if job.ending:
            async with self._large if job.record.bytes > LARGE_BYTES and job.run else nullcontext():
                await self._conclude(job)
        elif job.run:
            await self._write(job, job.save, job.snapshot())
        del self.live[job.id], self._keepers[job.owner][job.id]
        job.ended.set()
        self._admit(job.owner)

    async def _work(self, job: LiveJob) -> None:
        """Until the job has an ending, or the service is stopping."""
        if job.ending and not job.record.samples:
            return
        run = await job.load()
        if job.ending:
            return
        await self._write(job, job.save_start)
        log.info("job %s %s", job.id, "resumed" if job.record.started_at else "started")
        if run.finished:
            job.end(Ending("succeeded"))
        self.traffic.add(job)
        saved, pause, counted = job.folds, CHECKPOINT_SECONDS, time.monotonic()
        while not (job.ending or self.stopping):
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await job.attention.wait()
            job.attention.clear()
            now = time.monotonic()
            if self.traffic.has_chunks(job) and not self.obstacle(job.id):
                job.seconds += now - counted
            counted = now
            if job.seconds > self.limits.max_run_hours * 3600:
                reason = (
                    f"It reached the time limit of {self.limits.max_run_hours:g} hours; refine it to go on."
                )
                job.end(Ending("cancelled", reason))
            if job.folds != saved and not job.ending:
                folds, cpu = job.folds, time.process_time()
                if await self._try(job, job.save, job.snapshot()):
                    saved = folds
                pause = max(
                    min(time.process_time() - cpu, time.monotonic() - now) / SAVING_SHARE, CHECKPOINT_SECONDS
                )
                self.traffic.fill()

    async def _conclude(self, job: LiveJob) -> None:
        try:
            await self._write(job, job.save_end, *await asyncio.to_thread(job.conclude))
        except Exception as error:
            job.ending = job.failure(error)
            await self._write(job, job.save_end, None, {})
        assert job.ending
        log.info(
            "job %s %s%s", job.id, job.ending.state, f": {job.ending.error!r}" if job.ending.error else ""
        )

    async def _write(self, job: LiveJob, write: Callable[..., None], *args: Any) -> None:
        """A full disk holds a job up, and does not fail it."""
        while not await self._try(job, write, *args) and not self.stopping:
            await asyncio.sleep(CHECKPOINT_SECONDS)

    async def _try(self, job: LiveJob, write: Callable[..., None], *args: Any) -> bool:
        try:
            await asyncio.to_thread(write, *args)
        except STORAGE_ERRORS as error:
            if job.id not in self._unwritten:
                log.error("job %s cannot be saved for now: %s", job.id, error)
            self._unwritten[job.id] = disk_trouble(error)
            return False
        self._unwritten.pop(job.id, None)
        return True

    async def _expire(self) -> None:
        while days := self.limits.retention_days:
            try:
                while expired := self.store.ended_before(timestamp(days), limit=100):
                    await asyncio.to_thread(self.store.delete, *expired)
                    log.info("past retention, deleted jobs %s", " ".join(expired))
            except STORAGE_ERRORS as error:
                log.error("old jobs cannot be deleted for now: %s", error)
            await asyncio.sleep(min(RETENTION_SECONDS, max(days * 86400, 1)))
