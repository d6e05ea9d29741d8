"""Commands against a running service."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from service.cli import output
from service.cli.options import AsJson, Out, RequestFile, option
from service.cli.output import BAD_INPUT, DONE, FAILED, NOT_CONVERGED, complain, say

if TYPE_CHECKING:
    from sdpcore.client import Client, Job

BRIEF_PATIENCE = 3.0

Url = Annotated[str | None, option("url", "The service.", show_default="http://127.0.0.1:8000")]
Token = Annotated[str | None, option("token", "Yours. Prefer the variable: other users can see options.")]
JobId = Annotated[str, typer.Argument(metavar="ID")]
Wait = Annotated[bool, option("wait", "Wait for the end, and print the result.")]
State = StrEnum("State", ["queued", "running", "succeeded", "failed", "cancelled"])


def submit(
    file: RequestFile,
    wait: Wait = False,
    as_json: AsJson = False,
    out: Out = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Send a request to a service, and print the job's ID. --out waits too."""
    from sdpcore.files import load_request

    request = load_request(file)
    output.make_folder(out)
    with _connected(url, token) as client:
        job = client.submit(request)
        if wait or out:
            say(f"Submitted job {job.id}")
            raise typer.Exit(_present(job, _followed(job), as_json, out))
        if as_json:
            output.print_json(json.dumps(job.status()))
        else:
            print(job.id)


def jobs(
    state: Annotated[State | None, option("state", "Only jobs in this state.")] = None,
    label: Annotated[str | None, option("label", "Only jobs with this label.")] = None,
    limit: Annotated[int, option("limit", "The most to list.", min=1)] = 50,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """List your jobs, newest first."""
    with _connected(url, token) as client:
        found = client.jobs(state=state, label=label, limit=limit)
    if as_json:
        output.print_json(json.dumps(found))
    else:
        _print_jobs(found)


def show(
    id: JobId,
    wait: Wait = False,
    as_json: AsJson = False,
    out: Out = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Print a job's state, and its result or its estimate so far."""
    output.make_folder(out)
    with _connected(url, token) as client:
        job = client.job(id)
        status = _followed(job) if wait else job.status()
        if as_json:
            output.print_json(json.dumps(status))
        else:
            _print_jobs([status])
        code = _present(job, status, None if as_json else False, out)
    raise typer.Exit(code if wait else DONE)


def cancel(id: JobId, url: Url = None, token: Token = None) -> None:
    """Stop a job. Its estimate so far is kept."""
    with _connected(url, token) as client:
        _print_jobs([client.job(id).cancel()])


@contextmanager
def _connected(url: str | None, token: str | None) -> Iterator["Client"]:
    from sdpcore.client import Client, ServiceError

    try:
        with Client(url, token, patience=BRIEF_PATIENCE) as client:
            yield client
    except ServiceError as error:
        complain(BAD_INPUT if error.status in (404, 413) else FAILED, str(error))


def _followed(job: "Job") -> dict[str, Any]:
    """The job once it has ended, or as it stands at Ctrl-C."""
    from sdpcore.client import PATIENCE_SECONDS

    status = job.status()
    job.client.patience = PATIENCE_SECONDS
    try:
        with output.progress_bar(status["kind"]) as draw:
            while not status["finished_at"]:
                draw(status["progress"]["samples"], status["progress"]["fraction"], status["waiting"])
                status = job.status(wait=1)
    except KeyboardInterrupt:
        say(f"Interrupted, but the job goes on; `sdp cancel {job.id}` stops it.")
    return status


def _present(job: "Job", status: dict[str, Any], as_json: bool | None, out: Path | None) -> int:
    """Print what a job has come to (not its result, if `as_json` is None), and return the exit status."""
    say(*filter(None, (status["note"], status["waiting"], *(status["error"] or "").splitlines())))
    if result := job.result_of(status, arrays=bool(out)):
        if as_json is not None:
            output.print_result(result, as_json)
        output.save(result, out)
    if status["state"] == "succeeded":
        return DONE if status["result"]["converged"] else NOT_CONVERGED
    if status["state"] == "cancelled":
        say("The job was cancelled.")
    return BAD_INPUT if status["errors"] else FAILED if status["finished_at"] else NOT_CONVERGED


def _print_jobs(found: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from sdpcore.views.table import printable

    whole = [Column(name, no_wrap=True, min_width=len(name)) for name in ("state", "done", "kind")]
    table = Table(
        Column("id", min_width=16),
        *whole,
        "owner",
        "created",
        Column("label", overflow="fold"),
        box=None,
        pad_edge=False,
    )
    for job in found:
        created = datetime.fromisoformat(job["created_at"]).astimezone()
        done = f"{job['progress']['fraction']:.0%}"
        cells = (
            job["id"],
            job["state"],
            done,
            job["kind"],
            job["owner"],
            f"{created:%b %d %H:%M}",
            job["label"],
        )
        table.add_row(*(Text(printable(cell or "")) for cell in cells))
    console = Console()
    console.width = console.width if console.is_terminal else 2000  # one line a job, for grep
    console.print(table)
