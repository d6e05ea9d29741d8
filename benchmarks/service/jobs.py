"""The jobs that the service is timed on."""

import time
from collections.abc import Callable
from typing import Any

import sdpcore
from sdpcore.arrays import Json

TRUNCATION = {
    "kind": "truncation",
    "sites": {"grid": [256]},
    "process": {"alpha": 5, "kernel": {"family": "matern", "nu": 1.5, "lengthscale": 0.2}},
    "levels": [10],
    "thresholds": [0.1],
    "seed": 1,
}
TINY = TRUNCATION | {"sites": {"grid": [16]}, "samples": 100}
ENDLESS = TRUNCATION | {"sites": {"grid": [1024]}, "samples": 10**12}


def seconds(work: Callable[..., Any], *args: Any) -> float:
    started = time.perf_counter()
    work(*args)
    return time.perf_counter() - started


def lasting(wanted: float) -> Json:
    """A request that takes the library about this many seconds here."""
    trial = TRUNCATION | {"samples": 200_000}
    taken = min(seconds(sdpcore.run, trial) for _ in range(2))
    return TRUNCATION | {"samples": round(200_000 * wanted / taken)}


def finish(http: Any, request: Json) -> None:
    job = http.post("/v1/jobs?wait=170", json=request).json()
    assert job["state"] == "succeeded", job
