"""Time each race through the library, REST and the command, and then its baselines."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import sdpcore
from benchmarks.speed import Race
from sdpcore.arrays import Json
from sdpcore.engine.tasks import one_thread
from tests.serving import serving

T = TypeVar("T")
REPEATED_BELOW = 1.5  # seconds


def races(kinds: list[str]) -> Iterator[Race]:
    for kind in kinds:
        if find_spec(name := f"benchmarks.speed.{kind}"):
            yield from import_module(name).RACES


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    outcome = work()
    return time.perf_counter() - start, outcome


def forget() -> None:
    """Empty every cache, so that set-up is timed. Imports and compiled code stay."""
    import_module("sdpcore.fields.cache").clear()
    for name, module in list(sys.modules.items()):
        if name.startswith("sdpcore."):
            for value in vars(module).values():
                if hasattr(value, "cache_clear") and value.__name__ not in ("_blas", "versions"):
                    value.cache_clear()


def by_library(request: Json) -> tuple[float, sdpcore.Result]:
    """The median of three seeds where it is quick, after one run that pays for imports."""

    def once(seed: int) -> tuple[float, sdpcore.Result]:
        forget()
        return timed(partial(sdpcore.run, request | {"seed": seed}))

    first = once(1)
    if first[0] > 4 * REPEATED_BELOW:
        return first
    runs = [once(1)]
    runs += [once(seed) for seed in (2, 3) if runs[0][0] < REPEATED_BELOW]
    return statistics.median(seconds for seconds, _ in runs), runs[0][1]


def by_command(request: Json) -> tuple[float, float]:
    """Seconds from start to exit on one worker, and the largest process's peak memory in MiB."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "request.json")
        path.write_text(json.dumps(request))
        command = [str(Path(sys.executable).with_name("sdp")), "run", str(path), "--workers", "1", "--json"]
        # A parent of its own, since the peak is kept over all the children that a process has ever had.
        done = subprocess.run([sys.executable, "-c", _WATCH, *command], capture_output=True, check=True)
    seconds, kibibytes = map(float, done.stdout.split())
    return seconds, kibibytes / 1024


_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
assert subprocess.run(sys.argv[1:], capture_output=True).returncode in (0, 3)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def report(kinds: list[str], match: str) -> None:
    """Print a Markdown table for each kind."""
    with serving(workers=1) as service, sdpcore.Client(service.url, service.token) as client, one_thread():
        for kind in kinds:
            print(f"\n### `{kind}`\n\n| work | library | REST | command | MiB | baseline | ratio | target |")
            print("|---" * 8 + "|")
            for race in races([kind]):
                if match not in race.title:
                    continue
                seconds, result = by_library(race.request)
                rest, _ = timed(partial(client.run, result.request))
                command, memory = by_command(result.request)
                others = {name: baseline(result) for name, baseline in race.baselines.items()}
                cells = [
                    race.title + ("" if result.converged else " (not converged)"),
                    *map(_seconds, (seconds, rest, command)),
                    f"{memory:.0f}",
                    "<br>".join(f"{name}: {_seconds(other)}" for name, other in others.items()),
                    "<br>".join(f"{_round(other / seconds)}x" for other in others.values()),
                    race.target,
                ]
                print(f"| {' | '.join(cells)} |", flush=True)


def _round(value: float) -> str:
    return f"{value:.1e}" if value >= 1e6 else f"{float(f'{value:.2g}'):,g}"


def _seconds(value: float) -> str:
    return f"{_round(value)} s"
