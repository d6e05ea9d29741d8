"""Starting the processes of a cluster on this machine."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import NamedTuple

from dask.system import CPU_COUNT

from sdpcore.engine.remote import fingerprint
from sdpcore.kinds import KINDS
from worker.nodes import configure, run_scheduler, run_worker
from worker.processes import Keeper, Target, supervise
from worker.tls import Credentials

LOOPBACK = "127.0.0.1"


class Cluster(NamedTuple):
    """Where a scheduler is, and what lets us in."""

    address: str
    credentials: Credentials


def preload() -> None:
    """Import every kind, so that no job waits for that and forked workers share the memory."""
    for kind in KINDS:
        import_module(f"sdpcore.experiments.{kind}.experiment")


def workers_for(cluster: Cluster, count: int | None, memory_gib: float, log_level: int) -> dict[str, Target]:
    """Targets for `supervise`: one worker a core, unless `count` says otherwise."""
    fingerprint()  # of the code as it was loaded, whatever is installed over it later
    target = partial(run_worker, cluster.address, cluster.credentials, memory_gib, log_level)
    return {f"worker {number + 1}": target for number in range(CPU_COUNT if count is None else count)}


@contextmanager
def embedded(workers: int | None, memory_gib: float, log_level: int, retries: int = 0) -> Iterator[Cluster]:
    """A scheduler and workers on loopback, with a certificate that nobody else has.

    Enter this before starting a thread or opening a socket or a database, which a fork would inherit.
    """
    configure(log_level)
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    cluster = Cluster(f"tls://{LOOPBACK}:{port}", Credentials.new())
    scheduler = partial(run_scheduler, LOOPBACK, port, cluster.credentials, log_level, retries)
    nodes: dict[str, Target] = {
        "the scheduler": scheduler,
        **workers_for(cluster, workers, memory_gib, log_level),
    }
    keeper = Keeper({"the cluster": partial(supervise, nodes)})
    stopping = threading.Event()
    watcher = threading.Thread(target=keeper.watch, args=(stopping.is_set,))
    watcher.start()
    try:
        yield cluster
    finally:
        stopping.set()
        watcher.join()
