"""The service's hold on a Dask cluster, which may lose its workers, tasks or scheduler at any time."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError

from sdpcore.engine.remote import Courier, Reply, deliver, new_key, unpack
from sdpcore.engine.tasks import Task
from worker.cluster import Cluster
from worker.nodes import code_resource

log = logging.getLogger("sdp")

CONNECT_SECONDS, ANSWER_SECONDS = 3.0, 60.0
POLL_SECONDS = 0.25
WHOLE_PARCELS = 4  # at once, since each may hold a factor of hundreds of megabytes


class ChunkLost(Exception):
    """The cluster dropped a chunk, through no fault of the chunk's."""


class WorkerDied(ChunkLost):
    """A worker died with this chunk, running or waiting."""


class WorkerStatus(NamedTuple):
    name: str
    host: str
    threads: int
    running: int
    memory_bytes: int
    compatible: bool


class Pool:
    """Runs chunks while `watch` keeps a connection."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._client: Client | None = None
        self._whole_parcels = asyncio.Semaphore(WHOLE_PARCELS)
        self.workers: list[WorkerStatus] = []
        self.slots = 0

    @property
    def connected(self) -> bool:
        return self._client is not None and self._client.status == "running"

    @property
    def obstacle(self) -> str | None:
        """Why no chunk could run now."""
        if not self.connected:
            return "There are no workers, as the scheduler cannot be reached."
        if not self.workers:
            return "There are no workers; start some with `sdp worker`."
        if not self.slots:
            return (
                "There are no workers with the service's version of sdpcore and its libraries; upgrade them."
            )
        return None

    async def watch(self, changed: Callable[[], None]) -> None:
        """Connect, and connect again for ever. When `changed` finds us not connected, all chunks are lost."""
        security, reported = self._cluster.credentials.security(), False
        while True:
            client = Client(
                self._cluster.address,
                security=security,
                asynchronous=True,
                set_as_default=False,
                timeout=CONNECT_SECONDS,
            )
            try:
                self._client = await client
                reported = False
                await self._follow(client, changed)
            except Exception as error:
                if not reported:
                    log.warning("no connection to the scheduler at %s: %r", self._cluster.address, error)
                reported = True
            finally:
                self._client, self.workers, self.slots = None, [], 0
                changed()
                with suppress(Exception):
                    await client.close(timeout=CONNECT_SECONDS)
            await asyncio.sleep(POLL_SECONDS)

    async def run(self, courier: Courier, task: Task, priority: float) -> Reply:
        """Raises `ChunkLost`, or whatever the chunk itself raised."""
        reply = await self._send(courier.pack(task), priority)
        if reply is None:
            async with self._whole_parcels:
                reply = await self._send(courier.pack(task, whole=True), priority)
        assert reply is not None
        return reply

    async def _follow(self, client: Any, changed: Callable[[], None]) -> None:
        # Dask reconnects by itself, but leaves futures that never end. A new stream is a new start for us.
        stream = client.scheduler_comm
        while client.scheduler_comm is stream and not stream.comm.closed():
            async with asyncio.timeout(ANSWER_SECONDS):
                identity = await client.scheduler.identity(n_workers=-1)
            self.workers = [_status(worker) for worker in identity["workers"].values()]
            slots = sum(worker.threads for worker in self.workers if worker.compatible)
            if slots != self.slots:
                log.info("workers: %d", slots)
            self.slots = slots
            changed()
            await asyncio.sleep(POLL_SECONDS)
        raise ConnectionResetError

    async def _send(self, parcel: bytes, priority: float) -> Reply | None:
        if self._client is None or not self.connected:
            raise ChunkLost
        future = self._client.submit(
            deliver, parcel, key=new_key(), priority=priority, resources=code_resource()
        )
        fetching = asyncio.create_task(_fetch(future))
        try:
            # Dask gathers several results in one call, so cancelling one in mid-fetch would cancel them all.
            return unpack(await asyncio.shield(fetching))
        except asyncio.CancelledError:
            fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
            if not future.done():
                fetching.cancel()
            raise


async def _fetch(future: Future) -> bytes:
    try:
        return await future
    except KilledWorker:
        raise WorkerDied from None
    except FutureCancelledError:
        raise ChunkLost from None
    except Exception as error:
        if future.status == "error":
            raise
        raise ChunkLost from error
    finally:
        future.release()


def _status(worker: dict[str, Any]) -> WorkerStatus:
    metrics = worker["metrics"]
    return WorkerStatus(
        name=str(worker["name"]),
        host=worker["host"],
        threads=worker["nthreads"],
        running=metrics.get("task_counts", {}).get("executing", 0),
        memory_bytes=metrics.get("memory", 0),
        compatible=code_resource().keys() <= worker["resources"].keys(),
    )
