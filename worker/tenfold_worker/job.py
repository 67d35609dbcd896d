"""Runs a worker's jobs, whether they come through Redis or through the long poll."""

import contextlib
import shutil
import threading
import time
from contextvars import ContextVar
from pathlib import Path

from tenfold import limits
from tenfold.errors import DamagedFile, NotFound, Unauthorized
from tenfold.jobs import Assignment, UnitResult
from tenfold.objectives import MODEL_BYTES
from tenfold_ml.compatibility import obstacles, required_modules
from tenfold_worker.api import RequestRefused, ServerApi
from tenfold_worker.files import FileCache
from tenfold_worker.modules import ImportTask, ModuleWatcher, Snapshot
from tenfold_worker.processes import log
from tenfold_worker.reporter import Reporter
from tenfold_worker.sandbox import Sandbox
from tenfold_worker.tasks import JobFiles, PlanTask

_BACKOFF_SECONDS = 2.0
"""The pause after giving a job back, so that a failing worker does not empty the queue."""
_DECLINED_SECONDS = 0.1
"""The pause after a job that this worker cannot run, so that another worker may have it."""


class JobRunner:
    """Takes a worker's jobs from claim to last result, one at a time."""

    def __init__(
        self, api: ServerApi, sandbox: Sandbox, folder: Path, modules: ModuleWatcher
    ) -> None:
        self.api = api
        self.stopping = threading.Event()
        self._sandbox = sandbox
        self._modules = modules
        self._loaded: dict[str, Snapshot] = {}
        """The allowed modules' files when the warm evaluator last ran users' code."""
        self.files = FileCache(folder / "files", api.download)
        self._scratch = folder / api.worker
        self._cancelled = threading.Event()
        self._busy = threading.Lock()

    def warm_up(self) -> None:
        """Waits for an evaluator, so that no job is held by a worker that cannot start it."""
        self._sandbox.warm_up(self.stopping)

    def stop(self, seconds: float) -> None:
        """Kills the fit from another thread, and waits up to `seconds` for the last post."""
        self.stopping.set()
        self._cancelled.set()
        self._busy.acquire(timeout=seconds)

    def execute(self, job: Assignment, wants_next: bool = False) -> Assignment | None:
        """Evaluates a job's units, posts their results and releases it. Raises only Unauthorized.

        With `wants_next`, returns the next job if the server has one.
        """
        with self._busy:
            self._cancelled.clear()
            if self.stopping.is_set():
                self._cancelled.set()
            reporter = Reporter(self.api, job, self._cancelled)
            try:
                if (code := self._prepare(job)) is not None:
                    self._evaluate(job, code, reporter)
            except DamagedFile as error:
                for unit in job.units:
                    reporter.add(UnitResult(key=unit.key, error=str(error), fatal=True))
            except Exception as error:
                # A job that has been dropped loses its files, which is not this worker's fault.
                if reporter.holds_job():
                    reporter.error = error
            following = reporter.finish(wants_next and not self.stopping.is_set())
        if isinstance(reporter.error, Unauthorized):
            raise reporter.error
        if reporter.error:
            log.error("Gave back job %s of study %s: %s", job.job, job.study, reporter.error)
            self.stopping.wait(_BACKOFF_SECONDS)
        return following

    def _prepare(self, job: Assignment) -> list[Snapshot] | None:
        """Import what the job needs; the files that must then stay as they are.

        None if this worker cannot run it after all. The server then hands it to another.
        """
        if not (modules := required_modules(job.plan)):
            return []
        info, snapshots = self._modules.current()
        code = [snapshots[key] for key in job.versions if key in snapshots]
        if obstacles(modules, job.versions, info) or any(each.is_outdated() for each in code):
            self.stopping.wait(_DECLINED_SECONDS)  # for the watcher to notice an edit
            return None
        if self._loaded and self._loaded != snapshots:
            self._sandbox.kill()
        self._loaded = snapshots
        for module in modules:
            if (result := ImportTask(module).run_in(self._sandbox, self._cancelled)) is None:
                return None
            if result.error:
                self._modules.record_import(module, result.error)
                return None
        return code

    def _evaluate(self, job: Assignment, code: list[Snapshot], reporter: Reporter) -> None:
        purposes = {unit.key.purpose for unit in job.units}
        with contextlib.ExitStack() as stack:
            if "refit" in purposes or MODEL_BYTES in job.plan.constraints:
                self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.callback(shutil.rmtree, self._scratch, ignore_errors=True)
            files = JobFiles(
                table=stack.enter_context(self.files.hold(job.plan.table_file)),
                folds=stack.enter_context(self.files.hold(job.plan.folds_file)),
                scratch=self._scratch,
                evidence=self.api.evidence(job.job) if purposes & {"select", "estimate"} else None,
            )
            results = self._sandbox.run(PlanTask(job.plan, files), job.units, self._cancelled)
            for result in stack.enter_context(contextlib.closing(results)):
                # A module may be imported at any time, so this result may be of the edited code.
                if any(each.is_edited() for each in code):
                    return
                reporter.add(self._store_model(job.study, result))

    def _store_model(self, study: str, result: UnitResult) -> UnitResult:
        if result.model_file:
            try:
                self.api.upload(study, self._scratch / result.model_file)
            except RequestRefused as refusal:
                error = f"The server refused the model: {refusal}"[: limits.TEXT_CHARACTERS]
                return UnitResult(key=result.key, fits=result.fits, error=error)
        return result


runner: ContextVar[JobRunner] = ContextVar("runner")
"""This thread's JobRunner. It is kept here because RQ passes `run` only the job's id."""


def run(job_id: str) -> None:
    """Claims a job and executes it. Harmless for a job that is unknown, taken or done."""
    current = runner.get()
    try:
        claim = current.api.claim(job_id)
    except NotFound:
        return
    except RequestRefused as error:
        log.error("Could not claim job %s: %s", job_id, error)
        return
    if claim.assignment:
        current.execute(claim.assignment)
    if claim.declined:
        time.sleep(_DECLINED_SECONDS)


def poll_for_jobs() -> None:
    """Executes jobs that come straight from the server, until the worker stops."""
    current = runner.get()
    while not current.stopping.is_set():
        asked = time.monotonic()
        if (job := current.api.claim_next()) is None:
            # A server that is shutting down answers at once.
            time.sleep(max(0, asked + 0.1 - time.monotonic()))
        while job:
            job = current.execute(job, wants_next=True)
