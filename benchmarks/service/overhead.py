"""What the command, REST and Dask add to the library's time."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import sdpcore
from benchmarks.service import Row
from benchmarks.service.jobs import TINY, finish, lasting, seconds
from tests.serving import SDP, serving

LONG_SECONDS, REPEATS = 5, 3


def measure() -> Iterator[Row]:
    long, warm_up = lasting(LONG_SECONDS), lasting(1)
    with serving(workers=1) as one, serving(workers=2) as two:
        for service in (one, two):
            finish(service.http, warm_up)
        # In turns, so that a slow spell of the machine falls on all three.
        times = [
            (seconds(sdpcore.run, long), seconds(finish, one.http, long), seconds(finish, two.http, long))
            for _ in range(REPEATS)
        ]
        tiny = median(seconds(finish, two.http, TINY) for _ in range(40))
    library, by_one, by_two = map(median, zip(*times, strict=True))
    yield (
        "a long job by REST on one worker, against the library",
        f"{by_one / library - 1:+.1%} ({by_one:.2f} s against {library:.2f} s)",
        "at most 10% slower; goal 3%",
    )
    yield "two workers against one", f"{by_one / by_two:.2f}x", "1.8x; goal 1.95x"
    yield "a tiny job by REST", f"{1000 * tiny:.0f} ms", "under 200 ms; goal 50 ms"
    with tempfile.TemporaryDirectory() as folder:
        good, bad = Path(folder, "good.json"), Path(folder, "bad.json")
        good.write_text(json.dumps(TINY))
        bad.write_text(json.dumps(TINY | {"sites": {"grid": [10**12]}}))
        yield "a tiny job by `sdp run`", _command([*SDP, "run", str(good)]), "under 3 s; goal 1.5 s"
        yield "bad input to `sdp run`", _command([*SDP, "run", str(bad)], status=2), "under 1 s"
    yield "`sdp --help`", _command([*SDP, "--help"]), "under 0.5 s"
    yield "`import sdpcore`", _command([sys.executable, "-c", "import sdpcore"]), "under 0.5 s"


def _command(words: list[str], status: int = 0) -> str:
    def run() -> None:
        assert subprocess.run(words, capture_output=True).returncode == status

    return f"{median(seconds(run) for _ in range(REPEATS)):.2f} s"
