"""The REST calls, against a real service."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sdpcore.files import examples
from tests.service.support import (
    BAD_IN_A_CHUNK,
    BAD_TEXTS,
    ENDLESS,
    TINY,
    TO_TOLERANCE,
    WITH_ARRAYS,
    ended,
    library_bytes,
    result_bytes,
    submit,
    under_way,
)
from tests.serving import eventually

HOSTILE = {"JSON": "[" * 10**5, "object": "[1]", "label": json.dumps(TINY | {"label": "\ud800"})}


def problem(response, status):
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status
    return response.json()


def test_a_job_is_accepted_run_and_deleted(http):
    response = http.post("/v1/jobs?wait=120", json=TINY | {"label": "first"})
    job, path = response.json(), response.headers["Location"]
    assert (response.status_code, path) == (202, f"/v1/jobs/{job['id']}")
    assert (job["kind"], job["label"], job["state"], job["error"]) == (
        "truncation",
        "first",
        "succeeded",
        None,
    )
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert job["progress"] == {"samples": 100, "fraction": 1}
    assert job["request"] == job["result"]["request"]
    assert http.post(f"{path}/cancel").json() == job
    assert http.delete(path).status_code == 204
    problem(http.get(path), 404)


@pytest.mark.parametrize(
    ("cause", "text"), [*BAD_TEXTS.items(), *HOSTILE.items()], ids=lambda text: text[:20]
)
def test_bad_input_is_refused_at_once_by_its_cause(service, http, cause, text):
    process = psutil.Process(service.process.pid)
    before = sum(process.cpu_times()[:2])
    refusal = problem(http.post("/v1/jobs", content=text), 422)
    assert sum(process.cpu_times()[:2]) - before < 1
    assert any(cause in f"{error['path']} {error['message']}" for error in refusal["errors"])
    assert http.get("/v1/jobs").json()["jobs"] == []


def test_a_request_that_a_chunk_finds_bad_fails_with_its_field(http):
    job = ended(http, submit(http, BAD_IN_A_CHUNK)).json()
    assert (job["state"], job["result"]) == ("failed", None)
    assert "semi-definite" in job["error"]
    assert job["errors"]


def test_other_errors_are_problems_too(http):
    assert problem(http.get("/v1/jobs?state=done"), 422)["errors"][0]["path"] == "state"
    problem(http.get("/v1/nothing"), 404)
    problem(http.put("/v1/jobs"), 405)
    problem(http.post("/v1/jobs", content=b" " * 5 * 2**20), 413)
    problem(http.post("/v1/jobs", content=(b" " * 2**20 for _ in range(5))), 413)


def test_a_running_job_shows_its_estimate_and_keeps_it_when_cancelled(http):
    path = submit(http, ENDLESS)
    first = under_way(http, path)
    assert (first["state"], first["result"]["converged"]) == ("running", False)
    eventually(lambda: http.get(path).json()["result"]["samples"] > first["result"]["samples"])
    assert "tail" in http.get(f"{path}/estimates.csv").text
    problem(http.delete(path), 409)
    problem(http.post(f"{path}/refine", json={"samples": 10}), 409)
    job = http.post(f"{path}/cancel").json()
    assert job["state"] == "cancelled"
    assert job["result"]["samples"] == job["progress"]["samples"] > 0
    assert http.post(f"{path}/cancel").json() == job
    assert "sdp_chunks_out 0.0" in http.get("/metrics").text


def test_an_idempotency_key_gives_one_job_to_each_owner(service, http):
    request, key = (
        {name: value for name, value in TINY.items() if name != "seed"},
        {"Idempotency-Key": "once"},
    )
    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda _: http.post("/v1/jobs", json=request, headers=key), range(6)))
    (job,) = {answer.json()["id"] for answer in answers}
    assert http.post("/v1/jobs", json=dict(reversed(request.items())), headers=key).json()["id"] == job
    problem(http.post("/v1/jobs", json=TINY, headers=key), 422)
    assert len(http.get("/v1/jobs").json()["jobs"]) == 1
    assert service.http.post("/v1/jobs", json=request, headers=key).json()["id"] != job


@pytest.mark.parametrize(
    ("request_", "effort", "fresh"),
    [
        (TO_TOLERANCE, {"rtol": 0.002}, TO_TOLERANCE | {"rtol": 0.002}),
        (TO_TOLERANCE, {"samples": 300_001}, TO_TOLERANCE | {"rtol": None, "samples": 300_001}),
        (TINY | {"samples": 50_001}, {"samples": 70_000}, TINY | {"samples": 70_000}),
    ],
)
def test_refining_reuses_the_work_and_gives_a_fresh_runs_bytes(http, request_, effort, fresh):
    first = submit(http, request_)
    ended(http, first)
    second = http.post(f"{first}/refine", json=effort)
    assert second.status_code == 202
    assert second.json()["progress"]["samples"] > 0
    assert http.delete(first).status_code == 204
    assert result_bytes(ended(http, second.headers["Location"])) == library_bytes(fresh)


def test_only_the_effort_can_be_refined(http):
    ended(http, path := submit(http, TINY))
    assert problem(http.post(f"{path}/refine", json={"seed": 2}), 422)["errors"][0]["path"] == "seed"
    assert problem(http.post(f"{path}/refine", json={"rtol": -1}), 422)["errors"][0]["path"] == "rtol"


def test_a_kind_without_a_stopping_rule_cannot_be_refined(http):
    request = {"kind": "sample", "sites": TINY["sites"], "process": TINY["process"]}
    ended(http, path := submit(http, request))
    assert "no stopping rule" in problem(http.post(f"{path}/refine", json={"draws": 3}), 422)["detail"]


def test_pages_hold_each_job_once_newest_first(http):
    made = [ended(http, submit(http, TINY | {"label": label})).json()["id"] for label in "ababa"]
    first = http.get("/v1/jobs?limit=3").json()
    submit(http, TINY)
    second = http.get("/v1/jobs", params={"limit": 3, "cursor": first["next"]}).json()
    assert [job["id"] for job in first["jobs"] + second["jobs"]] == made[::-1]
    assert second["next"] is None
    assert not {"request", "result"} & first["jobs"][0].keys()
    assert [job["id"] for job in http.get("/v1/jobs?label=b&state=succeeded").json()["jobs"]] == [
        made[3],
        made[1],
    ]


def test_a_full_queue_says_when_to_come_back_and_holds_up_nobody_else(service, http):
    paths = [submit(http, ENDLESS) for _ in range(5)]
    response = http.post("/v1/jobs", json=TINY)
    problem(response, 429)
    assert int(response.headers["Retry-After"]) > 0
    assert ended(service.http, submit(service.http, TINY)).json()["state"] == "succeeded"
    queued = http.post(f"{paths[-1]}/cancel").json()
    assert (queued["state"], queued["started_at"], queued["result"]) == ("cancelled", None, None)
    submit(http, TINY)


def test_events_follow_a_job_to_its_end(http):
    path, names, samples = submit(http, ENDLESS), [], []
    with http.stream("GET", f"{path}/events") as stream:
        assert stream.headers["Content-Type"].startswith("text/event-stream")
        for field, _, value in (line.partition(": ") for line in stream.iter_lines()):
            if field == "event":
                names.append(value)
            if field == "data" and (result := json.loads(value)["result"]):
                samples.append(result["samples"])
                if len(set(samples)) == 2:
                    http.post(f"{path}/cancel")
    assert names == ["progress"] * (len(names) - 1) + ["end"]
    assert samples == sorted(samples)


def test_exports(http):
    job = ended(http, path := submit(http, TINY)).json()
    rows = csv.DictReader(io.StringIO(http.get(f"{path}/estimates.csv").text))
    assert [float(row["value"]) for row in rows] == [row["value"] for row in job["result"]["estimates"]]
    assert b"<svg" in http.get(f"{path}/plot.svg").content
    ended(http, path := submit(http, WITH_ARRAYS))
    assert http.get(f"{path}/plot.png").content.startswith(b"\x89PNG")


def test_operators_see_the_workers_and_the_queue(http):
    under_way(http, submit(http, ENDLESS))
    cluster = http.get("/v1/cluster").json()
    assert (len(cluster["workers"]), cluster["slots"], cluster["waiting"]) == (2, 2, None)
    assert cluster["queue"] == {"queued": 0, "running": 1}
    families = {
        family.name: family.samples for family in text_string_to_metric_families(http.get("/metrics").text)
    }
    assert {sample.labels["state"]: sample.value for sample in families["sdp_jobs"]}["running"] == 1
    assert families["sdp_worker_seconds"][0].value > 0


def test_the_schemas_examples_are_the_shipped_ones_and_are_accepted(http):
    body = http.get("/openapi.json").json()["paths"]["/v1/jobs"]["post"]["requestBody"]
    published = {
        name: example["value"] for name, example in body["content"]["application/json"]["examples"].items()
    }
    assert published.keys() == examples().keys() != set()
    held = [submit(http, ENDLESS) for _ in range(4)]  # so that the examples stay in the queue
    for request in published.values():
        assert http.post(f"{submit(http, request)}/cancel").json()["state"] == "cancelled"
    assert http.get(held[0]).json()["state"] == "running"
