"""The documents of the API, as OpenAPI publishes them."""

from datetime import datetime

from pydantic import BaseModel, Field

from sdpcore.arrays import Json
from sdpcore.result import Result
from service.storage.jobs import State


class FieldError(BaseModel):
    path: str = Field(description="Dotted, such as `process.alpha`; empty for the whole body.")
    message: str


class Problem(BaseModel):
    """An error, as in RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    errors: list[FieldError]


class Progress(BaseModel):
    samples: int
    fraction: float = Field(description="A guess, while a tolerance decides when to stop.")


class JobSummary(BaseModel):
    id: str
    kind: str
    label: str | None
    state: State
    owner: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    progress: Progress
    waiting: str | None = Field(description="Why the job cannot move, such as a lack of workers.")
    note: str | None = Field(description="What it reuses, or why it started again.")
    error: str | None = Field(description="Why it failed or ran out of time.")
    errors: list[FieldError] = Field(description="The bad fields, if running it showed that there are any.")
    has_arrays: bool


class Job(JobSummary):
    request: Json = Field(description="With its seed and defaults.")
    result: Result | None = Field(description="While it runs, and after a cancel, the estimate so far.")


class JobPage(BaseModel):
    jobs: list[JobSummary]
    next: str | None = Field(description="The `cursor` of the next page.")


class Worker(BaseModel):
    name: str
    host: str
    threads: int
    running: int
    memory_bytes: int
    compatible: bool = Field(description="It has the service's code. Others are given no chunks.")


class Queue(BaseModel):
    queued: int
    running: int


class ClusterStatus(BaseModel):
    you: str = Field(description="Whose token this is.")
    administrator: bool
    connected: bool = Field(description="To the scheduler.")
    slots: int = Field(description="The chunks that can run at once.")
    waiting: str | None = Field(description="Why jobs cannot move.")
    workers: list[Worker]
    queue: Queue = Field(description="Everybody's jobs.")


class Health(BaseModel):
    status: str
