"""Schemathesis finds no server error, and no answer that the schema does not describe."""

import subprocess
import sys

import pytest

from tests.service.support import TINY, WITH_ARRAYS, ended, submit
from tests.serving import serving

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)


def fuzz(service, folder, *options, job=None):
    settings = folder / "schemathesis.toml"
    settings.write_text(f'[parameters]\n"path.id" = "{job}"\n' if job else "")
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "--config-file",
        settings,
        "run",
        f"{service.url}/openapi.json",
    ]
    command += [
        "--header",
        f"Authorization: Bearer {service.token}",
        "--checks",
        ",".join(CHECKS),
        "--seed",
        "1",
    ]
    command += ["--suppress-health-check", "all", "--request-timeout", "120", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr


def test_the_calls_on_a_job(service, tmp_path):
    job = ended(service.http, submit(service.http, TINY)).json()["id"]
    quick = (
        "--phases",
        "fuzzing",
        "--max-examples",
        "4",
        "--exclude-operation-id-regex",
        "submit|refine|delete|plot",
    )
    fuzz(service, tmp_path, *quick, job=job)


@pytest.mark.long
def test_every_call_in_every_phase(tmp_path):
    # Whatever is accepted is run, but only for a moment.
    with serving(max_run_hours=1e-6) as service:
        for request in (TINY, WITH_ARRAYS):
            job = ended(service.http, submit(service.http, request)).json()["id"]
            fuzz(
                service,
                tmp_path,
                "--max-examples",
                "10",
                "--exclude-operation-id-regex",
                "submit|delete",
                job=job,
            )
        fuzz(service, tmp_path, "--max-examples", "50")
        assert "Traceback" not in service.log.read_text(), service.log.read_text()
