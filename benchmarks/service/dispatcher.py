"""How many workers one service can feed.

The dispatcher, the store, the folding and the packing of chunks are real, and the work is simulated: a slot
sleeps for a chunk's length, and answers with a summary that was computed once. That is done without Dask, and
then through a real scheduler and real Dask workers, all of which share this machine's cores.
"""

import asyncio
import json
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from benchmarks.service import Row
from benchmarks.service.jobs import TRUNCATION
from sdpcore.engine import remote
from sdpcore.engine.experiment import Outcome
from sdpcore.engine.loop import Run
from sdpcore.engine.remote import Courier, Reply
from sdpcore.engine.sampling import CHUNK_SECONDS
from sdpcore.engine.tasks import Task, execute
from sdpcore.kinds import parse
from service.desk import Desk, Submission
from service.dispatch.dispatcher import Dispatcher
from service.settings import Limits
from service.storage.database import Database
from service.storage.jobs import JobStore
from tests.service.faults import free_port
from tests.serving import PATIENCE, SDP, Daemon
from worker.cluster import LOOPBACK, Cluster
from worker.nodes import configure, new_worker
from worker.pool import Pool
from worker.tls import Credentials

OWNERS, JOBS = 3, 12
SETTLE_SECONDS, WATCH_SECONDS, TRAVEL_SECONDS = 2.0, 4.8, 0.01
# A tolerance that is never met, so that stopping is judged as in a real job.
BODY = json.dumps(TRUNCATION | {"rtol": 1e-9, "max_samples": 10**12}).encode()

_outcomes: dict[str, Outcome] = {}


def remembered(task: Task) -> Outcome:
    name = "batch" if task.chunk.stage == "batch" else task.key
    if name not in _outcomes:
        _outcomes[name] = execute(task)
    return _outcomes[name]


class PoolWithoutDask:
    connected, obstacle = True, None

    def __init__(self, slots: int) -> None:
        self.slots, self._free = slots, asyncio.Semaphore(slots)

    async def watch(self, changed: Callable[[], None]) -> None:
        changed()

    async def run(self, courier: Courier, task: Task, priority: float) -> Reply:
        courier.pack(task)
        if task.chunk.stage == "batch":
            await asyncio.sleep(TRAVEL_SECONDS)
            async with self._free:
                await asyncio.sleep(CHUNK_SECONDS)
            await asyncio.sleep(TRAVEL_SECONDS)
        return Reply(remembered(task), CHUNK_SECONDS)


async def utilisation(pool: Any, slots: int, folder: Path) -> float:
    """Chunks done, as a share of those that slots without a pause would do."""
    with closing(Database(folder)) as database:
        dispatcher = Dispatcher(JobStore(database), pool, Limits())
        desk, counts = Desk(dispatcher), dispatcher.traffic.counts
        async with dispatcher.running(), asyncio.timeout(PATIENCE):
            while pool.slots < slots:
                await asyncio.sleep(0.1)
            for number in range(JOBS):
                await desk.submit(Submission(f"owner {number % OWNERS}", BODY, None))
            while counts["done"] < slots:
                await asyncio.sleep(0.1)
            await asyncio.sleep(SETTLE_SECONDS)
            started, before = time.monotonic(), counts["done"]
            await asyncio.sleep(WATCH_SECONDS)
            return (counts["done"] - before) * CHUNK_SECONDS / (slots * (time.monotonic() - started))


def through_dask(slots: int, folder: Path) -> float:
    subprocess.run([*SDP, "certs", folder], check=True, capture_output=True)
    port = free_port(LOOPBACK)
    address = f"tls://{LOOPBACK}:{port}"
    with ExitStack() as running:
        for command in (
            [*SDP, "scheduler", "--port", port, "--certs", folder],
            [sys.executable, "-m", __name__, address, folder, slots],
        ):
            running.callback(Daemon(command, folder / "log").start().stop)
        configure(logging.ERROR)
        logging.getLogger("sdp").setLevel(logging.ERROR)
        return asyncio.run(utilisation(Pool(Cluster(address, Credentials.read(folder))), slots, folder))


async def sleeping_workers(address: str, certs: str, count: str) -> None:
    def sleep_through(task: Task) -> Outcome:
        time.sleep(CHUNK_SECONDS if task.chunk.stage == "batch" else 0)
        return remembered(task)

    remote.execute = sleep_through
    run = Run(parse(json.loads(BODY)))
    while "batch" not in _outcomes and (task := run.take()):
        run.give(task, remembered(task))
    configure(logging.ERROR)
    for _ in range(int(count)):
        await new_worker(address, Credentials.read(Path(certs)), LOOPBACK)
    await asyncio.sleep(PATIENCE)


def measure() -> Iterator[Row]:
    for slots, target in ((256, "90%"), (1024, "goal 90%")):
        with tempfile.TemporaryDirectory() as folder:
            busy = asyncio.run(utilisation(PoolWithoutDask(slots), slots, Path(folder)))
        yield f"the dispatcher, with {slots:,} simulated workers", f"{busy:.0%} busy", target
    for slots in (64, 256):
        with tempfile.TemporaryDirectory() as folder:
            busy = through_dask(slots, Path(folder))
        yield (
            f"the same through a real scheduler, with {slots} Dask workers that sleep",
            f"{busy:.0%} busy",
            "",
        )


if __name__ == "__main__":
    asyncio.run(sleeping_workers(*sys.argv[1:]))
