"""A job as JSON. Its request and result are passed on as stored, so their bytes are the library's."""

import json

from sdpcore.arrays import Json
from service.desk import Desk
from service.storage.jobs import UNFINISHED, Record

_AS_STORED = (
    "id",
    "kind",
    "label",
    "state",
    "owner",
    "created_at",
    "started_at",
    "finished_at",
    "note",
    "error",
)


def summary(desk: Desk, record: Record) -> Json:
    live = desk.dispatcher.live.get(record.id) if record.state in UNFINISHED else None
    samples, fraction = live.progress() if live else (record.samples, record.fraction)
    return {name: getattr(record, name) for name in _AS_STORED} | {
        "progress": {"samples": samples, "fraction": fraction},
        "waiting": desk.dispatcher.obstacle(record.id) if live else None,
        "errors": json.loads(record.errors),
        "has_arrays": bool(record.has_arrays),
    }


async def whole(desk: Desk, record: Record) -> tuple[Record, str]:
    """The job as it is now, and its document."""
    live = desk.dispatcher.live.get(record.id)
    result = await live.so_far_json() if live else None
    record = desk.find(record.owner, record.id)
    if record.state not in UNFINISHED:
        result = desk.store.document(record.id, "result")
    request = desk.store.document(record.id, "request") or "{}"
    head = json.dumps(summary(desk, record), separators=(",", ":"))
    return record, f'{head[:-1]},"request":{request},"result":{result or "null"}}}'
