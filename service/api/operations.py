"""For operators: health, the cluster, and metrics."""

from collections.abc import Iterator
from typing import get_args

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from service.api.access import Caller, TheDesk
from service.api.problems import documented
from service.api.schemas import ClusterStatus, Health, Queue, Worker
from service.dispatch.dispatcher import Dispatcher
from service.errors import Refusal
from service.storage.jobs import State
from service.storage.tokens import ADMINISTRATOR

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def healthz() -> Health:
    """The service is up."""
    return Health(status="ok")


@router.get("/readyz", responses=documented(503))
async def readyz(desk: TheDesk) -> Health:
    """A job could run now."""
    if obstacle := desk.dispatcher.obstacle():
        raise Refusal(503, obstacle)
    return Health(status="ready")


@router.get("/v1/cluster", responses=documented(401))
async def cluster(desk: TheDesk, caller: Caller) -> ClusterStatus:
    """The workers and the queue."""
    pool, (jobs, _) = desk.dispatcher.pool, desk.store.totals()
    return ClusterStatus(
        you=caller,
        administrator=caller == ADMINISTRATOR,
        connected=pool.connected,
        slots=pool.slots,
        waiting=desk.dispatcher.obstacle(),
        workers=[Worker(**worker._asdict()) for worker in pool.workers],
        queue=Queue(queued=jobs["queued"], running=jobs["running"]),
    )


@router.get("/metrics", response_class=PlainTextResponse, responses=documented(401))
async def metrics(desk: TheDesk, _: Caller) -> Response:
    """Prometheus text. It names no person and no job, so any token will do."""
    registry = CollectorRegistry()
    registry.register(_Figures(desk.dispatcher))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Figures(Collector):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def collect(self) -> Iterator[Metric]:
        dispatcher, traffic = self._dispatcher, self._dispatcher.traffic
        counts, stored = dispatcher.store.totals()
        jobs = GaugeMetricFamily("sdp_jobs", "Stored jobs.", labels=["state"])
        for state in get_args(State):
            jobs.add_metric([state], counts[state])
        chunks = CounterMetricFamily("sdp_chunks", "Chunks that came back, or did not.", labels=["outcome"])
        for outcome in ("done", "failed", "lost"):
            chunks.add_metric([outcome], traffic.counts[outcome])
        yield from (jobs, chunks)
        yield GaugeMetricFamily("sdp_ready", "1 when a job could run.", not dispatcher.obstacle())
        yield GaugeMetricFamily("sdp_workers", "Workers that take chunks.", dispatcher.pool.slots)
        yield GaugeMetricFamily("sdp_chunks_out", "Chunks on the cluster.", traffic.out)
        yield GaugeMetricFamily("sdp_stored_bytes", "The disk that jobs take.", stored)
        yield CounterMetricFamily("sdp_worker_seconds", "Time spent on chunks.", traffic.worker_seconds)
