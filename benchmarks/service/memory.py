"""Whether anything grows with the number of jobs."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.service import Row
from benchmarks.service.jobs import TINY, finish
from tests.serving import Service, serving

WARM_UP, JOBS = 500, 5_000


def measure() -> Iterator[Row]:
    with serving(workers=2) as service:
        workers = service.workers()
        scheduler = [child for child in workers[0].parent().children() if child not in workers]
        parts = {
            "service": [psutil.Process(service.process.pid)],
            "scheduler": scheduler,
            "a worker": workers,
        }
        before = _after(service, range(WARM_UP), parts)
        after = _after(service, range(WARM_UP, JOBS), parts)
    sizes = ", ".join(f"{name} {before[name]:.0f} to {after[name]:.0f} MiB" for name in parts)
    yield f"memory from job {WARM_UP} to job {JOBS:,}", sizes, "flat"


def _after(service: Service, seeds: range, parts: dict[str, list[psutil.Process]]) -> dict[str, float]:
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda seed: finish(service.http, TINY | {"seed": seed}), seeds))
    return {name: max(process.memory_info().rss for process in part) / 2**20 for name, part in parts.items()}
