"""A lab cluster under fire: people submit jobs while its parts are killed at random.

`python -m tests.service.faults JOBS ROUNDS [SCHEDULER_HOST WORKERS_NAMESPACE]` runs it alone.
"""

import random
import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

import sdpcore
from tests.service.support import ENDLESS, PROCESS, TO_TOLERANCE, WITH_ARRAYS, sdp
from tests.serving import PATIENCE, SDP, Daemon, Service, environment, eventually

OWNERS = ("first", "second", "third")
VICTIMS = ("worker", "scheduler", "service", "all")
REQUESTS = (
    ENDLESS | {"samples": 1_000_000},
    TO_TOLERANCE | {"rtol": 0.001, "sweep": {"process.alpha": [3, 5]}},
    {"kind": "mean_field", "sites": {"grid": [300]}, "process": PROCESS, "samples": 200_000},
    WITH_ARRAYS,
)


def free_port(host):
    with socket.create_server((host, 0)) as probe:
        return probe.getsockname()[1]


class Lab:
    def __init__(self, folder, host, namespace):
        sdp("certs", folder / "certs", check=True)
        port, env = free_port(host), environment(SDP_CERTS=str(folder / "certs"))
        address = f"tls://{host}:{port}"
        elsewhere = ["ip", "netns", "exec", namespace] if namespace else []
        self.scheduler = Daemon(
            [*SDP, "scheduler", "--host", host, "--port", port], folder / "scheduler.log", env
        )
        self.workers = Daemon(
            [*elsewhere, *SDP, "worker", address, "--workers", 2], folder / "workers.log", env
        )
        self.service = Service(folder, scheduler=address, certs=folder / "certs")
        self.parts = self.scheduler, self.workers, self.service

    def unfinished(self):
        return sum(self.service.http.get("/v1/cluster").json()["queue"].values())

    def strike(self, victim, rng):
        if victim == "worker":
            with suppress(psutil.NoSuchProcess):
                rng.choice(eventually(self.workers.children)).kill()
            return
        parts = self.parts if victim == "all" else [getattr(self, victim)]
        for part in parts:
            part.kill()
        for part in parts:
            part.start()
        eventually(lambda: self.service.http.get("/readyz").is_success)


def under_fire(folder, jobs, rounds, host="127.0.0.1", namespace=None, seed=1):
    """Every job must end once, with the library's bytes. Returns the kills that met unfinished jobs."""
    rng, lab = random.Random(seed), Lab(folder, host, namespace)
    requests = [
        REQUESTS[number % len(REQUESTS)] | {"seed": number, "label": str(number)} for number in range(jobs)
    ]
    victims = rng.sample(VICTIMS * (rounds // len(VICTIMS)), rounds)
    with ThreadPoolExecutor(jobs) as threads, ExitStack() as running:
        for part in lab.parts:
            running.callback(part.stop)
            part.start()
        tokens = [lab.service.token_for(name) for name in OWNERS]

        def run(number, delay):
            time.sleep(delay)
            with sdpcore.Client(lab.service.url, tokens[number % len(OWNERS)], patience=PATIENCE) as client:
                return client.run(requests[number], timeout=10 * PATIENCE)

        results, hits = {}, 0
        for turn, victim in enumerate(victims):
            # The first of a round is there to be hit. The others may arrive while the service is down.
            for place, number in enumerate(range(turn, jobs, rounds)):
                results[number] = threads.submit(run, number, place and rng.uniform(0, 2))
            eventually(lambda turn=turn: lab.unfinished() or results[turn].done())
            time.sleep(rng.uniform(0, 0.4 * jobs / rounds))
            hits += lab.unfinished() > 0
            lab.strike(victim, rng)
        for number, request in enumerate(requests):
            expected, result = sdpcore.run(request), results[number].result()
            assert result.model_dump_json() == expected.model_dump_json()
            assert [array.tobytes() for array in result.arrays.values()] == [
                array.tobytes() for array in expected.arrays.values()
            ]
        listed = lab.service.http.get("/v1/jobs").json()["jobs"]
    assert sorted((int(job["label"]), job["owner"], job["state"]) for job in listed) == [
        (number, OWNERS[number % len(OWNERS)], "succeeded") for number in range(jobs)
    ]
    return hits


if __name__ == "__main__":
    jobs, rounds, *network = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        hits = under_fire(Path(scratch), int(jobs), int(rounds), *network)
    print(f"{jobs} jobs gave the library's bytes; {hits} of {rounds} kills met unfinished jobs")
    sys.exit(hits == 0)
