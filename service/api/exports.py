"""A job's result as files. They are made off the event loop, so that other calls are not held up."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from sdpcore.result import Result
from sdpcore.views import exports
from service.api.access import TheDesk, TheJob
from service.api.problems import documented
from service.desk import Desk
from service.storage.jobs import Record

CSV, NPZ, PNG, SVG = "text/csv", "application/zip", "image/png", "image/svg+xml"

router = APIRouter(prefix="/v1/jobs/{id}", tags=["exports"], responses=documented(401, 404, 409, 422))


def _gives(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


@router.get("/estimates.csv", **_gives(CSV))
async def estimates_csv(desk: TheDesk, job: TheJob) -> Response:
    """One line an estimate, safe to open in a spreadsheet."""
    return await _export(desk, job, CSV, exports.to_csv)


@router.get("/arrays.npz", **_gives(NPZ))
async def arrays_npz(desk: TheDesk, job: TheJob) -> Response:
    """The result's arrays, for `numpy.load`."""
    if job.has_arrays:
        return FileResponse(desk.store.arrays(job.id).result, media_type=NPZ)
    return await _export(desk, job, NPZ, lambda result: exports.to_npz(result.arrays))


@router.get("/plot.png", **_gives(PNG))
async def plot_png(desk: TheDesk, job: TheJob) -> Response:
    """The kind's default figure."""
    return await _export(desk, job, PNG, lambda result: _figure(result, "png"))


@router.get("/plot.svg", **_gives(SVG))
async def plot_svg(desk: TheDesk, job: TheJob) -> Response:
    """The kind's default figure."""
    return await _export(desk, job, SVG, lambda result: _figure(result, "svg"))


async def _export(
    desk: Desk, job: Record, media_type: str, write: Callable[[Result], str | bytes]
) -> Response:
    return Response(await run_in_threadpool(write, await desk.result(job)), media_type=media_type)


def _figure(result: Result, format: Any) -> bytes:
    from sdpcore.views.figures import render  # Matplotlib takes a while, and many services never draw

    return render(result, format)
