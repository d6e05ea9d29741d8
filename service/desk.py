"""What a caller can do with jobs, and the limits on it. Nothing here knows HTTP beyond a status number."""

import asyncio
import hashlib
import json
import logging
import secrets
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from sdpcore.arrays import Json
from sdpcore.engine.loop import Run
from sdpcore.engine.remote import fingerprint
from sdpcore.errors import invalid, nearest
from sdpcore.kinds import parse, request_model
from sdpcore.models.request import EFFORT, Request
from sdpcore.result import Result
from service.dispatch.dispatcher import Dispatcher
from service.errors import Refusal
from service.storage.arrays import read_arrays
from service.storage.folder import require_room
from service.storage.jobs import UNFINISHED, Record
from service.storage.tokens import ADMINISTRATOR

log = logging.getLogger("sdp")

RETRY_SECONDS = 2
CANCEL_SECONDS = 15.0


class Submission(NamedTuple):
    owner: str
    body: bytes
    key: str | None
    """The caller's Idempotency-Key."""


class Desk:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher, self.store, self.limits = dispatcher, dispatcher.store, dispatcher.limits
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def find(self, caller: str, job: str) -> Record:
        """Somebody else's job is answered like one that does not exist."""
        record = self.store.find(id=job)
        if record is None or caller not in (record.owner, ADMINISTRATOR):
            raise Refusal(404, "You have no job with this ID; GET /v1/jobs lists yours.")
        return record

    async def submit(self, submission: Submission) -> Record:
        return await self._accept(submission, None, parse)

    async def refine(self, submission: Submission, earlier: Record) -> Record:
        _require_ended(earlier, "refined")
        return await self._accept(submission, earlier, lambda effort: _refined(self._read(earlier), effort))

    async def wait(self, record: Record, seconds: float) -> None:
        if seconds and (job := self.dispatcher.live.get(record.id)):
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await job.ended.wait()

    async def cancel(self, record: Record) -> None:
        """Returns once the end is in the store, so that no restart can bring the job back."""
        if job := self.dispatcher.live.get(record.id):
            self.dispatcher.cancel(job)
            await self.wait(record, CANCEL_SECONDS)
            if self.find(record.owner, record.id).state in UNFINISHED:
                detail = self.dispatcher.obstacle(record.id) or "The service is stopping or busy."
                raise Refusal(
                    503, f"The cancel is not saved yet. {detail}", {"Retry-After": str(RETRY_SECONDS)}
                )

    async def delete(self, record: Record) -> None:
        _require_ended(record, "deleted")
        await asyncio.to_thread(self.store.delete, record.id)
        log.info("job %s deleted", record.id)

    async def result(self, record: Record) -> Result:
        """The result, or the estimate so far. Its arrays are read when they are asked for."""
        result = None
        if record.state in UNFINISHED and (job := self.dispatcher.live.get(record.id)):
            result = await job.so_far()
        elif text := self.store.document(record.id, "result"):
            result = await asyncio.to_thread(Result.model_validate_json, text)
            if record.has_arrays:
                result.with_arrays(lambda: read_arrays(self.store.arrays(record.id).result))
        if result is None:
            raise Refusal(409, f"This job is {record.state}, and has no estimates to export.")
        return result

    async def _accept(
        self, submission: Submission, earlier: Record | None, read: Callable[[Any], Request]
    ) -> Record:
        # One at a time for each owner, so that limits and keys are checked against what is really stored.
        async with self._turns[submission.owner]:
            record, new = await asyncio.to_thread(self._store_once, submission, earlier, read)
        if new:
            log.info("job %s accepted: %s for %r", record.id, record.kind, record.owner)
            self.dispatcher.enqueue(record)
        return record

    def _store_once(
        self, submission: Submission, earlier: Record | None, read: Callable[[Any], Request]
    ) -> tuple[Record, bool]:
        owner, body, key = submission
        document = _decode(body)
        digest = (
            key
            and hashlib.sha256(
                json.dumps([earlier and earlier.id, document], sort_keys=True).encode()
            ).hexdigest()
        )
        if key and (first := self.store.find(owner=owner, idempotency_key=key)):
            if first.digest != digest:
                raise invalid(
                    "Idempotency-Key", f"was used for job {first.id}, with another body; use a new key"
                )
            return first, False
        request = read(document)
        text = request.model_dump_json()
        # Arrays are stored twice: chunk by chunk, for refining, and as the result.
        size = len(text) + 2 * int(sum(point.array_bytes() for _, point in request.points()))
        self._require_allowance(owner, size)
        job = secrets.token_hex(8)
        checkpoint, reused = self._inherit(job, request, earlier) if earlier else (None, {})
        columns = {"id": job, "owner": owner, "kind": request.kind, "label": request.label, "bytes": size}
        self.store.add(
            {"request": text, "checkpoint": checkpoint},
            idempotency_key=key,
            digest=digest,
            **columns,
            **reused,
        )
        return self.find(owner, job), True

    def _require_allowance(self, owner: str, size: int) -> None:
        jobs, stored = self.store.totals(owner)
        if sum(jobs[state] for state in UNFINISHED) >= self.limits.max_queued:
            detail = (
                f"You have {self.limits.max_queued:,} unfinished jobs, the limit. Try again when some end."
            )
            raise Refusal(429, detail, {"Retry-After": str(RETRY_SECONDS)})
        if stored + size > self.limits.max_disk_gib * 2**30:
            detail = f"Your jobs would pass the disk limit of {self.limits.max_disk_gib:g} GiB. Delete some."
            raise Refusal(507, detail)
        require_room(self.store.database.folder, size)

    def _inherit(self, job: str, request: Request, earlier: Record) -> tuple[str | None, Json]:
        """The checkpoint from which a refinement starts, and the columns that go with it."""
        checkpoint = self.store.document(earlier.id, "checkpoint")
        if earlier.code != fingerprint() or checkpoint is None:
            return None, {
                "note": f"Refines job {earlier.id}, which left no work that this version can reuse."
            }
        arrays = self.store.arrays(job)
        arrays.share(self.store.arrays(earlier.id))
        run = Run.refining(request, arrays, parse(self._read(earlier)), json.loads(checkpoint))
        samples, fraction = run.progress()
        note = f"Refines job {earlier.id}, and reuses what work of it a fresh run would repeat."
        return json.dumps(run.checkpoint()), {
            "code": earlier.code,
            "samples": samples,
            "fraction": fraction,
            "note": note,
        }

    def _read(self, record: Record) -> Json:
        return json.loads(self.store.document(record.id, "request") or "{}")


def _decode(body: bytes) -> Any:
    try:
        return json.loads(body)  # which lets NaN through, for the models to refuse by the field's name
    except (ValueError, RecursionError) as error:
        raise invalid("", f"the body is not valid JSON: {error}") from None


def _refined(request: Json, effort: Any) -> Request:
    if not request_model(request["kind"]).STOPS:
        raise invalid("", f"a {request['kind']} job has no stopping rule to refine; submit a larger one")
    if not isinstance(effort, dict):
        raise invalid("", f"the body is an object with fields from: {', '.join(EFFORT)}")
    if unknown := [name for name in effort if name not in EFFORT]:
        name = unknown[0]
        raise invalid(
            name[:60], f"only {', '.join(EFFORT)} can be refined; did you mean '{nearest(name, EFFORT)}'?"
        )
    # A count and a tolerance exclude each other, so the new one replaces the old.
    replaced = EFFORT if "samples" in effort else ("samples",) if effort else ()
    return parse({name: value for name, value in request.items() if name not in replaced} | effort)


def _require_ended(record: Record, action: str) -> None:
    if record.state in UNFINISHED:
        raise Refusal(409, f"This job is {record.state}; it can be {action} once it ends, or is cancelled.")
