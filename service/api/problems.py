"""Every error as `application/problem+json`."""

import json
import logging
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from sdpcore.errors import Problem, RequestError
from service.dispatch.dispatcher import disk_trouble
from service.errors import Refusal
from service.storage.database import STORAGE_ERRORS

log = logging.getLogger("sdp")

MEDIA_TYPE = "application/problem+json"
MEANINGS = {
    401: "The token is missing, wrong or revoked.",
    404: "You have no such job.",
    409: "The job is not in a state for this.",
    413: "The body is past the limit.",
    422: "Bad input; `errors` lists each bad field.",
    429: "You have too many unfinished jobs; see `Retry-After`.",
    503: "Not now; `detail` says why.",
    507: "The disk, or your share of it, is full.",
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses}


def answer_errors(app: FastAPI) -> None:
    expected = (
        Refusal,
        RequestError,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        *STORAGE_ERRORS,
    )
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = RequestError(Problem(str(detail["loc"][-1]), detail["msg"]) for detail in error.errors())
    if isinstance(error, RequestError):
        return _problem(422, str(error), problems=error.problems)
    if isinstance(error, Refusal):
        return _problem(error.status, error.detail, error.headers)
    if isinstance(error, HTTPException):
        return _problem(error.status_code, f"{error.detail}; /docs lists the calls.", error.headers)
    if isinstance(error, ClientDisconnect):
        return _problem(400, "The body was cut short.")
    if isinstance(error, STORAGE_ERRORS):
        log.error("a call met a disk error: %s", error)
        return _problem(507, disk_trouble(error))
    return _problem(500, "The service met an error of its own, which is in its log.")


def _problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, problems: Iterable[Problem] = ()
) -> Response:
    errors = [problem._asdict() for problem in problems]
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Response(json.dumps(body | {"errors": errors}), status, headers, MEDIA_TYPE)
