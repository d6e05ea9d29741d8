"""A container's health check: `python -m worker.health` succeeds if the scheduler accepts our certificate."""

import os
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from worker.tls import FILE

TIMEOUT_SECONDS = 5


def reach(address: str, certs: Path) -> None:
    context = ssl.create_default_context(cafile=certs / FILE)
    context.load_cert_chain(certs / FILE)
    context.check_hostname = False
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    place = urlsplit(address)
    with (
        socket.create_connection((place.hostname, place.port or 0), TIMEOUT_SECONDS) as plain,
        context.wrap_socket(plain) as connection,
    ):
        if not connection.recv(1):  # a scheduler speaks first
            raise ConnectionResetError(address)


if __name__ == "__main__":
    reach(os.environ["SDP_SCHEDULER"], Path(os.environ["SDP_CERTS"]))
