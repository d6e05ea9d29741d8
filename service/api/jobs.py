"""Submitting, reading and ending jobs."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.sse import format_sse_event

from service.api import documents
from service.api.access import Bearer, Caller, TheDesk, TheJob, TheSubmission, caller_of
from service.api.problems import documented
from service.api.schemas import Job, JobPage
from service.desk import Desk
from service.errors import Refusal
from service.storage.jobs import UNFINISHED, Record, State
from service.storage.tokens import ADMINISTRATOR

EVENT_SECONDS, KEEP_ALIVE_SECONDS = 0.5, 15.0

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], responses=documented(401, 422))
Wait = Annotated[float, Query(ge=0, le=86400, description="Seconds to wait for the job to end.")]
_ACCEPTS: dict[str, Any] = {"status_code": 202, "response_model": Job}


@router.post("", responses=documented(413, 429, 507), **_ACCEPTS)
async def submit(desk: TheDesk, submission: TheSubmission, wait: Wait = 0) -> Response:
    """Run a request. The job is on the disk before the answer comes."""
    return await _answer(desk, await desk.submit(submission), wait, accepted=True)


@router.get("", response_model=JobPage)
async def list_jobs(
    desk: TheDesk,
    caller: Caller,
    state: Annotated[State | None, Query()] = None,
    label: str | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[
        str | None, Query(pattern=r"^[0-9]{1,18}$", description="`next` of the last page.")
    ] = None,
) -> Response:
    """Your jobs, newest first, without their requests and results. The administrator sees everybody's."""
    owner = None if caller == ADMINISTRATOR else caller
    found = desk.store.newest(
        limit + 1, int(cursor) if cursor else None, owner=owner, state=state, label=label
    )
    jobs = [documents.summary(desk, record) for record in found[:limit]]
    return JSONResponse({"jobs": jobs, "next": str(found[limit - 1].number) if found[limit:] else None})


@router.get("/{id}", response_model=Job, responses=documented(404))
async def get_job(desk: TheDesk, job: TheJob, wait: Wait = 0) -> Response:
    """The job, as soon as it ends or after `wait` seconds."""
    return await _answer(desk, job, wait)


@router.post("/{id}/cancel", response_model=Job, responses=documented(404, 503))
async def cancel(desk: TheDesk, job: TheJob) -> Response:
    """Stop the job, and keep its estimate so far. It is safe to repeat."""
    await desk.cancel(job)
    return await _answer(desk, job)


@router.post("/{id}/refine", responses=documented(404, 409, 413, 429, 507), **_ACCEPTS)
async def refine(desk: TheDesk, job: TheJob, submission: TheSubmission, wait: Wait = 0) -> Response:
    """A new job with a tighter tolerance or more samples, which reuses this one's work."""
    return await _answer(desk, await desk.refine(submission, job), wait, accepted=True)


@router.delete("/{id}", status_code=204, responses=documented(404, 409, 507))
async def delete(desk: TheDesk, job: TheJob) -> None:
    """Erase a job that has ended."""
    await desk.delete(job)


@router.get(
    "/{id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}, **documented(404)},
)
async def events(request: Request, bearer: Bearer, desk: TheDesk, job: TheJob) -> Response:
    """Server-sent events: `progress` as the job moves, then one `end`. The data of each is the job."""

    async def stream() -> AsyncIterator[bytes]:
        sent, sent_at = None, 0.0
        with suppress(Refusal):  # the job was deleted, or the token revoked
            while not desk.dispatcher.stopping and await caller_of(request, bearer):
                record, text = await documents.whole(desk, job)
                if record.state not in UNFINISHED:
                    yield format_sse_event(event="end", data_str=text)
                    return
                if text != sent or time.monotonic() > sent_at + KEEP_ALIVE_SECONDS:
                    yield format_sse_event(event="progress", data_str=text)
                    sent, sent_at = text, time.monotonic()
                await desk.wait(job, EVENT_SECONDS)

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(stream(), headers=headers, media_type="text/event-stream")


async def _answer(desk: Desk, job: Record, wait: float = 0, *, accepted: bool = False) -> Response:
    await desk.wait(job, wait)
    _, text = await documents.whole(desk, job)
    headers = {"Location": f"/v1/jobs/{job.id}"} if accepted else None
    return Response(text, 202 if accepted else 200, headers, "application/json")
