"""Crashes, restarts and a full disk, with real processes."""

import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import psutil
import pytest

from tests.service.support import (
    ENDLESS,
    PROCESS,
    TINY,
    ended,
    library_bytes,
    result_bytes,
    submit,
    under_way,
)
from tests.serving import PATIENCE, alive, eventually, serving


def stored(service, query):
    with closing(sqlite3.connect(service.data_dir / "sdp.sqlite")) as connection:
        return connection.execute(query).fetchone()[0]


def test_a_killed_service_leaves_no_child_and_its_job_waits_at_its_checkpoint_for_workers():
    with serving() as service:
        path = submit(service.http, ENDLESS)
        reached = eventually(lambda: stored(service, "SELECT samples FROM jobs"))
        children = service.children()
        service.kill()
        eventually(lambda: not any(map(alive, children)))

        service.command.append("--workers=0")
        del service.env["SDP_TOKEN"]
        service.start(ready=False)
        token = (service.data_dir / "admin.token").read_text().strip()
        assert str(service.data_dir / "admin.token") in service.log.read_text()
        assert token not in service.log.read_text()
        http = service.http_for(token)
        job = http.get(path).json()
        assert job["result"]["samples"] == job["progress"]["samples"] >= reached
        assert "no workers" in job["waiting"]
        assert http.get("/readyz").status_code == 503
        assert http.post(f"{path}/cancel").json()["result"] == job["result"]


def test_sigterm_saves_jobs_answers_those_who_wait_and_leaves_no_child():
    with serving() as service, ThreadPoolExecutor() as threads:
        path = submit(service.http, ENDLESS)
        with service.http.stream("GET", f"{path}/events") as events:
            reached = under_way(service.http, path)["progress"]["samples"]
            rest, children = threads.submit(events.read), service.children()
            service.process.terminate()
            assert service.process.wait(PATIENCE) == 0
            assert b"event: end" not in rest.result()
        assert len(children) == 3
        assert not any(map(alive, children))
        assert stored(service, "SELECT samples FROM jobs WHERE state = 'running'") >= reached
        assert "Traceback" not in service.log.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")
def test_a_disk_that_takes_no_more_refuses_jobs_and_harms_none():
    request = ENDLESS | {"samples": 10**6}
    with serving() as service:
        http, process = service.http, psutil.Process(service.process.pid)
        (worker,) = service.workers()
        worker.suspend()
        path = submit(http, request)
        eventually(lambda: http.get(path).json()["started_at"])
        limits = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
        worker.resume()
        refusal = http.post("/v1/jobs", json=TINY)
        assert refusal.status_code == 507
        assert "disk" in refusal.json()["detail"]
        assert "disk" in eventually(lambda: http.get(path).json()["waiting"])
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
        assert result_bytes(ended(http, path)) == library_bytes(request)
        assert stored(service, "PRAGMA integrity_check") == "ok"
        assert stored(service, "SELECT count(*) FROM jobs") == 1


@pytest.mark.long
def test_an_embedded_cluster_comes_back_whichever_of_its_processes_is_killed():
    request = ENDLESS | {"samples": 5 * 10**6}
    with serving() as service:
        for victim in range(3):
            under_way(service.http, path := submit(service.http, request))
            (worker,) = eventually(service.workers)
            (scheduler,) = set(worker.parent().children()) - {worker}
            (worker, scheduler, worker.parent())[victim].kill()
            assert result_bytes(ended(service.http, path)) == library_bytes(request)


@pytest.mark.long
def test_a_job_past_the_workers_memory_fails_alone():
    points = np.random.default_rng(1).random((5000, 2)).tolist()
    greedy = {"kind": "mean_field", "sites": {"points": points}, "process": PROCESS}
    modest = ENDLESS | {"samples": 10**6}
    with serving(worker_memory_gib=0.3) as service:
        paths = [submit(service.http, request) for request in (greedy, modest)]
        failed, survivor = (ended(service.http, path) for path in paths)
    assert "memory limit" in failed.json()["error"]
    assert result_bytes(survivor) == library_bytes(modest)
