"""`sdp run`: one request on a cluster that lasts as long as it does."""

import gc
import logging
import signal
from typing import TYPE_CHECKING, Annotated

import typer

from sdpcore.errors import RequestError
from service.cli.options import AsJson, Out, RequestFile, WorkerMemory, workers
from service.cli.output import (
    DONE,
    FAILED,
    NOT_CONVERGED,
    complain,
    make_folder,
    print_result,
    progress_bar,
    save,
    say,
)
from service.settings import WORKER_MEMORY_GIB

if TYPE_CHECKING:
    from sdpcore.engine.loop import Run

RETRIES = 5


def run(
    file: RequestFile,
    workers: Annotated[int | None, workers(1)] = None,
    as_json: AsJson = False,
    out: Out = None,
    worker_memory_gib: WorkerMemory = WORKER_MEMORY_GIB,
) -> None:
    """Run a request on this machine's cores. Ctrl-C prints the estimate so far."""
    gc.set_threshold(100_000)  # a short run is mostly imports, which make many objects and no garbage
    from sdpcore.files import load_request
    from sdpcore.kinds import parse

    request = parse(load_request(file))
    make_folder(out)

    from sdpcore.engine.loop import Run

    job = Run(request)
    if not job.finished:
        _compute(job, workers, worker_memory_gib)
    result = job.result()
    if not job.finished:
        if not result.estimates:
            say("Interrupted before the first estimate.")
            raise typer.Exit(NOT_CONVERGED)
        say("Interrupted: this is the estimate so far.")
    print_result(result, as_json)
    save(result, out)
    raise typer.Exit(DONE if result.converged else NOT_CONVERGED)


def _compute(job: "Run", workers: int | None, memory_gib: float) -> None:
    """Until the job is finished, or Ctrl-C."""
    from distributed import Client, KilledWorker

    from sdpcore.engine.executors import drive
    from worker.cluster import embedded

    interruptions: list[int] = []
    # As an exception it could land in the middle of a fold.
    usual = signal.signal(signal.SIGINT, lambda number, _: interruptions.append(number))
    try:
        with (
            embedded(workers, memory_gib, logging.CRITICAL, RETRIES) as cluster,
            progress_bar(job.request.kind) as show,
            Client(cluster.address, security=cluster.credentials.security(), set_as_default=False) as client,
        ):
            for _ in drive(job, client):
                show(*job.progress(), None)
                if interruptions:
                    break
    except KilledWorker:
        complain(FAILED, "a chunk keeps killing its worker; use fewer sites, or raise --worker-memory-gib")
    except RequestError:
        raise
    except Exception as error:
        complain(FAILED, f"{type(error).__name__}: {error}")
    finally:
        signal.signal(signal.SIGINT, usual)
