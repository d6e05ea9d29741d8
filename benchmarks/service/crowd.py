"""Status calls on a service that is full of jobs, and busy."""

import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from statistics import quantiles

from benchmarks.service import Row
from benchmarks.service.jobs import ENDLESS, TINY, finish
from service.storage.database import Database
from service.storage.jobs import Record
from tests.serving import Service, serving

STORED, QUEUED, CLIENTS, SECONDS = 100_000, 1_000, 20, 10


def measure() -> Iterator[Row]:
    with serving(workers=2) as service:
        finish(service.http, TINY)
        stored = _copy_the_job(service, STORED)
        unfinished = [service.http.post("/v1/jobs", json=ENDLESS).json()["id"] for _ in range(QUEUED + 4)]
        assert service.http.get("/v1/cluster").json()["queue"] == {"queued": QUEUED, "running": 4}
        groups = stored, unfinished[4:], unfinished[:4]
        with ThreadPoolExecutor(CLIENTS) as threads:
            calls = [threads.submit(_ask, service, groups, random.Random(seed)) for seed in range(CLIENTS)]
            times = [taken for call in calls for taken in call.result()]
    cuts = quantiles(times, n=100)
    yield (
        f"status calls from {CLIENTS} clients; {STORED:,} jobs stored, {QUEUED:,} queued, workers busy",
        f"p99 {1000 * cuts[98]:.0f} ms at {len(times) / SECONDS:,.0f} calls a second",
        "p99 under 100 ms",
    )


def _copy_the_job(service: Service, count: int) -> list[str]:
    names = [f"{number:016x}" for number in range(count)]
    columns = ", ".join(Record._fields[2:])
    with closing(Database(service.data_dir)) as database, database.transaction() as connection:
        (original,) = connection.execute("SELECT id FROM jobs").fetchone()
        pairs = [(name, original) for name in names]
        connection.executemany(
            f"INSERT INTO jobs (id, {columns}) SELECT ?, {columns} FROM jobs WHERE id = ?", pairs
        )
        connection.executemany(
            "INSERT INTO documents SELECT ?, name, body FROM documents WHERE job = ?", pairs
        )
    return names


def _ask(service: Service, groups: tuple[list[str], ...], rng: random.Random) -> list[float]:
    """Without a pause, for ended, queued and running jobs alike. A light client, as it shares the cores."""
    times, end = [], time.perf_counter() + SECONDS
    with closing(HTTPConnection("127.0.0.1", service.port)) as connection:
        while (started := time.perf_counter()) < end:
            path = f"/v1/jobs/{rng.choice(rng.choice(groups))}"
            connection.request("GET", path, headers={"Authorization": f"Bearer {service.token}"})
            response = connection.getresponse()
            assert response.read() and response.status == 200  # noqa: PT018
            times.append(time.perf_counter() - started)
    return times
