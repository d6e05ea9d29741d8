"""What the command, REST and Dask add to the library's time."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import sdpcore
from benchmarks.service import Row
from benchmarks.service.jobs import TINY, finish, lasting, seconds
from tests.serving import SDP, Service, serving

JOB_SECONDS, REPEATS = (5, 20), 5


def measure() -> Iterator[Row]:
    with serving(workers=1) as one, serving(workers=2) as two:
        for service in (one, two):
            finish(service.http, lasting(1))
        for length in JOB_SECONDS:
            yield from _scaling(length, one, two)
        tiny = median(seconds(finish, two.http, TINY) for _ in range(40))
    yield "a tiny job by REST", f"{1000 * tiny:.0f} ms", "under 200 ms; goal 50 ms"
    with tempfile.TemporaryDirectory() as folder:
        good, bad = Path(folder, "good.json"), Path(folder, "bad.json")
        good.write_text(json.dumps(TINY))
        bad.write_text(json.dumps(TINY | {"sites": {"grid": [10**12]}}))
        yield "a tiny job by `sdp run`", _command([*SDP, "run", str(good)]), "under 3 s; goal 1.5 s"
        yield "bad input to `sdp run`", _command([*SDP, "run", str(bad)], status=2), "under 1 s"
    yield "`sdp --help`", _command([*SDP, "--help"]), "under 0.5 s"
    yield "`import sdpcore`", _command([sys.executable, "-c", "import sdpcore"]), "under 0.5 s"


def _scaling(length: int, one: Service, two: Service) -> Iterator[Row]:
    job = lasting(length)
    before = _chunk_seconds(one)
    # In turns, so that a slow spell of the machine falls on all three.
    times = [
        (seconds(sdpcore.run, job), seconds(finish, one.http, job), seconds(finish, two.http, job))
        for _ in range(REPEATS)
    ]
    slower = sorted(by_one / library - 1 for library, by_one, _ in times)
    faster = sorted(by_one / by_two for _, by_one, by_two in times)
    yield (
        f"a {length} s job by REST on one worker, against the library",
        f"{median(slower):+.0%} ({slower[0]:+.0%} to {slower[-1]:+.0%})",
        "at most 10% slower; goal 3%",
    )
    busy = (_chunk_seconds(one) - before) / sum(by_one for _, by_one, _ in times)
    yield "the share of that time in which the worker ran chunks", f"{busy:.1%}", ""
    yield (
        f"a {length} s job on two workers against one",
        f"{median(faster):.2f}x ({faster[0]:.2f} to {faster[-1]:.2f})",
        "1.8x; goal 1.95x",
    )


def _chunk_seconds(service: Service) -> float:
    return float(re.findall(r"\nsdp_worker_seconds_total (\S+)", service.http.get("/metrics").text)[0])


def _command(words: list[str], status: int = 0) -> str:
    def run() -> None:
        assert subprocess.run(words, capture_output=True).returncode == status

    return f"{median(seconds(run) for _ in range(REPEATS)):.2f} s"
