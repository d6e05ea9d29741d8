"""`sdpcore.Client`, and the commands that use it."""

import json
import socket
import subprocess
import sys

import httpx2
import numpy as np
import pytest

import sdpcore
from tests.service.support import BAD_IN_A_CHUNK, ENDLESS, TINY, WITH_ARRAYS, library_bytes, saved, sdp
from tests.serving import eventually


@pytest.fixture
def client(service, token):
    with sdpcore.Client(service.url, token) as client:
        yield client


def test_typed_requests_and_arrays_go_in_and_arrays_come_back(service, monkeypatch):
    monkeypatch.setenv("SDP_URL", service.url)
    monkeypatch.setenv("SDP_TOKEN", service.token)
    request = sdpcore.Sample(**WITH_ARRAYS | {"sites": {"points": np.linspace(0, 1, 5)[:, None]}})
    with sdpcore.Client() as client:
        result = client.job(client.submit(request).id).result(timeout=120)
    expected = sdpcore.run(request)
    assert result == expected
    assert np.array_equal(result.arrays["atoms"], expected.arrays["atoms"])


def test_a_job_outlasts_a_timeout_and_can_be_cancelled_refined_and_deleted(client):
    job = client.submit(ENDLESS)
    with pytest.raises(TimeoutError):
        job.result(timeout=0.05)
    eventually(lambda: job.status()["result"])
    assert job.cancel()["state"] == "cancelled"
    with pytest.raises(sdpcore.JobError, match="cancelled") as raised:
        job.result()
    assert raised.value.result.estimate("tail").value > 0
    assert job.refine(samples=500).result().model_dump_json() == library_bytes(ENDLESS | {"samples": 500})
    job.delete()
    assert len(client.jobs()) == 1


def test_map_waits_out_a_full_queue_and_leaves_failures_in_their_places(client, monkeypatch):
    blockers = [client.submit(ENDLESS) for _ in range(5)]
    with pytest.raises(sdpcore.ServiceError, match="unfinished jobs"):
        client.submit(TINY)
    monkeypatch.setattr("sdpcore.client.time.sleep", lambda _: [job.cancel() for job in blockers])
    first, bad, failed, last = client.map([TINY, TINY | {"levels": [-1]}, BAD_IN_A_CHUNK, TINY | {"seed": 9}])
    assert (first.request["seed"], last.request["seed"]) == (1, 9)
    assert isinstance(bad, sdpcore.RequestError)
    assert isinstance(failed, sdpcore.RequestError)
    monkeypatch.setattr("sdpcore.client.PAGE", 3)
    assert len({job["id"] for job in client.jobs()}) == 8


def test_an_answer_lost_on_its_way_doubles_no_job(client, monkeypatch):

    real, lost = client._http.request, []

    def forgetful(*args, **options):
        response = real(*args, **options)
        if not lost:
            lost.append(response.json()["id"])
            raise httpx2.ReadError("reset")
        return response

    monkeypatch.setattr(client._http, "request", forgetful)
    assert [client.submit(TINY | {"seed": None}).id] == lost == [job["id"] for job in client.jobs()]


def test_a_wrong_token_or_address_is_said_plainly(service):
    with (
        sdpcore.Client(service.url, "wrong") as client,
        pytest.raises(sdpcore.ServiceError, match="wrong or revoked"),
    ):
        client.map([TINY])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with sdpcore.Client(url, "any", patience=0) as client, pytest.raises(sdpcore.ServiceError, match=url):
            client.jobs()


def test_submit_jobs_show_and_cancel(service, token, tmp_path):
    env, label = service.env | {"SDP_TOKEN": token}, "[red]x\x1b[2J"
    (job,) = sdp("submit", saved(tmp_path, ENDLESS | {"label": label}), env=env).stdout.split()
    eventually(lambda: service.http.get(f"/v1/jobs/{job}").json()["result"])
    assert "cancelled" in sdp("cancel", job, env=env).stdout
    shown, listed = sdp("show", job, env=env), sdp("jobs", env=env)
    assert "tail" in shown.stdout
    for done in (shown, listed):
        assert done.returncode == 0
        assert job in done.stdout
        assert "[red]x" in done.stdout
        assert "\x1b" not in done.stdout
    assert json.loads(sdp("show", job, "--json", env=env).stdout)["label"] == label
    assert sdp("show", "nothing", env=env).returncode == 2


def test_submit_and_wait_is_like_run(service, tmp_path):
    done = sdp("submit", saved(tmp_path, TINY), "--wait", env=service.env | {"SDP_JSON": "1"})
    assert (done.returncode, done.stdout) == (0, library_bytes(TINY) + "\n")
    assert sdp("submit", saved(tmp_path, BAD_IN_A_CHUNK), "--wait", env=service.env).returncode == 2


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("import service.cli", "numpy pydantic fastapi dask httpx2"),
        ("from sdpcore import Client, run", "scipy numba pandas matplotlib fastapi dask distributed"),
    ],
)
def test_nothing_heavy_is_imported_before_it_is_needed(code, heavy):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not set(heavy.split()) & set(loaded.split())
