"""Jobs as they are stored."""

import sqlite3
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from service.storage.arrays import ArrayFolder
from service.storage.database import Database, timestamp

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
Documents = Mapping[str, str | None]
"""JSON texts by name: a job's `request`, `checkpoint` and `result`."""


class Record(NamedTuple):
    number: int
    id: str
    owner: str
    kind: str
    label: str | None
    state: State
    created_at: str
    started_at: str | None
    finished_at: str | None
    samples: int
    fraction: float
    seconds: float
    bytes: int
    error: str | None
    errors: str
    note: str | None
    has_arrays: int
    code: str | None
    """The fingerprint of the code that wrote the checkpoint."""
    idempotency_key: str | None
    digest: str | None
    """Of the body that came with the key."""


class JobStore:
    """Column names come from our own code alone; every value is bound."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._arrays = database.folder / "sdp.arrays"
        self._arrays.mkdir(mode=0o700, exist_ok=True)

    def add(self, documents: Documents, **columns: Any) -> None:
        columns["created_at"] = timestamp()
        with self.database.transaction() as connection:
            marks = ", ".join("?" * len(columns))
            connection.execute(
                f"INSERT INTO jobs ({', '.join(columns)}) VALUES ({marks})", (*columns.values(),)
            )
            _put(connection, columns["id"], documents)

    def update(self, job: str, documents: Documents, **columns: Any) -> None:
        # Work lost to a power cut is done again, but an end that somebody may have seen has to stand.
        with self.database.transaction(durable="finished_at" in columns) as connection:
            changes = ", ".join(f"{name} = ?" for name in columns)
            connection.execute(f"UPDATE jobs SET {changes} WHERE id = ?", (*columns.values(), job))
            _put(connection, job, documents)

    def delete(self, *jobs: str) -> None:
        """Rows go first, so that a crash leaves no job without its files, unless that takes room we lack."""
        with suppress(sqlite3.OperationalError):
            self._delete_rows(jobs)
        for job in jobs:
            self.arrays(job).erase()
        self._delete_rows(jobs)

    def erase_strays(self) -> None:
        """Remove the files of jobs that a crash caught half added or half deleted."""
        for path in self._arrays.iterdir():
            if path.is_dir() and not self.find(id=path.name):
                ArrayFolder(path).erase()

    def find(self, **columns: str) -> Record | None:
        return next(iter(self.newest(1, None, **columns)), None)

    def newest(self, limit: int, before: int | None, **columns: str | None) -> list[Record]:
        """The jobs that match every column given, numbered below `before`."""
        tests = {f"{name} = ?": value for name, value in columns.items()} | {"number < ?": before}
        tests = {test: value for test, value in tests.items() if value is not None}
        query = f"SELECT * FROM jobs WHERE {' AND '.join(tests) or 1} ORDER BY number DESC LIMIT ?"
        return [Record(*row) for row in self.database.read(query, *tests.values(), limit)]

    def unfinished(self) -> list[Record]:
        rows = self.database.read("SELECT * FROM jobs WHERE state IN (?, ?) ORDER BY number", *UNFINISHED)
        return [Record(*row) for row in rows]

    def ended_before(self, moment: str, limit: int) -> list[str]:
        return [
            row[0]
            for row in self.database.read("SELECT id FROM jobs WHERE finished_at < ? LIMIT ?", moment, limit)
        ]

    def document(self, job: str, name: str) -> str | None:
        rows = self.database.read("SELECT body FROM documents WHERE job = ? AND name = ?", job, name)
        return rows[0][0] if rows else None

    def arrays(self, job: str) -> ArrayFolder:
        return ArrayFolder(self._arrays / job)

    def totals(self, owner: str | None = None) -> tuple[Counter[str], int]:
        """The number of jobs in each state, and the bytes that they take."""
        query = (
            "SELECT state, sum(jobs), sum(bytes) FROM totals WHERE owner = coalesce(?, owner) GROUP BY state"
        )
        rows = self.database.read(query, owner)
        return Counter({state: jobs for state, jobs, _ in rows}), sum(size for _, _, size in rows)

    def _delete_rows(self, jobs: tuple[str, ...]) -> None:
        with self.database.transaction() as connection:
            connection.executemany("DELETE FROM jobs WHERE id = ?", [(job,) for job in jobs])


def _put(connection: sqlite3.Connection, job: str, documents: Documents) -> None:
    rows = [(job, name, body) for name, body in documents.items() if body is not None]
    connection.executemany("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", rows)
