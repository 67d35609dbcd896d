"""An ask/tell study's leases and budgets."""

import logging
import time

from sqlalchemy import Connection

from tenfold.errors import Conflict
from tenfold.spec import StudySpec
from tenfold_service.pruners import make_pruner
from tenfold_service.samplers import Sampler, make_sampler
from tenfold_service.storage import trials
from tenfold_service.storage.records import Trial
from tenfold_service.studies.live import Ending, LiveStudy, default_pruner

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
_GRACE_SECONDS = 30.0
_STARTED_AT = time.time()


class AskTellStudy(LiveStudy):
    """One search, whose trials are leased to clients."""

    def __init__(self, study_id: int, name: str, spec: StudySpec) -> None:
        assert spec.space is not None
        super().__init__(study_id, name, spec, searches=1)
        self.space = spec.space
        self.pruner = make_pruner(default_pruner(spec), self.space)
        self.asked: dict[str, set[int]] = {}
        """The trials that were handed out under each idempotency key."""
        self.added: dict[str, int] = {}

    def make_sampler(self, search: int) -> Sampler:
        spec = self.spec
        return make_sampler(spec.sampler, self.space, (spec.seed, search))

    def _put(self, trial: Trial) -> None:
        super()._put(trial)
        if trial.asked_key:
            self.asked.setdefault(trial.asked_key, set()).add(trial.number)
        if trial.added_key:
            self.added[trial.added_key] = trial.number

    def room_to_run(self) -> float:
        """How many more trials may run at once."""
        return (self.spec.budget.parallel or float("inf")) - len(self.final.running)

    def room_to_add(self) -> float:
        """How many more trials the budget allows."""
        return (self.spec.budget.trials or float("inf")) - len(self.final.trials)

    def lease(self, trial: Trial, now: float) -> None:
        """Start or renew a trial's lease."""
        assert trial.lease_seconds is not None
        trial.lease_ends = now + trial.lease_seconds
        self._wake_by(trial.lease_ends)

    def expire_leases(self, connection: Connection, now: float) -> None:
        """Queue again, or give up, the trials whose clients have gone silent."""
        if self.status.wake_at is None or self.status.wake_at > now:
            return
        self.status.wake_at = None
        if not self.final.running:
            return
        stored = trials.leases(connection, self.id, min(self.final.running))
        for number in sorted(self.final.running):
            trial = self.final.trials[number]
            ends = max(stored.get(number) or 0.0, trial.lease_ends or 0.0)
            if ends < _STARTED_AT and (trial.lease_seconds or 0.0) >= _GRACE_SECONDS:
                ends = _STARTED_AT + _GRACE_SECONDS  # its client may have had no server to tell
            if ends > now:
                self._wake_by(ends)
                continue
            log.warning("A lease ran out", extra={"study": self.name, "trial": number})
            trial.state, trial.lease_ends = "queued", None
            if trial.attempt >= MAX_ATTEMPTS:
                trial.end("failed", now, f"Its client went silent in {trial.attempt} attempts.")
                trial.abandoned = True
            self.save(trial)

    def settle(self, connection: Connection, now: float) -> None:
        self.expire_leases(connection, now)
        if self.status.state not in ("paused", "cancelled"):
            state, reason = self._ending(now) or ("running", None)
            self.move_to(state, now, reason)
        seconds = self.spec.budget.seconds
        if seconds and self.status.running_since is not None and not self.time_is_up(now):
            self._wake_by(self.status.running_since + seconds - self.status.elapsed)
        self.status.progress = self._progress(now)

    def _wake_by(self, moment: float) -> None:
        if self.status.wake_at is None or moment < self.status.wake_at:
            self.status.wake_at = moment

    def _ending(self, now: float) -> Ending | None:
        search, budget = self.final, self.spec.budget
        if failure := self.too_many_failures(search):
            return failure
        if search.running:
            return None
        if self.time_is_up(now):
            reason = f"The budget of {budget.seconds:g} seconds is spent."
        elif search.queued or (self.room_to_add() > 0 and not self.status.exhausted):
            return None
        elif search.best is None and (revived := search.most_promising_pruned()):
            # Those that beat it have since failed, and a study must end with a full result.
            revived.state, revived.reason, revived.finished_at = "queued", None, None
            revived.protected = True
            self.save(revived)
            return None
        elif self.status.exhausted:
            reason = "Every configuration has been tried."
        else:
            reason = f"The budget of {budget.trials} trials is spent."
        if search.best is None and search.counts["failed"]:
            return (
                "failed",
                f"No trial succeeded. The commonest cause: {search.commonest_failure()}",
            )
        return "complete", reason

    def _progress(self, now: float) -> float | None:
        search, budget = self.final, self.spec.budget
        if self.status.state == "complete":
            return 1.0
        shares = []
        if budget.trials:
            ended = len(search.trials) - len(search.queued) - len(search.running)
            shares.append(ended / budget.trials)
        if budget.seconds:  # coarse, so that a mere renewal seldom makes a new revision
            shares.append(round(self.elapsed(now) / budget.seconds, 2))
        return min(1.0, max(shares)) if shares else None


def as_ask_tell(study: LiveStudy) -> AskTellStudy:
    """The study, or Conflict if it is of the other kind."""
    if not isinstance(study, AskTellStudy):
        raise Conflict(
            f"{study.name} is a cross-validated study, so Tenfold's workers run its trials. "
            "To run your own, create a study with a `space`."
        )
    return study
