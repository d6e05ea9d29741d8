"""Commands for whoever runs a service: the service, the parts of its cluster, certificates and tokens."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from service.cli.options import WorkerMemory, option, workers
from service.cli.output import say
from service.errors import SetupError
from service.settings import WORKER_MEMORY_GIB, Limits

if TYPE_CHECKING:
    from service.storage.tokens import Tokens
    from worker.cluster import Cluster
    from worker.tls import Credentials

log = logging.getLogger("sdp")

LOOPBACK = "127.0.0.1"
DATA_DIR = Path.home() / ".local" / "share" / "sdp"

Host = Annotated[str, option("host", "The address to listen on.")]
Port = Annotated[int, option("port", "The port to listen on.", min=0, max=65535)]
DataDir = Annotated[Path, option("data-dir", "Where jobs and tokens are kept.", file_okay=False)]
Certs = Annotated[Path | None, option("certs", "The folder that `sdp certs` made.")]
Name = Annotated[str, typer.Argument(metavar="NAME")]

token = typer.Typer(help="One token a person. Changes take effect at once.", no_args_is_help=True)


def serve(
    host: Host = LOOPBACK,
    port: Port = 8000,
    data_dir: DataDir = DATA_DIR,
    workers: Annotated[int | None, workers(0)] = None,
    worker_memory_gib: WorkerMemory = WORKER_MEMORY_GIB,
    scheduler: Annotated[str | None, option("scheduler", "Join this cluster, and start none.")] = None,
    certs: Certs = None,
    max_queued: Annotated[int, option("max-queued", "Unfinished jobs a person.", min=1)] = Limits.max_queued,
    max_disk_gib: Annotated[float, option("max-disk-gib", "Disk a person.", min=0)] = Limits.max_disk_gib,
    max_body_mib: Annotated[float, option("max-body-mib", "A request's size.", min=0)] = Limits.max_body_mib,
    max_run_hours: Annotated[float, option("max-run-hours", "A job's time.", min=0)] = Limits.max_run_hours,
    retention_days: Annotated[
        float | None,
        option(
            "retention-days", "Delete jobs this long after they end.", min=0, max=36500, show_default="never"
        ),
    ] = None,
) -> None:
    """Run the service. SDP_TOKEN is the administrator's token; without it, one is made at first start."""
    from service.storage.folder import exclusive, make_private

    _run_as_daemon()
    make_private(data_dir)
    with exclusive(data_dir):
        from service import server
        from worker.cluster import embedded, preload
        from worker.nodes import configure

        cluster: AbstractContextManager[Cluster]
        if scheduler:
            cluster = nullcontext(_cluster_at(scheduler, certs))
        else:
            cluster = embedded(workers, worker_memory_gib, logging.ERROR)
        configure(logging.ERROR)
        preload()
        limits = Limits(max_queued, max_disk_gib, max_body_mib, max_run_hours, retention_days)
        server.serve(host, port, data_dir, cluster, limits)


def scheduler(host: Host = LOOPBACK, port: Port = 8786, certs: Certs = None) -> None:
    """Run the scheduler of a lab cluster, over mutual TLS."""
    credentials = _credentials(certs)
    _run_as_daemon()
    from worker.nodes import run_scheduler

    log.info("scheduler at tls://%s:%d", host, port)
    try:
        run_scheduler(host, port, credentials, logging.WARNING)
    except RuntimeError as error:
        raise SetupError(f"cannot listen on {host}:{port}: {error.__cause__ or error}") from None


def worker(
    address: Annotated[
        str, typer.Argument(envvar="SDP_SCHEDULER", help="The scheduler's, as tls://HOST:PORT.")
    ],
    workers: Annotated[int | None, workers(1)] = None,
    worker_memory_gib: WorkerMemory = WORKER_MEMORY_GIB,
    certs: Certs = None,
) -> None:
    """Run workers for a scheduler. They wait for it, and join it again after it restarts."""
    _run_as_daemon()
    from worker.cluster import preload, workers_for
    from worker.processes import supervise

    cluster = _cluster_at(address, certs)
    preload()
    log.info("workers for %s", cluster.address)
    supervise(workers_for(cluster, workers, worker_memory_gib, logging.WARNING))


def certs(
    folder: Annotated[Path, typer.Argument(metavar="DIR", envvar="SDP_CERTS", file_okay=False)],
) -> None:
    """Make the certificate that a lab cluster's parts share, unless it is there."""
    from service.storage.folder import make_private, replacing
    from worker.tls import FILE, Credentials

    make_private(folder)
    if not (folder / FILE).exists():
        with replacing(folder / FILE) as file:
            file.write("".join(Credentials.new()).encode())
    say(f"The certificate is {folder / FILE}. Whoever has it can run code on the cluster.")


@token.command("create")
def create_token(name: Name, data_dir: DataDir = DATA_DIR) -> None:
    """Print a new token. It cannot be shown again."""
    with _tokens(data_dir) as tokens:
        print(tokens.create(name))


@token.command("list")
def list_tokens(data_dir: DataDir = DATA_DIR) -> None:
    """List who has a token, and since when."""
    with _tokens(data_dir) as tokens:
        for name, made in tokens.holders().items():
            print(f"{name}\t{made}")


@token.command("revoke")
def revoke_token(name: Name, data_dir: DataDir = DATA_DIR) -> None:
    """End a person's access. Their jobs are kept."""
    with _tokens(data_dir) as tokens:
        tokens.revoke(name)


@contextmanager
def _tokens(folder: Path) -> Iterator["Tokens"]:
    from service.storage.database import Database
    from service.storage.folder import make_private
    from service.storage.tokens import Tokens

    make_private(folder)
    with closing(Database(folder)) as database:
        yield Tokens(database)


def _run_as_daemon() -> None:
    """Log to stderr, keep new files private, and take SIGTERM and Ctrl-C as a request to stop cleanly."""

    os.umask(0o077)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))


def _credentials(folder: Path | None) -> "Credentials":
    from worker.tls import Credentials

    remedy = "Make one with `sdp certs DIR`, and give that folder to each part with --certs or SDP_CERTS."
    if folder is None:
        raise SetupError(f"a lab cluster runs over mutual TLS, and needs a certificate. {remedy}")
    try:
        return Credentials.read(folder)
    except OSError as error:
        raise SetupError(f"cannot read {error.filename}: {error.strerror}. {remedy}") from None
    except ValueError:
        raise SetupError(f"the certificate in {folder} is damaged. {remedy}") from None


def _cluster_at(address: str, certs: Path | None) -> "Cluster":
    from worker.cluster import Cluster

    scheme, _, place = address.rpartition("://")
    if scheme not in ("", "tls") or not place.rpartition(":")[2].isdecimal():
        raise SetupError(f"{address} is not a scheduler's address; write tls://HOST:PORT.")
    return Cluster(f"tls://{place}", _credentials(certs))
