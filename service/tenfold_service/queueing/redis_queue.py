"""The one place where the server talks to Redis, which holds job ids and may be wiped at will."""

import logging
import queue
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from tenfold.errors import InvalidInput, TenfoldError
from tenfold.jobs import JOB_FUNCTION, QUEUE
from tenfold.redis_modes import require_single_redis
from tenfold.urls import hide_passwords

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1.0
_TIMEOUT_SECONDS = 2.0
_PROBE_KEY = f"rq:{QUEUE}:probe"


class RedisQueue:
    """Puts job ids into Redis from its own thread, so that an outage there blocks nothing."""

    def __init__(self, url: str) -> None:
        # Imported here, because a server with local workers has no use for them.
        from redis import Redis, RedisError
        from redis.backoff import NoBackoff
        from redis.retry import Retry
        from rq import Queue
        from rq.serializers import JSONSerializer

        try:
            self._redis = Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 1),
            )
        except ValueError:
            raise InvalidInput(
                "The Redis URL must look like redis://:PASSWORD@HOST:PORT."
            ) from None
        with closing(self._redis), suppress(RedisError):  # a server may start before Redis
            require_single_redis(self._redis)
        self._url = url
        self._queue = Queue(QUEUE, connection=self._redis, serializer=JSONSerializer)
        self._new: queue.SimpleQueue[Sequence[str] | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._missing: set[str] = set()
        self.trouble: str | None = None
        """Why Redis could not be used at the last try."""

    def start(self, queued_in_sql: Callable[[], Sequence[str]]) -> None:
        """From now on, put back whatever SQL says is queued and Redis does not have."""
        self._thread = threading.Thread(target=self._run, args=[queued_in_sql], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Stop announcing."""
        self._new.put(None)
        if self._thread:
            self._thread.join()
        self._redis.close()

    def announce(self, jobs: Sequence[str]) -> None:
        """Enqueue committed jobs, soon."""
        if not self.trouble:
            self._new.put(jobs)

    def _run(self, queued_in_sql: Callable[[], Sequence[str]]) -> None:
        from redis import RedisError

        check_at = 0.0
        while True:
            try:
                jobs = self._new.get(timeout=max(0.0, check_at - time.monotonic()))
            except queue.Empty:
                jobs = []
            if jobs is None:
                return
            try:
                self._enqueue([] if self.trouble else jobs)
                if time.monotonic() >= check_at:
                    check_at = time.monotonic() + _CHECK_SECONDS
                    self._check()
                    self._restore(queued_in_sql())
            except (RedisError, OSError, InvalidInput) as error:
                # A demoted node keeps its connections open. A new one finds the new primary.
                self._redis.connection_pool.disconnect()
                trouble = hide_passwords(str(error), self._url)
                if not self.trouble:
                    log.warning("Redis cannot be used; jobs wait in SQL: %s", trouble)
                self.trouble = trouble
            except TenfoldError:
                pass  # the database is away, which the scheduler reports
            except Exception:
                log.exception("Jobs could not be announced")

    def _check(self) -> None:
        """Clear `trouble` if Redis takes a write, which a replica does not."""
        if self.trouble:
            require_single_redis(self._redis)
        self._redis.set(_PROBE_KEY, 1, px=1)
        if self.trouble:
            log.info("Redis is back")
        self.trouble = None

    def _restore(self, queued: Sequence[str]) -> None:
        present = {rq_id.partition("-")[0] for rq_id in self._queue.get_job_ids()}
        missing = [job for job in queued if job not in present]
        # Missing once, it may just be on its way to a worker.
        self._enqueue([job for job in missing if job in self._missing])
        self._missing = set(missing) - self._missing

    def _enqueue(self, jobs: Sequence[str]) -> None:
        rq_jobs = [
            self._queue.prepare_data(
                JOB_FUNCTION,
                args=[job],
                job_id=f"{job}-{secrets.token_hex(4)}",
                timeout=-1,  # the worker limits each fit, by killing its evaluator
                result_ttl=0,
                failure_ttl=60,
            )
            for job in jobs
        ]
        if rq_jobs:
            self._queue.enqueue_many(rq_jobs)
