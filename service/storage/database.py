"""The SQLite database and its migrations."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from service.errors import SetupError

STORAGE_ERRORS = (OSError, sqlite3.OperationalError)
"""What a full or failing disk raises."""

# One list of statements a version. Add to the end and never edit: folders in use have run these.
MIGRATIONS = [
    [
        """CREATE TABLE jobs (
            number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL,
            kind TEXT NOT NULL, label TEXT, state TEXT NOT NULL DEFAULT 'queued',
            created_at TEXT NOT NULL, started_at TEXT, finished_at TEXT,
            samples INTEGER NOT NULL DEFAULT 0, fraction REAL NOT NULL DEFAULT 0,
            seconds REAL NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0,
            error TEXT, errors TEXT NOT NULL DEFAULT '[]', note TEXT, has_arrays INTEGER NOT NULL DEFAULT 0,
            code TEXT, idempotency_key TEXT, digest TEXT)""",
        "CREATE UNIQUE INDEX jobs_by_key ON jobs (owner, idempotency_key) WHERE idempotency_key IS NOT NULL",
        "CREATE INDEX jobs_by_owner ON jobs (owner)",
        "CREATE INDEX jobs_by_state ON jobs (state)",
        "CREATE INDEX jobs_by_label ON jobs (label)",
        "CREATE INDEX jobs_by_owner_and_state ON jobs (owner, state)",
        "CREATE INDEX jobs_by_owner_and_label ON jobs (owner, label)",
        "CREATE INDEX jobs_by_end ON jobs (finished_at)",
        # Apart from `jobs`, so that saving a checkpoint does not write a large request again.
        """CREATE TABLE documents (
            job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE, name TEXT NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (job, name))""",
        # Kept by triggers, so that a limit costs the same however many jobs are stored.
        """CREATE TABLE totals (
            owner TEXT, state TEXT, jobs INTEGER NOT NULL, bytes INTEGER NOT NULL,
            PRIMARY KEY (owner, state))""",
        """CREATE TRIGGER count_insert AFTER INSERT ON jobs BEGIN
            INSERT INTO totals VALUES (new.owner, new.state, 1, new.bytes)
            ON CONFLICT (owner, state) DO UPDATE SET jobs = jobs + 1, bytes = bytes + new.bytes; END""",
        """CREATE TRIGGER count_delete AFTER DELETE ON jobs BEGIN
            UPDATE totals SET jobs = jobs - 1, bytes = bytes - old.bytes
            WHERE owner = old.owner AND state = old.state; END""",
        """CREATE TRIGGER count_update AFTER UPDATE OF state, bytes ON jobs BEGIN
            UPDATE totals SET jobs = jobs - 1, bytes = bytes - old.bytes
            WHERE owner = old.owner AND state = old.state;
            INSERT INTO totals VALUES (new.owner, new.state, 1, new.bytes)
            ON CONFLICT (owner, state) DO UPDATE SET jobs = jobs + 1, bytes = bytes + new.bytes; END""",
        "CREATE TABLE tokens (name TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, created_at TEXT NOT NULL)",
    ],
]


def timestamp(days_ago: float = 0) -> str:
    """In a form that sorts as text."""
    moment = datetime.now(UTC) - timedelta(days=days_ago)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Database:
    """Usable from any thread. Reading never waits for a write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._writer, self._write_lock = self._connect(), threading.Lock()
        self._writer.execute("PRAGMA auto_vacuum = FULL")  # so that deleting jobs gives the space back
        self._writer.execute("PRAGMA journal_mode = WAL")
        self._migrate()
        self._reader, self._read_lock = self._connect(), threading.Lock()

    def read(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._read_lock:
            return self._reader.execute(query, values).fetchall()

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """All or nothing. One that is not `durable` survives a crash, but a power cut may undo it."""
        with self._write_lock, self._writer:
            self._writer.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    def close(self) -> None:
        with self._read_lock, self._write_lock:
            self._reader.close()
            self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        path = self.folder / "sdp.sqlite"
        connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        path.chmod(0o600)
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA journal_size_limit = 16777216")
        return connection

    def _migrate(self) -> None:
        with self.transaction() as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > len(MIGRATIONS):
                raise SetupError(f"{self.folder} was written by a newer version of sdp; upgrade this one.")
            for number, statements in enumerate(MIGRATIONS[version:], version + 1):
                for statement in statements:
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {number}")
