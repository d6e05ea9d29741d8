"""Driving the loop from Python: in this process, or on a Dask cluster that the caller has."""

import time
from collections.abc import Iterator
from queue import Empty, SimpleQueue
from typing import Any

from sdpcore.engine.loop import Run
from sdpcore.engine.remote import CHUNKS_PER_SLOT, Courier, deliver, new_key, unpack
from sdpcore.engine.tasks import Task, execute, one_thread
from sdpcore.kinds import RequestLike, parse
from sdpcore.result import Result

PAUSE_SECONDS = 0.1


def run(request: RequestLike, *, client: Any = None) -> Result:
    """Run an experiment in this process, on one core, or on the workers of a `distributed.Client`.

    The result is the same either way.
    """
    job = Run(parse(request))
    with one_thread():
        if client is None:
            while task := job.take():
                job.give(task, execute(task))
        else:
            for _ in drive(job, client):
                pass
        return job.result().with_arrays(job.arrays())


def drive(job: Run, client: Any) -> Iterator[None]:
    """Run a job on a Dask client, pausing several times a second at a point where it can be read or left."""
    courier = Courier()
    out: dict[str, tuple[Task, Any]] = {}
    done: SimpleQueue[str] = SimpleQueue()
    slots, counted = 0, 0.0

    def send(task: Task, *, whole: bool = False) -> None:
        future = client.submit(deliver, courier.pack(task, whole=whole), key=new_key())
        out[future.key] = task, future
        future.add_done_callback(lambda future: done.put(future.key))

    try:
        while not job.finished:
            if time.monotonic() > counted + PAUSE_SECONDS:
                slots, counted = sum(client.nthreads().values()), time.monotonic()
            # With no workers one task still goes out, since that is what makes an adaptive cluster grow.
            while len(out) < max(CHUNKS_PER_SLOT * slots, 1) and (task := job.take()):
                send(task)
            yield
            try:
                task, future = out.pop(done.get(timeout=PAUSE_SECONDS))
            except Empty:
                continue
            if job.wants(task):
                if reply := unpack(future.result()):
                    job.give(task, reply.outcome)
                else:
                    send(task, whole=True)
            future.release()
    finally:
        for _, future in out.values():
            future.release()
