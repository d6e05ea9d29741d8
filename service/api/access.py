"""What routes depend on: the desk, who is calling, and the job that they name."""

from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from service.desk import Desk, Submission
from service.errors import Refusal
from service.storage.jobs import Record

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def desk_of(request: Request) -> Desk:
    return request.app.state.desk


async def caller_of(request: Request, bearer: Bearer) -> str:
    owner = bearer and request.app.state.tokens.owner(bearer.credentials)
    if not owner:
        wrong = (
            "This token is wrong or revoked" if bearer else "Send the header `Authorization: Bearer TOKEN`"
        )
        raise Refusal(401, f"{wrong}; `sdp token create NAME` makes one.", {"WWW-Authenticate": "Bearer"})
    return owner


TheDesk = Annotated[Desk, Depends(desk_of)]
Caller = Annotated[str, Depends(caller_of)]


async def _job(id: str, desk: TheDesk, caller: Caller) -> Record:
    return desk.find(caller, id)


async def _submission(
    request: Request,
    desk: TheDesk,
    caller: Caller,
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key", max_length=255, description="Sent again, it gives the same job again."
        ),
    ] = None,
) -> Submission:
    """The body is read only for a caller with a token, and only up to the limit."""
    most = desk.limits.max_body_mib
    too_large = Refusal(
        413, f"The body is larger than {most:g} MiB, the limit. Use fewer sites, or split the job."
    )
    if int(request.headers.get("content-length", 0)) > most * 2**20:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > most * 2**20:
            raise too_large
    return Submission(caller, bytes(body), key or None)


TheJob = Annotated[Record, Depends(_job)]
TheSubmission = Annotated[Submission, Depends(_submission)]
