"""Moves studies on: at once when something happens to one, and every second in any case."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy.exc import SQLAlchemyError

from tenfold.errors import DiskFull, NotFound, TenfoldError, Unavailable
from tenfold_service.queueing.redis_queue import RedisQueue
from tenfold_service.queueing.signals import Signals
from tenfold_service.storage import jobs, studies
from tenfold_service.storage.database import Database
from tenfold_service.storage.study_cache import StudyCache

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 1.0
_THREADS = 4
_GRACE_SECONDS = 4.0
"""After an outage, workers get this long to renew the leases that they could not."""
_TIDY_SECONDS = 600.0
_SHALLOW_QUEUE = 4
_REST_SECONDS_A_JOB = 0.005
_MAX_REST_SECONDS = 0.3


class Scheduler:
    """Advances studies in background threads, and queues again the jobs whose leases run out.

    Every server runs one. They need not coordinate, because each pass locks its study in SQL.
    """

    def __init__(
        self,
        database: Database,
        cache: StudyCache,
        signals: Signals,
        redis: RedisQueue | None,
        *,
        everything: bool,
    ) -> None:
        self._database = database
        self._cache = cache
        self._signals = signals
        self._redis = redis
        self._scheduled: set[str] | None = None if everything else set()
        self._pool = ThreadPoolExecutor(_THREADS, "tenfold-advance")
        self._sweeper = threading.Thread(target=self._sweep_until_stopped, daemon=True)
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._again: dict[str, bool] = {}
        """The studies with a pass under way, and whether another must follow it."""

    def start(self) -> None:
        """Start the background threads."""
        self._sweeper.start()
        if self._redis:
            self._redis.start(self._queued_jobs)

    def stop(self) -> None:
        """Let the passes under way finish, and start no more."""
        with self._lock:
            self._stopping.set()
        self._sweeper.join()
        self._pool.shutdown(cancel_futures=True)
        if self._redis:
            self._redis.stop()

    def wake(self, name: str) -> None:
        """Advance a study soon, and keep it going. Calls that come during a pass are merged."""
        with self._lock:
            if self._scheduled is not None:
                self._scheduled.add(name)
            if name in self._again:
                self._again[name] = True
            elif not self._stopping.is_set():
                self._again[name] = False
                self._pool.submit(self._run, name)

    def keeps(self, name: str) -> bool:
        """Whether this server schedules that study."""
        return self._scheduled is None or name in self._scheduled

    def _run(self, name: str) -> None:
        again = False
        try:
            again = self._advance(name)
        except NotFound:
            pass  # it was deleted
        except (Unavailable, DiskFull) as error:
            log.warning("%s", error, extra={"study": name})
        except SQLAlchemyError:  # no fault of the study's, so the next sweep tries again
            log.exception("The database refused to move the study on", extra={"study": name})
        except Exception as error:
            log.exception("The study could not be moved on", extra={"study": name})
            self._give_up(name, error)
        finally:
            with self._lock:
                again |= self._again.pop(name)
        if again:
            self.wake(name)

    def _advance(self, name: str) -> bool:
        """One transaction, then any slow sampling; whether another pass should follow."""
        with self._cache.hold(name):
            with self._cache.edit(name) as (study, connection):
                study.advance(connection)
            if study.engine.status.state != "running":
                self._signals.study_stopped.notify()
            self.announce(study.jobs.new)
            if study.run_samplers():
                return True
        # With a deep queue the next pass is not urgent, and results that gather share one.
        if (spare := study.jobs.waiting - _SHALLOW_QUEUE) > 0:
            self._stopping.wait(min(spare * _REST_SECONDS_A_JOB, _MAX_REST_SECONDS))
        return False

    def _give_up(self, name: str, error: Exception) -> None:
        """Fail a study after an error in the server, which would otherwise recur every second."""
        try:
            with self._cache.edit(name) as (study, _):
                study.engine.status.wake_at = None
                if study.engine.status.state == "running":
                    reason = f"The server met an error of its own: {type(error).__name__}: {error}"
                    study.engine.move_to("failed", reason)
        except Exception:
            log.exception("The study could not be stopped", extra={"study": name})

    def announce(self, new: Sequence[str]) -> None:
        """Tell workers of jobs that are queued in SQL."""
        if new:
            self._signals.job_queued.notify(len(new))
            if self._redis:
                self._redis.announce(new)

    def _queued_jobs(self) -> Sequence[str]:
        with self._database.read() as connection:
            return jobs.queued(connection)

    def _sweep_until_stopped(self) -> None:
        reachable_since: float | None = time.monotonic()
        tidy_at = time.monotonic() + _GRACE_SECONDS
        while True:
            now = time.monotonic()
            try:
                self._sweep(expire=now - (reachable_since or now) >= _GRACE_SECONDS)
                reachable_since = reachable_since or now
                if now >= tidy_at:
                    tidy_at = now + _TIDY_SECONDS
                    with self._database.write() as connection:
                        jobs.forget_dead_workers(connection, time.time())
            except TenfoldError as error:
                if reachable_since is not None:
                    log.warning("%s", error)
                reachable_since = None
            except Exception:
                log.exception("The sweep failed")
            if self._stopping.wait(_SWEEP_SECONDS):
                return

    def _sweep(self, *, expire: bool) -> None:
        self._database.require_writable()  # or no lease could have been renewed
        now = time.time()
        with self._database.read() as connection:
            due = studies.due(connection, now)
            overdue = jobs.overdue(connection, now) if expire else []
        self._cache.uptime.beat()
        for job, worker in overdue:
            with self._database.write() as connection:
                expired = jobs.expire(connection, job, now)
            if expired:
                log.warning("A lease ran out", extra={"job": job, "worker": worker})
                self.announce([job])
        for name in filter(self.keeps, due):
            self.wake(name)
        self._cache.forget_idle()
