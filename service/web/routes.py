"""Serving the page. Only reading tables needs a token: the rest holds no data."""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic_core import to_json

from sdpcore.files import examples
from service.api.access import TheSubmission
from service.web.uploads import with_tables

router = APIRouter(include_in_schema=False)

_FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# Only our own files run, no string becomes HTML, and no form can send the token anywhere.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_examples = cache(examples)


@router.get("/")
def page() -> FileResponse:
    return static("index.html")


@router.get("/docs")
def reference() -> FileResponse:
    return static("reference.html")


@router.get("/examples.json")
def shipped_examples() -> JSONResponse:
    return JSONResponse(_examples())


@router.post("/tables")
def read_tables(submission: TheSubmission) -> Response:
    return Response(
        to_json(with_tables(submission.body), inf_nan_mode="strings"), media_type="application/json"
    )


@router.get("/static/{name}")
def static(name: str) -> FileResponse:
    if name not in _FILES:
        raise HTTPException(404, "There is no such file.")
    return FileResponse(_FILES[name], headers=_HEADERS, media_type=_MEDIA_TYPES[_FILES[name].suffix])
