"""Takes jobs from RQ.

Redis only says which job to claim. Leases, retries and results are the server's, so RQ's own
records of them are not kept, and nothing that is written in Redis is trusted.
"""

import math
import re
import time
from typing import Any

import redis
from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout, DeserializationError
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.worker_registration import clean_worker_registry

from tenfold.errors import Unauthorized
from tenfold.jobs import JOB_FUNCTION, QUEUE
from tenfold.redis_modes import require_single_redis
from tenfold.urls import hide_passwords
from tenfold_worker import job as job_function
from tenfold_worker.processes import log

_WORKER_TTL = 20
"""RQ blocks for 15 s less than this at a time, and gives up on a silent Redis 10 s after that."""
_RETRY_SECONDS = 0.5
_TIDIED_KEY = f"rq:{QUEUE}:tidied"


class OneFunctionWorker(SimpleWorker):
    """An RQ worker that calls `tenfold_worker.job.run` and no other function.

    It has no use for the parts of RQ that act on what a job or a message names: `perform_job`
    (any function, callbacks, webhooks, dependents), registry cleaning (the callbacks of abandoned
    jobs), and pub/sub commands.
    """

    _last_heartbeat_at = -math.inf

    def serve(self) -> None:
        """RQ's `work`, but it raises what goes wrong, and leaves signals to the main thread."""
        stopping = job_function.runner.get().stopping
        while not stopping.is_set():
            self.register()
            try:
                taken = self.queue_class.dequeue_any(
                    self.queues,
                    self.dequeue_timeout,
                    connection=self.connection,
                    serializer=self.serializer,
                )
            except DequeueTimeout:
                continue
            except redis.RedisError:
                raise
            except Exception as error:
                log.warning("Ignored an unreadable job in Redis (%s).", type(error).__name__)
                continue
            if taken:
                self.execute_job(*taken)

    def execute_job(self, job: Job, queue: Queue) -> None:
        # Removed first, since the server may enqueue the same id again while this runs.
        with self.connection.pipeline(transaction=False) as pipeline:
            pipeline.lrem(queue.intermediate_queue_key, 0, job.id)
            pipeline.delete(job.key)
            pipeline.execute()
        if job_id := _job_argument(job):
            job_function.run(job_id)
        else:
            log.warning("Ignored job %.80r in Redis: it is not a call of %s.", job.id, JOB_FUNCTION)

    def register(self) -> None:
        """Keeps this worker in `rq info`, after a flush too, and clears up after dead ones."""
        if time.monotonic() - self._last_heartbeat_at < self.dequeue_timeout:
            return
        self._last_heartbeat_at = time.monotonic()
        if not self.connection.exists(self.key):
            self.register_birth()  # type: ignore[no-untyped-call]
        self.heartbeat()
        for queue in self.queues:
            # One worker does it for all, since it takes a command for each of them.
            if self.connection.set(_TIDIED_KEY, 1, nx=True, ex=self.dequeue_timeout):
                clean_worker_registry(queue)
                self.connection.delete(queue.intermediate_queue_key)


def _job_argument(job: Job) -> str | None:
    try:
        call: tuple[Any, ...] = (job.func_name, job.instance, job.args, job.kwargs)
    except DeserializationError:
        return None
    match call:
        case (name, None, [str(job_id)], kwargs) if name == JOB_FUNCTION and not kwargs:
            # The id becomes part of a URL that is called with this worker's token.
            return job_id if re.fullmatch(r"[A-Za-z0-9][\w.:-]{0,199}", job_id, re.ASCII) else None
    return None


def take_jobs(url: str) -> None:
    """Executes jobs until the worker stops, waiting for Redis whenever it is away."""
    stopping = job_function.runner.get().stopping
    connection = redis.Redis.from_url(url, socket_connect_timeout=5, socket_timeout=15)
    away = False
    while not stopping.is_set():
        try:
            require_single_redis(connection)
            worker = OneFunctionWorker(
                [QUEUE], connection=connection, serializer=JSONSerializer, worker_ttl=_WORKER_TTL
            )
            worker.register()  # a write, which a replica refuses
            if away:
                log.info("Redis is back.")
            away = False
            worker.serve()
        except redis.AuthenticationError:
            raise Unauthorized(
                "Redis refused this worker's password. Give it as redis://:PASSWORD@HOST in "
                "TENFOLD_REDIS."
            ) from None
        except redis.RedisError as error:
            # A demoted node keeps its connections open. A new one finds the new primary.
            connection.connection_pool.disconnect()
            if not away:
                log.warning("Waiting for Redis: %s", hide_passwords(str(error), url))
            away = True
            stopping.wait(_RETRY_SECONDS)
