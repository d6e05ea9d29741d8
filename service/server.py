"""Putting the service together, and taking it apart again."""

import logging
import os
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path

import uvicorn

from service.api.app import create_app
from service.dispatch.dispatcher import Dispatcher
from service.errors import SetupError
from service.settings import Limits
from service.storage.database import Database
from service.storage.jobs import JobStore
from service.storage.tokens import Tokens, administrator_token_file
from worker.cluster import Cluster
from worker.pool import Pool

log = logging.getLogger("sdp")

GRACE_SECONDS = 5


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: Callable[[], None]) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping()  # first, or uvicorn would wait for long polls and event streams
        await super().shutdown(sockets)


def serve(
    host: str, port: int, folder: Path, cluster: AbstractContextManager[Cluster], limits: Limits
) -> None:
    """Until SIGTERM or Ctrl-C. The caller holds the folder."""
    with cluster as joined, closing(Database(folder)) as database, _listen(host, port) as listener:
        dispatcher = Dispatcher(JobStore(database), Pool(joined), limits)
        app = create_app(dispatcher, Tokens(database, _administrator_token(folder)))
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="warning",
            access_log=False,  # it would record a token that somebody put in a URL by mistake
            timeout_graceful_shutdown=GRACE_SECONDS,
            timeout_keep_alive=75,
        )
        log.info("serving at http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        _Server(config, dispatcher.stop).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise SetupError(
            f"cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms
    return listener


def _administrator_token(folder: Path) -> str:
    if given := os.environ.get("SDP_TOKEN", "").strip():
        return given
    path = administrator_token_file(folder)
    token = path.read_text().strip()
    log.info("the administrator's token is in %s", path.resolve())
    if sys.stdout.isatty():
        print(f"export SDP_TOKEN={token}")
    return token
