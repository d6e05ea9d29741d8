"""A Dask scheduler and a Dask worker, set up to run chunks for months and to listen for nothing else."""

import asyncio
import logging
import os
import socket
import time
import warnings
from collections.abc import Callable
from typing import Any

import dask
import psutil
from dask.utils import key_split
from distributed import Scheduler, Worker
from distributed.comm import get_address_host
from distributed.core import Status
from distributed.stealing import WorkStealing
from distributed.utils import get_ip

from sdpcore.engine.remote import fingerprint
from worker.processes import POLL_SECONDS, orphaned
from worker.tls import Credentials

log = logging.getLogger("sdp")

STUCK_SECONDS = 30 * 60
NICENESS = 5  # so that on a shared machine the API and the scheduler need not queue behind chunks
_ENDED = (Status.closing, Status.closed, Status.failed)
SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.worker-ttl": "60s",
    "distributed.scheduler.work-stealing-interval": "200ms",
    # Diagnostics that nobody reads here, and that cost an idle or a long-lived cluster time and memory.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "60s",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.log-length": 10,
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.log-length": 100,
    "distributed.admin.low-level-log-length": 100,
    "distributed.admin.large-graph-warning-threshold": "10GB",
}


def configure(log_level: int) -> None:
    """Call this in any process of ours before it talks to Dask."""
    dask.config.set(SETTINGS)
    logging.getLogger("distributed").setLevel(log_level)


def code_resource() -> dict[str, float]:
    """A Dask resource that only workers with this very code offer, and that each chunk asks for."""
    return {f"sdp-{fingerprint()}": 1}


class _NoHttp:
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        """Dask's status pages ask for no certificate, so they are never served."""


class _Scheduler(_NoHttp, Scheduler):
    pass


class _Worker(_NoHttp, Worker):
    pass


def run_scheduler(host: str, port: int, credentials: Credentials, log_level: int, retries: int = 0) -> None:
    """`retries` is how often Dask itself tries a chunk again after a worker's death."""
    configure(log_level)

    async def main() -> None:
        scheduler = await _Scheduler(
            host=host,
            port=port,
            protocol="tls",
            security=credentials.security(),
            allowed_failures=retries,
            dashboard=False,
            extensions={"stealing": WorkStealing},  # the others keep a history of every job
        )
        await _until(lambda: scheduler.status == Status.closed)

    asyncio.run(main())


def new_worker(address: str, credentials: Credentials, host: str) -> Worker:
    return _Worker(
        address,
        host=host,  # left out, Dask would listen on every interface
        security=credentials.security(),
        name=f"{socket.gethostname()}-{os.urandom(3).hex()}-{os.getpid()}",
        nthreads=1,
        resources=code_resource(),
        memory_limit=0,  # Dask would pause a full worker, and with it the chunks that wait there
        extensions={},
    )


def run_worker(address: str, credentials: Credentials, memory_gib: float, log_level: int) -> None:
    """One single-threaded worker. It ends when it loses the scheduler, and its keeper starts another."""
    configure(log_level)
    if os.name == "posix":
        os.nice(NICENESS)

    async def main() -> None:
        worker = new_worker(address, credentials, _interface_towards(address))
        joining = asyncio.create_task(worker.start())
        await _until(joining.done)
        if joining.done():
            joining.result()
        await _until(lambda: worker.status in _ENDED or _overwhelmed(worker, memory_gib))

    try:
        asyncio.new_event_loop().run_until_complete(main())
    except Exception as error:
        log.error("a worker cannot join %s: %s", address, error.__cause__ or error)
    os._exit(1)  # a thread in the middle of a chunk cannot be stopped any other way


def _interface_towards(address: str) -> str:
    # Dask would only warn, and guess, and a worker that joined on a wrong guess could never be reached.
    with warnings.catch_warnings(action="error"):
        return get_ip(get_address_host(address))


def _overwhelmed(worker: Worker, memory_gib: float) -> bool:
    if psutil.Process().memory_info().rss > memory_gib * 2**30:
        log.error("worker %s is past its memory limit of %g GiB", worker.name, memory_gib)
        return True
    if any(
        task.start_time and time.time() > task.start_time + STUCK_SECONDS for task in worker.state.executing
    ):
        log.error("worker %s has been on one chunk for %d s", worker.name, STUCK_SECONDS)
        return True
    return False


async def _until(condition: Callable[[], bool]) -> None:
    while not (orphaned() or condition()):
        key_split.cache_clear()  # it would remember the keys of 100,000 finished chunks
        await asyncio.sleep(POLL_SECONDS)
