"""Leases: how long a client may keep a run, and what happens when it keeps it longer."""

import hashlib
import math
from datetime import UTC, datetime

from tenfold.plan import FINAL
from tenfold.trials import RunPurpose, Suggestion, SuggestRequest
from tenfold_service.engine.ask_tell.search import AskTellSearch
from tenfold_service.engine.records import Run, Trial

MAX_LOSSES = 3
_GRACE_SECONDS = 30.0
"""After an outage, clients get this long to renew the leases that they could not."""


def own_run(trial: Trial, fold: int | None) -> Run:
    """A trial's run on a fold, which is added to it if it has none yet.

    Without folds a trial can have a history and no run, for instance if it was trained elsewhere.
    Its run then starts with that history.
    """
    if run := trial.run(fold):
        return run
    run = Run(fold)
    if fold is None:
        vars(run).update({name: v for name, v in vars(trial).items() if name in vars(run)})
        run.stopped = [run.attempt] if run.state == "pruned" and not run.abandoned else None
    trial.runs = [*(trial.runs or ()), run]
    return run


def grant(run: Run, request: SuggestRequest, key: str | None, now: float) -> None:
    """Start a run's next attempt, for the client that asks."""
    run.start(now)
    run.worker, run.lease_seconds, run.asked_key = request.worker, request.lease_seconds, key


def renew(run: Run, limit: float | None, now: float) -> float:
    """Extend a lease, but not past the time limit of its attempt. It returns the lease's end."""
    assert run.lease_seconds is not None
    run.lease_ends = min(now + run.lease_seconds, _deadline(run, limit))
    return run.lease_ends


def _deadline(run: Run, limit: float | None) -> float:
    return math.inf if limit is None or run.started_at is None else run.started_at + limit


def end_of(run: Run, up_since: float) -> float:
    """When a running run's lease runs out, for a server that has been up since then."""
    ends = run.lease_ends or 0.0
    if ends < up_since and (run.lease_seconds or 0.0) >= _GRACE_SECONDS:
        return up_since + _GRACE_SECONDS
    return ends


def expire(run: Run, limit: float | None, now: float) -> None:
    """Queue again, or give up, a run whose lease has run out."""
    if (run.lease_ends or 0.0) >= _deadline(run, limit):
        run.fail(now, f"It took longer than budget.run_seconds, which is {limit:g}.")
        run.overdue = True
        return
    if run.step is not None and (run.furthest is None or run.step > run.furthest):
        run.losses, run.furthest = 0, run.step
    else:
        run.losses += 1
    if run.losses < MAX_LOSSES:
        run.requeue()
    else:
        reason = f"Its client went silent in {run.losses} attempts that made no progress."
        run.fail(now, reason, abandoned=True)


def suggestion(search: AskTellSearch, trial: Trial, run: Run) -> Suggestion:
    """A run as its client is told of it."""
    purpose: RunPurpose = "search"
    if (run.fold or 0) in search.winner_folds:
        purpose = "confirm" if search.index == FINAL else "outer"
    name = b"%d %d %d %d" % (search.spec.seed, search.index, trial.number, run.fold or 0)
    params = (trial.proposed or {}) | trial.params if trial.is_open else trial.params
    declared = search.space.keys() - search.spec.inferred
    return Suggestion(
        number=trial.number,
        attempt=run.attempt,
        params=params,
        inferred=[key for key in params if key not in declared],
        seed=int.from_bytes(hashlib.shake_128(name).digest(4)) >> 1,
        fold=run.fold,
        outer=None if search.index == FINAL else search.index - 1,
        purpose=purpose,
        step=run.step,
        created_at=datetime.fromtimestamp(trial.created_at, UTC),
    )
