"""Running requests on a service."""

import io
import json
import math
import os
import time
import uuid
from collections.abc import Iterable
from typing import Any, Self
from urllib.parse import quote

import httpx2
import numpy as np

from sdpcore.arrays import Json
from sdpcore.errors import Problem, RequestError
from sdpcore.kinds import RequestLike, validate
from sdpcore.result import Result

DEFAULT_URL = "http://127.0.0.1:8000"
PATIENCE_SECONDS = 600.0
FIRST_CONTACT_SECONDS = 30.0  # a service that has never answered is more likely a wrong URL than a restart
POLL_SECONDS = 30.0
ANSWER_SECONDS = 120.0
RESTARTING = (502, 503, 504)
PAGE = 1000


class ServiceError(Exception):
    """The service refused a call, or could not be reached, in which case `status` is None."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class JobError(Exception):
    """A job failed or was cancelled. `job` is its document, and `result` any estimate so far."""

    def __init__(self, job: Json, result: Result | None) -> None:
        super().__init__(job, result)
        self.job, self.result = job, result

    def __str__(self) -> str:
        ending = "failed" if self.job["state"] == "failed" else "was cancelled"
        return f"job {self.job['id']} {ending}. {self.job['error'] or ''}".strip()


class Client:
    """A connection to a service. `url` and `token` default to `SDP_URL` and `SDP_TOKEN`.

    A call that finds the service away is repeated for `patience` seconds, which never doubles a job.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = PATIENCE_SECONDS
    ) -> None:
        self.url = url or os.environ.get("SDP_URL") or DEFAULT_URL
        self.patience = patience
        token = (token or os.environ.get("SDP_TOKEN", "")).strip()
        if not self.url.startswith(("http://", "https://")):
            raise ServiceError(f"the service's URL should be like {DEFAULT_URL}, not {self.url!r}")
        if not (token and token.isascii() and token.isprintable()):
            raise ServiceError("a token is needed: set SDP_TOKEN to the one that you were given")
        self._http = httpx2.Client(base_url=self.url, headers={"Authorization": f"Bearer {token}"})
        self._answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(self, request: RequestLike, *, key: str | None = None) -> "Job":
        """Queue a request. The same `key` gives the same job again."""
        return self._create("/v1/jobs", validate(request).model_dump_json(), key)

    def run(self, request: RequestLike, *, timeout: float | None = None) -> Result:
        return self.submit(request).result(timeout)

    def map(self, requests: Iterable[RequestLike]) -> list[Result | Exception]:
        """Run many requests, waiting for room when your queue is full.

        One that is bad, fails or is cancelled gives its exception, in its place.
        """
        submitted = [_or_failure(self._submit_in_turn, request) for request in requests]
        return [job if isinstance(job, Exception) else _or_failure(job.result) for job in submitted]

    def job(self, id: str) -> "Job":
        return Job(self, id)

    def jobs(
        self, *, state: str | None = None, label: str | None = None, limit: int | None = None
    ) -> list[Json]:
        """Your jobs, newest first, without their requests and results."""
        found: list[Json] = []
        query = {"state": state, "label": label, "limit": min(limit or PAGE, PAGE)}
        while True:
            given = {name: value for name, value in query.items() if value is not None}
            page = self._call("GET", "/v1/jobs", params=given).json()
            found += page["jobs"]
            if page["next"] is None or len(found) >= (limit or math.inf):
                return found[:limit]
            query["cursor"] = page["next"]

    def _submit_in_turn(self, request: RequestLike) -> "Job":
        while True:
            try:
                return self.submit(request)
            except ServiceError as error:
                if error.status != 429:
                    raise
                time.sleep(error.retry_after or 1)

    def _create(self, path: str, body: str, key: str | None) -> "Job":
        headers = {"Idempotency-Key": key or uuid.uuid4().hex, "Content-Type": "application/json"}
        return Job(self, self._call("POST", path, content=body, headers=headers).json()["id"])

    def _call(self, method: str, path: str, deadline: float = math.inf, **options: Any) -> httpx2.Response:
        """Every call is safe to repeat, so one is repeated until it is answered."""
        away_since, pause = math.inf, 0.05
        while True:
            try:
                timeout = min(ANSWER_SECONDS, max(deadline - time.monotonic(), 0) + 5)
                response = self._http.request(method, path, timeout=timeout, **options)
            except httpx2.TransportError as error:
                trouble = ServiceError(f"cannot reach the service at {self.url}: {error}")
            else:
                self._answered = True
                if response.is_success:
                    return response
                if response.status_code not in RESTARTING:
                    raise _refusal(response)
                trouble = ServiceError(str(_refusal(response)), response.status_code)
            now = time.monotonic()
            away_since = min(away_since, now)
            if now > deadline:
                raise TimeoutError(str(trouble))
            if now - away_since >= (
                self.patience if self._answered else min(self.patience, FIRST_CONTACT_SECONDS)
            ):
                raise trouble
            time.sleep(pause)
            pause = min(2 * pause, 1.0)


class Job:
    """A job on a service. It goes on there whatever becomes of this object."""

    def __init__(self, client: Client, id: str) -> None:
        self.client, self.id = client, id
        self._path = f"/v1/jobs/{quote(id, safe='')}"

    def __repr__(self) -> str:
        return f"Job({self.id!r})"

    def status(self, wait: float = 0) -> Json:
        """The job's document, as soon as it ends or after `wait` seconds."""
        deadline = time.monotonic() + wait
        while True:
            job = self._poll(deadline, math.inf)
            if job["finished_at"] or time.monotonic() >= deadline:
                return job

    def result(self, timeout: float | None = None) -> Result:
        """Wait for the result. Raises `JobError`, `RequestError`, or `TimeoutError` while the job goes on."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not (job := self._poll(deadline, deadline))["finished_at"]:
            if time.monotonic() >= deadline:
                raise TimeoutError(f"job {self.id} is still {job['state']}. {job['waiting'] or ''}".strip())
        if job["errors"]:
            raise _request_error(job)
        result = self.result_of(job)
        if job["state"] != "succeeded" or result is None:
            raise JobError(job, result)
        return result

    def result_of(self, status: Json, *, arrays: bool = True) -> Result | None:
        """The result in one of this job's documents: while it runs, the estimate so far."""
        if status["result"] is None:
            return None
        result = Result.model_validate(status["result"])
        if arrays and (status["has_arrays"] or not status["finished_at"]):
            with np.load(io.BytesIO(self.client._call("GET", f"{self._path}/arrays.npz").content)) as file:
                result.with_arrays(dict(file))
        return result

    def cancel(self) -> Json:
        """Stop the job, and return its document."""
        return self.client._call("POST", f"{self._path}/cancel").json()

    def refine(self, **effort: float) -> "Job":
        """A new job that reuses this one's work, with another `rtol`, `atol`, `max_samples` or `samples`."""
        return self.client._create(f"{self._path}/refine", json.dumps(effort, default=float), None)

    def delete(self) -> None:
        """Erase a job that has ended. One that is gone already is no error."""
        try:
            self.client._call("DELETE", self._path)
        except ServiceError as error:
            if error.status != 404:
                raise

    def _poll(self, until: float, deadline: float) -> Json:
        wait = min(max(until - time.monotonic(), 0), POLL_SECONDS)
        return self.client._call("GET", self._path, deadline, params={"wait": f"{wait:.3f}"}).json()


def _refusal(response: httpx2.Response) -> Exception:
    if response.headers.get("Content-Type") != "application/problem+json":
        return ServiceError(
            f"{response.url} answered {response.status_code} {response.reason_phrase}", response.status_code
        )
    problem = response.json()
    if problem["errors"]:
        return _request_error(problem)
    return ServiceError(
        problem["detail"], response.status_code, float(response.headers.get("Retry-After", 0))
    )


def _request_error(document: Json) -> RequestError:
    return RequestError(Problem(error["path"], error["message"]) for error in document["errors"])


def _or_failure(step: Any, *args: Any) -> Any:
    """A step's value, or this one request's error. A wrong token or a lost service is raised."""
    try:
        return step(*args)
    except (RequestError, JobError) as error:
        return error
    except ServiceError as error:
        if error.status in (None, 401):
            raise
        return error
