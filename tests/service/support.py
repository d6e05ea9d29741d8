"""Requests of known sizes, and short ways to call a service."""

import json
import subprocess

import sdpcore
from tests.serving import PATIENCE, SDP, environment, eventually
from tests.support import MATERN

PROCESS = {"alpha": 5, "kernel": MATERN}
_TRUNCATION = {
    "kind": "truncation",
    "sites": {"grid": [64]},
    "process": PROCESS,
    "levels": [10],
    "thresholds": [0.1],
}
TINY = _TRUNCATION | {"seed": 1, "samples": 100}
TO_TOLERANCE = _TRUNCATION | {"seed": 2, "rtol": 0.003}
ENDLESS = _TRUNCATION | {"seed": 3, "samples": 10**12}
WITH_ARRAYS = {"kind": "sample", "sites": {"grid": [200]}, "process": PROCESS, "draws": 40, "seed": 4}
# Too large to be checked at submission, so it is a worker that finds it is not a covariance.
_INDEFINITE = [[1 if row == column else 2 for column in range(601)] for row in range(601)]
BAD_IN_A_CHUNK = TINY | {
    "sites": {"grid": [601]},
    "process": {"alpha": 5, "kernel": {"family": "matrix", "values": _INDEFINITE}},
}

BAD_BODIES = {
    "process.alpha": TINY | {"process": PROCESS | {"alpha": -1}},
    "did you mean 'levels'": TINY | {"levles": [1]},
    "positive semi-definite": TINY
    | {
        "sites": {"grid": [2]},
        "process": {"alpha": 1, "kernel": {"family": "matrix", "values": [[1, 2], [2, 1]]}},
    },
    "thresholds": TINY | {"thresholds": [float("nan")]},
    "process.mean": TINY | {"process": PROCESS | {"mean": [0, 1]}},
    "sites.grid": TINY | {"sites": {"grid": [10**6, 10**6]}},
}
BAD_TEXTS = {cause: json.dumps(body) for cause, body in BAD_BODIES.items()} | {
    "JSON": '{"kind": "truncation",'
}


def library_bytes(request):
    return sdpcore.run(request).model_dump_json()


def result_bytes(response):
    """The result exactly as it was sent: it is the last field of a job."""
    assert response.json()["state"] == "succeeded", response.json()["error"]
    return response.text.partition(',"result":')[2].removesuffix("}")


def submit(http, request):
    """The new job's path."""
    response = http.post("/v1/jobs", json=request)
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def ended(http, path):
    response = http.get(path, params={"wait": PATIENCE})
    assert response.json()["finished_at"], response.json()["waiting"]
    return response


def under_way(http, path):
    """The job, once it has an estimate."""
    return eventually(lambda: (job := http.get(path).json())["result"] and job)


def sdp(*arguments, env=None, **options):
    command = [*SDP, *map(str, arguments)]
    return subprocess.run(
        command, env=env or environment(), capture_output=True, text=True, timeout=PATIENCE, **options
    )


def saved(folder, request, name="request.json"):
    (folder / name).write_text(json.dumps(request))
    return folder / name
