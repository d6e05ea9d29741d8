"""docker-compose.yml without a Docker engine: Compose itself reads it, and its commands run as processes."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx2
import pytest
import yaml

import sdpcore
from tests.service.faults import free_port
from tests.service.support import TINY, library_bytes
from tests.serving import SDP, Daemon, environment, eventually
from tests.support import ROOT

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
LASTING = ("scheduler", "worker", "service")


def test_compose_reads_one_image_and_publishes_only_the_api_on_loopback():
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"], capture_output=True).returncode:
        pytest.skip("needs Docker Compose")
    command = [*compose, "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT, env=environment()))["services"]
    ports = [
        (name, port["host_ip"], port["target"])
        for name in services
        for port in services[name].get("ports", ())
    ]
    assert ports == [("service", "127.0.0.1", 8000)]
    assert len({service["image"] for service in services.values()}) == 1
    for name in LASTING:
        assert services[name]["restart"] == "unless-stopped"
        assert services[name]["healthcheck"]["test"]
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)


def test_its_commands_make_a_working_service_and_its_health_checks_can_fail(tmp_path):
    api, scheduler = free_port("127.0.0.1"), free_port("127.0.0.1")
    # What containers would supply: host names, ports and volumes.
    places = {"0.0.0.0": "127.0.0.1", "scheduler": "127.0.0.1", "8000": api, "8786": scheduler}
    places |= {"/certs": tmp_path / "certs", "/data": tmp_path / "data", "${SDP_TOKEN:-}": ""}

    def here(text):
        return re.sub("|".join(map(re.escape, places)), lambda found: str(places[found[0]]), text)

    def command(words):
        return [*{"sdp": SDP, "python": [sys.executable]}[words[0]], words[1], *map(here, words[2:])]

    def variables(name):
        return environment(
            **{key: here(value) for key, value in SERVICES[name].get("environment", {}).items()}
        )

    def healthy(name):
        check = command(SERVICES[name]["healthcheck"]["test"][1:])
        return subprocess.run(check, env=variables(name), capture_output=True).returncode == 0

    certificates = set()
    for _ in range(2):  # each `up` runs it
        subprocess.run(command(SERVICES["certs"]["command"]), check=True)
        certificates.add((tmp_path / "certs" / "cluster.pem").read_text())
    assert len(certificates) == 1
    assert not any(map(healthy, LASTING))
    with ExitStack() as running:
        parts = [
            Daemon(command(SERVICES[name]["command"]), tmp_path / "log", variables(name)) for name in LASTING
        ]
        for part in parts:
            running.callback(part.start().stop)

        def ready():
            with suppress(httpx2.TransportError):
                return httpx2.get(f"http://127.0.0.1:{api}/readyz").is_success

        eventually(ready)
        assert all(map(healthy, LASTING))
        with sdpcore.Client(
            f"http://127.0.0.1:{api}", (tmp_path / "data" / "admin.token").read_text()
        ) as client:
            assert client.run(TINY).model_dump_json() == library_bytes(TINY)
    assert [part.process.returncode for part in parts] == [0, 0, 0]
