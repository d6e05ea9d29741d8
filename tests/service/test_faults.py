"""None lost, none doubled, and all bytes the library's, whatever is killed."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.service.faults import under_fire
from tests.support import ROOT


def test_eight_jobs_come_through_each_kind_of_kill(tmp_path):
    assert under_fire(tmp_path, jobs=8, rounds=4) > 0


@pytest.mark.long
def test_fifty_jobs_come_through_twenty_kills(tmp_path):
    assert under_fire(tmp_path, jobs=50, rounds=20) >= 10


@pytest.mark.long
@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("ip"), reason="makes network namespaces")
def test_fifty_jobs_come_through_with_the_workers_in_another_network_namespace():
    def ip(words):
        subprocess.run(["ip", *words.split()], check=True)

    # Two new hosts with one cable between them, and no route to anything else.
    head, node = f"sdp-head-{os.getpid()}", f"sdp-node-{os.getpid()}"
    with ExitStack() as made:
        for host in (head, node):
            ip(f"netns add {host}")
            made.callback(ip, f"netns delete {host}")
        ip(f"-n {head} link add cable type veth peer name cable netns {node}")
        for number, host in enumerate((head, node), 1):
            ip(f"-n {host} address add 10.77.0.{number}/24 dev cable")
            ip(f"-n {host} link set cable up")
            ip(f"-n {host} link set lo up")
        faults = [sys.executable, "-m", "tests.service.faults", "50", "20", "10.77.0.1", node]
        subprocess.run(["ip", "netns", "exec", head, *faults], cwd=ROOT, check=True)
