"""Who can reach what."""

import asyncio
import ssl

import psutil
import pytest
from distributed import Client, Security

from tests.service.support import TINY, ended, sdp, submit
from worker.tls import Credentials

OPEN = ("/healthz", "/readyz", "/docs", "/openapi.json", "/")


def listening(service):
    processes = [psutil.Process(service.process.pid), *service.children()]
    sockets = (socket for process in processes for socket in process.net_connections("inet"))
    return [socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN or not socket.raddr]


def test_every_call_with_data_needs_a_token(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    calls = [(method, path) for path in paths for method in paths[path] if path not in OPEN]
    assert len(calls) == 13
    with service.http_for("wrong") as stranger:
        for header in ("Bearer wrong", "Bearer", f"Basic {service.token}", ""):
            for method, path in calls:
                response = stranger.request(method, path, headers={"Authorization": header})
                assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert [stranger.get(path).status_code for path in OPEN] == [200] * len(OPEN)


def test_a_person_reaches_only_their_own_jobs_and_the_administrator_all(service, http):
    job = ended(http, path := submit(http, TINY)).json()
    with service.http_for(service.token_for("somebody else")) as other:
        assert other.get("/v1/jobs").json()["jobs"] == []
        for tail in ("", "/events", "/estimates.csv", "/arrays.npz", "/plot.png", "/plot.svg"):
            assert other.get(path + tail).status_code == 404
        for tail in ("/cancel", "/refine"):
            assert other.post(path + tail, json={}).status_code == 404
        assert other.delete(path).status_code == 404
        assert job["owner"] not in other.get("/metrics").text + other.get("/v1/cluster").text
    assert service.http.get("/v1/jobs").json()["jobs"][0]["id"] == job["id"]
    assert service.http.delete(path).status_code == 204


def test_tokens_are_made_and_revoked_while_the_service_runs_and_are_written_nowhere(service):
    (token,) = sdp("token", "create", "ada", env=service.env).stdout.splitlines()
    assert sdp("token", "create", "ada", env=service.env).returncode == 2
    assert sdp("token", "create", "admin", env=service.env).returncode == 2
    listed = sdp("token", "list", env=service.env).stdout
    assert "ada\t" in listed
    with service.http_for(token) as http:
        job = ended(http, submit(http, TINY)).json()
        http.get("/v1/jobs", params={"token": token})
        assert sdp("token", "revoke", "ada", env=service.env).returncode == 0
        assert http.get("/v1/jobs").status_code == 401
    assert job["owner"] == "ada"
    assert job["id"] in service.log.read_text()
    kept = [service.data_dir, *service.data_dir.rglob("*")]
    assert not [path for path in kept if path.stat().st_mode & 0o077]
    written = b"".join(path.read_bytes() for path in (service.log, *kept) if path.is_file()) + listed.encode()
    assert token.encode() not in written
    assert service.token.encode() not in written


def test_only_the_api_the_scheduler_and_the_workers_listen_and_only_on_loopback(service):
    addresses = listening(service)
    assert {address.ip for address in addresses} == {"127.0.0.1"}
    assert len(addresses) == 4


async def greeting(port, context):
    """Dask speaks first to whoever it lets in."""
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=context)
        try:
            return await reader.read(1)
        finally:
            writer.transport.abort()
    except OSError:
        return b""


def test_dask_refuses_whoever_lacks_our_certificate(service):
    ports = [address.port for address in listening(service) if address.port != service.port]
    anonymous = ssl.create_default_context()
    other = Credentials.new().security().get_connection_args("client")["ssl_context"]
    for context in (anonymous, other):
        # They trust any server, so that the refusal is the server's.
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        assert [asyncio.run(greeting(port, context)) for port in ports] == [b""] * 3
    for port in ports:
        for scheme, security in (("tcp", Security()), ("tls", Credentials.new().security())):
            with pytest.raises(OSError):  # noqa: PT011
                Client(f"{scheme}://127.0.0.1:{port}", security=security, timeout=0.2, set_as_default=False)


def test_a_second_service_on_the_folder_is_refused(service):
    second = sdp("serve", "--port", 0, env=service.env)
    assert second.returncode == 2
    assert "another service" in second.stderr
    assert service.http.get("/readyz").is_success
