"""Sharing, limits and failures, with the cluster's part staged."""

import errno
import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from service.dispatch import dispatcher, live
from service.dispatch.shares import HEAD_START_SECONDS, Shares
from service.errors import SetupError
from service.storage import arrays
from service.storage.database import Database
from service.storage.folder import make_private
from tests.service.doubles import EmptyPool, PoisonedPool, RecordingPool, in_process
from tests.service.support import (
    ENDLESS,
    TINY,
    TO_TOLERANCE,
    WITH_ARRAYS,
    ended,
    library_bytes,
    result_bytes,
    submit,
    under_way,
)
from tests.serving import eventually


@pytest.fixture(autouse=True)
def quick_checkpoints(monkeypatch):
    monkeypatch.setattr(dispatcher, "CHECKPOINT_SECONDS", 0.02)


def served(shares, chunk_seconds, turns):
    """Worker time by member, when each chunk is charged on a guess and then corrected."""
    had = Counter()
    for _ in range(turns):
        member = next(member for member in shares.in_turn() if member in chunk_seconds)
        shares.serve(member, 0.05)
        shares.correct(member, chunk_seconds[member] - 0.05)
        had[member] += chunk_seconds[member]
    return had


def test_shares_are_of_time_and_not_of_chunks_and_idling_earns_only_a_head_start():
    shares = Shares()
    shares.add("long")
    shares.add("short")
    served(shares, {"long": 1.0}, 1000)
    assert served(shares, {"long": 1.0, "short": 0.01}, 200).keys() == {"short"}
    had = served(shares, {"long": 1.0, "short": 0.01}, 10_000)
    assert had["long"] > 90
    assert abs(had["long"] - had["short"]) <= HEAD_START_SECONDS


def test_an_owner_with_many_jobs_gets_no_more_than_an_owner_with_one(tmp_path):
    pool = RecordingPool()
    with in_process(tmp_path, pool) as http:
        for name, count in (("many", 20), ("one", 1)):
            http.headers["Authorization"] = f"Bearer {http.app.state.tokens.create(name)}"
            for _ in range(count):
                submit(http, ENDLESS | {"label": name})
        eventually(lambda: "one" in pool.labels[:-120])
    turns = pool.labels[pool.labels.index("one") :]
    assert 48 <= turns[20:120].count("one") <= 52


def test_a_job_that_kills_workers_fails_alone(tmp_path):
    with in_process(tmp_path, PoisonedPool()) as http:
        paths = [submit(http, request) for request in (TO_TOLERANCE, ENDLESS | {"label": "poison"}, TINY)]
        before, poison, after = (ended(http, path) for path in paths)
    assert poison.json()["state"] == "failed"
    assert "killed 8 workers" in poison.json()["error"]
    assert (result_bytes(before), result_bytes(after)) == (library_bytes(TO_TOLERANCE), library_bytes(TINY))


def test_a_job_out_of_time_is_cancelled_with_its_estimate_and_waiting_is_not_counted(tmp_path):
    with in_process(tmp_path, EmptyPool(), max_run_hours=0) as http:
        path = submit(http, ENDLESS)
        assert http.get(path, params={"wait": 0.1}).json()["state"] == "queued"
    with in_process(tmp_path) as http:
        under_way(http, path)
    with in_process(tmp_path, max_run_hours=1e-6) as http:
        job = ended(http, path).json()
    assert job["state"] == "cancelled"
    assert "time limit" in job["error"]
    assert job["result"]["estimates"]


def test_a_checkpoint_from_other_code_starts_again_and_says_so(tmp_path):
    request = ENDLESS | {"samples": 60_000}
    with in_process(tmp_path, EmptyPool()) as http:
        path = submit(http, request)
    with closing(sqlite3.connect(tmp_path / "sdp.sqlite")) as connection, connection:
        connection.execute("UPDATE jobs SET state = 'running', code = 'older', samples = 5")
        connection.execute(
            "INSERT INTO documents SELECT id, 'checkpoint', ? FROM jobs", [json.dumps({"old": 1})]
        )
    with in_process(tmp_path) as http:
        job = ended(http, path)
    assert job.json()["note"] == live.RESTARTED
    assert result_bytes(job) == library_bytes(request)


def test_a_job_waits_for_room_for_its_arrays(tmp_path, monkeypatch):
    def no_room(folder, size):
        raise OSError(errno.ENOSPC, "No space left on device")

    with in_process(tmp_path) as http:
        with monkeypatch.context() as full:
            full.setattr(arrays, "require_room", no_room)
            path, unwanted = submit(http, WITH_ARRAYS), submit(http, WITH_ARRAYS)
            assert "No space left" in eventually(lambda: http.get(path).json()["waiting"])
            assert http.get("/readyz").status_code == 503
            eventually(lambda: http.get(unwanted).json()["waiting"])
            assert http.post(f"{unwanted}/cancel").json()["state"] == "cancelled"
        assert result_bytes(ended(http, path)) == library_bytes(WITH_ARRAYS)
        assert http.get("/readyz").status_code == 200


def test_the_disk_limit_counts_what_is_promised_and_what_is_stored(tmp_path):
    with in_process(tmp_path) as http:
        ended(http, path := submit(http, WITH_ARRAYS))
    stored = sum(file.stat().st_size for file in tmp_path.rglob("*.npz"))
    with in_process(tmp_path, max_disk_gib=stored / 2**30) as http:
        refusal = http.post("/v1/jobs", json=TINY)
        assert refusal.status_code == 507
        assert "Delete" in refusal.json()["detail"]
        http.delete(path)
        assert not list(tmp_path.rglob("*.npz"))
        assert http.post("/v1/jobs", json=WITH_ARRAYS | {"draws": 400}).status_code == 507
        submit(http, TINY)


def test_ended_jobs_are_kept_unless_retention_is_set(tmp_path):
    with in_process(tmp_path) as http:
        ended(http, old := submit(http, WITH_ARRAYS))
        ended(http, recent := submit(http, TINY))
    with closing(sqlite3.connect(tmp_path / "sdp.sqlite")) as connection, connection:
        connection.execute("UPDATE jobs SET finished_at = '2001-01-01T00:00:00.000Z' WHERE kind = 'sample'")
    with in_process(tmp_path, EmptyPool()) as http:
        queued = submit(http, TINY)
        assert http.get(old).is_success
    with in_process(tmp_path, EmptyPool(), retention_days=30) as http:
        eventually(lambda: not list((tmp_path / "sdp.arrays").iterdir()))
        assert [http.get(path).status_code for path in (old, recent, queued)] == [404, 200, 200]


def test_a_folder_from_a_newer_version_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "sdp.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 1000")
    with pytest.raises(SetupError, match="newer version"):
        Database(tmp_path)


def test_a_folder_with_other_things_in_it_keeps_its_mode(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "thesis.tex").touch()
    make_private(tmp_path)
    assert tmp_path.stat().st_mode & 0o777 == 0o755
    (tmp_path / "thesis.tex").unlink()
    make_private(tmp_path)
    assert tmp_path.stat().st_mode & 0o777 == 0o700
