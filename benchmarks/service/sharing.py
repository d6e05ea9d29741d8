"""How long one person waits for another's work."""

import time
from collections.abc import Iterator

import psutil

from benchmarks.service import Row
from benchmarks.service.jobs import ENDLESS, finish, lasting, seconds
from tests.serving import eventually, serving

LOOK_SECONDS = 0.1


def measure() -> Iterator[Row]:
    short = lasting(1)
    with serving(workers=2) as service:
        busy, other = (service.http_for(service.token_for(name)) for name in ("busy", "other"))
        paths = [
            busy.post("/v1/jobs", json=ENDLESS | {"seed": seed}).headers["Location"] for seed in range(20)
        ]
        time.sleep(10)  # until their chunks have grown to full length
        waits = [seconds(finish, other, short) for _ in range(3)]
        yield (
            "a one-second job behind 20 long ones of another owner, worst of 3",
            f"{max(waits):.1f} s",
            "5 s",
        )
        for path in paths[:0:-1]:
            busy.post(f"{path}/cancel")
        time.sleep(2)
        workers = service.workers()

        def cancel() -> None:
            busy.post(f"{paths[0]}/cancel")
            eventually(lambda: _idle(workers))

        assert not _idle(workers)
        yield "from a cancel to idle workers, 1,024 sites", f"{seconds(cancel):.1f} s", "2 s"


def _idle(workers: list[psutil.Process]) -> bool:
    before = sum(sum(worker.cpu_times()[:2]) for worker in workers)
    time.sleep(LOOK_SECONDS)
    return sum(sum(worker.cpu_times()[:2]) for worker in workers) - before < LOOK_SECONDS / 4
