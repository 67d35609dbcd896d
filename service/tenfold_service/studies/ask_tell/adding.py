"""Trials that users bring: parameters to try, and results obtained elsewhere."""

import hashlib
import math
import time
from datetime import UTC, datetime

from tenfold.errors import Conflict, InvalidInput
from tenfold.space import check_params
from tenfold.trials import AddedTrials, NewTrial, NewTrials
from tenfold.wire import canonical
from tenfold_service.storage.records import StepValue, Trial
from tenfold_service.studies.ask_tell.reporting import annotate, failure_of
from tenfold_service.studies.ask_tell.study import AskTellStudy, as_ask_tell
from tenfold_service.studies.ledger import Ledger
from tenfold_service.studies.views import trial_info


def add_trials(ledger: Ledger, name: str, batch: NewTrials, key: str | None) -> AddedTrials:
    """Add a batch whole, or refuse it. Results are taken even if the budget is spent."""
    with ledger.edit(name) as (live, connection):
        study, now = as_ask_tell(live), time.time()
        known = study.final.trials
        staged: dict[int, tuple[Trial, NewTrial]] = {}
        numbers: list[int] = []
        in_batch: dict[str, int] = {}
        fresh = 0
        for index, given in enumerate(batch.trials):
            added_key = _added_key(given, key, index)
            number = study.added.get(added_key or "", in_batch.get(added_key or ""))
            try:
                if number is None:
                    number, fresh = len(known) + fresh, fresh + 1
                    staged[number] = _trial(study, given, number, added_key, now), given
                elif number not in staged and known[number].is_open and not known[number].attempt:
                    result = _trial(study, given, number, added_key, now)
                    if not result.is_open and _same_params(result, known[number]):
                        staged[number] = result, given
            except InvalidInput as error:
                raise InvalidInput(f"trials.{index}: {error}") from None
            if added_key:
                in_batch[added_key] = number
            numbers.append(number)
        if any(trial.is_open for trial, _ in staged.values()):
            _check_room(study, fresh, now)
        for trial, given in staged.values():
            study.save(trial)
            for step, value in _curve(given).items():
                study.save_step(StepValue(0, trial.number, trial.attempt, step, value))
        study.settle(connection, now)
        return AddedTrials(trials=[trial_info(known[number]) for number in numbers])


def _added_key(given: NewTrial, request_key: str | None, index: int) -> str | None:
    if given.key is not None:
        return hashlib.sha256(given.key.encode()).hexdigest()[:32]
    return request_key and f"{request_key}.{index}"


def _same_params(one: Trial, other: Trial) -> bool:
    return canonical(one.params) == canonical(other.params)


def _curve(given: NewTrial) -> dict[int, float]:
    return {step: value for step, value in given.curve if math.isfinite(value)}


def _trial(study: AskTellStudy, given: NewTrial, number: int, key: str | None, now: float) -> Trial:
    params = given.params if given.as_is else check_params(study.space, given.params)
    trial = Trial(0, number, params, now, added_key=key)
    annotate(trial, given)
    finished_at = _timestamp(given.finished_at) or now
    if failure := failure_of(given):
        trial.end("failed", finished_at, failure)
    elif given.pruned:
        trial.end("pruned", finished_at, "It was pruned elsewhere.")
        trial.protected = True  # not this study's to take up again
    elif given.value is not None:
        trial.end("complete", finished_at)
        trial.value = given.value
    elif given.curve or given.as_is:
        field = "a `curve`" if given.curve else "`as_is`"
        raise InvalidInput(f"{field} needs a `value`, an `error` or `pruned`")
    else:
        return trial
    trial.attempt, trial.started_at = 1, _timestamp(given.started_at)
    if curve := _curve(given):
        trial.step, trial.partial_value = max(curve.items())
    return trial


def _timestamp(moment: datetime | None) -> float | None:
    if moment is None:
        return None
    if not 1970 < moment.year < 9999:
        raise InvalidInput(f"{moment.isoformat()} is not a time at which a trial can have run")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _check_room(study: AskTellStudy, count: int, now: float) -> None:
    """Refuse to queue trials that would never be handed out."""
    if study.status.state == "cancelled":
        raise Conflict(f"{study.name} was cancelled, so a queued trial would never run.")
    if count > study.room_to_add() or study.time_is_up(now):
        raise Conflict(f"{study.name} has no budget left for these trials. Raise it first.")
