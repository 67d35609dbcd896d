"""Health, readiness, Prometheus metrics, and a log line for each request."""

import logging
import time
from collections.abc import Iterator
from typing import get_args

from fastapi import Request, Response
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.registry import Collector
from sqlalchemy import select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tenfold.errors import DiskFull, Unavailable
from tenfold.studies import StudyKind
from tenfold.wire import Reply
from tenfold_service.api.access import PUBLIC, READ
from tenfold_service.api.routing import new_router, reply, service_of
from tenfold_service.core import Service
from tenfold_service.queries import backlog
from tenfold_service.storage import jobs, studies

log = logging.getLogger(__name__)
router = new_router("Operations", prefix="")


class Health(Reply):
    """The reply of a server that is healthy."""

    status: str = "ok"


@router.get("/healthz", response_model=Health, openapi_extra=PUBLIC)
def check_health(request: Request) -> Response:
    """200 if the database answers."""
    try:
        with service_of(request).database.read() as connection:
            connection.execute(select(1))
    except (Unavailable, DiskFull):  # its message may name hosts, and this route needs no token
        raise Unavailable("The database cannot be reached.") from None
    return reply(Health())


@router.get("/readyz", response_model=Health, openapi_extra=PUBLIC)
def check_readiness(request: Request) -> Response:
    """200 if the database and Redis take writes, and the server is not shutting down."""
    service = service_of(request)
    if service.signals.closing:
        raise Unavailable("The server is shutting down.")
    if service.redis and service.redis.trouble:
        raise Unavailable("Redis cannot be used. Jobs wait in the database until it can.")
    try:
        service.database.require_writable()
    except (Unavailable, DiskFull):
        raise Unavailable("The database takes no writes. The server's log has the cause.") from None
    return reply(Health())


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
    openapi_extra=READ,
)
def get_metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)


class _Gauges(Collector):
    """Prometheus gauges for studies, jobs and workers, read from SQL at each scrape."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        with self._service.database.snapshot() as connection:
            by_state = studies.count_by_state(connection)
            backlogs = backlog.backlogs(connection)
            queued, running = jobs.depth(connection)
            alive = jobs.count_alive(connection, time.time())
        for name, help_, counts in [
            ("tenfold_studies", "Studies.", by_state),
            ("tenfold_jobs", "Unfinished jobs.", {"queued": queued, "running": running}),
        ]:
            family = GaugeMetricFamily(name, help_, labels=["state"])
            for state, count in counts.items():
                family.add_metric([state], count)
            yield family
        yield GaugeMetricFamily("tenfold_workers", "Live worker processes.", alive)
        yield from _trial_gauges(backlogs)


def _trial_gauges(backlogs: list[backlog.Backlog]) -> Iterator[Metric]:
    help_ = "Trials that could start now, and those that are running."
    total = GaugeMetricFamily("tenfold_trials", help_, labels=["kind", "state"])
    each = GaugeMetricFamily("tenfold_study_trials", help_, labels=["study", "kind", "state"])
    for state in ("waiting", "running"):
        for kind in get_args(StudyKind):
            counts = {b.study: getattr(b, state) for b in backlogs if b.kind == kind}
            total.add_metric([kind, state], sum(counts.values()))
            for study, count in counts.items():
                each.add_metric([study, kind, state], count)
    yield from (total, each)


def new_registry(service: Service) -> CollectorRegistry:
    """A Prometheus registry with one server's metrics."""
    registry = CollectorRegistry()
    registry.register(_Gauges(service))
    ProcessCollector(registry=registry)
    return registry


class MonitoringMiddleware:
    """Counts, times and logs requests by route. Headers and queries are never logged."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._requests = Counter(
            "tenfold_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "tenfold_request_seconds", "Time to answer a request.", ["route"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            seconds = time.perf_counter() - started
            route = getattr(scope.get("route"), "name", "other")
            self._requests.labels(route, status).inc()
            self._seconds.labels(route).observe(seconds)
            if log.isEnabledFor(level := logging.INFO if status >= 400 else logging.DEBUG):
                caller = scope.get("state", {}).get("caller")
                fields = {"route": route, "status": status, "seconds": round(seconds, 4)}
                fields |= {"caller": caller and caller.name}
                fields |= {"study": scope.get("path_params", {}).get("name")}
                log.log(level, "A request was answered", extra=fields)
