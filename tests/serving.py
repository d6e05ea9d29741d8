"""A real `sdp serve` on a free loopback port, for tests and benchmarks."""

import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

from service.storage.database import Database
from service.storage.tokens import Tokens

SDP = [sys.executable, "-m", "service"]
PATIENCE = 180  # seconds; it is only ever used up by a test that is failing


def eventually(condition, seconds=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def environment(**variables):
    """Ours, without any service that it may point at."""
    return {name: value for name, value in os.environ.items() if not name.startswith("SDP_")} | variables


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Daemon:
    """A command that runs until it is stopped, and that can be started again."""

    def __init__(self, command, log, env=None):
        self.command, self.log, self.env = [str(part) for part in command], log, env or environment()
        self.process = None

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    def children(self):
        with suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def kill(self):
        """`kill -9` of the command alone: its children have to notice by themselves."""
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(PATIENCE)
            finally:
                self.kill()


class Service(Daemon):
    """Keyword arguments are options of `sdp serve`. A restart keeps the port and the data folder."""

    def __init__(self, folder, **options):
        self.data_dir, self.token, self.port = (
            folder / "data",
            secrets.token_urlsafe(),
            options.pop("port", 0),
        )
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        env = environment(SDP_TOKEN=self.token, SDP_DATA_DIR=str(self.data_dir))
        super().__init__([*SDP, "serve", *flags], folder / "service.log", env)

    def start(self, ready=True):
        seen = self.log.stat().st_size if self.log.exists() else 0
        self.env["SDP_PORT"] = str(self.port)
        super().start()

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(rb"serving at (\S+:(\d+))\n", self.log.read_bytes()[seen:])

        found = eventually(announced)
        self.url = self.env["SDP_URL"] = found[1].decode()
        self.port = int(found[2])
        self.http = self.http_for(self.token)
        eventually(lambda: self.http.get("/readyz" if ready else "/healthz").is_success)
        return self

    def http_for(self, token):
        return httpx2.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE
        )

    def token_for(self, name):
        with closing(Database(self.data_dir)) as database:
            return Tokens(database).create(name)

    def workers(self):
        """The processes of the workers that have joined; each one's name ends with its process ID."""
        named = {
            int(worker["name"].rpartition("-")[2])
            for worker in self.http.get("/v1/cluster").json()["workers"]
        }
        return [child for child in self.children() if child.pid in named and alive(child)]


@contextmanager
def serving(workers=1, **options):
    """A ready service with a new data folder: see its `url`, `token`, `http`, `env` and `token_for`."""
    with tempfile.TemporaryDirectory() as folder:
        service = Service(Path(folder), workers=workers, **options)
        try:
            service.start(ready=workers > 0)
            eventually(lambda: service.http.get("/v1/cluster").json()["slots"] >= workers)
            yield service
        finally:
            service.stop()
